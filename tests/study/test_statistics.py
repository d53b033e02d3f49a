"""Intervals, tests and the finding, on made-up scores whose truth is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from sctg.plugins.metrics.judge.labels import LabelAccuracy
from sctg.plugins.metrics.judge.structure import PositionalDivergence
from sctg.plugins.metrics.perplexity import Perplexity
from sctg.plugins.metrics.surface import SentenceLength
from sctg.study.finding import finding
from sctg.study.results import gather, is_real
from sctg.study.statistics import Sample, difference, estimate, holm


def sample(values, seed=0, metric=None):
    return Sample(
        metric or LabelAccuracy(), {(str(key), seed): np.array([value, 1.0]) for key, value in enumerate(values)}
    )


def test_an_interval_is_over_prompts_however_many_seeds_they_have():
    once = sample([0, 1] * 50)
    assert estimate(once) == pytest.approx({"value": 0.5, "low": 0.4, "high": 0.6, "prompts": 100}, abs=0.015)
    twice = Sample(once.metric, once.totals | sample([0, 1] * 50, seed=1).totals)
    assert estimate(twice) == estimate(once)


def test_a_handful_of_prompts_gets_no_interval_and_no_test():
    found = difference(sample([1] * 9), sample([0] * 9))
    assert found == {"value": 1, "low": None, "high": None, "prompts": 9, "p": None}


def test_differences_pair_by_prompt_and_seed():
    ours = Sample(LabelAccuracy(), sample([0.2] * 12).totals | sample([0.9] * 12, seed=1).totals)
    assert difference(ours, sample([0.8] * 10, seed=1)) == pytest.approx(
        {"value": 0.1, "low": 0.1, "high": 0.1, "prompts": 10, "p": 0}
    )
    assert difference(ours, sample([0.5] * 12, seed=None))["value"] == pytest.approx(0.05)
    assert difference(ours, sample([0.5] * 12, seed=2))["value"] is None


def test_for_a_mean_the_test_is_the_paired_t_test():
    first, second = np.random.default_rng(0).random((2, 150))
    assert difference(sample(first), sample(second))["p"] == pytest.approx(stats.ttest_rel(first, second).pvalue)
    assert difference(sample(first), sample(first))["p"] == 1


def test_holms_correction():
    adjusted = holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": None}, 3)
    assert adjusted == pytest.approx({"a": 0.03, "b": 0.06, "c": 0.06, "d": None})


def test_the_interval_of_a_divergence_surrounds_its_figure_and_covers_the_truth():
    stream, metric = np.random.default_rng(0), PositionalDivergence()
    shares, human = np.array([0.3, 0.2, 0.1, 0.1, 0.1, 0.1, 0.05, 0.05]), np.ones(40)
    truth, covered = stats.entropy(shares, np.ones(8)), 0
    for _ in range(20):
        totals = {(str(key), 0): np.append(stream.multinomial(2, shares, 5), human) for key in range(20)}
        found = estimate(Sample(metric, totals))
        assert 0.2 < (found["value"] - found["low"]) / (found["high"] - found["low"]) < 0.8
        covered += found["low"] < truth < found["high"]
    assert covered >= 18


def results_of(pipelines, seconds=None):
    """From each pipeline's samples. The one named `human` is the prompts' own text."""
    tallies = {
        name: SimpleNamespace(
            samples={found.metric.use: found for found in samples},
            text=name,
            unread=0,
            entrant=SimpleNamespace(
                is_human=name == "human", twins=[], metric_prints={}, pipeline=SimpleNamespace(notes=[])
            ),
            summary=lambda name=name: {
                "human": name == "human",
                "documents": 10,
                "seconds": (seconds or {}).get(name),
                "timed": [],
            },
        )
        for name, samples in pipelines.items()
    }
    return gather(tallies, next(iter(tallies)), None)


def test_the_finding_names_the_leader_its_equals_and_its_costs():
    noise = np.tile([0.1, -0.1], 10)

    def scores(accuracy, perplexity, length):
        others = (
            sample(np.log(perplexity) + noise, metric=Perplexity()),
            sample(length + noise, metric=SentenceLength()),
        )
        return [sample(accuracy), *others]

    results = results_of(
        {
            "plain": scores(0.2 + noise, 10, 30),
            "strong": scores(0.61 + noise, 20, 21),
            "close": scores(0.6 - noise, 20, 10),
            "human": scores(0.8 + noise, 5, 20),
        },
        seconds={"plain": 1, "strong": 30},
    )
    assert finding(results) == [
        "“strong” has the best label-accuracy, 0.610 over 20 prompts, but cannot be told apart from “close” (0.600).",
        "It is clearly ahead of “plain” (0.200).",
        "In return, it is clearly worse on perplexity (20.0 against 10.0 for “plain”).",
        "It takes 3.00 s a document, against 0.10 s for “plain”.",
        "Human text scores 0.800.",
    ]
    assert [item["name"] for item in results["pipelines"] if item["metrics"]["sentence-length"].get("best")] == [
        "strong"
    ]


def test_a_handful_of_prompts_gets_no_winner():
    (sentence,) = finding(results_of({"a": [sample([0] * 4)], "b": [sample([1] * 4)]}))
    assert "could be chance" in sentence


def test_among_many_equal_pipelines_the_luckiest_is_rarely_called_better(monkeypatch):
    monkeypatch.setattr("sctg.study.statistics._RESAMPLES", 2)
    stream, false_alarms = np.random.default_rng(0), 0
    for _ in range(40):
        results = results_of({str(name): [sample(stream.random(12))] for name in range(8)})
        false_alarms += any(
            is_real(item["metrics"]["label-accuracy"].get("from_best")) for item in results["pipelines"]
        )
    assert false_alarms <= 4
