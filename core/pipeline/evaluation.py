"""Running metrics, and turning their totals into figures."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from sctg.core.api.blame import blaming
from sctg.core.api.components import Metric
from sctg.core.api.context import Context, hooks_of
from sctg.core.api.measure import Measure
from sctg.core.data.documents import Document
from sctg.core.errors import PluginError

STANDARD_METRICS = (
    "label-accuracy",
    "macro-accuracy",
    "label-probability",
    "perplexity",
    "topicality",
    "diverse-ngrams",
    "repetition",
    "sentence-length",
    "unseen-words",
    "whole-sentences",
    "tag-likelihood",
    "positional-divergence",
)
"""What `evaluate` and `compare` measure when the spec names nothing."""


def measure(metric: Metric, documents: Sequence[Document], context: Context) -> list[dict[str, Any]]:
    """Each document's entry under `"metrics"`: its figure, its sentences' values, and its totals."""
    written = [document for document in documents if document.sentences]
    with blaming(metric, documents):
        measures = hooks_of(evaluate=metric).evaluate(documents=written, context=context) if written else []
        if not (
            isinstance(measures, list) and [isinstance(item, Measure) for item in measures] == [True] * len(written)
        ):
            raise PluginError(f"{metric.use!r}: evaluate must return a list with one Measure per document")
        entries = iter([_entry(metric, *pair) for pair in zip(written, measures, strict=True)])
    return [
        next(entries) if document.sentences else {"value": None, "sentences": [], "totals": []}
        for document in documents
    ]


def _entry(metric: Metric, document: Document, found: Measure) -> dict[str, Any]:
    if len(found.sentences) != len(document.sentences):
        raise PluginError(f"{metric.use!r} must give one value per sentence of {document.place}")
    if not all(math.isfinite(value or 0) for value in (*found.sentences, *found.totals)):
        raise PluginError(f"{metric.use!r} gave a value that is not finite for {document.place}")
    entry = {"value": figure(metric, [found.totals]), "sentences": list(found.sentences), "totals": list(found.totals)}
    return entry | ({"verdicts": list(found.verdicts)} if found.verdicts else {})


def figure(metric: Metric, totals: Iterable[Sequence[float]]) -> float | None:
    """The metric over the documents with these totals, or `None` if it has nothing to go on."""
    sums = [sum(column) for column in zip(*filter(None, totals), strict=True)]
    value = metric.figure(sums) if sums else math.nan
    return float(value) if math.isfinite(value) else None
