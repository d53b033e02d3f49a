"""The units of work in a comparison: one batch, written or scored, here or on a worker."""

import platform
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

import psutil
from attrs import Factory, asdict, define, frozen

from sctg.core.data.documents import Document
from sctg.core.errors import InputError, PluginError, ServerError
from sctg.core.pipeline.evaluation import measure
from sctg.core.pipeline.pipeline import Pipeline
from sctg.core.store.options import Secret

Record = dict[str, Any]
T = TypeVar("T")


@define
class Written:
    """What came of a `Writing`."""

    documents: list[Document] = Factory(list)
    errors: dict[str, str] = Factory(dict)
    """Why a document failed, by its id."""
    cost: Record = Factory(dict)
    server_error: str | None = None
    """Set if a server failed, which ends the run. `documents` then holds those that were complete."""


@frozen
class Writing:
    pipeline: str
    batch: int
    """Which of the study's batches the result belongs to."""
    prompts: list[Document]
    seed: int

    def perform(self, pipeline: Pipeline) -> Written:
        written, context = Written(), pipeline.context
        spent: Counter[str] = Counter()

        def meter() -> Counter[Any]:
            return Counter({**context.usage, "seconds": time.perf_counter() - context.loading_seconds})

        def write(prompts: list[Document]) -> list[Document]:
            """A call that fails adds nothing to the cost, since its work is done again or left out."""
            if written.server_error is not None:
                return []
            before = meter()
            try:
                documents = pipeline.write(prompts, self.seed)
            except ServerError as error:
                documents, written.server_error = list(error.finished), str(error)
            spent.update(meter() - before)
            return documents

        def failed(prompt: Document, error: str) -> list[Document]:
            written.errors[str(prompt.id)] = _without_secrets(error, pipeline)
            return []

        with peak_memory(psutil.Process()) as peak:
            written.documents = _isolating(write, self.prompts, failed)
        written.cost = {"spent": dict(spent), "peak_bytes": peak[0], "machine": _machine()}
        return written

    def lost(self, error: str) -> Written:
        """The result if the task could not be performed at all."""
        return Written(errors={str(prompt.id): error for prompt in self.prompts})


@frozen
class Scoring:
    pipeline: str
    documents: list[Document]
    keys: dict[str, str]
    """The metrics to run, each with the key that its result is stored under."""

    def perform(self, pipeline: Pipeline) -> dict[str, list[Record]]:
        """By key, an entry for each document. One that failed holds only an `error`."""

        def failed(_: Document, error: str) -> list[Record]:
            return [{"error": _without_secrets(error, pipeline)}]

        return {
            self.keys[metric.use]: _isolating(
                partial(measure, metric, context=pipeline.context), self.documents, failed
            )
            for metric in pipeline.metrics
            if metric.use in self.keys
        }

    def lost(self, error: str) -> dict[str, list[Record]]:
        return {key: [{"error": error}] * len(self.documents) for key in self.keys.values()}


Task = Writing | Scoring
Executor = Callable[[Iterator[Task]], Iterator[tuple[Any, Any]]]
"""Performs tasks, and yields each with its result."""


def _isolating(
    run: Callable[[list[Document]], list[T]], documents: list[Document], failed: Callable[[Document, str], list[T]]
) -> list[T]:
    """Run a batch. If it fails, run each document alone, so that only the guilty ones are lost."""
    try:
        return run(documents)
    except (PluginError, InputError) as error:
        if len(documents) == 1:
            return failed(documents[0], str(error))
    return [item for document in documents for item in _isolating(run, [document], failed)]


def _without_secrets(error: str, pipeline: Pipeline) -> str:
    """A failure is stored, and a plugin's message may quote its own key, as an HTTP error quotes an address."""
    for secret in filter(None, _secrets(asdict(pipeline.spec))):
        for form in (secret, repr(secret)[1:-1], quote(secret, safe="")):
            error = error.replace(form, "…")
    return error


def _secrets(value: Any) -> Iterator[str]:
    if isinstance(value, Secret):
        yield value.reveal()
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _secrets(inner)


def _machine() -> str:
    return f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores"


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
