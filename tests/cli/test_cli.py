import json
import os
import subprocess
import sys

import pytest
import toy

from sctg.core import Document, Pipeline, read_documents, write_documents


@pytest.fixture
def prompts(tmp_path):
    write_documents(
        tmp_path / "prompts.jsonl",
        [Document(item.headline, toy.PLAN[:2], id=9 - number) for number, item in enumerate(toy.corpus(3))],
    )
    return tmp_path / "prompts.jsonl"


def test_generate_streams_what_python_returns(cli, world, make):
    done = cli("generate", "Oslo bank", "--plan", "past, *,FUTURE", "--spec", world.spec_file, "--seed", 2)
    document = make().generate("Oslo bank", ["Past", "*", "Future"], seed=2)
    assert done.out.splitlines() == [
        "Oslo bank",
        "",
        *(f"[{label}] {text}" for label, text in zip(document.labels, document.sentences, strict=True)),
    ]
    assert "Machine-generated" in done.err


def test_generate_label_and_evaluate_files(cli, world, prompts, tmp_path):
    spec = toy.save_json(tmp_path / "spec.json", world.spec | {"metrics": ["label-accuracy", "sentence-length"]})
    assert (
        cli(
            "generate", "--input", prompts, "--output", tmp_path / "out.jsonl", "--spec", spec, "--batch-size", 2
        ).status
        == 0
    )
    written = read_documents(tmp_path / "out.jsonl")
    assert [document.id for document in written] == [9, 8, 7]
    assert all(document.extra["machine_generated"] and document.extra["metrics"] for document in written)
    labelled = cli("label", "--input", tmp_path / "out.jsonl", "--spec", spec).out.splitlines()
    assert [len(json.loads(line)["labels"]) for line in labelled] == [2, 2, 2]
    measured = cli("evaluate", "--input", tmp_path / "out.jsonl", "--spec", spec).out
    assert "label-accuracy" in measured
    assert "judged by a model" in measured
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out.jsonl", "prompts.jsonl", "spec.json"]


def test_plan_from_prose(cli, world, tmp_path):
    (tmp_path / "a.txt").write_text(
        "Oslo bank weighs plan\n\nThe plan could cost the bank more soon. Picture of the plan in Oslo.\nThe bank closed the plan in Oslo last year."
    )
    done = cli("generate", "Lima", "--plan-from", tmp_path / "a.txt", "--spec", world.spec_file, "--json")
    assert json.loads(done.out)["labels"] == ["Future", "Past"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["generate", "H", "--plan", "Main Event, Evalution"],
            "--plan: label 2: unknown label 'Evalution'. Did you mean 'Evaluation'?",
        ),
        (["generate", "H", "--plan", "N/A"], "not steerable"),
        (["generate", "H", "--spec", "spce.json"], "Did you mean 'spec.json'?"),
        (["generate", "H", "--spec", "spec.json"], "spec.json: structure.window: expected a whole number"),
        (["generate", "H", "--schema", "van-dyke"], "Did you mean 'van-dijk'?"),
        (["generate"], "give either"),
        (["generate", "--input", "prompts.jsonl", "--output", "prompts.jsonl", "--overwrite"], "is also an input"),
        (["generate", "--input", "prompts.jsonl", "--output", "spec.json"], "--overwrite"),
        (
            ["generate", "--input", "prompts.jsonl", "--output", "new.jsonl"],
            "prompts.jsonl:1: label 1: unknown label 'Past'",
        ),
        (["label", "--input", "prompts.jsonl"], 'prompts.jsonl:1: no "sentences"'),
        (["evaluate", "--input", "missing.txt"], "no such file"),
        (["train", "juge", "--schema", "x"], "Did you mean 'judge'?"),
        (["data", "get", "csabstract", "--out", "x"], "Did you mean 'csabstruct'?"),
        (["--plugin", "nothing.py", "plugins", "list"], "nothing.py"),
    ],
)
def test_bad_input_exits_2_before_any_model_loads(cli, prompts, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sctg.core.models.loading._load", lambda *_, **__: pytest.fail("a model was loaded"))
    toy.save_json(tmp_path / "spec.json", {"structure": {"window": "3"}})
    done = cli(*arguments)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


@pytest.mark.parametrize(
    ("interruption", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left on device"), 1)]
)
def test_an_interrupted_file_keeps_its_finished_batches(
    cli, world, prompts, tmp_path, monkeypatch, interruption, status
):
    write, calls = Pipeline.write, []

    def failing_once(self, batch, *arguments):
        calls.append(batch[0].id)
        if len(calls) == 2:
            raise interruption
        return write(self, batch, *arguments)

    monkeypatch.setattr(Pipeline, "write", failing_once)
    arguments = (
        "generate",
        "--input",
        prompts,
        "--output",
        tmp_path / "out.jsonl",
        "--spec",
        world.spec_file,
        "--batch-size",
        1,
    )
    assert cli(*arguments).status == status
    assert not (tmp_path / "out.jsonl").exists()
    assert cli(*arguments).status == 0
    assert calls == [9, 8, 8, 7]
    assert len(read_documents(tmp_path / "out.jsonl")) == 3


def run(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )


def test_help_imports_nothing_heavy():
    done = run("-X", "importtime", "-m", "sctg.cli", "--help")
    assert "generate" in done.stdout
    assert not {"torch", "rich", "attrs", "numpy"} & {
        line.rpartition("|")[2].strip() for line in done.stderr.splitlines()
    }


def test_offline_a_missing_model_gets_one_line(tmp_path):
    spec = toy.save_json(tmp_path / "spec.json", {"generator": "naive", "model": {"name": "nobody/nothing"}})
    done = run("-m", "sctg.cli", "generate", "H", "--spec", spec, HF_HUB_OFFLINE="1")
    assert done.returncode == 2
    assert len(done.stderr.splitlines()) == 1
    assert "'nobody/nothing' is not cached" in done.stderr


def test_schemas_are_listed_and_shown(cli):
    assert "van-dijk" in cli("schema", "list").out
    assert "| N/A | no |" in cli("schema", "show", "van-dijk").out


def test_evaluate_joins_outside_documents_to_their_prompts_and_counts_what_is_missing(cli, world, tmp_path):
    spec = toy.save_json(tmp_path / "spec.json", world.spec | {"metrics": ["label-accuracy", "macro-accuracy"]})
    write_documents(tmp_path / "prompts.jsonl", [Document("Oslo", ["Past", "Future"], id=number) for number in (1, 2)])
    theirs = toy.save_json(tmp_path / "theirs.jsonl", {"id": 1, "text": "The bank closed the plan in Oslo last year."})
    done = cli("evaluate", "--input", theirs, "--prompts", tmp_path / "prompts.jsonl", "--spec", spec, "--json")
    assert json.loads(done.out)["metrics"] == {"label-accuracy": 0.25, "macro-accuracy": 0.25}
    assert "counted as misses: 3" in done.err


def test_the_text_beside_a_brat_file_is_an_input_too(cli, world, tmp_path):
    (tmp_path / "a.txt").write_text("It rained.")
    (tmp_path / "a.ann").write_text("T1\tPast 0 10\tIt rained.\n")
    done = cli("label", "--input", tmp_path / "a.ann", "--output", tmp_path / "a.txt", "--overwrite")
    assert (done.status, (tmp_path / "a.txt").read_text()) == (2, "It rained.")


def test_commands_on_ratings_need_no_torch():
    code = "import sys, sctg.study; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
