"""Intervals and paired tests. The prompt is the unit throughout, since its documents are not independent."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from sctg.core.api.components import Metric

FEWEST_PROMPTS = 10
"""Below this there are no intervals and no tests."""
ALPHA = 0.05
_RESAMPLES = 1000
_NOTABLE_BIAS = 0.25
"""In standard errors. A smaller bias hardly moves an interval's coverage."""

Array = NDArray[np.float64]
Figures = Callable[[Array], Array]
"""From rows of weights, one weight per prompt, to the figure under each row."""


@frozen
class Sample:
    """One pipeline's documents under one metric."""

    metric: Metric
    totals: Mapping[tuple[str, int | None], Array]
    """By prompt id and seed. Outside documents have no seed."""

    def figures(self, keys: Sequence[tuple[str, int | None]]) -> Figures:
        """Over these documents, with the prompts in sorted order."""
        sums: dict[str, Any] = defaultdict(float)
        for key in keys:
            sums[key[0]] += self.totals[key]
        table = np.stack([sums[prompt] for prompt in sorted(sums)])
        return lambda weights: np.array([self.metric.figure(row) for row in (weights @ table).tolist()], float)

    def shared_with(self, other: "Sample") -> list[tuple[str, int | None]]:
        """Its documents that have a partner there: the same prompt, and the same seed where both have one."""
        prompts = {prompt for prompt, _ in other.totals}
        return [
            (prompt, seed)
            for prompt, seed in self.totals
            if (prompt, seed) in other.totals or (prompt, None) in other.totals or (seed is None and prompt in prompts)
        ]


def estimate(sample: Sample) -> dict[str, Any]:
    """The figure, its 95% interval, and the number of prompts behind it."""
    prompts = len({prompt for prompt, _ in sample.totals})
    if not prompts:
        return {"value": None, "low": None, "high": None, "prompts": 0}
    return _with_interval(sample.figures(list(sample.totals)), prompts, is_difference=False)


def difference(sample: Sample, other: Sample | None, interval: bool = True) -> dict[str, Any]:
    """The sample's figure less the other's, on the documents that pair up, with the `p` of there being none."""
    if other is None or not (keys := sample.shared_with(other)):
        return {"value": None, "low": None, "high": None, "prompts": 0, "p": None}
    ours, theirs = sample.figures(keys), other.figures(other.shared_with(sample))
    prompts = len({prompt for prompt, _ in keys})

    def figures(weights: Array) -> Array:
        return ours(weights) - theirs(weights)

    found = _with_interval(figures, prompts, is_difference=True) if interval else _plain(figures, prompts)
    return found | {"p": _p_value(figures, prompts)}


def holm(p_values: Mapping[str, float | None], family: int) -> dict[str, float | None]:
    """Holm's adjusted p-values, for tests that are some of a family of so many."""
    adjusted: dict[str, float | None] = dict.fromkeys(p_values)
    highest = 0.0
    for rank, (p, name) in enumerate(sorted((p, name) for name, p in p_values.items() if p is not None)):
        adjusted[name] = highest = min(1.0, max(highest, p * (family - rank)))
    return adjusted


def verdicts(record: Mapping[str, Any]) -> list[str | None]:
    """The judge's label for each slot of a scored record, if it was judged. A gap has none."""
    found = next((entry["verdicts"] for entry in record.get("metrics", {}).values() if "verdicts" in entry), None)
    return found or [None] * len(record["labels"])


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _plain(figures: Figures, prompts: int) -> dict[str, Any]:
    return {"value": _finite(figures(np.ones((1, prompts)))[0]), "prompts": prompts}


def _with_interval(figures: Figures, prompts: int, is_difference: bool) -> dict[str, Any]:
    """A percentile bootstrap, widened as Student's t is for a small sample, and for bias.

    A figure such as a divergence is higher on a sample than in truth, and higher again on resamples of it, so their
    percentiles miss both. The spread is then moved back around the figure, and stretched by the bias towards the truth.
    """
    from scipy import stats

    found = _plain(figures, prompts) | {"low": None, "high": None}
    if prompts < FEWEST_PROMPTS or found["value"] is None:
        return found

    def statistic(drawn: NDArray[np.int64], axis: int) -> Array:
        weights = [np.bincount(row, minlength=prompts) for row in np.atleast_2d(drawn)]
        return figures(np.array(weights, float)).reshape(drawn.shape[:-1])

    with warnings.catch_warnings(action="ignore"):  # about resamples that are all alike, or have no figure
        resampled = stats.bootstrap(
            (np.arange(prompts),), statistic, n_resamples=_RESAMPLES, batch=100, method="percentile", rng=0
        ).bootstrap_distribution
    if not len(resampled := resampled[np.isfinite(resampled)]):
        return found
    tail = stats.norm.cdf(stats.t.ppf(ALPHA / 2, prompts - 1) * math.sqrt(prompts / (prompts - 1)))
    low, high = np.quantile(resampled, [tail, 1 - tail])
    bias = resampled.mean() - found["value"]
    if abs(bias) > _NOTABLE_BIAS * resampled.std():
        low, high = low - bias - max(bias, 0), high - bias - min(bias, 0)
        if not is_difference and resampled.min() >= 0:
            low = max(low, 0)
    return found | {"low": float(low), "high": float(high)}


def _p_value(differences: Figures, prompts: int) -> float | None:
    """A t-test on the jackknife's pseudo-values. For a figure that is a plain mean, this is the paired t-test."""
    from scipy import stats

    if prompts < FEWEST_PROMPTS:
        return None
    everyone = np.arange(prompts)
    blocks = np.array_split(everyone, math.ceil(prompts / 100))  # so that memory stays linear in the prompts
    left_out = np.concatenate([differences((everyone != block[:, None]).astype(float)) for block in blocks])
    pseudo_values = (prompts * differences(np.ones((1, prompts))) - (prompts - 1) * left_out).round(9)
    if not pseudo_values.any():
        return 1.0
    with warnings.catch_warnings(action="ignore"):  # about values that are all alike
        return _finite(stats.ttest_1samp(pseudo_values, 0).pvalue)
