"""Whole files in and out: nothing is overwritten unasked, and an interrupted run keeps its finished batches."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sctg.core.data.corpus import from_record, write_documents
from sctg.core.data.documents import Document
from sctg.core.errors import InputError
from sctg.core.pipeline.pipeline import BATCH_SIZE, Pipeline, batches
from sctg.core.store.storage import digest
from sctg.core.store.work import WorkFolder
from sctg.core.terminal import progress


def check_output(output: Path, inputs: Sequence[Path | None], overwrite: bool) -> None:
    if not output.exists():
        return
    if not output.is_file():
        raise InputError(f"{output} is not a plain file")
    if any(path is not None and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is also an input. Write to another file")
    if not overwrite:
        raise InputError(f"{output} exists. Give --overwrite to replace it")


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
) -> None:
    """Write a document for each prompt. Batches wait in `OUTPUT.sctg-work` until all are done."""
    output = Path(output)
    check_output(output, [], overwrite)
    prompts = pipeline.prompts(documents, seed, fill, max_sentences)
    pipeline.check([*pipeline.writers, *pipeline.spec.metrics])
    work = WorkFolder(output.with_name(f"{output.name}.sctg-work"))

    def finished() -> Iterator[Document]:
        with progress("writing", len(prompts)) as advance:
            for batch in batches(prompts, batch_size):
                key = digest(pipeline.fingerprint, seed, fill, [prompt.to_record() for prompt in batch])
                if (records := work.get(key)) is None:
                    records = [document.to_record() for document in pipeline.write(batch, seed, fill)]
                    work.put(key, records)
                written = [from_record(record).adding(spec=pipeline.filled_spec) for record in records]
                yield from pipeline.score(written, pipeline.spec.metrics)
                advance(len(batch))

    write_documents(output, finished())
    shutil.rmtree(work.folder)
