"""What `train` may replace."""

import shutil

import pytest

from sctg.core import InputError, train
from sctg.core.training import job


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    "stop",
    ["sctg.plugins.metrics.vocabulary.write_text", "sctg.core.training.job.write_card"],
    ids=["before its file", "after its file"],
)
def test_an_interrupted_run_into_a_copy_is_repeated_but_a_finished_one_is_kept(world, tmp_path, monkeypatch, stop):
    def run():
        trainer = {"use": "vocabulary", "min_count": 10}
        return train(trainer, world.root / "toy", [world.root / "validation.jsonl"], out=tmp_path / "copy")

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stop, interrupt)
        run()
    assert run()["words"] == len((tmp_path / "copy" / "vocabulary.txt").read_text().split())
    with pytest.raises(InputError, match="--overwrite"):
        run()


def test_a_schema_is_no_spare_copy_of_itself(world, own_schema):
    with pytest.raises(InputError, match="--overwrite"):
        train("vocabulary", own_schema, [world.root / "train.jsonl"], out=own_schema)
    with pytest.raises(InputError, match="inside the schema"):
        train("vocabulary", own_schema, [world.root / "train.jsonl"], out=own_schema / "copy")


def test_training_never_replaces_its_corpus(world, own_schema):
    corpus = shutil.copy(world.root / "train.jsonl", own_schema / "vocabulary.txt")
    with pytest.raises(InputError, match="also an input"):
        train("vocabulary", own_schema, [corpus], overwrite=True)


def test_two_runs_cannot_train_one_file(world, own_schema, monkeypatch):
    def run(*_):
        train("vocabulary", own_schema, [world.root / "validation.jsonl"], overwrite=True)

    monkeypatch.setattr(job, "write_card", run)
    with pytest.raises(InputError, match="in use by another"):
        run()
