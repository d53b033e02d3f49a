"""What `sctg revise` does to a document."""

from collections.abc import Sequence
from typing import Any

from attrs import define, evolve, field

from sctg.core.data.documents import ANY, Document, with_ids
from sctg.core.errors import InputError
from sctg.core.pipeline.manuscript import Manuscript, Slot
from sctg.core.pipeline.pipeline import Pipeline
from sctg.core.pipeline.prompts import set_aside
from sctg.core.pipeline.rearranging import rearrange
from sctg.core.pipeline.records import recorded, restored, without_versions
from sctg.core.pipeline.versions import VERSIONS, Rewriter, check_can_write


@define
class Reviser:
    """Revises drafts with one pipeline. The model's cache of a draft lasts from one call to the next."""

    pipeline: Pipeline
    _rewriter: Rewriter = field(init=False)

    def __attrs_post_init__(self) -> None:
        self._rewriter = Rewriter(self.pipeline)

    def rearrange(self, document: Document, plan: Sequence[str] | str, fill: bool = False, seed: int = 0) -> Document:
        """The document's own sentences, word for word, moved to fit the plan.

        Those with no place are in the field `left_over`. A slot that none fits is `None`, or with `fill` is written.
        """
        manuscript, spec = self._manuscript(document, seed), document.extra.get("spec")
        origins = rearrange(manuscript, plan, self.pipeline)
        if fill and open_gaps(manuscript, self.pipeline):
            spec = self.pipeline.filled_spec
            list(self._rewriter.writer.write([manuscript]))
        elif isinstance(written_with := document.extra.get("seed"), int):
            manuscript.seed = written_with
        revised = set_aside(recorded(manuscript, self.pipeline.schema, spec), ["moved_from"]).adding(moved_from=origins)
        earlier = document.extra.get("original_labels")
        if isinstance(earlier, list) and len(earlier) == len(document.sentences):
            revised = revised.adding(original_labels=[ANY if index is None else earlier[index] for index in origins])
        return revised

    def versions(
        self,
        document: Document,
        sentence: int,
        label: str | None = None,
        count: int = VERSIONS,
        *,
        afresh: bool = False,
        seed: int = 0,
    ) -> Document:
        """The document as it is, with other versions of one sentence in the field `versions`.

        `sentence` counts from 1. The versions play its role or `label`, and keep its facts unless `afresh`.
        """
        manuscript, index = self._manuscript(document, seed), sentence - 1
        if not 0 <= index < len(manuscript.slots):
            raise InputError(f"{document.place}: no sentence {sentence}; they run from 1 to {len(manuscript.slots)}")
        if label is None and manuscript.slots[index].label == ANY:
            label = self._likeliest_role(manuscript, index)
        found = self._rewriter.versions(manuscript, index, label, count, afresh=afresh)
        return set_aside(without_versions(document), ["versions"]).adding(
            versions=[_entry(index, slot) for slot in found]
        )

    def _likeliest_role(self, manuscript: Manuscript, index: int) -> str:
        try:
            self.pipeline.check([self.pipeline.spec.discriminator])
        except InputError:  # a schema with no weights can still reword
            return ANY
        label = self.pipeline.label([manuscript.document()])[0].labels[index]
        return label if label in self.pipeline.schema.steerable else ANY

    def _manuscript(self, document: Document, seed: int) -> Manuscript:
        if not document.extra.get("left_over"):
            document.require_text()
        return restored(with_ids([document])[0], self.pipeline.schema, seed)


def open_gaps(manuscript: Manuscript, pipeline: Pipeline) -> bool:
    """Mark the gaps as still to write, and say whether any is. Locked ones stay, as do those that no fact fits."""
    check_can_write(pipeline)
    gaps = [index for index, slot in enumerate(manuscript.slots) if slot.text is None and not slot.locked]
    for index in gaps:
        if (label := manuscript.slots[index].label) not in (ANY, *pipeline.schema.steerable):
            raise InputError(f"{manuscript.prompt.place}: slot {index + 1} is empty, and {label!r} is not steerable")
        manuscript.slots[index] = evolve(manuscript.slots[index], stop=None, source=())
    pipeline.place_facts(manuscript)
    return bool(manuscript.unwritten)


def _entry(index: int, slot: Slot) -> dict[str, Any]:
    entry = {"index": index, "label": slot.label, "sentence": slot.text}
    return entry | {"flaws": list(slot.flaws), "machine_generated": True}
