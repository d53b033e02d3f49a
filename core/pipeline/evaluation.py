"""Running metrics, and turning their totals into figures."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from sctg.core.api.blame import blaming
from sctg.core.api.components import Metric
from sctg.core.api.context import Context
from sctg.core.api.hooks import hooks_of
from sctg.core.api.measure import Measure
from sctg.core.data.documents import Document
from sctg.core.errors import PluginError
from sctg.core.text import is_english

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
    """Each document's entry under `"metrics"`: its figure, its sentences' values, and its totals.

    A metric sees no gaps, and no document that is plainly not English.
    """
    readable = {index: _closed_up(item) for index, item in enumerate(documents) if item.texts and not notes_on(item)}
    with blaming(metric, documents):
        written = list(readable.values())
        found = hooks_of([metric]).evaluate(documents=written, context=context) if written else []
        if not (isinstance(found, list) and [isinstance(item, Measure) for item in found] == [True] * len(written)):
            raise PluginError(f"{metric.use!r}: evaluate must return a list with one Measure per document")
        measures = dict(zip(readable, found, strict=True))
        return [_entry(metric, item, measures.get(index), context) for index, item in enumerate(documents)]


def notes_on(document: Document) -> list[str]:
    """Why the document gets no figures, if it does not."""
    return [] if is_english(" ".join(document.texts)) else ["not measured, since its text is not English"]


def _closed_up(document: Document) -> Document:
    """The document without its gaps, and without their entries in the fields that have one per sentence."""
    if None not in document.sentences:
        return document
    kept = {
        name: [entry for entry, text in zip(entries, document.sentences, strict=False) if text is not None]
        for name in ("stops", "sources")
        if isinstance(entries := document.extra.get(name), list)
    }
    return document.without_gaps().adding(**kept)


def _entry(metric: Metric, document: Document, found: Measure | None, context: Context) -> dict[str, Any]:
    found = found or Measure([None] * len(document.texts), ())
    if len(found.sentences) != len(document.texts):
        raise PluginError(f"{metric.use!r} must give one value per sentence of {document.place}")
    if not all(math.isfinite(value or 0) for value in (*found.sentences, *found.totals)):
        raise PluginError(f"{metric.use!r} gave a value that is not finite for {document.place}")
    missing = document.extra.get("missing")
    missed = [
        label
        for index, (label, text) in enumerate(zip(document.labels, document.sentences, strict=False))
        if text is None and isinstance(missing, list) and index in missing
    ]
    totals = _summed([found.totals, metric.missed(missed, context) if missed else ()])

    def with_gaps(values: Sequence[Any]) -> list[Any]:
        remaining = iter(values)
        return [None if text is None else next(remaining) for text in document.sentences]

    entry = {"value": figure(metric, [totals]), "sentences": with_gaps(found.sentences), "totals": totals}
    return entry | ({"verdicts": with_gaps(found.verdicts)} if found.verdicts else {})


def _summed(totals: Iterable[Sequence[float]]) -> list[float]:
    return [sum(column) for column in zip(*filter(None, totals), strict=True)]


def figure(metric: Metric, totals: Iterable[Sequence[float]]) -> float | None:
    """The metric over the documents with these totals, or `None` if it has nothing to go on."""
    sums = _summed(totals)
    value = metric.figure(sums) if sums else math.nan
    return float(value) if math.isfinite(value) else None
