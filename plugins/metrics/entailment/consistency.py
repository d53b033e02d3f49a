"""Does the text contradict itself?"""

from collections.abc import Sequence
from typing import ClassVar, Literal

from attrs import field, frozen

from sctg.core import Context, Document, Measure, within
from sctg.core.text import without_outlet
from sctg.plugins.metrics.entailment.base import EntailmentMetric, Pair


@frozen(kw_only=True)
class Consistency(EntailmentMetric):
    """The share of sentences that contradict neither the headline nor the text just before them."""

    better: ClassVar[Literal["higher"]] = "higher"

    earlier: int = field(default=3, validator=within(0, 10))
    """How many earlier sentences each one is held to, as one passage. At 0, it is held to the headline alone."""
    threshold: float = field(default=0.9, validator=within(0, 1))
    """The probability of contradiction past which a sentence counts as one."""

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        asked = [[self._pairs(document, index) for index in range(len(document.texts))] for document in documents]
        everything = [pair for sentences in asked for pairs in sentences for pair in pairs]
        clashes = self.holding("contradiction", everything, self.threshold, context)
        return [
            Measure.mean(clashes.isdisjoint(pairs) if pairs else None for pairs in sentences) for sentences in asked
        ]

    def _pairs(self, document: Document, index: int) -> list[Pair]:
        texts = document.texts
        premises = without_outlet(document.headline), " ".join(texts[max(0, index - self.earlier) : index])
        return [(premise, texts[index]) for premise in premises if premise]
