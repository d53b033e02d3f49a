"""How people order labels: transition and position counts, and plans sampled from them."""

import math
import random
from collections.abc import Sequence

from attrs import frozen

POSITION_BINS = 5


def position_bin(index: int, length: int) -> int:
    return (2 * index + 1) * POSITION_BINS // (2 * length)


@frozen
class LabelCounts:
    """Counts over a training corpus's steerable sentences. Labels are indices into the schema's."""

    starts: tuple[int, ...]
    transitions: tuple[tuple[int, ...], ...]
    """`[label][next label]`"""
    positions: tuple[tuple[int, ...], ...]
    """`[fifth of the document][label]`"""
    typical_length: int

    @classmethod
    def count(cls, plans: Sequence[Sequence[int]], labels: int) -> "LabelCounts":
        starts = [0] * labels
        transitions = [[0] * labels for _ in range(labels)]
        positions = [[0] * labels for _ in range(POSITION_BINS)]
        for plan in plans:
            for index, label in enumerate(plan):
                (transitions[plan[index - 1]] if index else starts)[label] += 1
                positions[position_bin(index, len(plan))][label] += 1
        median = sorted(map(len, plans))[len(plans) // 2]
        return cls(tuple(starts), tuple(map(tuple, transitions)), tuple(map(tuple, positions)), median)

    @classmethod
    def in_order(cls, order: Sequence[int], labels: int) -> "LabelCounts":
        """Counts for a schema with no corpus: documents follow this order, and now and then dwell on a label."""
        order = list(order)
        dwelling = [order[: index + 1] + order[index:] for index in range(len(order))]
        return cls.count([order] * (len(order) + 1) + dwelling, labels)

    def log_transition(self, previous: int, label: int) -> float:
        """log p(label | previous), with add-one smoothing."""
        row = self.transitions[previous]
        return math.log((row[label] + 1) / (sum(row) + len(row)))

    def sample(self, length: int, stream: random.Random) -> list[int]:
        """A walk over the transitions, opening with a label that opens documents often."""
        weights: Sequence[float] = [count**2 for count in self.starts]
        plan = []
        for _ in range(length):
            plan.append(stream.choices(range(len(weights)), weights)[0])
            weights = self.transitions[plan[-1]] if any(self.transitions[plan[-1]]) else self.starts
        return plan
