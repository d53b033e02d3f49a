import codecs
import csv
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import toy
from studies import COMMAND, no_figures, records, run, wait_for, write_study  # noqa: F401

from sctg.core import InputError, train, write_documents
from sctg.study import Study
from sctg.study.folder import RunFolder
from sctg.study.manifest import pinned_study
from sctg.study.tasks import Scoring, Writing

NAIVE = {"naive": {"generator": "naive"}}
MIXED = NAIVE | {"outside": {"generator": "outside", "grid": {"generator.strength": [2, 6]}}}


pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def performed(monkeypatch):
    """The pipeline and metrics of each task that is really run."""
    tasks = []
    for kind in Writing, Scoring:

        def perform(task, pipeline, perform=kind.perform):
            tasks.append((task.pipeline, *getattr(task, "keys", ())))
            return perform(task, pipeline)

        monkeypatch.setattr(kind, "perform", perform)
    return tasks


def test_a_study_writes_everything(cli, world, tmp_path):
    pipelines = {
        "=1+1 | <b> 50%": {"generator": "naive"},
        "dpc": {"generator": "dpc", "grid": {"structure.awareness": ["local", "full"], "editor": [None]}},
    }
    spec, out = write_study(tmp_path, world, pipelines, seeds=[0, 1]), tmp_path / "run"
    planned = cli("compare", spec, "--out", out, "--dry-run")
    assert "8 documents to write" in planned.out
    assert not out.exists()
    done = cli("compare", spec, "--out", out)
    assert (done.status, "dpc (awareness=full, editor=none)" in done.out) == (0, True)
    assert len(records(out)) == 3 * 2 * 4
    first, second, _ = csv.DictReader((out / "results.csv").read_text("utf-8-sig").splitlines())
    assert first["pipeline"] == "'=1+1 | <b> 50%"
    hits = [
        hit
        for record in records(out)
        if record["pipeline"] == second["pipeline"]
        for hit in record["metrics"]["label-accuracy"]["sentences"]
    ]
    assert float(second["label-accuracy"]) == pytest.approx(np.mean(hits))
    assert float(second["label-accuracy difference"]) == pytest.approx(np.mean(hits) - float(first["label-accuracy"]))
    assert r"=1+1 \| \<b\> 50%" in (out / "results.md").read_text()
    assert r"50\%" in (out / "results.tex").read_text()
    depends_on = json.loads((out / "run.json").read_text())["pipelines"][second["pipeline"]]["depends_on"]
    assert set(depends_on["files"]) == {"discriminator.safetensors", "judge.safetensors"}


def test_only_what_changed_is_recomputed(world, own_schema, tmp_path, performed):
    def redone(pipelines=MIXED, metrics=("label-accuracy",)):
        performed.clear()
        run(
            write_study(tmp_path, world, pipelines, base=world.spec | {"schema": "own", "metrics": list(metrics)}),
            tmp_path / "run",
        )
        return set(performed)

    def rewritten(**changes):
        return {task[0] for task in redone(**changes) if len(task) == 1}

    outside = {"outside (strength=2)", "outside (strength=6)"}
    assert rewritten() == {"naive", *outside}
    assert redone() == set()
    assert {task[1:] for task in redone(metrics=["label-accuracy", "repetition"])} == {("repetition",)}
    assert rewritten(pipelines={"naive": {"generator": {"use": "naive", "temperature": 1}}}) == {"naive"}
    assert {record["pipeline"] for record in records(tmp_path / "run")} == {"naive"}
    (tmp_path / "outside.py").write_text((tmp_path / "outside.py").read_text().replace("logp +", "logp -"))
    assert rewritten() == outside
    train(
        {"use": "discriminator", "epochs": 1, "width": 8},
        own_schema,
        [world.root / "validation.jsonl"],
        model={"name": world.spec["model"]["name"]},
        overwrite=True,
    )
    assert rewritten() == outside
    write_documents(tmp_path / "prompts.jsonl", toy.corpus(2, seed=6))
    assert rewritten() == {"naive", *outside}


def test_one_failing_document_is_recorded_and_the_run_goes_on(cli, world, tmp_path):
    spec = write_study(
        tmp_path,
        world,
        {"outside": {"generator": {"use": "outside", "fail_on": "toy-5-1"}}, "naive": {"generator": "naive"}},
    )
    done = cli("--plugin", tmp_path / "outside.py", "compare", spec, "--out", tmp_path / "run")
    assert done.status == 1
    assert len(records(tmp_path / "run")) == 7
    assert "document toy-5-1: &#39;outside&#39; failed" in (tmp_path / "run" / "report.html").read_text()


def test_a_run_folder_is_guarded(world, tmp_path):
    spec = write_study(tmp_path, world, {"naive": {"generator": "naive"}})
    with pytest.raises(InputError, match="not a run folder"):
        run(spec, tmp_path)
    with RunFolder(tmp_path / "run").locked(), ThreadPoolExecutor() as other, pytest.raises(InputError, match="in use"):
        other.submit(run, spec, tmp_path / "run").result()
    (tmp_path / "run" / "run.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer"):
        run(spec, tmp_path / "run")
    (tmp_path / "run" / "run.json").write_text('{"format": 1}')
    (tmp_path / "run" / "work").symlink_to(tmp_path)
    with pytest.raises(InputError, match="points outside"):
        run(spec, tmp_path / "run")


@pytest.mark.parametrize("through_a_link", [False, True])
def test_a_study_never_replaces_what_it_reads(cli, world, tmp_path, through_a_link):
    out = tmp_path / "run"
    run(write_study(tmp_path, world, NAIVE), out)
    before = {file: file.read_bytes() for file in out.glob("*.*")}
    (tmp_path / "link.jsonl").symlink_to(out / "documents.jsonl")
    name = "link.jsonl" if through_a_link else "run/documents.jsonl"
    for more in {"pipelines": NAIVE, "prompts": name}, {"pipelines": NAIVE | {"theirs": {"documents": name}}}:
        done = cli("compare", write_study(tmp_path, world, **more), "--out", out, "--overwrite")
        assert (done.status, "is also an input" in done.err) == (2, True)
    assert {file: file.read_bytes() for file in out.glob("*.*")} == before


def test_another_study_needs_overwrite(cli, world, tmp_path):
    def compare(pipelines, *options):
        return cli("compare", write_study(tmp_path, world, pipelines, limit=1), "--out", tmp_path / "run", *options)

    assert compare(NAIVE).status == 0
    other = {"dpc": {"generator": "dpc"}}
    for refused in compare(other), compare(other, "--dry-run"):
        assert (refused.status, "holds another study, of 'naive'" in refused.err) == (2, True)
    assert [record["pipeline"] for record in records(tmp_path / "run")] == ["naive"]
    assert compare({"renamed": NAIVE["naive"]}).status == 0
    assert compare({"renamed": {"generator": "naive", "grid": {"generator.temperature": [0.5, 1]}}}).status == 0
    assert compare(other, "--overwrite").status == 0
    assert [record["pipeline"] for record in records(tmp_path / "run")] == ["dpc"]


def test_timings_of_different_runs_are_told_apart(world, tmp_path):
    def table(pipelines):
        run(write_study(tmp_path, world, pipelines), tmp_path / "run")
        return (tmp_path / "run" / "results.md").read_text("utf-8").partition("## Cost")[2]

    assert "different runs" not in table(NAIVE) + table(NAIVE)
    resumed = table(NAIVE | {"dpc": {"generator": "dpc"}})
    assert "taken in different runs" in resumed
    assert re.findall(r"^\| (naive|dpc) .* (\d) \|$", resumed, re.MULTILINE) == [("naive", "1"), ("dpc", "2")]


def test_accents_and_greek_letters_survive_in_excel_and_latex(world, tmp_path):
    run(write_study(tmp_path, world, {"[α=0.5] Löfven": NAIVE["naive"]}, limit=1), tmp_path / "run")
    assert (tmp_path / "run" / "results.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"pipeline,")
    latex = (tmp_path / "run" / "results.tex").read_text("utf-8")
    assert r"{[}\ensuremath{\alpha}=0.5{]} L\"ofven &" in latex
    assert latex.isascii()


def test_the_pinned_study_repeats_the_run(world, tmp_path):
    pipelines = {"dpc": {"generator": "dpc", "grid": {"generator.strength": [2, 6]}}}
    run(write_study(tmp_path, world, pipelines, seeds=[3], limit=2), tmp_path / "first")
    pinned = toy.save_json(tmp_path / "pinned.json", pinned_study(RunFolder(tmp_path / "first").manifest()))
    run(pinned, tmp_path / "again")
    assert records(tmp_path / "again") == records(tmp_path / "first")


def test_a_resumed_run_keeps_its_precision(world, tmp_path, monkeypatch, performed):
    spec = write_study(tmp_path, world, {"naive": {"generator": "naive", "model": {"precision": "auto"}}})
    for resolved in "bf16", "fp32":
        performed.clear()
        monkeypatch.setattr("sctg.core.models.precision.resolve_precision", lambda *_, resolved=resolved: resolved)
        assert run(spec, tmp_path / "run")["pipelines"][0]["spec"]["model"]["precision"] == "bf16"
    assert performed == []


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (
            {
                "pipelines": {
                    "a": {
                        "grid": {f"generator.{key}": list(range(1, 100)) for key in ("top_k", "retries", "max_tokens")}
                    }
                }
            },
            "970,299 runs; the limit",
        ),
        (
            {"pipelines": {"a": {"generator": "dpc", "grid": {"structure.awarness": ["past"]}}}},
            "pipelines.a: structure: .*Did you mean 'awareness'",
        ),
        ({"pipelines": {"a": {"grid": {"editor": "mice"}}}}, "expected a list"),
        ({"seed": [0]}, "Did you mean 'seeds'"),
        ({"baseline": "nave"}, "Did you mean 'naive'"),
        ({"ranked_by": "accuracy"}, "Did you mean 'label-accuracy'"),
    ],
)
def test_mistakes_in_a_study(world, tmp_path, more, message):
    with pytest.raises(InputError, match=message):
        Study(write_study(tmp_path, world, **{"pipelines": {"naive": {"generator": "naive"}}} | more))


@pytest.fixture
def spawn():
    children = []

    def start(*command, cwd=None, **environment):
        children.append(
            subprocess.Popen(list(map(str, command)), cwd=cwd, env=os.environ | {"OMP_NUM_THREADS": "1"} | environment)
        )
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.wait()


def test_a_killed_run_resumes_to_the_same_documents(world, tmp_path, spawn, performed):
    spec = write_study(tmp_path, world, MIXED)
    child = spawn(
        *COMMAND,
        "--plugin",
        tmp_path / "outside.py",
        "compare",
        spec,
        "--out",
        tmp_path / "killed",
        HANG_AND_TOUCH=str(tmp_path / "hanging"),
    )
    wait_for((tmp_path / "hanging").exists)
    child.kill()
    child.wait()
    run(spec, tmp_path / "killed")
    assert ("naive",) not in performed
    run(spec, tmp_path / "whole")
    assert records(tmp_path / "killed") == records(tmp_path / "whole")


def test_dask_workers_give_the_same_documents_though_one_is_killed(world, own_schema, tmp_path, spawn, performed):
    spec = write_study(tmp_path, world, MIXED, base=world.spec | {"schema": "own", "metrics": ["label-accuracy"]})
    dask, contact = [COMMAND[0], "-m", "dask"], tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    spawn(*dask, "scheduler", *local, "--port", 0, "--scheduler-file", contact)
    wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
    address = json.loads(contact.read_text())["address"]
    worker = [
        *dask,
        "worker",
        address,
        *local,
        "--nthreads",
        1,
        "--no-nanny",
        "--local-directory",
        tmp_path / "workers",
    ]
    doomed = spawn(*worker, HANG_AND_TOUCH=str(tmp_path / "hanging"))
    with ThreadPoolExecutor() as background:
        running = background.submit(run, spec, tmp_path / "cluster", address)
        wait_for(lambda: (tmp_path / "hanging").exists() or running.done())
        hidden = (own_schema / "models").rename(tmp_path / "hidden")  # the second worker gets them through Dask alone
        spawn(*worker)
        wait_for(lambda: len(list((tmp_path / "workers").rglob("outside.py"))) == 2 or running.done())
        doomed.kill()
        assert running.result(timeout=180)["failures"] == []
    assert performed == []
    hidden.rename(own_schema / "models")
    run(spec, tmp_path / "here")
    assert records(tmp_path / "cluster") == records(tmp_path / "here")
