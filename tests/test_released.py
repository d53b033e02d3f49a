"""Files that a release wrote still open whole. The shipped `van-dijk` judge and discriminators date from 0.1.0 too."""

import json
import shutil
from pathlib import Path

import pytest
from studies import records

from sctg.core import Pipeline
from sctg.core.store.options import merge
from sctg.study import Study, import_ratings


@pytest.fixture(params=sorted((Path(__file__).parent / "released").iterdir()), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_a_filled_in_spec_keeps_every_value(stored):
    pinned = json.loads((stored / "spec.json").read_text())
    now = json.loads(json.dumps(Pipeline(stored / "spec.json").filled_spec))
    assert merge(now, pinned) == now


def test_a_run_takes_ratings_and_keeps_them_when_it_is_run_again(stored):
    run, rated = stored / "run", {"documents": 1, "raters": ["Bo"]}
    before = [record["sentences"] for record in records(run)]
    assert import_ratings(run, [stored / "saved.json"]) == rated
    assert "The port reopened on Monday." in (run / "report.html").read_text(encoding="utf-8")
    Study(stored / "study.json").run(run)
    assert [record["sentences"] for record in records(run)] == before
    assert import_ratings(run, []) == rated
