"""A comparison with a model on a real server."""
# ruff: noqa: F811 (fixtures are imported)

import csv
import os
import re
import subprocess
from pathlib import Path

import pytest
import toy
from servers import KEY, ollama  # noqa: F401
from studies import COMMAND, no_figures, records, run, wait_for, write_study  # noqa: F401

from sctg.core import Document, Pipeline, write_documents
from sctg.core.pipeline.writing import Writer
from sctg.core.text import is_whole


def test_a_real_server_streams_a_sentence_on_the_topic_and_counts_its_tokens(ollama):
    generator = {"use": "naive", "temperature": 0}
    pipeline, seen = Pipeline({"model": ollama, "layout": "instruct", "generator": generator}), []
    manuscript = pipeline.manuscript(*pipeline.prompts([Document("Ferry workers strike over pay", ["Main Event"])]))
    ((_, _, written),) = Writer(pipeline.context).write([manuscript], lambda _, text: seen.append(text))
    assert is_whole(written.text) and re.search("(?i)strik|labor|work|ferr|union|pay", written.text)
    assert any(text and text != written.text and written.text.startswith(text) for text in seen)
    usage = pipeline.context.usage
    assert (
        usage["prompt tokens"] > 30 and len(written.text.split()) <= usage["kept tokens"] <= usage["completion tokens"]
    )


def test_a_study_of_local_served_and_outside_systems_is_killed_and_resumed(world, ollama, tmp_path, no_figures):
    small, short = world.spec["model"], {"use": "naive", "max_tokens": 16, "retries": 0}
    chat = {"layout": "instruct", "generator": short, "discriminator": {"reader": small["name"]}}
    pipelines = {
        "served": chat | {"model": ollama},
        "served, best-of": chat | {"model": ollama, "generator": {"use": "best-of", "n": 2, "generator": short}},
        "hangs": {"model": small, "generator": "outside"},
        "dpc": {"model": small, "generator": "dpc"},
        "local chat": chat | {"model": small | {"name": str(world.root / "chat")}},
        "theirs": {"documents": "theirs.jsonl"},
    }
    base = {"schema": world.spec["schema"], "metrics": ["label-accuracy"]}
    spec, out = write_study(tmp_path, world, pipelines, base=base, limit=2, max_sentences=2), tmp_path / "run"
    write_documents(tmp_path / "theirs.jsonl", toy.corpus(2, seed=5))
    command = [*COMMAND, "--plugin", tmp_path / "outside.py", "compare", spec, "--out", out]
    with subprocess.Popen(command, env=os.environ | {"HANG_AND_TOUCH": str(tmp_path / "hanging")}) as child:
        try:
            wait_for(lambda: (tmp_path / "hanging").exists() or child.poll() is not None)
        finally:
            child.kill()
    assert (tmp_path / "hanging").exists()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sctg.core.models.served.ServedModel.ask", None)  # what the server wrote is not asked for again
        assert run(spec, out)["failures"] == []
    assert len(records(out)) == 2 * len(pipelines)
    with (out / "results.csv").open(encoding="utf-8-sig") as file:
        costs = {row["pipeline"]: row for row in csv.DictReader(file)}
    assert [int(costs[name]["requests"]) >= least for name, least in [("served", 4), ("served, best-of", 8)]] == [
        True
    ] * 2
    assert int(costs["served"]["prompt tokens"]) > int(costs["served"]["completion tokens"]) > 0
    files = [
        file for folder in (tmp_path, Path(os.environ["SCTG_CACHE"])) for file in folder.rglob("*") if file.is_file()
    ]
    secrets = [KEY.encode(), os.environ["OLLAMA_BASE_URL"].encode()]
    assert [file for file in files for secret in secrets if secret in file.read_bytes()] == []
