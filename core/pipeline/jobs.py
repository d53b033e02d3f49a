"""Whole files in and out: nothing is overwritten unasked, and an interrupted run keeps its finished batches."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from sctg.core.api.components import Component
from sctg.core.data.corpus import from_record, write_documents
from sctg.core.data.documents import Document
from sctg.core.errors import ServerError
from sctg.core.pipeline.pipeline import BATCH_SIZE, Pipeline, batches
from sctg.core.pipeline.provenance import needed_files
from sctg.core.pipeline.resuming import StoredBatch
from sctg.core.schema.schema import SCHEMA_FILE
from sctg.core.spec.sources import code_of
from sctg.core.store.outputs import claiming
from sctg.core.terminal import progress


def files_read(pipeline: Pipeline, plugins: Iterable[Component], documents: Iterable[Document] = ()) -> list[Path]:
    """The files behind a run of these plugins on these documents, which no output may replace."""
    plugins = list(plugins)
    pipeline.check(plugins)
    parts = [part for plugin in plugins for part in plugin.parts()]
    needs = [need for part in parts for need in part.needs(pipeline.context)]
    model_folders = [Path(need) for need in needs if isinstance(need, str) and Path(need).is_absolute()]
    return [
        *filter(None, [pipeline.spec_file]),
        pipeline.schema.file(SCHEMA_FILE),
        *pipeline.schema.folder.rglob("*.safetensors"),
        *pipeline.registry.files,
        *(source.file for part in parts for source in code_of(type(part)) if source.file),
        *needed_files([*needs, *model_folders]),
        *_sources(documents),
    ]


def _sources(documents: Iterable[Document]) -> Iterable[Path]:
    """An origin is a file's name and then a place in it, after a colon. The name may hold colons too."""
    names = {name for document in documents for name in accumulate(document.origin.split(":"), "{}:{}".format)}
    for name in names:
        with suppress(OSError):  # too long to be a file's name
            if Path(name).is_file():
                yield Path(name)


def generate_file(
    pipeline: Pipeline,
    documents: Iterable[Document],
    output: Path | str,
    *,
    seed: int = 0,
    batch_size: int = BATCH_SIZE,
    fill: bool = False,
    max_sentences: int | None = None,
    overwrite: bool = False,
) -> list[Document]:
    """Write a document for each prompt, and return them. Batches wait in `OUTPUT.sctg-work` until all are done."""
    output, documents = Path(output), list(documents)
    prompts = pipeline.prompts(documents, seed, fill, max_sentences)
    inputs = files_read(pipeline, [*pipeline.writers, *pipeline.spec.metrics], documents)
    finished: list[Document] = []
    with claiming(output, inputs, overwrite) as work, progress("writing", len(prompts)) as advance:
        for batch in batches(prompts, batch_size):
            stored = StoredBatch(work, pipeline, batch, seed, fill)
            try:
                if stored.unwritten:
                    stored.keep(pipeline.write(stored.unwritten, seed, fill))
            except ServerError as error:
                stored.keep(error.finished)
                raise
            written = [from_record(record).adding(spec=pipeline.filled_spec) for record in stored.records]
            finished += pipeline.score(written, pipeline.spec.metrics)
            advance(len(batch))
        write_documents(output, finished)
    return finished
