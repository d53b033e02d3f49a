"""How a draft's structure differs from that of its schema's usual documents."""

from collections.abc import Iterator, Sequence
from typing import Literal

from attrs import frozen

from sctg.core.data.documents import Document
from sctg.core.schema.counts import LabelCounts, position_bin
from sctg.core.schema.schema import Schema

_RARE = 0.1
"""A label is out of place where fewer than this share of its usual sentences stand, or further out."""
_SURPLUS = 3
"""A label is overused at twice its usual share, if that is at least so many sentences too many."""
_SHORTEST = 4
"""In a shorter draft, only the opening says anything about order."""


@frozen
class Difference:
    kind: Literal["missing", "late", "early", "frequent"]
    label: str
    message: str


def differences(document: Document, schema: Schema) -> list[Difference]:
    """What a labelled draft lacks, overuses or has out of place. Gaps and unsteerable sentences do not count."""
    labels = schema.spell(document).labels
    sentences = document.sentences or labels
    numbered = [
        (number, label)
        for number, (label, text) in enumerate(zip(labels, sentences, strict=False), 1)
        if text is not None and label in schema.steerable
    ]
    found = [item for label in schema.steerable if numbered for item in _of_label(label, numbered, schema)]
    return sorted(found, key=lambda item: item.kind != "missing")


def _of_label(label: str, numbered: Sequence[tuple[int, str]], schema: Schema) -> Iterator[Difference]:
    counts, code, length = schema.data.counts, schema.labels.index(label), len(numbered)
    places = [place for place, (_, other) in enumerate(numbered) if other == label]
    if not places:
        if _chance_of_any(code, counts) > 0.5:
            yield Difference("missing", label, f"No {label}. Most documents have one.")
        return
    first, last = numbered[places[0]][0], numbered[places[-1]][0]
    by_fifth = [fifth[code] for fifth in counts.positions]
    rare = _RARE * sum(by_fifth) * (length >= _SHORTEST)
    if places[0] and 2 * counts.starts[code] > sum(counts.starts):
        yield Difference("late", label, f"{label} comes late, at sentence {first}. Most documents open with it.")
    elif sum(by_fifth[position_bin(places[0], length) :]) < rare:
        yield Difference("late", label, f"{label} comes later than usual, at sentence {first}.")
    elif sum(by_fifth[: position_bin(places[-1], length) + 1]) < rare:
        yield Difference("early", label, f"{label} is over by sentence {last}, earlier than usual.")
    usual = length * sum(by_fifth) / max(1, sum(map(sum, counts.positions)))
    if len(places) >= max(2 * usual, usual + _SURPLUS):
        message = f"{label} takes {len(places)} of {length} sentences. About {max(1, round(usual))} is usual."
        yield Difference("frequent", label, message)


def _chance_of_any(code: int, counts: LabelCounts) -> float:
    """That a document of the usual length has this label, on a walk over the transitions."""

    def shares(row: Sequence[int]) -> list[float]:
        return [count / max(1, sum(row)) for count in row]

    steps = [shares(row) for row in counts.transitions]
    current, chance = shares(counts.starts), 0.0
    for _ in range(min(counts.typical_length, 200)):
        chance += current[code]
        current[code] = 0.0  # these walks have met it already
        current = [sum(now * step[to] for now, step in zip(current, steps, strict=True)) for to in range(len(steps))]
    return chance
