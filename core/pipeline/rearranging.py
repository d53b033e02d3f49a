"""Moving a draft's own sentences to fit a new plan."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from sctg.core.data.documents import ANY, Document
from sctg.core.errors import InputError
from sctg.core.pipeline.assignment import assign
from sctg.core.pipeline.manuscript import Manuscript, Slot
from sctg.core.pipeline.pipeline import Pipeline

_FITS = 0.5
"""An unlabelled sentence fits any role that is at least this likely beside its likeliest one."""
_HEAD_START = 1e-6
"""Of sentences that fit equally, the earlier one gets the slot."""


def rearrange(manuscript: Manuscript, plan: Sequence[str] | str, pipeline: Pipeline) -> list[int | None]:
    """Give the manuscript this plan, and return where each slot's sentence stood before.

    No wording changes. Sentences with no place join `left_over`, and those that were there may come back. A slot that
    no sentence fits is a gap. Locked slots stay where they are, and the plan goes around them.
    """
    schema, old = pipeline.schema, manuscript.slots
    if not (labels := schema.spell(Document(labels=plan, origin="the plan")).labels):
        raise InputError("the plan names no label")
    sentences = [(index, slot) for index, slot in enumerate([*old, *manuscript.left_over]) if slot.text]
    scores = _fits([slot for _, slot in sentences], manuscript.prompt.headline, pipeline)
    free = [number for number, (_, slot) in enumerate(sentences) if not slot.locked]
    chosen = [None if item is None else free[item] for item in assign(scores[free], labels, schema, _FITS)]

    def with_role(number: int, label: str = ANY) -> Slot:
        return evolve(sentences[number][1], label=schema.labels[scores[number].argmax()] if label == ANY else label)

    placed: list[tuple[int | None, Slot]] = [
        (None, Slot(label, stop="gap")) if number is None else (sentences[number][0], with_role(number, label))
        for label, number in zip(labels, chosen, strict=True)
    ]
    for index, slot in enumerate(old):
        if slot.locked:
            placed.insert(index, (index, slot))
    manuscript.slots = [slot for _, slot in placed]
    manuscript.left_over = [with_role(number) for number in free if number not in chosen]
    return [None if index is None or index >= len(old) else index for index, _ in placed]


def _fits(slots: Sequence[Slot], headline: str, pipeline: Pipeline) -> NDArray[np.float64]:
    """`[slots, labels]`: log p(label) less that of the likeliest. A sentence that has a label fits no other."""
    labels = pipeline.schema.labels
    scores = np.full((len(slots), len(labels)), -np.inf)
    if any(slot.label == ANY for slot in slots):
        pipeline.check([pipeline.spec.discriminator])
        (found,) = pipeline.label_scores([Document(headline, sentences=[slot.text for slot in slots])])
        scores[:] = (found - found.amax(-1, keepdim=True)).tolist()
    for row, slot in zip(scores, slots, strict=True):
        if slot.label != ANY:
            row[:] = [0 if label == slot.label else -np.inf for label in labels]
    scores -= _HEAD_START * np.arange(len(slots))[:, None]
    return scores
