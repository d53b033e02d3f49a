"""`pytest benchmarks` ends with a table of time per token, and of speeds as ratios within the run."""

from pathlib import Path

import pytest

from sctg.core import Pipeline, read_documents

RATES = {}
"""Milliseconds per token, by model, batch size and name."""
PEERS = ("generate, fp32", "Ollama", "reading int8 weights")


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

    def measure(model, batch, name, run, rounds=1):
        benchmark.group = f"{model}, batch {batch}"
        tokens = benchmark.pedantic(run, rounds=rounds)
        benchmark.extra_info["ms per token"] = RATES[model, batch, name] = 1000 * benchmark.stats.stats.min / tokens

    return measure


def pytest_terminal_summary(terminalreporter, config):
    for found in config._benchmarksession.benchmarks:
        if extra := {key: round(value, 3) for key, value in found.extra_info.items() if key != "ms per token"}:
            terminalreporter.line(f"{found.name}: {extra}")
    terminalreporter.section("milliseconds per token, and speed as a multiple of each peer's")
    for (model, batch, name), rate in sorted(RATES.items()):
        peers = [peer for peer in PEERS if (model, batch, peer) in RATES and name not in PEERS]
        ratios = "".join(f"{RATES[model, batch, peer] / rate:8.2f}x {peer}" for peer in peers)
        if name == "naive + mice" and (writing := RATES.get((model, batch, "naive"))):
            ratios += f"; editing costs {rate / writing - 1:.2f}x the writing"
        terminalreporter.line(f"{model.rpartition('/')[2]:<23}batch {batch:<3}{name:<22}{rate:9.2f}{ratios}")
