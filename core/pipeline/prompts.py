"""From the user's documents to prompts that are ready to write."""

import random
from collections.abc import Callable, Iterable

from attrs import evolve

from sctg.core.data.documents import ANY, Document, with_ids
from sctg.core.errors import InputError
from sctg.core.schema.schema import Schema
from sctg.core.store.storage import digest

_SAMPLED_SENTENCES = 8
_FACT_FIELDS = ("sources", "unused_facts", "gaps")
WRITTEN_FIELDS = ("spec", "seed", "stops", "edits", "flaws", "metrics", *_FACT_FIELDS)
"""What sctg adds to a record. When the record is used as a prompt, these no longer describe it."""


def is_sctg_record(document: Document) -> bool:
    """Whether sctg wrote this record, so that fields such as `stops` are its own and not the user's."""
    return isinstance(document.extra.get("spec"), dict) and "stops" in document.extra


def set_aside(document: Document, names: Iterable[str]) -> Document:
    """The document without these fields. Where one is the user's own, it stays, as `original_NAME`."""
    extra = dict(document.extra)
    ours = set(WRITTEN_FIELDS) if is_sctg_record(document) else set()
    if _are_measures(extra.get("metrics")):
        ours |= {"metrics"}
    if "unused_facts" not in extra:  # it is no draft from facts
        ours -= set(_FACT_FIELDS)
    left = () if document.facts else set(_FACT_FIELDS) - ours  # nothing will be written over these
    for name in [name for name in names if name in extra and name not in left]:
        value, kept_as = extra.pop(name), f"original_{name}"
        if name not in ours:
            while kept_as in extra:
                kept_as = f"original_{kept_as}"
            extra[kept_as] = value
    return evolve(document, extra=extra)


def _are_measures(metrics: object) -> bool:
    return isinstance(metrics, dict) and all(
        isinstance(entry, dict) and "totals" in entry for entry in metrics.values()
    )


def prepare(
    documents: Iterable[Document],
    schema: Schema,
    seed: int,
    *,
    fill: bool = False,
    keep_text: bool = False,
    max_sentences: int | None = None,
    plan_from_facts: Callable[[Document], list[str]] | None = None,
) -> list[Document]:
    """Give each prompt an id and a checked plan. Its sentences stay only to be filled in, or if `keep_text`."""
    prompts = []
    for document in map(schema.spell, with_ids(documents)):
        if keep_text:
            document.require_text()
        if not (document.headline or document.labels or document.sentences or document.facts):
            raise InputError(f'{document.place}: a prompt needs a "headline" or "labels", or "facts"')
        if not document.labels:
            free = [ANY] * len(document.sentences) if fill or keep_text else []
            if not free and document.facts and plan_from_facts:
                document = evolve(document, labels=plan_from_facts(document), sentences=())
            else:
                document = evolve(document, labels=free or _sampled(document, schema, seed, max_sentences))
        is_corpus = bool(document.sentences) and not fill
        if is_corpus:
            document = schema.only_steerable(document)
        for index, label in enumerate(document.labels):
            is_given = bool(document.sentences) and document.sentences[index] is not None
            if label not in (ANY, *schema.steerable) and not is_given:
                choices = ", ".join(schema.steerable)
                raise InputError(f"{document.place}: label {index + 1}: {label!r} is not steerable. Choices: {choices}")
        if fill and document.extra.get("machine_generated") is True:  # it must still say who wrote which sentence
            listed = {
                name: entries for name in ("stops", "sources") if isinstance(entries := document.extra.get(name), list)
            }
            document = document.adding(**{name: entries[:max_sentences] for name, entries in listed.items()})
        else:
            document = set_aside(document, WRITTEN_FIELDS)
        sentences = document.sentences[:max_sentences] if fill or keep_text else ()
        prompts.append(evolve(document, labels=document.labels[:max_sentences], sentences=sentences))
    return prompts


def _sampled(document: Document, schema: Schema, seed: int, max_sentences: int | None) -> list[str]:
    counts = schema.data.counts
    length = len(document.sentences) or max_sentences or min(counts.typical_length, _SAMPLED_SENTENCES)
    stream = random.Random(digest(seed, str(document.id), "plan"))
    return [schema.labels[code] for code in counts.sample(length, stream)]


def even_prompts(documents: Iterable[Document], schema: Schema) -> list[Document]:
    """The documents' headlines, with plans that use the steerable labels equally: each once, in a random order."""
    labels = schema.steerable
    return [
        evolve(item, labels=random.Random(str(item.id)).sample(labels, len(labels)), sentences=()) for item in documents
    ]
