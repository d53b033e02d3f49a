"""F1 of a tagger on held-out documents, per head and per label."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch
from sklearn.metrics import f1_score

from sctg.core.tagging.features import Encoded
from sctg.core.tagging.network import Tagger

Plans = Sequence[Sequence[int]]


def tagger_scores(
    tagger: Tagger, documents: Sequence[Encoded], plans: Plans, training: Plans, steerable: Sequence[int]
) -> dict[str, Any]:
    """Each head has beside it a baseline that sees the same labels and no text."""
    shape = tagger.shape
    offsets = range(-shape.window, shape.window + 1)
    with torch.no_grad():
        alone = [tagger(document)[:, 0, 0].argmax(-1).tolist() for document in documents]
        scores = text_alone_scores(plans, alone, shape.labels, steerable)
        if shape.window or shape.label_window:
            given = [tagger(item, plan, offsets)[:, 0].argmax(-1) for item, plan in zip(documents, plans, strict=True)]
            guesses = _from_labels_alone(training, plans, shape.label_window)
            scores["earlier labels given"] = _f1(
                plans, [found[:, shape.window].tolist() for found in given], shape.labels
            )
            scores["heads"] = {}
            for offset in offsets:
                sources = [slice(max(0, -offset), max(0, len(plan) - offset)) for plan in plans]
                targets = [slice(max(0, offset), max(0, len(plan) + offset)) for plan in plans]
                truth = [plan[part] for plan, part in zip(plans, targets, strict=True)]
                head = [found[part, shape.window + offset].tolist() for found, part in zip(given, sources, strict=True)]
                baseline = [guess[part] for guess, part in zip(guesses, targets, strict=True)]
                scores["heads"][f"{offset:+d}"] = {"head": _f1(truth, head), "labels only": _f1(truth, baseline)}
    return scores


def text_alone_scores(truth: Plans, found: Plans, labels: Sequence[str], steerable: Sequence[int]) -> dict[str, Any]:
    """F1, and the share of steerable sentences that were given their true label."""
    pairs = zip(chain(*truth), chain(*found), strict=True)
    hits = [true == code for true, code in pairs if true in steerable]
    return {"text alone": _f1(truth, found, labels), "agreement": round(sum(hits) / max(1, len(hits)), 4)}


def _f1(truth: Plans, found: Plans, labels: Sequence[str] = ()) -> dict[str, Any]:
    pairs = [pair for plans in zip(truth, found, strict=True) for pair in zip(*plans, strict=True) if pair[0] >= 0]
    if not pairs:
        return {"micro": 0.0, "macro": 0.0}
    true, predicted = zip(*pairs, strict=True)
    scores = {kind: round(float(f1_score(true, predicted, average=kind)), 4) for kind in ("micro", "macro")}
    if not labels:
        return scores
    each = f1_score(true, predicted, average=None, labels=range(len(labels)), zero_division=0)
    return scores | {"labels": dict(zip(labels, each.round(4).tolist(), strict=True))}


def _from_labels_alone(training: Plans, plans: Plans, window: int) -> list[list[int]]:
    """The commonest label after the longest run of earlier labels that training shows 20 times."""

    def histories(plan: Sequence[int], index: int) -> list[tuple[int, ...]]:
        padded = [-2] * window + list(plan)
        return [tuple(padded[index + skip : index + window]) for skip in range(window + 1)]

    counts: dict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
    for plan in training:
        for index, code in enumerate(plan):
            for history in histories(plan, index):
                counts[history][code] += 1

    def guess(plan: Sequence[int], index: int) -> int:
        history = next((run for run in histories(plan, index) if counts[run].total() >= 20), ())
        return counts[history].most_common(1)[0][0]

    return [[guess(plan, index) for index in range(len(plan))] for plan in plans]
