"""Stored work is named by the code that made it. Each `session` stands for a new process."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest

from sctg.core import Registry
from sctg.core.pipeline import provenance as module
from sctg.core.spec import sources

PLUGIN = """
from pathlib import Path
from attrs import frozen
from sctg.core import Metric
{top}

@frozen
class Mine(Metric):
    def needs(self, context):
        return sorted(Path(__file__).parent.glob("*/words.txt"))

    def evaluate(self, documents, context):
        {late}
"""
BY_PATH = """
from importlib import util
found = util.spec_from_file_location("far", Path(__file__).parent / "helpers" / "far.py")
found.loader.exec_module(far := util.module_from_spec(found))
"""


@pytest.fixture
def session(tmp_path, monkeypatch, make):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "helpers").mkdir()
    (tmp_path / "helpers" / "__init__.py").write_text("")
    (tmp_path / "helpers" / "near.py").write_text("from . import far\n")
    (tmp_path / "helpers" / "far.py").write_text("LIMIT = 1\n")
    (tmp_path / "mine.py").write_text(PLUGIN.format(top="import helpers.near", late="pass"))
    before = set(sys.modules)

    def forget():
        for name in set(sys.modules) - before:
            if name.startswith(("helpers", "sctg_plugin_")):
                del sys.modules[name]
        importlib.invalidate_caches()

    def start(first=lambda: None):
        forget()
        monkeypatch.setattr(sources, "_sources", {})
        first()
        pipeline = make(Registry([tmp_path / "mine.py"]), metrics=["mine"])
        return lambda: module.provenance(pipeline.metrics, pipeline.context)

    yield start
    forget()


@pytest.mark.parametrize(
    ("top", "late"),
    [
        ("import helpers.near", "pass"),
        ("", "from helpers import near"),
        ("__import__('helpers.near')", "pass"),
        (BY_PATH, "pass"),
    ],
    ids=["at the top", "in a method", "by name", "by path"],
)
@pytest.mark.parametrize("edited", ["mine.py", "helpers/far.py"])
def test_an_edit_during_a_run_counts_from_the_next_run(session, tmp_path, top, late, edited):
    (tmp_path / "mine.py").write_text(PLUGIN.format(top=top, late=late))
    original, running = session()(), session()
    with (tmp_path / edited).open("a") as file:
        file.write("LIMIT = 2\n")
    assert running() == original or (late != "pass" and edited != "mine.py")  # what is not yet imported will be the new
    assert session()() != original


def test_a_helper_that_was_edited_after_its_import_shares_no_work(session, tmp_path):
    def import_and_edit():
        importlib.import_module("helpers.near")
        (tmp_path / "helpers" / "far.py").write_text("LIMIT = 2\n")

    assert session(import_and_edit)() != session()()


def test_a_reloaded_helper_counts_at_once(session, tmp_path):
    running = session()
    original = running()
    (tmp_path / "helpers" / "far.py").write_text("LIMIT = 2\n")
    importlib.reload(sys.modules["helpers.far"])
    assert running() != original


@pytest.mark.parametrize("edited", "ab")
def test_two_inputs_with_one_name_both_count(session, tmp_path, edited):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "words.txt").write_text(folder)
    original = session()()
    (tmp_path / edited / "words.txt").write_text("changed")
    assert session()() != original


def test_the_code_of_built_ins_counts(session, tmp_path, monkeypatch):
    plugins, files = Path(str(sources.files("sctg.plugins"))), sources.files
    original, copy = session()(), shutil.copytree(plugins, tmp_path / "plugins")
    monkeypatch.setattr(sources, "files", lambda package: copy if package == "sctg.plugins" else files(package))
    monkeypatch.setattr(module, "built_in_digest", sources.built_in_digest.__wrapped__)
    assert session()() == original
    (copy / "generators" / "dpc.py").write_text("changed = True")
    assert session()() != original


def test_two_builds_of_a_library_are_one_version(monkeypatch):
    monkeypatch.setattr(sources, "version", lambda name: "2.13.0+cu130")
    assert module.library_versions.__wrapped__()["torch"] == "2.13.0"
