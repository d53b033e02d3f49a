"""What passes through the hooks while documents are being written."""

from __future__ import annotations

import random
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

from attrs import Factory, define, evolve, field, frozen

from sctg.core.data.documents import Document
from sctg.core.store.storage import digest

if TYPE_CHECKING:
    from sctg.core.api.context import Context
    from sctg.core.api.step import Passage


@define(eq=False)
class Row:
    """One document being written. Plugins read it, and write only to `memory`."""

    document: Document
    """The prompt."""
    seed: int
    sentences: list[str] = Factory(list)
    """Those finished so far, as edited."""
    memory: dict[Hashable, Any] = Factory(dict)
    """For a plugin's own state, kept until the document is done."""
    branches: tuple[int, ...] = ()
    parent: Row | None = field(default=None, repr=False)

    @property
    def plan(self) -> tuple[str, ...]:
        return self.document.labels

    @property
    def position(self) -> int:
        return len(self.sentences)

    @property
    def label(self) -> str:
        """The label of the sentence being written."""
        return self.plan[self.position]

    @property
    def done(self) -> bool:
        return self.position == len(self.plan)

    @property
    def root(self) -> Row:
        return self if self.parent is None else self.parent.root

    def stream(self, purpose: str = "") -> random.Random:
        """Random numbers that depend on the seed, the document and the sentence, and never on the batch."""
        return random.Random(digest(self.seed, str(self.document.id), self.position, self.branches, purpose))

    def fork(self, branch: int) -> Row:
        """A row that follows this one's sentences, and writes each next one from another random stream."""
        return evolve(self, memory={}, branches=(*self.branches, branch), parent=self)

    def so_far(self, sentence: str) -> Document:
        """The document as it would stand with this sentence next."""
        return Document(self.document.headline, self.plan[: self.position + 1], [*self.sentences, sentence])


@frozen(eq=False)
class Sentence:
    row: Row
    text: str
    stop: str = "end"
    """Why it stopped: `end`, `length` (cut at the token limit), `flawed` (out of retries) or `given`."""
    fluency: float | None = None
    """Its mean log-probability per token before control, if the generator knows it."""
    passages: Sequence[Passage] = field(default=(), repr=False)
    """The generator's reading of the headline, the earlier sentences and this one, if it kept it."""


@define(eq=False)
class Batch:
    context: Context
    rows: list[Row]
    """The rows that need a sentence."""
    capacity: int = Factory(lambda self: len(self.rows), takes_self=True)
    """The most unfinished rows that a generator will have met at any one time."""
    scored: bool = False
    """Whether the discriminator will be asked about the finished sentences."""
    memory: dict[Hashable, Any] = Factory(dict)
    """For a plugin's own state, kept until the batch is done."""
