"""The files of documents that a new schema learns from and is scored on."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from sctg.core.data.corpus import read_documents
from sctg.core.data.documents import ANY, Document
from sctg.core.errors import InputError
from sctg.core.store.storage import digest
from sctg.core.terminal import notice
from sctg.core.training.marks import mark_of


def read_labelled(path: Path | str, held_out: bool = False) -> list[Document]:
    """Documents that each have text and a label. Held-out ones measure the taggers, so people must have made them."""
    documents = []
    for document in read_documents(path, annotated_only=True):
        document.require_text()
        documents.append(whole := document.without_gaps())
        if set(whole.labels) <= {ANY}:
            raise InputError(f'{document.place}: no "labels". Text with none goes in --unlabelled')
        if held_out and (mark := mark_of(document)):
            raise InputError(
                f"{document.place}: it is marked {mark}, so it cannot measure a model. "
                'Once you have checked its labels, delete its "made_by" field'
            )
    return documents


def read_unlabelled(path: Path | str, labelled: Iterable[Document]) -> list[Document]:
    """The file's text without any labels, and without the documents that are labelled elsewhere."""
    known = {tuple(document.texts) for document in labelled}
    documents = read_documents(path, unlabelled=True)
    for document in documents:
        document.require_text()
    new = [Document(item.headline, (), item.texts, item.id) for item in documents if tuple(item.texts) not in known]
    if not new:
        raise InputError(f"{path}: every document is also in --train, --validation or --test")
    if len(new) < len(documents):
        notice(f"{path}: left out {len(documents) - len(new)} documents that are in --train, --validation or --test")
    return new


def hold_out(documents: Sequence[Document], path: Path | str | None) -> tuple[list[Document], list[Document]]:
    """Training and validation: a tenth is held out. Those with one headline (or else one opening) stay on one side."""
    keys = [digest(document.headline or document.texts[0]) for document in documents]
    if len(set(keys)) < 2:
        raise InputError(f"{path}: too few documents to hold some out. Give --validation")
    held = set(sorted(set(keys))[: max(1, len(set(keys)) // 10)])
    training, validation = (
        [item for item, key in zip(documents, keys, strict=True) if (key in held) == side] for side in (False, True)
    )
    return training, validation
