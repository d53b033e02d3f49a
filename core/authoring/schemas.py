"""`sctg schema new`: from descriptions, labelled documents or both, to a folder that writes, labels and is judged."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from sctg.core.api.components import Trainer
from sctg.core.api.context import Context
from sctg.core.api.settings import CHAT_MODEL, DEFAULT_MODEL
from sctg.core.authoring.invention import invent_corpus, with_headlines_like
from sctg.core.authoring.labels import choose_labels, corpus_warnings, undescribed
from sctg.core.authoring.sources import hold_out, read_labelled, read_unlabelled
from sctg.core.data.corpus import write_documents
from sctg.core.data.documents import Document
from sctg.core.errors import InputError
from sctg.core.pipeline.pipeline import Pipeline
from sctg.core.pipeline.prompts import even_prompts
from sctg.core.schema.card import CORPUS_FOLDER, write_card
from sctg.core.schema.counts import LabelCounts
from sctg.core.schema.schema import Label, Schema, SchemaData
from sctg.core.spec.registry import Registry
from sctg.core.spec.spec import load_spec
from sctg.core.store.storage import new_folder
from sctg.core.terminal import notice, progress
from sctg.core.training.job import TrainingJob
from sctg.core.training.marks import MODEL_LABELLED, MODEL_WRITTEN, mark_of, marked

_WRITTEN = 32
_FEW_DOCUMENTS = 50
"""With fewer labelled documents than this, a chat model writes more."""
_SENTENCES_SEEN = 12_000
"""A small corpus is gone through until the taggers have seen so many sentences."""
_STRENGTHS = (18.0, 36.0, 72.0)
"""More would score higher still, by stuffing the text with cue words."""
_TUNING_DOCUMENTS = 16
_QUICK_JUDGE = {"layers": [3, 6]}
"""Half of the encoder's depth, since reading the corpus is most of the wait."""

Options = Mapping[str, Any] | None


def new_schema(
    name: str,
    train: Path | str | None = None,
    out: Path | str | None = None,
    *,
    labels: Path | str | None = None,
    validation: Path | str | None = None,
    test: Path | str | None = None,
    unlabelled: Path | str | None = None,
    training: bool = True,
    write: int | None = None,
    writer: str | None = None,
    server: str | None = None,
    unsteerable: Sequence[str] = (),
    description: str = "",
    genre: str = "",
    credit: str = "",
    model: str | None = None,
    primer: str | None = None,
    judge: Options = None,
    discriminator: Options = None,
    labeller: Options = None,
    registry: Registry | None = None,
) -> Schema:
    """Build the folder `out`, which appears only when it is whole.

    The chat model `writer` writes `write` documents to learn from: by default 32, if every label is described and few
    documents are labelled. `judge`, `discriminator` and `labeller` are those trainers' options.
    """
    if out is None or not (train or labels):
        raise InputError("a new schema needs --out DIR, and --labels FILE, --train FILE or both")
    if not training:
        files = {"train": train, "validation": validation, "test": test, "unlabelled": unlabelled}
        trainers = {"judge": judge, "discriminator": discriminator, "labeller": labeller}
        _refuse_idle("with --no-training", **files, **trainers, write=write, server=server, model=model)
    registry, model = registry or Registry(), model or DEFAULT_MODEL
    paths = {"training": train, "validation": validation, "test": test}
    splits = {split: read_labelled(path, split != "training") if path else [] for split, path in paths.items()}
    given = [document for part in splits.values() for document in part]
    chosen = choose_labels(given, Path(labels) if labels else None, unsteerable)
    texts = read_unlabelled(unlabelled, given) if unlabelled else []
    count = _documents_to_write(write, chosen, splits["training"], labels) if training else 0
    if training and not count:
        _refuse_idle("when no documents are written. Give --write N", writer=writer, server=server)
    is_described = not training or count > 0 or MODEL_WRITTEN in map(mark_of, splits["training"])
    if not (validation or is_described):
        people = [document for document in splits["training"] if not mark_of(document)]
        kept, splits["validation"] = hold_out(people, train)
        splits["training"] = [*kept, *filter(mark_of, splits["training"])]
    real = [document for document in (*splits["training"], *texts) if mark_of(document) != MODEL_WRITTEN]
    if primer is None:
        primer = "" if not training or any(document.headline for document in real) else name.capitalize()
    with new_folder(Path(out)) as folder:
        try:
            data = SchemaData(name, chosen, description=description, credit=credit, genre=genre)
        except ValueError as error:
            raise InputError(f"{labels or train}: {error}") from None
        schema = Schema(folder, str(folder), data)
        splits = {split: list(map(schema.spell, part)) for split, part in splits.items()}
        if is_described:
            chat_model = CHAT_MODEL if server else writer or CHAT_MODEL
            pipeline = _pipeline("best-of" if training else "naive", chat_model, primer) | {"layout": "instruct"}
        else:
            pipeline = _pipeline("dpc", model, primer)
        schema = _saved(schema, pipeline=pipeline, counts=_counts(schema, splits["training"], is_described, train))
        if training:
            for warning in corpus_warnings(chosen, splits, check_sizes=not is_described):
                notice(f"Warning: {warning}")
            spec = {"schema": str(folder), "model": {"name": model}, "layout": "plain", "generator": "naive"}
            context = Context(*load_spec(spec, registry))
            job = TrainingJob(context, registry, [splits["training"]], splits["validation"], splits["test"])
            options = {"labeller": labeller, "judge": {**_QUICK_JUDGE, **(judge or {})}, "discriminator": discriminator}
            for use, own in options.items():  # a wrong option is refused before the long wait
                _trainer(job, use, own)
            if count:
                written = invent_corpus(_writer(schema, writer, server, registry), count)
                job = _with_corpus(job, "written", with_headlines_like(real, written))
            _train(job, options, texts, spec, is_described)
            if not is_described:
                schema = _saved(schema, defaults={"dpc": {"strength": _tuned_strength(spec, job)}})
        write_card(schema)
    return Schema.load(Path(out))


def _refuse_idle(when: str, **options: object) -> None:
    for option, value in options.items():
        if value not in (None, {}):
            raise InputError(f"--{option} has no effect {when}")


def _documents_to_write(
    wanted: int | None, labels: Sequence[Label], training: Sequence[Document], file: Path | str | None
) -> int:
    missing = undescribed(labels)
    if wanted is None:
        is_enough = len(training) >= _FEW_DOCUMENTS or MODEL_WRITTEN in map(mark_of, training)
        wanted = 0 if training and (is_enough or missing) else _WRITTEN
    if not 0 <= wanted <= 100_000:
        raise InputError(f"--write is a number of documents from 0 to 100,000, not {wanted}")
    if not (wanted or training):
        raise InputError("with --write 0 and no --train there is nothing to learn from. Give --no-training")
    if wanted and missing:
        raise InputError(f"{file or '--labels'}: the label {missing[0]!r} has no description to write documents from")
    return wanted


def _pipeline(generator: str, model: str, primer: str) -> dict[str, Any]:
    """A schema names no folder outside itself, so with a model from a folder the spec has to."""
    name = {} if Path(model).expanduser().is_dir() else {"name": model}
    return {"generator": generator, "model": {"primer": primer, **name}}


def _saved(schema: Schema, **changes: Any) -> Schema:
    try:
        schema = evolve(schema, data=evolve(schema.data, **changes))
    except ValueError as error:
        raise InputError(f"no such model folder: {error}") from None
    schema.save()
    return schema


def _counts(schema: Schema, training: Sequence[Document], is_described: bool, path: Path | str | None) -> LabelCounts:
    """How real documents order the labels. Where they are few, the order of the labels counts as well."""
    real = [document for document in training if mark_of(document) != MODEL_WRITTEN]
    plans = [schema.codes([label for label in document.labels if label in schema.steerable]) for document in real]
    if any(plans):
        return LabelCounts.count(
            [*filter(None, plans), *[schema.codes(schema.steerable)] * is_described], len(schema.labels)
        )
    if not is_described:
        raise InputError(f"{path}: no training sentence has a steerable label")
    return schema.data.counts


def _writer(schema: Schema, name: str | None, server: str | None, registry: Registry) -> Pipeline:
    if server and not name:
        raise InputError("--server needs --writer NAME, the model's name on that server")
    model = {"name": name or CHAT_MODEL, "server": server, "primer": ""}
    spec = {"model": model, "layout": "instruct", "generator": {"use": "naive", "retries": 0}}
    return Pipeline(spec, schema=schema.folder, registry=registry, where="--writer")


def _trainer(job: TrainingJob, use: str, options: Options) -> Trainer:
    return job.trainer({**(options or {}), "use": use})


def _train(
    job: TrainingJob, options: Mapping[str, Options], texts: Sequence[Document], spec: dict[str, Any], is_few: bool
) -> None:
    """The labeller comes first, since it labels the unlabelled `texts` for the other two."""
    if is_few or texts or options["labeller"]:
        job.run(_trainer(job, "labeller", options["labeller"]))
    if texts:
        job = _with_corpus(job, "labelled", _model_labelled(texts, spec, job))
    job.run(job.trainer("vocabulary"))
    for use in ("judge", "discriminator"):
        job.run(_trainer(job, use, {**(_for_few(job) if is_few else {}), **(options[use] or {})}))


def _for_few(job: TrainingJob) -> dict[str, int]:
    """Trainer options for a small corpus: a narrow network, and enough steps."""
    sentences = sum(len(document.labels) for document in job.labelled)
    return {"width": 64, "epochs": max(8, math.ceil(_SENTENCES_SEEN / sentences))}


def _with_corpus(job: TrainingJob, kind: str, documents: list[Document]) -> TrainingJob:
    """Save documents that a model made in the schema folder, and add them to the job."""
    write_documents(job.context.schema.file(f"{CORPUS_FOLDER}/{kind}.jsonl"), documents)
    return evolve(job, corpora=[*job.corpora, documents])


def _model_labelled(texts: Sequence[Document], spec: Mapping[str, Any], job: TrainingJob) -> list[Document]:
    pipeline, documents = Pipeline(spec, registry=job.registry), []
    with progress("labelling", len(texts)) as advance:
        for text in texts:
            (scores,) = pipeline.label_scores([text])
            labels = [pipeline.schema.labels[code] for code in scores.argmax(-1).tolist()]
            documents.append(marked(evolve(text, labels=labels), MODEL_LABELLED, "the schema's labeller"))
            advance(1)
    return documents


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
