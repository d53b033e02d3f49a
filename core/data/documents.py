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


def _facts(facts: Iterable[str]) -> tuple[str, ...]:
    if isinstance(facts, str):
        raise InputError("facts: expected a list of facts, not one string")
    return tuple(filter(None, map(tidy, facts)))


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
    facts: tuple[str, ...] = field(default=(), converter=_facts, kw_only=True)
    """Notes that the document is to be written from."""

    def __attrs_post_init__(self) -> None:
        sizes = [
            ("the headline", len(self.headline), limits.HEADLINE_CHARACTERS, "characters"),
            ("the document", max(len(self.labels), len(self.sentences)), limits.PLAN_LABELS, "labels or sentences"),
            ("a sentence", max(map(len, self.texts), default=0), limits.SENTENCE_CHARACTERS, "characters"),
            ("the document", len(self.facts), limits.PLAN_LABELS, "facts"),
            ("a fact", max(map(len, self.facts), default=0), limits.SENTENCE_CHARACTERS, "characters"),
        ]
        for what, size, limit, unit in sizes:
            if size > limit:
                raise InputError(f"{self.place}: {what} has {size:,} {unit}; the limit is {limit:,}")
        if self.labels and self.sentences and len(self.labels) != len(self.sentences):
            raise InputError(f"{self.place}: {len(self.labels)} labels but {len(self.sentences)} sentences")
        try:
            "".join([self.headline, *self.texts, *self.labels, *self.facts]).encode()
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
        """Refuse a document with no text at all. Gaps, which are `None`, are allowed."""
        if not self.sentences:
            raise InputError(f'{self.place}: no "sentences" or "text"')
        if not self.texts:
            raise InputError(f"{self.place}: every sentence is empty")

    def without_gaps(self) -> "Document":
        """The document without its `None` sentences and their labels."""
        if None not in self.sentences:
            return self
        labels = [label for label, sentence in zip(self.labels, self.sentences, strict=False) if sentence is not None]
        return evolve(self, labels=labels, sentences=self.texts)

    def adding(self, **fields: Any) -> "Document":
        return evolve(self, extra={**self.extra, **fields})

    def to_record(self) -> dict[str, Any]:
        record = {"headline": self.headline, "labels": list(self.labels), "sentences": list(self.sentences)}
        facts = {"facts": list(self.facts)} if self.facts else {}
        return ({} if self.id is None else {"id": self.id}) | record | facts | dict(self.extra)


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
