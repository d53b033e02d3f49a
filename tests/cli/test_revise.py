"""`sctg revise`, and the tables that it and `sctg label` show on a terminal."""

import json
import sys

import pytest

from sctg.core import read_documents

PAST, FUTURE = "The bank closed the bridge in Oslo last year.", "The court will review the budget next month."


@pytest.fixture
def draft(world, tmp_path):
    (tmp_path / "draft.txt").write_text(f"Oslo bank weighs [b]bridge\n\n{PAST} {FUTURE}\n")
    return "--input", tmp_path / "draft.txt", "--spec", world.spec_file


@pytest.fixture
def on_terminal(cli, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setenv("COLUMNS", "120")
        return cli(*arguments).out

    return run


def test_a_plan_is_written_to_a_file_with_its_gaps_and_what_is_left_over(cli, draft, tmp_path):
    result = cli("revise", *draft, "--plan", "Future, Opinion", "--output", tmp_path / "new.jsonl")
    (revised,) = read_documents(tmp_path / "new.jsonl")
    assert (revised.sentences, revised.extra["left_over"]) == ((FUTURE, None), [{"sentence": PAST, "label": "Past"}])
    assert "no place for: 1" in result.err
    assert "--overwrite" in cli("revise", *draft, "--plan", "Past", "--output", tmp_path / "new.jsonl").err


def test_a_pipe_gets_json_lines(cli, draft):
    assert json.loads(cli("label", *draft).out)["labels"] == ["Past", "Future"]
    record = json.loads(cli("revise", *draft, "--sentence", 2, "--label", "opinion", "--afresh").out)
    assert record["sentences"] == [PAST, FUTURE]
    assert {(item["index"], item["label"]) for item in record["versions"]} == {(1, "Opinion")}


def test_a_terminal_gets_tables(on_terminal, draft):
    labelled = on_terminal("label", *draft)
    assert all(part in labelled for part in ("[b]bridge", PAST, "Future", "%", "No Opinion."))
    rearranged = on_terminal("revise", *draft, "--plan", "Future, Opinion", "--fill")
    assert rearranged.index(FUTURE) < rearranged.index("[model]") < rearranged.index("Left over")
    assert "[model]" in on_terminal("revise", *draft, "--sentence", 1, "--afresh")


@pytest.mark.parametrize(
    "options",
    [[], ["--plan", "Past", "--sentence", 1], ["--plan", "Past", "--label", "Past"], ["--sentence", 1, "--fill"], ["--plan", "Past", "--seed", 1]],
)  # fmt: skip
def test_an_option_that_would_do_nothing_is_refused(cli, draft, options):
    result = cli("revise", *draft, *options)
    assert (result.status, result.out) == (2, "")
