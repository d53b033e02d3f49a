"""Is the structure that the text really has, by the judge's labels, like the structure of human documents?"""

import math
from collections.abc import Sequence

from attrs import frozen

from sctg.core import Context, Document, Measure
from sctg.core.schema import POSITION_BINS, position_bin
from sctg.plugins.metrics.judge.judge import JudgedMetric


@frozen
class TagLikelihood(JudgedMetric):
    """Mean log p(label | previous label) under the training corpus's bigrams (the paper's appendix F)."""

    better = "human"

    def measure(self, document: Document, verdicts: Sequence[str], context: Context) -> Measure:
        schema, previous = context.schema, None
        values: list[float | None] = []
        for verdict, code in zip(verdicts, schema.codes(list(verdicts)), strict=True):
            counts = verdict in schema.steerable
            values.append(
                schema.data.counts.log_transition(previous, code) if counts and previous is not None else None
            )
            previous = code if counts else previous
        return Measure.mean(values)


@frozen
class PositionalDivergence(JudgedMetric):
    """KL(these documents' label shares ‖ the training corpus's), averaged over fifths of the document."""

    better = "lower"

    def measure(self, document: Document, verdicts: Sequence[str], context: Context) -> Measure:
        schema = context.schema
        codes = schema.codes([verdict for verdict in verdicts if verdict in schema.steerable])
        ours = [0] * (POSITION_BINS * len(schema.labels))
        for index, code in enumerate(codes):
            ours[position_bin(index, len(codes)) * len(schema.labels) + code] += 1
        # The human counts travel with each document's, since a sum of them keeps their shares.
        human = [count + 1 for row in schema.data.counts.positions for count in row]
        return Measure([None] * len(verdicts), ours + human)

    def figure(self, totals: Sequence[float]) -> float:
        width = len(totals) // (2 * POSITION_BINS)
        rows = [totals[start : start + width] for start in range(0, len(totals), width)]
        pairs = [pair for pair in zip(rows[:POSITION_BINS], rows[POSITION_BINS:], strict=True) if sum(pair[0])]
        return sum(_divergence(*pair) for pair in pairs) / len(pairs) if pairs else math.nan


def _divergence(ours: Sequence[float], human: Sequence[float]) -> float:
    total, scale = sum(ours), sum(human) / sum(ours)
    return sum(
        count / total * math.log(scale * count / theirs) for count, theirs in zip(ours, human, strict=True) if count
    )
