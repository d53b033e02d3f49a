"""What passes through the hooks while documents are being written."""

from __future__ import annotations

import random
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from attrs import Factory, define, evolve, field, frozen

from sctg.core.api.context import Context
from sctg.core.data.documents import Document
from sctg.core.store.storage import digest

T = TypeVar("T")


@define(eq=False)
class Holder:
    """Keeps plugins' own state for as long as it lives itself."""

    memory: dict[Hashable, Any] = field(factory=dict, kw_only=True, repr=False)

    def own(self, kind: type[T], make: Callable[[], T] | None = None, owner: object = None) -> T:
        """The one instance of your class `kind` that is kept here, made on first use by `make` or else `kind()`.

        Pass `owner=self` if several instances of a plugin must each have their own.
        """
        key: Any = kind, id(owner)
        if key not in self.memory:
            self.memory[key] = (make or kind)()
        state: T = self.memory[key]
        return state

    def kept(self, kind: type[T], owner: object = None) -> T | None:
        """What `own` has made, if it has."""
        key: Any = kind, id(owner)
        return self.memory.get(key)


@define(eq=False)
class Row(Holder):
    """One document being written. Plugins read it, and change only their own state."""

    document: Document
    """The prompt."""
    seed: int
    sentences: list[str] = Factory(list)
    """Those finished so far, as edited."""
    sources: Sequence[Sequence[str]] = ()
    """Per sentence, the text that it must keep to, if any: the writer's facts, or the sentence that it replaces."""
    given: Sequence[str | None] = ()
    """Per sentence, the text that stays as it is, if any."""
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
    def source(self) -> Sequence[str]:
        """What the sentence being written must keep to."""
        return self.sources[self.position] if self.sources else ()

    @property
    def states_fact(self) -> bool:
        """Whether the sentence being written is a writer's fact. Its role is settled, and control would distort it."""
        return any(text in self.document.facts for text in self.source)

    @property
    def following(self) -> list[str]:
        """The given sentences that come after the one being written."""
        return [text for text in self.given[self.position + 1 :] if text is not None]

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
        """The text as it would stand with this sentence next. It has no labels."""
        return Document(self.document.headline, sentences=[*self.sentences, sentence])


@define(eq=False)
class Draft(Holder):
    """One attempt at a row's next sentence."""

    row: Row
    position: int
    prompt: list[int]
    stream: random.Random
    attempt: int = 0
    tokens: list[int] = Factory(list)
    given: int = 0
    """How many of `tokens` are the layout's opening, and were not drawn."""
    logp: float = 0.0
    """The log-probability of the drawn tokens under the model alone."""
    is_finished: bool = False


@frozen(eq=False)
class Sentence:
    row: Row
    text: str
    stop: str = "end"
    """Why it stopped: `end`, `length` (cut at the token limit), `flawed` (it fails a text check) or `given`."""
    fluency: float | None = None
    """Its mean log-probability per token before control, if the generator knows it."""
    tokens: int = 0
    """How many of the model's tokens it took, if the generator knows."""
    flaws: tuple[str, ...] | None = None
    """The text checks that it fails, or `None` until they have run."""
    draft: Draft | None = field(default=None, repr=False)
    """The attempt that it came from, if it was written token by token."""


@frozen
class Written:
    """A sentence as it went into its document."""

    row: Row
    index: int
    text: str
    stop: str
    before: str | None = None
    """The generator's text, if the editor changed it."""
    flaws: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.row.plan[self.index]


@define(eq=False)
class Batch(Holder):
    context: Context
    rows: list[Row]
    """The rows that need a sentence."""
    capacity: int = Factory(lambda self: len(self.rows), takes_self=True)
    """The most unfinished rows that a generator will have met at any one time."""
    lasting: bool = False
    """Whether new rows will follow once these are done, so that a finished row's cache is worth keeping."""
    watch: Callable[[Row, str], None] | None = None
    """Called with each row's unfinished text as it grows. It may raise `Stopped`."""
