"""Every `sh` and `python` block in the docs runs, in order, on the shipped weights."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sctg.core import Pipeline

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PIP = 'pip() { python -m pip "$@" --quiet --target "$PYTHONPATH"; }'
BLOCK = re.compile(r"(?:<!-- file: (\S+) -->\n)?```(\w+)\n(.*?)```", re.DOTALL)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES[1:] if any(block[1] in ("sh", "python") for block in blocks(page))],
    ids=lambda page: page.name,
)
def test_a_pages_commands_run_with_no_warnings(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    site = str(tmp_path / "site")  # what a tutorial installs stays out of the environment
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": site,
    }
    for file, language, code in blocks(page):
        if file:
            (tmp_path / file).write_text(code, encoding="utf-8")
        elif language in ("sh", "python"):
            command = ["bash", "-ec", f"{PIP}\n{code}"] if language == "sh" else [sys.executable, "-c", code]
            done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            assert not re.search(r"\w+Warning|\[transformers\]", done.stderr)


def test_links_and_anchors_exist():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / (target or page.name)
            assert path.exists(), (page, target)
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in path.read_text(encoding="utf-8").lower(), (
                page,
                anchor,
            )


def test_the_pipeline_spec_shown_is_valid(tmp_path):
    (shown,) = (code for file, language, code in blocks(ROOT / "docs" / "specs.md") if language == "json" and not file)
    (tmp_path / "spec.json").write_text(shown)
    assert Pipeline(tmp_path / "spec.json").spec.editor.use == "mice"
