"""Do the sentences play the roles that the plan asked for?"""

import math
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from sctg.core import ANY, Context, Discriminator, Document, Measure, Metric
from sctg.plugins.metrics.judge.judge import JudgedMetric, judge_needs, judge_scores


def _plan(document: Document) -> Sequence[str]:
    return document.labels or [ANY] * len(document.sentences)


def _misses(labels: Sequence[str]) -> tuple[float, float]:
    """The totals of a mean in which each planned label scores 0."""
    return 0, sum(label != ANY for label in labels)


@frozen
class LabelAccuracy(JudgedMetric):
    """The share of sentences that the judge gives their planned label."""

    better = "higher"

    def measure(self, document: Document, verdicts: Sequence[str], context: Context) -> Measure:
        pairs = zip(_plan(document), verdicts, strict=True)
        return Measure.mean([None if label == ANY else label == verdict for label, verdict in pairs], verdicts)

    def missed(self, labels: Sequence[str], context: Context) -> Sequence[float]:
        return _misses(labels)


@frozen
class MacroAccuracy(JudgedMetric):
    """Label accuracy worked out for each planned label, then averaged, so that rare labels count as much."""

    better = "higher"

    def measure(self, document: Document, verdicts: Sequence[str], context: Context) -> Measure:
        plan, labels = _plan(document), context.schema.labels
        hits = [label for label, verdict in zip(plan, verdicts, strict=True) if label == verdict]
        return Measure([None] * len(plan), [*map(hits.count, labels), *map(plan.count, labels)])

    def missed(self, labels: Sequence[str], context: Context) -> Sequence[float]:
        return [0] * len(context.schema.labels) + [labels.count(label) for label in context.schema.labels]

    def figure(self, totals: Sequence[float]) -> float:
        half = len(totals) // 2
        shares = [hits / asked for hits, asked in zip(totals[:half], totals[half:], strict=True) if asked]
        return sum(shares) / len(shares) if shares else math.nan


@frozen
class LabelProbability(Metric):
    """The probability of each sentence's planned label."""

    better = "higher"

    discriminator: Discriminator | None = None
    """By default the judge. The paper uses `sequential`, which is circular for text that it steered."""

    def needs(self, context: Context) -> Sequence[Path | str]:
        return () if self.discriminator else judge_needs(context)

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        found = (self.discriminator.label_scores if self.discriminator else judge_scores)(documents, context)
        plans = (context.schema.codes(list(_plan(document))) for document in documents)
        return [
            Measure.mean(
                None if code < 0 else math.exp(row[code]) for row, code in zip(scores.tolist(), plan, strict=True)
            )
            for scores, plan in zip(found, plans, strict=True)
        ]

    def missed(self, labels: Sequence[str], context: Context) -> Sequence[float]:
        return _misses(labels)
