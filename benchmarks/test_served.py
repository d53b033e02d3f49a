"""What concurrent requests save, against a mock whose replies take 200 ms."""
# ruff: noqa: F811 (fixtures are imported)

import time

from servers import MOCK, mock, toy_sentence  # noqa: F401

from sctg.core import Pipeline


def test_concurrent_requests(benchmark, prompts, mock, monkeypatch):
    """16 documents of 4 sentences, as a share of the time that they take with one request at a time."""

    def answer(request):
        time.sleep(0.2)
        return toy_sentence(request)

    def ready():
        pipeline = Pipeline({"model": MOCK, "layout": "instruct", "generator": {"use": "naive", "retries": 0}})
        batch = pipeline.prompts(prompts[:16], max_sentences=4)
        pipeline.write(batch[:1], 0)
        return lambda: pipeline.write(batch, 0)

    mock.answer = answer
    together = benchmark.pedantic(ready(), rounds=3)
    monkeypatch.setenv("MOCK_CONCURRENCY", "1")
    write, start = ready(), time.perf_counter()
    assert write() == together
    benchmark.extra_info["serial seconds"] = serial = time.perf_counter() - start
    benchmark.extra_info["share of the serial time"] = benchmark.stats.stats.median / serial
