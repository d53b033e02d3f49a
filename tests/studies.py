"""What the tests of comparisons share."""

import json
import sys
import time

import pytest
import toy

from sctg.core import Registry, write_documents
from sctg.study import Study

COMMAND = [sys.executable, "-m", "sctg.cli"]
PLUGIN = """
import os, time
from pathlib import Path
from attrs import frozen
from sctg.core import TokenGenerator

@frozen
class Outside(TokenGenerator):
    strength: float = 6.0
    fail_on: str = "nothing"

    def rescore(self, step, candidates, logp):
        if any(row.document.id == self.fail_on for row in step.rows):
            raise ZeroDivisionError
        if signal := os.environ.get("HANG_AND_TOUCH"):
            Path(signal).touch()
            time.sleep(600)
        return logp + self.strength * step.score(candidates)
"""


def write_study(folder, world, pipelines, metrics=("label-accuracy",), **more):
    folder.mkdir(exist_ok=True)
    if not (folder / "prompts.jsonl").exists():
        write_documents(folder / "prompts.jsonl", toy.corpus(4, seed=5))
        (folder / "outside.py").write_text(PLUGIN)
    study = {
        "prompts": "prompts.jsonl",
        "max_sentences": 3,
        "batch_size": 2,
        "base": world.spec | {"metrics": list(metrics)},
        "pipelines": pipelines,
    }
    return toy.save_json(folder / "study.json", study | more)


def run(spec, out, scheduler=None):
    return Study(spec, Registry([spec.parent / "outside.py"])).run(out, scheduler)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes longer than all else in a small study."""
    monkeypatch.setattr("sctg.study.figures.draw", lambda _: [])


def records(out):
    return [json.loads(line) for line in (out / "documents.jsonl").read_text(encoding="utf-8").splitlines()]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
