"""What `generate`, `label` and `evaluate` may write, and that each option takes effect or is refused."""

import io
import json
import sys

import pytest
import toy

from sctg.core import Document, InputError, Pipeline, generate_file, read_documents, write_documents

PLUGIN = """
from attrs import frozen
from sctg.core import Metric

@frozen
class Unused(Metric):
    pass
"""
COMMANDS = ["generate", "label", "evaluate"]


@pytest.fixture
def here(world, own_schema, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_documents(
        "in.jsonl", [Document(item.headline, item.labels[:2], item.sentences[:2]) for item in toy.corpus(2)]
    )
    toy.save_json(tmp_path / "spec.json", world.spec | {"schema": "own", "metrics": ["unseen-words"]})
    (tmp_path / "plugin.py").write_text(PLUGIN)
    return tmp_path


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("output", ["in.jsonl", "spec.json", "plugin.py", "own/schema.json", "own/judge.safetensors"])
def test_no_command_replaces_what_it_read(cli, here, command, output):
    before = (here / output).read_bytes()
    done = cli(
        "--plugin",
        "plugin.py",
        command,
        "--input",
        "in.jsonl",
        "--spec",
        "spec.json",
        "--output",
        output,
        "--overwrite",
    )
    assert (done.status, "is also an input" in done.err, (here / output).read_bytes()) == (2, True, before)


@pytest.mark.parametrize("output", ["in.jsonl", "own/vocabulary.txt", "spec.json"])
def test_generate_file_replaces_nothing_that_was_read(here, output):
    with pytest.raises(InputError, match="is also an input"):
        generate_file(Pipeline("spec.json"), iter(read_documents("in.jsonl")), here / output, overwrite=True)


@pytest.mark.parametrize("second", COMMANDS)
def test_a_second_run_into_one_output_is_refused_and_no_scratch_file_waits(cli, here, monkeypatch, second):
    arguments, write, seen = ("--input", "in.jsonl", "--spec", "spec.json", "--output", "out.jsonl"), Pipeline.write, []

    def writing(*given):
        seen.append((cli(second, *arguments).err, list(here.rglob("*.tmp"))))
        return write(*given)

    monkeypatch.setattr(Pipeline, "write", writing)
    assert cli("generate", *arguments, "--batch-size", 1).status == 0
    assert seen == [("sctg: out.jsonl is in use by another sctg command\n", [])] * 2
    assert len(read_documents("out.jsonl")) == 2


@pytest.mark.parametrize("command", COMMANDS)
def test_a_dash_reads_standard_input(cli, here, monkeypatch, command):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((here / "in.jsonl").read_bytes())))
    assert cli(command, "--input", "-", "--spec", "spec.json", "--output", "out.jsonl").status == 0
    assert [item.headline for item in read_documents("out.jsonl")] == [item.headline for item in toy.corpus(2)]


def test_a_plan_takes_the_place_of_the_prompts_labels(cli, here):
    arguments = "generate", "--input", "in.jsonl", "--spec", "spec.json", "--output", "out.jsonl", "--plan", "future"
    refused, done = cli(*arguments, "--fill"), cli(*arguments)
    assert (refused.status, "in.jsonl:1: 1 labels but 2 sentences" in refused.err) == (2, True)
    assert "2 of 2 prompts" in done.err
    assert [document.labels for document in read_documents("out.jsonl")] == [("Future",)] * 2


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        ("generate H --limit 2", "--limit"),
        ("generate H --batch-size 2", "--batch-size"),
        ("generate H --overwrite", "--overwrite"),
        ("generate H --json --output out.jsonl", "--json"),
        ("generate H --plan ,", "--plan"),
        ("label --input in.jsonl --overwrite", "--overwrite"),
        ("evaluate --input in.jsonl --overwrite", "--overwrite"),
        ("train judge --schema own --train in.jsonl --overwrite --no-adapter", "--adapter"),
        ("train vocabulary --schema own --train in.jsonl --overwrite --test in.jsonl", "--test"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(cli, here, arguments, option):
    done = cli(*arguments.split())
    assert (done.status, done.err.startswith(f"sctg: {option} ")) == (2, True)


def test_evaluate_shows_each_documents_notes(cli, here, monkeypatch):
    def evaluate(pipeline, documents, real=Pipeline.evaluate):
        first, second = real(pipeline, documents)
        return [first, second.adding(notes=["Not English."])]

    monkeypatch.setattr(Pipeline, "evaluate", evaluate)
    arguments = "evaluate", "--input", "in.jsonl", "--spec", "spec.json"
    assert "in.jsonl:2: Not English." in cli(*arguments).out.splitlines()
    assert json.loads(cli(*arguments, "--json").out)["document_notes"] == {
        read_documents("in.jsonl")[1].id: ["Not English."]
    }
