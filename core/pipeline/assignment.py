"""Which sentence or fact serves which slot of a plan."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sctg.core.data.documents import ANY
from sctg.core.schema.schema import Schema

_FREE_SLOT = 1e-3
"""The gain from filling a `*` slot. It is slight, so that named roles choose first."""


def assign(scores: ArrayLike, plan: Sequence[str], schema: Schema, least: float = 0.05) -> list[int | None]:
    """The item for each slot, or `None`. `scores` is log p(label), `[items, labels]`.

    An item fits a slot if the slot's label has a probability over `least`, and the fits are chosen together.
    Slots of one label get their items in the items' own order.
    """
    from scipy.optimize import linear_sum_assignment

    margins = np.asarray(scores, dtype=float).reshape(-1, len(schema.labels)) - math.log(least)
    gains = np.full((len(plan), len(margins)), _FREE_SLOT)
    for slot, label in enumerate(plan):
        if label != ANY:
            gains[slot] = margins[:, schema.labels.index(label)].clip(min=0)
    chosen: dict[str, list[int]] = {label: [] for label in plan}
    for slot, item in zip(*linear_sum_assignment(gains, maximize=True), strict=True):
        if gains[slot, item] > 0:
            chosen[plan[slot]].append(int(item))
    waiting = {label: iter(sorted(items)) for label, items in chosen.items()}
    return [next(waiting[label], None) for label in plan]


def usual_order(labels: Sequence[str], schema: Schema) -> list[int]:
    """The indices of `labels`, sorted by where the schema's documents have each label on average."""
    counts = np.asarray(schema.data.counts.positions, dtype=float) + 1e-6  # a label never seen goes in the middle
    places = dict(zip(schema.labels, np.arange(len(counts)) @ counts / counts.sum(0), strict=True))
    return sorted(range(len(labels)), key=lambda index: places.get(labels[index], math.inf))
