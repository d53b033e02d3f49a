"""Fluency under a language model."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

from attrs import frozen

from sctg.core import Context, Document, Measure, Metric, ModelName
from sctg.plugins.layouts.plain import PlainText


@frozen
class Perplexity(Metric):
    """Perplexity per token of the sentences, given the headline and the text before."""

    better: ClassVar[Literal["lower"]] = "lower"

    model: ModelName | None = ModelName("HuggingFaceTB/SmolLM2-135M")
    """By default another family than GPT-2, which flatters its own text. `null` is the pipeline's, as in the paper."""

    def needs(self, context: Context) -> Sequence[Path | str]:
        return [self.model] if self.model else context.lm_needs

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        lm = context.language_model(self.model) if self.model else context.lm
        measures = []
        for document in documents:
            parts = PlainText(lm).sentence_surprisals(document.headline, document.texts)
            totals = sum(float(part.sum()) for part in parts), sum(map(len, parts))
            measures.append(Measure([math.exp(part.mean()) if len(part) else None for part in parts], totals))
        return measures

    def figure(self, totals: Sequence[float]) -> float:
        return math.exp(Metric.figure(self, totals))
