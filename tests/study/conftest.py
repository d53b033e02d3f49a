import shutil

import pytest
import toy
from attrs import evolve
from browsers import browser  # noqa: F401

from sctg.core import Document, write_documents
from sctg.study import Study


@pytest.fixture(scope="session")
def copy_run(tmp_path_factory, private_cache):
    """Makes a finished run that holds the documents given, gaps and all, twice over. No model is loaded."""

    def make(documents):
        folder = tmp_path_factory.mktemp("copied")
        filled = (evolve(each, sentences=[text or "GAP." for text in each.sentences]) for each in documents)
        write_documents(folder / "prompts.jsonl", filled)
        pipelines = {name: {"generator": "reference", "metrics": ["sentence-length"]} for name in ("zebra", "yak")}
        spec = toy.save_json(folder / "study.json", {"prompts": "prompts.jsonl", "pipelines": pipelines})
        Study(spec).run(folder / "run")
        stored = folder / "run" / "documents.jsonl"
        stored.write_bytes(stored.read_bytes().replace(b'"GAP."', b"null"))
        return folder / "run"

    return make


@pytest.fixture(scope="session")
def _news_run(copy_run):
    plan = ["Main Event", "Previous Event", "Evaluation", "Expectation"]
    sentences = [
        "The port of {0} closed on Monday after a crane fell across its main berth, the harbour authority said.",
        "Inspectors had ordered repairs to two of the cranes in {0} last month, but the work had not begun.",
        "“Everyone on the quay knew that this could happen,” said the head of the {0} dockers’ union.",
        "Ships bound for {0} will be sent to other ports until the berth is cleared, which may take three weeks.",
    ]
    return copy_run(
        Document(f"Port of {town} closes after crane collapse", plan, [text.format(town) for text in sentences], town)
        for town in ("Oslo", "Lima", "Perth")
    )


@pytest.fixture
def news_run(_news_run, tmp_path):
    """A run that a test may change, of three documents that each have four sentences and the same plan."""
    return shutil.copytree(_news_run, tmp_path / "run")
