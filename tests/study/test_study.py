import csv
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import toy
from studies import COMMAND, records, wait_for, write_study

from sctg.core import InputError, Metric, Registry, train, write_documents
from sctg.study import Study, runner
from sctg.study.folder import RunFolder
from sctg.study.statistics import estimate

MIXED = {"naive": {"generator": "naive"}, "outside": {"generator": "outside", "grid": {"generator.strength": [2, 6]}}}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("sctg.study.figures.draw", lambda _: [])


@pytest.fixture
def performed(monkeypatch):
    """The pipeline and metrics of each task that is really run."""
    tasks, perform = [], runner.perform
    monkeypatch.setattr(
        runner,
        "perform",
        lambda task, pipeline: tasks.append((task.pipeline, *task.metrics)) or perform(task, pipeline),
    )
    return tasks


def run(spec, out, scheduler=None):
    return Study(spec, Registry([spec.parent / "outside.py"])).run(out, scheduler)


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
    first, second, _ = csv.DictReader((out / "results.csv").read_text().splitlines())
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
            {"pipelines": {"a": {"grid": {"structure.awarness": ["past"]}}}},
            "pipelines.a: structure: .*Did you mean 'awareness'",
        ),
        ({"pipelines": {"a": {"grid": {"editor": "mice"}}}}, "expected a list"),
        ({"seed": [0]}, "Did you mean 'seeds'"),
        ({"baseline": "nave"}, "Did you mean 'naive'"),
    ],
)
def test_mistakes_in_a_study(world, tmp_path, more, message):
    with pytest.raises(InputError, match=message):
        Study(write_study(tmp_path, world, **{"pipelines": {"naive": {"generator": "naive"}}} | more))


def test_intervals_are_over_prompts_and_differences_are_paired():
    totals = {str(number): np.array([number % 2, 1.0]) for number in range(100)}
    assert estimate(Metric(), totals) == pytest.approx({"value": 0.5, "low": 0.4, "high": 0.6}, abs=0.015)
    better = {key: value + np.array([0.1, 0]) for key, value in totals.items()} | {"unpaired": np.array([9, 1.0])}
    assert estimate(Metric(), better, totals) == pytest.approx({"value": 0.1, "low": 0.1, "high": 0.1})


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
