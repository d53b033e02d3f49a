"""`pytest benchmarks` ends with a table of time per token, as ratios within the run."""

from pathlib import Path

import pytest

from sctg.core import Pipeline, read_documents

RATES = {}
"""Milliseconds per token, by batch size and name."""


@pytest.fixture(scope="session")
def prompts():
    return read_documents(Path(__file__).parents[1] / "examples" / "prompts.jsonl")


@pytest.fixture(scope="session")
def make():
    models = {}
    return lambda spec: Pipeline(spec, models=models)


@pytest.fixture
def per_token(benchmark):
    """Time `run`, which returns how many tokens it wrote."""

    def measure(batch, name, run, rounds=1):
        benchmark.group = f"batch {batch}"
        tokens = benchmark.pedantic(run, rounds=rounds)
        benchmark.extra_info["ms per token"] = RATES[batch, name] = 1000 * benchmark.stats.stats.min / tokens

    return measure


def pytest_terminal_summary(terminalreporter, config):
    for found in config._benchmarksession.benchmarks:
        if extra := {key: round(value, 3) for key, value in found.extra_info.items() if key != "ms per token"}:
            terminalreporter.line(f"{found.name}: {extra}")
    terminalreporter.section("milliseconds per token")
    for (batch, name), rate in sorted(RATES.items()):
        others = [other for other in ("naive", "generate, fp32") if (batch, other) in RATES]
        ratios = "".join(f"{rate / RATES[batch, other]:9.2f}x {other}" for other in others)
        terminalreporter.line(f"batch {batch:<3}{name:<26}{rate:10.2f}{ratios}")
