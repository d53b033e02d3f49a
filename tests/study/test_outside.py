"""Documents from elsewhere, and which files a study may read."""

import json

import pytest
import toy
from studies import no_figures, records, run, write_study  # noqa: F401

from sctg.core import InputError
from sctg.study import Study

pytestmark = pytest.mark.usefixtures("no_figures")
THEIRS = {"theirs": {"documents": "theirs.jsonl"}}
HUMAN = {"human": {"generator": "reference"}}


def save_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")


def test_outside_documents_are_aligned_and_what_they_lack_is_missed(world, tmp_path):
    spec = write_study(tmp_path, world, HUMAN | THEIRS, ["label-accuracy", "sentence-length"], seeds=[0, 1], limit=3)
    plan = ["Past", "Opinion", "Future"]
    texts = [toy.FORMS[label][0].format(who="bank", what="plan", where="Oslo") for label in plan]
    prompts = [{"id": key, "headline": "Oslo bank", "labels": plan, "sentences": texts} for key in range(4)]
    save_lines(tmp_path / "prompts.jsonl", prompts)
    theirs = [
        {"id": 3, "text": "Past the limit."},
        {"id": 1, "labels": plan, "text": " ".join([*texts, "One more."])},
        {"id": "0", "sentences": texts[:1], "seed": 7, "pipeline": "v2"},
    ]
    save_lines(tmp_path / "theirs.jsonl", theirs)
    human, found = run(spec, tmp_path / "run")["pipelines"]
    assert human["metrics"]["label-accuracy"]["value"] == 1
    assert found["metrics"]["label-accuracy"]["value"] == pytest.approx(4 / 9)
    assert found["metrics"]["label-accuracy"]["difference"]["value"] == pytest.approx(-5 / 9)
    assert found["sentences"] == {"planned": 9, "written": 4, "missing": 5, "surplus": 1}
    assert found["label_counts"] == {"Past": [2, 3], "Opinion": [1, 3], "Future": [1, 3]}
    assert (found["documents"], found["seconds"], found["spec"]["documents"]) == (3, None, "theirs.jsonl")
    assert [record["missing"] for record in records(tmp_path / "run")[6:]] == [[1, 2], [], [0, 1, 2]]
    assert [records(tmp_path / "run")[6][f"original_{key}"] for key in ("seed", "pipeline")] == [7, "v2"]
    assert "| theirs | 3.0 | 1.7 | 5 | 1 | 0 |" in (tmp_path / "run" / "results.md").read_text("utf-8")

    save_lines(tmp_path / "theirs.jsonl", prompts)
    assert run(spec, tmp_path / "run")["pipelines"][1]["metrics"]["label-accuracy"]["value"] == 1


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"generator": "dpc"}, "'generator' has no effect"),
        ({"grid": {"editor": [None, "mice"]}}, "'editor' has no effect"),
        ({"model": {"primer": "News:"}}, "'model' has no effect"),
        ({"documents": 3}, "documents: expected a string"),
        ({"documents": ".."}, "not a plain file"),
        ({}, "theirs.jsonl:1: no prompt has this document's id"),
    ],
)
def test_mistakes_with_outside_documents(world, tmp_path, more, message):
    save_lines(tmp_path / "theirs.jsonl", [{"id": "stray", "text": "One."}])
    with pytest.raises(InputError, match=message):
        Study(write_study(tmp_path, world, {"theirs": THEIRS["theirs"] | more}))


@pytest.mark.parametrize("name", ["../notes.txt", "link.txt", "linked/notes.txt", "{root}/notes.txt"])
@pytest.mark.parametrize("role", ["prompts", "documents"])
def test_prose_outside_the_studys_folder_is_never_read(cli, world, tmp_path, name, role):
    (tmp_path / "notes.txt").write_text("Notes\n\nThe safe opens with a birthday. Tell nobody.")
    name = name.format(root=tmp_path)
    more = {"pipelines": HUMAN, "prompts": name} if role == "prompts" else {"pipelines": {"a": {"documents": name}}}
    spec = write_study(tmp_path / "study", world, **more)
    (spec.parent / "link.txt").symlink_to(tmp_path / "notes.txt")
    (spec.parent / "linked").symlink_to(tmp_path)
    done = cli("compare", spec, "--out", tmp_path / "run")
    assert (done.status, "records" in done.err, "birthday" in done.err) == (2, True, False)
    assert not (tmp_path / "run").exists()


def test_records_are_read_anywhere_and_each_file_is_named(cli, world, tmp_path):
    spec = write_study(tmp_path / "study", world, HUMAN | {"theirs": {"documents": "link.jsonl"}}, ["sentence-length"])
    save_lines(tmp_path / "theirs.jsonl", [{"id": "toy-5-0", "sentences": ["One."]}])
    (spec.parent / "link.jsonl").symlink_to(tmp_path / "theirs.jsonl")
    done = cli("compare", spec, "--out", tmp_path / "run")
    assert done.status == 0
    assert done.err.splitlines()[:2] == [
        f"Reading {spec.parent / 'prompts.jsonl'}",
        f"Reading {tmp_path / 'theirs.jsonl'}",
    ]


def test_prose_in_the_studys_own_folder_is_read(world, tmp_path):
    (tmp_path / "article.txt").write_text("Port reopens\n\nThe port reopened. Ships will return.")
    run(write_study(tmp_path, world, HUMAN, ["sentence-length"], prompts="article.txt"), tmp_path / "run")
    assert records(tmp_path / "run")[0]["sentences"] == ["The port reopened.", "Ships will return."]


def test_a_folder_of_texts_joins_the_prompts_by_file_name(world, tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "toy-5-1.md").write_text("# Their title\n\nThe port **reopened**. Ships will return.")
    spec = write_study(tmp_path, world, {"theirs": {"documents": "theirs"}}, ["sentence-length"], max_sentences=2)
    run(spec, tmp_path / "run")
    assert records(tmp_path / "run")[1]["sentences"] == ["The port reopened.", "Ships will return."]


def test_documents_that_cannot_be_measured_are_counted_in_a_note(world, tmp_path):
    spec = write_study(tmp_path, world, THEIRS, ["sentence-length"], limit=1)
    save_lines(
        tmp_path / "theirs.jsonl",
        [{"id": "toy-5-0", "text": "港は月曜日に再開し、船は来週戻る予定だと当局は発表した。"}],
    )
    assert (
        "Documents of “theirs” that are not English, and so are not measured: 1."
        in run(spec, tmp_path / "run")["notes"]
    )
