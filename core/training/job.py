"""Running a trainer plugin on a schema folder."""

import filecmp
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from sctg.core.api.components import Trainer
from sctg.core.api.context import Context
from sctg.core.data.corpus import read_documents
from sctg.core.data.documents import Document
from sctg.core.errors import InputError
from sctg.core.schema.card import write_card
from sctg.core.schema.schema import SCHEMA_FILE, Schema, built_in_schemas
from sctg.core.spec.converter import plugin_converter
from sctg.core.spec.registry import Registry
from sctg.core.spec.spec import load_spec
from sctg.core.store.options import as_json, build
from sctg.core.store.outputs import locked, refuse_replacing
from sctg.core.store.storage import cache_folder, digest, new_folder, write_text

_MODEL_OPTIONS = {"model": "name", "adapter": "adapter", "precision": "precision"}
"""The options of `sctg train` that stand for keys of a spec's `model`."""


@frozen
class TrainingJob:
    """A schema folder to add to, and checked documents."""

    context: Context
    registry: Registry
    corpora: Sequence[Sequence[Document]]
    """The training documents, file by file, labelled or not."""
    validation: Sequence[Document] = ()
    test: Sequence[Document] = ()

    @property
    def labelled(self) -> list[Document]:
        documents = [document for corpus in self.corpora for document in corpus if document.labels]
        if not documents:
            raise InputError('no training document has "labels"')
        return documents

    @property
    def held_out(self) -> dict[str, Sequence[Document]]:
        return {split: documents for split in ("validation", "test") if (documents := getattr(self, split))}

    def identity(self, trainer: Trainer, *more: Any) -> str:
        """Names a run, for its checkpoints: the trainer's options, the data, the labels, and `more`."""
        texts = [[(item.headline, item.labels, item.sentences) for item in corpus] for corpus in self.corpora]
        return digest(as_json(trainer), texts, self.context.schema.labels, more)

    def trainer(self, options: str | Mapping[str, Any]) -> Trainer:
        converter = plugin_converter(self.registry, self.context.schema, Path())
        return build(Trainer, options, "trainer", converter)

    def with_adapter(self, adapter: bool) -> "TrainingJob":
        spec: Any = self.context.spec
        return evolve(
            self, context=Context(evolve(spec, model=evolve(spec.model, adapter=adapter)), self.context.schema)
        )

    def run(self, trainer: Trainer) -> dict[str, Any]:
        figures = trainer.train(self)
        write_card(self.context.schema)
        return figures


def read_corpus(path: Path | str, schema: Schema) -> list[Document]:
    documents = [schema.spell(document) for document in read_documents(path, annotated_only=True)]
    for document in documents:
        document.require_text()
    return [document.without_gaps() for document in documents]


def train(
    trainer: str | Mapping[str, Any],
    schema: str | Path,
    train: Sequence[Path | str],
    *,
    validation: Path | str | None = None,
    test: Path | str | None = None,
    model: Mapping[str, Any] | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    registry: Registry | None = None,
) -> dict[str, Any]:
    """Add a trainer's weights to a schema folder, or to a copy of it in `out`, and return its figures."""
    registry = registry or Registry()
    spec, loaded = load_spec({"generator": "naive", "model": dict(model or {})}, registry, schema=schema)
    if spec.model.server:
        raise InputError("nothing can be trained on a served model. It uses the weights that are trained for GPT-2")
    if out is None and loaded.reference in built_in_schemas():
        raise InputError(f"{loaded.name!r} is built in. Give --out DIR to train into a copy of it")
    corpora = [read_corpus(path, loaded) for path in train]
    held_out = [read_corpus(path, loaded) if path else [] for path in (validation, test)]
    job = TrainingJob(Context(spec, loaded), registry, corpora, *held_out)
    chosen = job.trainer(trainer)
    given = {"validation": validation, "test": test} | {
        option: (model or {}).get(key) for option, key in _MODEL_OPTIONS.items()
    }
    for option in chosen.ignores:
        if given[option] is not None:
            raise InputError(f"--{option} has no effect on the trainer {chosen.use!r}. Leave it out")
    if out is not None:
        _copy(loaded, Path(out))
        job = evolve(job, context=Context(spec, Schema.load(Path(out))))
    schema_files = [job.context.schema.file("README.md"), target := chosen.output(job.context)]
    refuse_replacing(schema_files, [*train, validation, test, *registry.files])
    # A trainer may write its file and then go on, so a mark says that this very run is unfinished.
    unfinished, run = cache_folder() / "unfinished" / digest(str(target.resolve())), job.identity(chosen)
    with locked(target.with_name(f".{target.name}.lock"), target):
        resumes = unfinished.is_file() and unfinished.read_text(encoding="utf-8") == run
        is_spare = _is_copy(target, chosen.output(Context(spec, loaded)))
        if target.exists() and not (overwrite or resumes or is_spare):
            raise InputError(f"{target} exists. Give --overwrite to replace it")
        write_text(unfinished, run)
        figures = job.run(chosen)
        unfinished.unlink(missing_ok=True)
    return figures


def _copy(schema: Schema, out: Path) -> None:
    """Copy the schema to `out`, unless a copy is there already."""
    if (out / SCHEMA_FILE).is_file() and Schema.load(out).data.labels == schema.data.labels:
        return
    if out.resolve().is_relative_to(schema.folder):
        raise InputError(f"--out {out} is inside the schema that it would be a copy of")
    with new_folder(out) as scratch:
        shutil.copytree(schema.folder, scratch, symlinks=True, dirs_exist_ok=True)


def _is_copy(file: Path, original: Path) -> bool:
    """Whether replacing the file loses nothing."""
    both = file.is_file() and original.is_file()
    return both and not file.samefile(original) and filecmp.cmp(file, original, shallow=False)
