"""Figures with bootstrap intervals over prompts, paired differences, and counts of the judge's verdicts."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sctg.core.api.components import Metric
from sctg.core.pipeline.pipeline import Pipeline
from sctg.core.schema.counts import POSITION_BINS, position_bin

RESAMPLES = 1000
Totals = dict[str, NDArray[np.float64]]
"""A metric's totals by prompt id, summed over seeds: documents from one prompt are not independent."""


class Tally:
    """One pipeline's running totals."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, labels = pipeline, len(pipeline.schema.labels)
        self.totals: dict[str, Totals] = {metric.use: {} for metric in pipeline.metrics}
        self.documents = self.edits = self.tokens = self.peak_bytes = 0
        self.seconds = 0.0
        self.confusion, self.transitions = np.zeros((2, labels, labels), int)
        self.positions = np.zeros((POSITION_BINS, labels), int)

    def add_cost(self, batch: Mapping[str, Any]) -> None:
        self.tokens += batch.get("tokens", 0)
        self.seconds += batch.get("seconds", 0)
        self.peak_bytes = max(self.peak_bytes, batch.get("peak_bytes", 0))

    def add(self, record: Mapping[str, Any]) -> None:
        self.documents += 1
        self.edits += len(record["edits"])
        for name, entry in record["metrics"].items():
            if entry["totals"]:
                self.totals[name][str(record["id"])] = self.totals[name].get(str(record["id"]), 0) + np.array(
                    entry["totals"]
                )
        schema = self.pipeline.schema
        found = schema.codes(verdicts(record))
        for index, (planned, judged) in enumerate(zip(schema.codes(record["labels"]), found, strict=False)):
            self.positions[position_bin(index, len(found)), judged] += 1
            self.confusion[planned, judged] += planned >= 0
            self.transitions[found[index - 1], judged] += index > 0


def verdicts(record: Mapping[str, Any]) -> list[str]:
    return next((entry["verdicts"] for entry in record.get("metrics", {}).values() if "verdicts" in entry), [])


def results(tallies: Mapping[str, Tally], baseline: str) -> dict[str, Any]:
    """The contents of `results.json`, but for the failures."""
    pipelines = []
    for name, tally in tallies.items():
        pipeline, base = tally.pipeline, {} if name == baseline else tallies[baseline].totals
        metrics = {
            metric.use: estimate(metric, tally.totals[metric.use])
            | {"difference": estimate(metric, tally.totals[metric.use], base.get(metric.use, {}))}
            for metric in pipeline.metrics
        }
        asked = tally.confusion.sum(1)
        pipelines.append(
            {
                "name": name,
                "spec": pipeline.filled_spec,
                "documents": tally.documents,
                "edits": tally.edits,
                "metrics": metrics,
                "label_accuracy": {
                    label: tally.confusion[code, code] / asked[code]
                    for code, label in enumerate(pipeline.schema.labels)
                    if asked[code]
                },
                "tokens_per_second": tally.tokens / tally.seconds if tally.tokens else None,
                "peak_megabytes": tally.peak_bytes / 1e6,
                "labels": pipeline.schema.labels,
                "meanings": {label.name: label.description for label in pipeline.schema.data.labels},
                "counts": {key: getattr(tally, key).tolist() for key in ("confusion", "transitions", "positions")},
                "human_counts": {
                    key: getattr(pipeline.schema.data.counts, key) for key in ("transitions", "positions")
                },
            }
        )
    notes = dict.fromkeys(note for tally in tallies.values() for note in tally.pipeline.notes)
    return {"baseline": baseline, "notes": list(notes), "pipelines": pipelines}


def estimate(metric: Metric, totals: Totals, baseline: Totals | None = None) -> dict[str, float | None]:
    """The figure and its 95% percentile interval or, given a baseline, its difference on the prompts that both have."""
    ids = [key for key in totals if baseline is None or key in baseline]
    if not ids:
        return dict.fromkeys(("value", "low", "high"))
    chances = np.full(len(ids), 1 / len(ids))

    def figures(side: Totals) -> NDArray[np.float64]:
        """On all the prompts, then on each resample. Both sides get the same resamples, one at a time."""
        table, stream = np.stack([side[key] for key in ids]), np.random.default_rng(0)
        resamples = (stream.multinomial(len(ids), chances) @ table for _ in range(RESAMPLES))
        return np.array([metric.figure(sums.tolist()) for sums in (table.sum(0), *resamples)])

    found = figures(totals) - (0 if baseline is None else figures(baseline))
    resampled = found[1:][np.isfinite(found[1:])]
    low, high = np.percentile(resampled, [2.5, 97.5]) if len(ids) > 1 and len(resampled) else (math.nan, math.nan)
    return {
        key: float(value) if math.isfinite(value) else None
        for key, value in {"value": found[0], "low": low, "high": high}.items()
    }
