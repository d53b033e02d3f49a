"""Other versions of one sentence."""

from attrs import define, evolve, field

from sctg.core.api.batch import Row
from sctg.core.data.documents import ANY, Document
from sctg.core.errors import InputError
from sctg.core.pipeline.manuscript import Manuscript, Slot
from sctg.core.pipeline.pipeline import Pipeline
from sctg.core.pipeline.writing import Watch, Writer
from sctg.core.text.clean import without_dateline
from sctg.core.text.phrasing import rough_words

VERSIONS = 3
MOST_VERSIONS = 8
_ROUNDS = 2
"""While no version is new and free of flaws, so many rounds of attempts are made in all."""


@define
class Rewriter:
    """Offers versions, and keeps the model's cache of the text from one call to the next."""

    pipeline: Pipeline
    writer: Writer = field(init=False)

    def __attrs_post_init__(self) -> None:
        self.writer = Writer(self.pipeline.context, MOST_VERSIONS)

    def versions(
        self,
        manuscript: Manuscript,
        index: int,
        label: str | None = None,
        count: int = VERSIONS,
        *,
        afresh: bool = False,
        watch: Watch | None = None,
    ) -> list[Slot]:
        """Up to `count` slots that could take this one's place, in its role or a new one. Flawed ones come last.

        They keep to the facts of its sentence, unless `afresh`. The manuscript does not change.
        """
        old = manuscript.slots[index]
        own = old.label if old.label in self.pipeline.schema.steerable else ANY
        label = self._role(label or own, manuscript.prompt.place)
        if not 1 <= count <= MOST_VERSIONS:
            raise InputError(f"the number of versions must be from 1 to {MOST_VERSIONS}, not {count}")
        slot = evolve(old.emptied(), label=label, source=_facts_of(old, manuscript) if afresh else old.gist)
        if old.text is None and not slot.source and manuscript.prompt.facts:
            slot = self._with_fact(manuscript, index, slot)
        if slot.source and not self.pipeline.spec.layout.shows_sources:
            raise InputError(
                f"the layout {self.pipeline.spec.layout.use!r} cannot show the model the facts that a version must "
                "keep. Use a chat model, as the recommended pipeline does" + ", or give --afresh" * (not afresh)
            )
        check_can_write(self.pipeline)
        row = _row_before(manuscript, index, slot)
        found: dict[tuple[str, ...], Slot] = {}
        for start in range(0, _ROUNDS * count, count):
            for written in self.writer.attempts(row, range(start, start + count), watch):
                if rough_words(written.text) != rough_words(without_dateline(old.text or "")):
                    found.setdefault(rough_words(written.text), slot.holding(written))
            if any(not version.flaws for version in found.values()):
                break
        return sorted(found.values(), key=lambda version: len(version.flaws))[:count]

    def _with_fact(self, manuscript: Manuscript, index: int, slot: Slot) -> Slot:
        """In a draft from facts, an empty slot is written from one of them or not at all."""
        trial = _with_only(manuscript, index, slot)
        self.pipeline.place_facts(trial)
        if not trial.slots[index].source:
            raise InputError(f"{manuscript.prompt.place}: no unused fact fits slot {index + 1}, {slot.label}")
        return trial.slots[index]

    def _role(self, label: str, place: str) -> str:
        schema = self.pipeline.schema
        if len(labels := schema.spell(Document(labels=label, origin=place)).labels) != 1:
            raise InputError(f"{place}: a sentence takes one label, not {label!r}")
        if labels[0] not in (ANY, *schema.steerable):
            raise InputError(f"{place}: {labels[0]!r} is not steerable. Choose from {', '.join(schema.steerable)}")
        return labels[0]


def check_can_write(pipeline: Pipeline) -> None:
    if pipeline.spec.generator.copies_text:
        raise InputError(f"the generator {pipeline.spec.generator.use!r} writes no sentences of its own")
    pipeline.check(pipeline.writers)


def _with_only(manuscript: Manuscript, index: int, slot: Slot) -> Manuscript:
    """A copy in which this slot is the only one to write."""
    slots = [other if other.text else other.emptied("gap") for other in manuscript.slots]
    slots[index] = slot
    return evolve(manuscript, slots=slots)


def _row_before(manuscript: Manuscript, index: int, slot: Slot) -> Row:
    """The row that has come as far as this slot. It has no other source, so the text before always reads the same."""
    bare = evolve(manuscript, slots=[evolve(other, source=()) for other in manuscript.slots])
    row, places = _with_only(bare, index, slot).row()
    row.sentences += filter(None, row.given[: places.index(index)])
    return row


def _facts_of(slot: Slot, manuscript: Manuscript) -> tuple[str, ...]:
    """Even a fresh sentence keeps to the writer's facts."""
    return tuple(text for text in slot.source if text in manuscript.prompt.facts)
