"""Marks that tell a model's documents and labels from people's. A record holds its mark in `made_by`."""

from collections.abc import Iterable

from sctg.core.data.documents import Document

MODEL_WRITTEN = "model-written"
MODEL_LABELLED = "model-labelled"


def marked(document: Document, mark: str, model: str) -> Document:
    return document.adding(made_by=f"{mark}: {model}")


def mark_of(document: Document) -> str | None:
    """`MODEL_WRITTEN`, `MODEL_LABELLED`, or `None` for a document that has no such mark."""
    mark = str(document.extra.get("made_by")).partition(":")[0]
    return mark if mark in (MODEL_WRITTEN, MODEL_LABELLED) else None


def has_human_labels(documents: Iterable[Document]) -> bool:
    return any(document.labels and not mark_of(document) for document in documents)
