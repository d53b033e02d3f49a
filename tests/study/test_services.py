"""Studies whose plugins call on other services: secrets stay out of the run folder, and a failure loses nothing."""

import json

import pytest
import servers
from servers import mock  # noqa: F401
from studies import no_figures, records, run, write_study  # noqa: F401

from sctg.core import Document, InputError, Pipeline, Registry, generate_file, read_documents
from sctg.core.errors import ServerError
from sctg.study import Study

pytestmark = pytest.mark.usefixtures("no_figures")
KEY = "hunter2/swordfish"
PLUGINS = """
import os
from attrs import frozen
from sctg.core import Generator, Measure, Metric, Secret, Sentence
from sctg.core.errors import ServerError

@frozen
class Remote(Generator):
    key: Secret = Secret()
    word: str = "Hello"

    def generate_sentence(self, batch):
        row = batch.rows[0]
        if row.document.id == os.environ.get("DOWN_AT"):
            raise ServerError("the server is down")
        if row.document.id == os.environ.get("REFUSED_AT"):
            raise ValueError(f"401 for {self.key.reveal()}")
        batch.context.usage.update({"requests": 1, "prompt tokens": 100})
        return [Sentence(row, f"{self.word} with {len(self.key.reveal())} letters, at try {os.environ.get('TRY')}.")]

@frozen
class Graded(Metric):
    key: Secret = Secret()

    def evaluate(self, documents, context):
        raise ValueError(f"401 for {self.key.reveal()}")
"""


def study_of(tmp_path, world, pipelines, metrics=("sentence-length",), **more):
    spec = write_study(tmp_path, world, pipelines, metrics, **more)
    (tmp_path / "outside.py").write_text(PLUGINS)
    return spec


def test_no_file_of_a_run_holds_a_secret_or_depends_on_one(world, tmp_path, monkeypatch):
    monkeypatch.setenv("REFUSED_AT", "toy-5-3")

    def files(key, out):
        choices = [{"use": "remote", "key": key, "word": word} for word in ("Hello", "Goodbye")]
        pipelines = {"own": {"generator": {"use": "remote", "key": key}}, "grid": {"grid": {"generator": choices}}}
        results = run(study_of(tmp_path, world, pipelines, ["sentence-length", {"use": "graded", "key": key}]), out)
        assert results["pipelines"][1]["name"] == 'grid (generator={"use": "remote", "word": "Hello"})'
        assert {failure["error"].partition("401")[2] for failure in results["failures"]} == {" for …')"}
        return {file.relative_to(out): file.read_text("utf-8") for file in out.rglob("*.*")}

    first = files(KEY, tmp_path / "run")
    assert f"with {len(KEY)} letters" in records(tmp_path / "run")[0]["sentences"][0]
    assert [name for name, text in first.items() if "swordfish" in text] == []
    assert first.keys() == files(KEY[::-1], tmp_path / "other").keys()
    manifests = [json.loads((tmp_path / name / "run.json").read_bytes()) | {"command": ""} for name in ("run", "other")]
    assert manifests[0] == manifests[1]


def test_a_secret_cannot_name_the_points_of_a_grid(world, tmp_path):
    spec = study_of(tmp_path, world, {"a": {"generator": "remote", "grid": {"generator.key": [KEY]}}})
    with pytest.raises(InputError, match="secret") as refused:
        Study(spec, Registry([tmp_path / "outside.py"]))
    assert KEY not in str(refused.value)


def tries(documents):
    return [sentences[0][-2] for sentences in documents]


def test_a_server_that_fails_stops_the_study_and_loses_no_finished_document(cli, world, tmp_path, monkeypatch):
    spec = study_of(tmp_path, world, {"a": {"generator": "remote"}}, batch_size=3)
    monkeypatch.setenv("TRY", "1")
    monkeypatch.setenv("DOWN_AT", "toy-5-2")
    stopped = cli("--plugin", tmp_path / "outside.py", "compare", spec, "--out", tmp_path / "run")
    assert (stopped.status, "the server is down" in stopped.err, "Repeat the command" in stopped.err) == (1, True, True)
    monkeypatch.setenv("TRY", "2")
    monkeypatch.delenv("DOWN_AT")
    (found,) = run(spec, tmp_path / "run")["pipelines"]
    assert tries(record["sentences"] for record in records(tmp_path / "run")) == ["1", "1", "2", "2"]
    assert (found["usage"]["requests"], found["usage"]["prompt tokens"]) == (12, 1200)
    assert "| requests | prompt tokens |" in (tmp_path / "run" / "results.md").read_text("utf-8")


def test_generate_keeps_the_same_documents_when_a_server_fails(world, tmp_path, monkeypatch):
    (tmp_path / "remote.py").write_text(PLUGINS)
    pipeline = Pipeline(world.spec | {"generator": "remote"}, registry=Registry([tmp_path / "remote.py"]))
    prompts, output = [Document("Port reopens", ["Past"], id=name) for name in "abc"], tmp_path / "out.jsonl"
    monkeypatch.setenv("TRY", "1")
    monkeypatch.setenv("DOWN_AT", "c")
    with pytest.raises(ServerError):
        generate_file(pipeline, prompts, output)
    monkeypatch.setenv("TRY", "2")
    monkeypatch.delenv("DOWN_AT")
    generate_file(pipeline, prompts, output)
    assert tries(document.sentences for document in read_documents(output)) == ["1", "1", "2"]


def test_a_served_model_joins_a_study_and_outlives_its_server(world, tmp_path, mock):  # noqa: F811
    served = {"model": servers.MOCK, "layout": "instruct", "generator": "naive"}
    reader = {"use": "sequential", "reader": world.spec["model"]["name"]}
    pipelines = {
        "served": served,
        "best-of": served | {"generator": {"use": "best-of", "n": 2, "enough": 1}, "discriminator": reader},
        "local": {"model": world.spec["model"], "generator": "dpc"},
        "theirs": {"documents": "prompts.jsonl"},
    }
    base = {"schema": world.spec["schema"], "metrics": ["label-accuracy"]}
    spec, out = write_study(tmp_path, world, pipelines, base=base, max_sentences=1, batch_size=4), tmp_path / "run"
    mock.answer = lambda request: servers.failure(401) if len(mock.requests) > 4 else servers.toy_sentence(request)
    with pytest.raises(ServerError, match="Finished documents are kept"):
        run(spec, out)
    mock.script()
    mock.requests.clear()
    alone, best_of, local, _ = run(spec, out)["pipelines"]
    assert [alone["usage"][key] for key in ("requests", "prompt tokens", "completion tokens")] == [4, 200, 40]
    assert best_of["usage"]["requests"] == 8 <= len(mock.requests)  # one from the failed run may arrive late
    assert (alone["precisions"], local["precisions"], local["tokens_per_second"] > 0) == ([], ["fp32"], True)
    stored = "".join(file.read_text("utf-8") for file in out.rglob("*.*"))
    assert (servers.KEY in stored, mock.url in stored, "server: mock" in stored) == (False, False, True)
