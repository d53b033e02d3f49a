"""Files that a release wrote still open whole. The shipped `van-dijk` judge and discriminators date from 0.1.0 too."""

import json
import shutil
from pathlib import Path

import pytest
from studies import records

from sctg.core import Pipeline
from sctg.core.store.options import merge
from sctg.study import Study, import_ratings
from sctg.workbench.shelf import Shelf

RELEASED = Path(__file__).parent / "released"


def name(path):
    return path.relative_to(RELEASED).as_posix()


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/spec*.json")), ids=name)
def test_a_filled_in_spec_keeps_every_value(path):
    pinned = json.loads(path.read_text())
    now = json.loads(json.dumps(Pipeline(path).spec.to_json()))
    assert merge(now, pinned) == now
    assert now["layout"]["use"] == pinned.get("layout", {"use": "plain"})["use"]


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("*/review")), ids=name)
def test_a_schema_folder_writes_labels_and_judges(folder):
    pipeline = Pipeline({"generator": {"max_tokens": 12}, "metrics": ["label-accuracy", "unseen-words"]}, schema=folder)
    document = pipeline.generate("Review: kettle", ["Praise"])
    assert (pipeline.spec.model.name, pipeline.spec.generator.use) == ("openai-community/gpt2", "dpc")
    assert set(document.extra["metrics"]["label-accuracy"]["verdicts"]) < set(pipeline.schema.labels)
    assert set(pipeline.label([document])[0].labels) < set(pipeline.schema.labels)


@pytest.mark.parametrize("release", sorted(RELEASED.iterdir()), ids=name)
def test_a_run_takes_ratings_and_keeps_them_when_it_is_run_again(release, tmp_path):
    stored = shutil.copytree(release, tmp_path / "stored")
    run, rated = stored / "run", {"documents": 1, "raters": ["Bo"]}
    before = [record["sentences"] for record in records(run)]
    assert import_ratings(run, [stored / "saved.json"]) == rated
    assert "The port reopened on Monday." in (run / "report.html").read_text(encoding="utf-8")
    Study(stored / "study.json").run(run)
    assert [record["sentences"] for record in records(run)] == before
    assert import_ratings(run, []) == rated


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("*/drafts")), ids=name)
def test_a_workbench_draft_keeps_its_text_and_its_gap(folder):
    (draft,) = Shelf(folder).drafts()
    assert (draft.headline, draft.facts) == ("Port reopens", "ships return next week")
    assert [line.text for line in draft.plans[0].lines] == ["The port reopened on Monday.", None]
