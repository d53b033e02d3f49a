"""`sctg schema new`: from labelled documents to a folder that generates, labels and is judged."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from sctg.core.api.context import Context
from sctg.core.api.settings import DEFAULT_MODEL
from sctg.core.authoring.labels import choose_labels, corpus_warnings
from sctg.core.data.corpus import read_documents
from sctg.core.data.documents import ANY, Document
from sctg.core.errors import InputError
from sctg.core.pipeline.pipeline import Pipeline
from sctg.core.pipeline.prompts import even_prompts
from sctg.core.schema.card import write_card
from sctg.core.schema.counts import LabelCounts
from sctg.core.schema.schema import Schema, SchemaData
from sctg.core.spec.registry import Registry
from sctg.core.spec.spec import load_spec
from sctg.core.store.storage import digest, new_folder
from sctg.core.terminal import notice
from sctg.core.training.job import TrainingJob

_STRENGTHS = (18.0, 36.0, 72.0)
"""More would score higher still, by stuffing the text with cue words."""
_TUNING_DOCUMENTS = 16
_QUICK_JUDGE = {"layers": [3, 6]}
"""Half of the encoder's depth, since reading the corpus is most of the wait."""


def new_schema(
    name: str,
    train: Path | str,
    out: Path | str,
    *,
    validation: Path | str | None = None,
    test: Path | str | None = None,
    labels: Path | str | None = None,
    unsteerable: Sequence[str] = (),
    description: str = "",
    credit: str = "",
    model: str = DEFAULT_MODEL,
    primer: str | None = None,
    judge: Mapping[str, Any] | None = None,
    discriminator: Mapping[str, Any] | None = None,
    registry: Registry | None = None,
) -> Schema:
    """Build the folder `out`, which appears only when it is whole. `judge` and `discriminator` are trainer options."""
    registry = registry or Registry()
    paths = {"training": train, "validation": validation, "test": test}
    splits = {split: _labelled(path) for split, path in paths.items() if path is not None}
    chosen = choose_labels(
        [item for part in splits.values() for item in part], Path(labels) if labels else None, unsteerable
    )
    if validation is None:
        splits["training"], splits["validation"] = _split(splits["training"], train)
    with new_folder(Path(out)) as folder:
        try:
            data = SchemaData(name, chosen, LabelCounts.count([[0]], len(chosen)), description, credit)
        except ValueError as error:
            raise InputError(f"{labels or train}: {error}") from None
        schema = Schema(folder, str(folder), data)
        splits = {split: list(map(schema.spell, part)) for split, part in splits.items()}
        for warning in corpus_warnings(chosen, splits):
            notice(f"Warning: {warning}")
        plans = [
            schema.codes([label for label in item.labels if label in schema.steerable]) for item in splits["training"]
        ]
        if not any(plans):
            raise InputError(f"{train}: no training sentence has a steerable label")
        if primer is None:
            primer = "" if any(item.headline for item in splits["training"]) else name.capitalize()
        # A schema names no folder outside itself, so with a model from a folder the spec has to.
        pipeline = {"generator": "dpc", "model": {"primer": primer} | ({} if Path(model).is_dir() else {"name": model})}
        schema = evolve(
            schema,
            data=evolve(data, counts=LabelCounts.count(list(filter(None, plans)), len(chosen)), pipeline=pipeline),
        )
        schema.save()
        spec = {"schema": str(folder), "model": {"name": model}}
        job = TrainingJob(
            Context(*load_spec(spec, registry)),
            registry,
            [splits["training"]],
            splits["validation"],
            splits.get("test", ()),
        )
        options = {"vocabulary": None, "judge": {**_QUICK_JUDGE, **(judge or {})}, "discriminator": discriminator}
        for trainer in [job.trainer({**(chosen_options or {}), "use": use}) for use, chosen_options in options.items()]:
            job.run(trainer)
        strength = _tuned_strength(spec, job)
        schema = evolve(schema, data=evolve(schema.data, defaults={"dpc": {"strength": strength}}))
        schema.save()
        write_card(schema)
    return Schema.load(Path(out))


def _labelled(path: Path | str) -> list[Document]:
    documents = read_documents(path)
    for document in documents:
        document.require_text()
        if set(document.labels) <= {ANY}:
            raise InputError(f'{document.place}: no "labels"')
    return documents


def _split(documents: list[Document], path: Path | str) -> tuple[list[Document], list[Document]]:
    """Hold out a tenth, by document. Those with one headline (or else one opening) stay on one side."""
    keys = [digest(document.headline or document.texts[0]) for document in documents]
    if len(set(keys)) < 2:
        raise InputError(f"{path}: too few documents to hold some out. Give --validation")
    held = set(sorted(set(keys))[: max(1, len(set(keys)) // 10)])
    training, validation = (
        [item for item, key in zip(documents, keys, strict=True) if (key in held) == side] for side in (False, True)
    )
    return training, validation


def _tuned_strength(spec: dict[str, Any], job: TrainingJob) -> float:
    """The gentlest strength with the best macro accuracy on validation headlines."""
    prompts = [
        evolve(item, labels=item.labels[:8])
        for item in even_prompts(job.validation[:_TUNING_DOCUMENTS], job.context.schema)
    ]
    found = {}
    for strength in _STRENGTHS:
        trial = {**spec, "generator": {"use": "dpc", "strength": strength}, "metrics": ["macro-accuracy"]}
        pipeline = Pipeline(trial, registry=job.registry, models=job.context.models)
        found[strength] = pipeline.summary(pipeline.generate_all(prompts))["macro-accuracy"] or 0.0
        notice(f"dpc at strength {strength:g}: macro accuracy {found[strength]:.2f} on validation headlines")
    return max(found, key=found.__getitem__)
