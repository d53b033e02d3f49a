"""Input far past a limit is refused by a real process, under a cap on its memory and processor time."""

import json
import subprocess
import sys

import pytest

resource = pytest.importorskip("resource")

GRID = {f"generator.{option}": list(range(1, 1000)) for option in ("top_k", "ramp", "max_tokens")}
NESTED = {"use": "best-of", "n": 64, "generator": {"use": "best-of", "n": 64}}
CASES = {
    "headline": ("label --input F", lambda: json.dumps({"headline": "a " * 10**6}), "the limit is 1,000"),
    "sentence": ("label --input F", lambda: json.dumps({"sentences": ["a " * 10**6]}), "the limit is 5,000"),
    "plan": ("label --input F", lambda: json.dumps({"labels": ["*"] * 10**5}), "the limit is 2,000"),
    "line": ("label --input F", lambda: json.dumps({"headline": "a" * 10**7}), "passes 5,000,000"),
    "nesting": ("generate a --spec F", lambda: '{"generator":' * 10**5 + "1" + "}" * 10**5, "20 levels"),
    "candidates": ("generate a --spec F", lambda: json.dumps({"generator": NESTED}), "the limit is 128"),
    "grid": ("compare F --out run", lambda: json.dumps({"prompts": "p.jsonl", "pipelines": {"a": {"generator": "dpc", "grid": GRID}}}), "the limit is 1,000"),
}  # fmt: skip


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.parametrize(("line", "content", "cause"), CASES.values(), ids=CASES)
def test_a_refusal_names_the_file_and_the_limit(tmp_path, line, content, cause):
    (tmp_path / "large.jsonl").write_text(content())
    (tmp_path / "p.jsonl").write_text('{"headline": "a"}')
    command = [sys.executable, "-m", "sctg.cli", *line.replace("F", "large.jsonl").split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode == 2
    assert "large.jsonl" in done.stderr
    assert cause in done.stderr
