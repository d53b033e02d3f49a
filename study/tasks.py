"""The unit of work in a comparison: one fixed batch, written or scored, here or on a worker."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import psutil
from attrs import frozen

from sctg.core.data.corpus import from_record
from sctg.core.data.documents import Document
from sctg.core.errors import InputError, PluginError
from sctg.core.models import PlainText
from sctg.core.pipeline.evaluation import measure
from sctg.core.pipeline.pipeline import Pipeline

Record = dict[str, Any]


@frozen
class Task:
    pipeline: str
    seed: int
    records: list[Record]
    """Prompts to write from or, if there are `metrics`, documents to score."""
    keys: list[str]
    """Where each result goes: one for the written batch, or one per metric."""
    metrics: Sequence[str] = ()


def perform(task: Task, pipeline: Pipeline) -> list[Record]:
    """One result per key. Its `items` go with the task's records, and one that failed holds only an `error`."""
    documents = [from_record(record) for record in task.records]
    if task.metrics:
        chosen = [metric for name in task.metrics for metric in pipeline.metrics if metric.use == name]
        return [
            {"items": _isolating(partial(measure, metric, context=pipeline.context), documents)} for metric in chosen
        ]
    context = pipeline.context
    start = time.perf_counter() - context.loading_seconds
    with peak_memory(psutil.Process()) as peak:
        items = _isolating(lambda some: [item.to_record() for item in pipeline.write(some, task.seed)], documents)
    seconds = time.perf_counter() - context.loading_seconds - start
    texts = [
        text
        for item in items
        for text, stop in zip(item.get("sentences", ()), item.get("stops", ()), strict=True)
        if stop != "given"
    ]
    tokens = sum(len(PlainText(context.lm).sentence_tokens(text, 1)) for text in texts)
    return [{"items": items, "seconds": seconds, "tokens": tokens, "peak_bytes": peak[0]}]


def is_failure(item: Record) -> bool:
    return list(item) == ["error"]


def _isolating(run: Callable[[list[Document]], list[Record]], documents: list[Document]) -> list[Record]:
    """Run a batch. If it fails, run each document alone, so that only the guilty ones are lost."""
    try:
        return run(documents)
    except (PluginError, InputError) as error:
        if len(documents) == 1:
            return [{"error": str(error)}]
    return [item for document in documents for item in _isolating(run, [document])]


@contextmanager
def peak_memory(process: psutil.Process) -> Iterator[list[int]]:
    """The most resident memory that the process has during the block, sampled ten times a second."""
    stop = threading.Event()
    peak = [process.memory_info().rss]

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while not stop.wait(0.1):
                peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        stop.set()
