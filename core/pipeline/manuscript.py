"""A document in progress, whose sentences can be written, rewritten and moved one by one."""

from collections.abc import Sequence
from typing import Self

from attrs import Factory, define, evolve, frozen

from sctg.core.api.batch import Row, Written
from sctg.core.data.documents import Document
from sctg.core.text.clean import without_dateline


@frozen
class Slot:
    """One place in the plan."""

    label: str
    text: str | None = None
    stop: str | None = None
    """As `Sentence.stop`, or `gap` if it is to stay empty, or `None` if it is still to write."""
    source: tuple[str, ...] = ()
    """The text that its sentence must keep to: facts, or the sentence that it replaces."""
    before: str | None = None
    """The generator's text, if the editor changed it."""
    flaws: tuple[str, ...] = ()
    locked: bool = False
    """Whether it keeps its place when the others are rearranged."""

    @property
    def is_generated(self) -> bool:
        """Whether a model wrote or edited its sentence."""
        return self.text is not None and (self.stop != "given" or self.before is not None)

    @property
    def gist(self) -> tuple[str, ...]:
        """What another version must keep to: the text that this one was written from, or else its own."""
        return self.source or ((without_dateline(self.text),) if self.text else ())

    def holding(self, written: Written) -> Self:
        return evolve(self, text=written.text, stop=written.stop, before=written.before, flaws=written.flaws)

    def emptied(self, stop: str | None = None) -> Self:
        return evolve(self, text=None, stop=stop, before=None, flaws=())


@define(eq=False)
class Manuscript:
    prompt: Document
    """The headline, id, facts and other fields. The plan and the text are in `slots`."""
    slots: list[Slot]
    seed: int = 0
    left_over: list[Slot] = Factory(list)
    """Sentences that the plan has no place for."""

    @classmethod
    def of(cls, prompt: Document, seed: int = 0, keep_text: bool = True) -> "Manuscript":
        texts = prompt.sentences if keep_text and prompt.sentences else [None] * len(prompt.labels)
        slots = [Slot(label, text, text and "given") for label, text in zip(prompt.labels, texts, strict=True)]
        return cls(prompt, slots, seed)

    @property
    def unwritten(self) -> list[int]:
        return [index for index, slot in enumerate(self.slots) if slot.stop is None]

    def move(self, index: int, to: int) -> None:
        self.slots.insert(to, self.slots.pop(index))

    def reopen(self, index: int, label: str | None = None) -> None:
        """Have a slot written again, in its role or a new one. The new sentence keeps to the old one's facts."""
        slot = self.slots[index]
        self.slots[index] = evolve(slot.emptied(), label=label or slot.label, source=slot.gist)

    def row(self) -> tuple[Row, Sequence[int]]:
        """What plugins see, which has no gaps, and the slot of each of its sentences."""
        places = [index for index, slot in enumerate(self.slots) if slot.stop != "gap"]
        slots = [self.slots[index] for index in places]
        given = [slot.text for slot in slots]
        document, labels = self.prompt.without_gaps(), tuple(slot.label for slot in slots)
        if any(given) or document.labels != labels:
            document = evolve(document, labels=labels, sentences=given)
        return Row(document, self.seed, sources=[slot.source for slot in slots], given=given), places

    def accept(self, index: int, written: Written) -> None:
        slot = self.slots[index]
        if slot.stop is None:
            self.slots[index] = slot.holding(written)

    def document(self) -> Document:
        """The record as it stands. A slot with no sentence has `None`."""
        stops = [slot.stop or "gap" for slot in self.slots]
        numbered = list(enumerate(self.slots))
        edits = [{"index": index, "before": slot.before, "after": slot.text} for index, slot in numbered if slot.before]
        flaws = [{"index": index, "flaw": flaw} for index, slot in numbered for flaw in slot.flaws]
        generated = any(slot.is_generated for slot in self.slots) or bool(self.prompt.extra.get("machine_generated"))
        labels, sentences = [slot.label for slot in self.slots], [slot.text for slot in self.slots]
        return evolve(self.prompt, labels=labels, sentences=sentences).adding(
            machine_generated=generated, stops=stops, edits=edits, flaws=flaws, seed=self.seed
        )
