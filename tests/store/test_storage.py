import stat
from pathlib import Path

import pytest

from sctg.core import InputError
from sctg.core.store.outputs import claiming, refuse_replacing
from sctg.core.store.storage import new_folder, replacing, write_text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="No space"), replacing(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "old")]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path, mode):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(mode)
    link.symlink_to(real)
    with replacing(link) as scratch:
        scratch.write_text("new")
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o600
    assert (link.is_symlink(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, "new", mode)


def test_only_a_plain_file_is_replaced(tmp_path):
    with pytest.raises(InputError, match="not a plain file"):
        write_text(tmp_path, "text")


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_known_by_any_name(tmp_path, link):
    (tmp_path / "in").write_text("text")
    link(tmp_path / "out", tmp_path / "in")
    with pytest.raises(InputError, match="also an input"):
        refuse_replacing([tmp_path / "new", tmp_path / "out"], [None, tmp_path / "gone", tmp_path / "in"])


def test_a_folder_of_inputs_guards_its_files(tmp_path):
    write_text(tmp_path / "part" / "a.txt", "text")
    refuse_replacing([tmp_path / "new.jsonl"], [tmp_path])
    with pytest.raises(InputError, match="also an input"):
        refuse_replacing([tmp_path / "part" / "a.txt"], [tmp_path])


def test_a_claim_keeps_others_out_and_clears_up_after_a_killed_run(tmp_path):
    output = tmp_path / "out[1]"
    (tmp_path / ".out[1].0123abcd.tmp").write_text("half")
    with claiming(output, [], overwrite=False):
        for _ in range(2):  # being refused must not break the lock
            with pytest.raises(InputError, match="in use by another"), claiming(output, [], overwrite=True):
                pass
        write_text(output, "first")
    assert list(tmp_path.iterdir()) == [output]


def test_an_empty_folder_is_filled_without_renaming_over_it_which_windows_refuses(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    before = out.stat().st_ino
    with new_folder(out) as scratch:
        write_text(scratch / "models" / "a", "weights")
    assert (out.stat().st_ino, (out / "models" / "a").read_text()) == (before, "weights")
    assert list(tmp_path.iterdir()) == [out]


def test_two_results_for_one_folder_are_both_kept(tmp_path):
    with pytest.raises(InputError, match="result is in") as refused, new_folder(tmp_path / "out") as scratch:
        write_text(scratch / "a", "ours")
        write_text(tmp_path / "out" / "a", "theirs")
    assert str(scratch) in str(refused.value)
    assert [(folder / "a").read_text() for folder in (scratch, tmp_path / "out")] == ["ours", "theirs"]
