"""The one document shape, for corpora, prompts and output alike."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve, field, frozen

from sctg.core import limits
from sctg.core.errors import InputError
from sctg.core.store.storage import digest
from sctg.core.text.clean import tidy

ANY = "*"
"""In a plan, any label."""


def _labels(labels: Iterable[str] | str) -> tuple[str, ...]:
    """Labels from a list, or from one string with commas, semicolons or bars between them."""
    if isinstance(labels, str):
        listed = labels.translate(str.maketrans(";|\n", ",,,")).strip(", \t\r")
        labels = listed.split(",") if listed else ()
    return tuple(tidy(label) for label in labels)


def _sentences(sentences: Iterable[str | None]) -> tuple[str | None, ...]:
    if isinstance(sentences, str):
        raise InputError("sentences: expected a list of sentences, not one string")
    return tuple(tidy(sentence or "") or None for sentence in sentences)


@frozen
class Document:
    """A headline, a label per sentence, and the sentences. A sentence that is still to write is `None`."""

    headline: str = field(default="", converter=tidy)
    labels: tuple[str, ...] = field(default=(), converter=_labels)
    sentences: tuple[str | None, ...] = field(default=(), converter=_sentences)
    id: str | int | None = None
    extra: Mapping[str, Any] = field(factory=dict, hash=False)
    """Every other field of the record. Commands pass these through and add their own."""
    origin: str = field(default="", eq=False, repr=False)
    """The file and line, for messages."""

    def __attrs_post_init__(self) -> None:
        sizes = [
            ("the headline", len(self.headline), limits.HEADLINE_CHARACTERS, "characters"),
            ("the document", max(len(self.labels), len(self.sentences)), limits.PLAN_LABELS, "labels or sentences"),
            ("a sentence", max(map(len, self.texts), default=0), limits.SENTENCE_CHARACTERS, "characters"),
        ]
        for what, size, limit, unit in sizes:
            if size > limit:
                raise InputError(f"{self.place}: {what} has {size:,} {unit}; the limit is {limit:,}")
        if self.labels and self.sentences and len(self.labels) != len(self.sentences):
            raise InputError(f"{self.place}: {len(self.labels)} labels but {len(self.sentences)} sentences")
        try:
            "".join([self.headline, *self.texts]).encode()
        except UnicodeEncodeError as error:
            raise InputError(f"{self.place}: the text holds a broken character ({error.reason})") from None

    @property
    def texts(self) -> list[str]:
        """The sentences that exist."""
        return [sentence for sentence in self.sentences if sentence is not None]

    @property
    def place(self) -> str:
        return self.origin or f"document {self.headline[:40] if self.id is None else self.id!r}"

    def require_text(self) -> None:
        if not self.sentences:
            raise InputError(f'{self.place}: no "sentences" or "text"')
        if None in self.sentences:
            raise InputError(f"{self.place}: sentence {self.sentences.index(None) + 1} is empty")

    def adding(self, **fields: Any) -> "Document":
        return evolve(self, extra={**self.extra, **fields})

    def to_record(self) -> dict[str, Any]:
        record = {"headline": self.headline, "labels": list(self.labels), "sentences": list(self.sentences)}
        return ({} if self.id is None else {"id": self.id}) | record | dict(self.extra)


def with_ids(documents: Iterable[Document]) -> list[Document]:
    """Refuse duplicate ids, and name the documents that have none after their headline, not their place."""
    named: dict[str, Document] = {}
    repeats: Counter[str] = Counter()
    for document in documents:
        if document.id is None:
            stem = digest(document.headline)[:8]
            repeats[stem] += 1
            document = evolve(document, id=f"{stem}-{repeats[stem]}")
        earlier = named.get(str(document.id))
        if earlier is not None:
            raise InputError(f"{document.place}: duplicate id {document.id!r}, first used at {earlier.place}")
        named[str(document.id)] = document
    return list(named.values())
