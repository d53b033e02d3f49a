"""What `results.json` holds: each pipeline's figures, set against the baseline's and against the best."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sctg.core.api.components import Metric
from sctg.study.statistics import ALPHA, FEWEST_PROMPTS, Sample, difference, estimate, holm
from sctg.study.tally import Tally

Results = Mapping[str, Any]
Cells = dict[str, dict[str, Any]]
"""One metric's entries, by pipeline."""


def gather(tallies: Mapping[str, Tally], baseline: str, ranked_by: str | None) -> dict[str, Any]:
    """The contents of `results.json`, but for the failures."""
    samples: dict[str, dict[str, Sample]] = defaultdict(dict)
    for name, tally in tallies.items():
        for metric, sample in tally.samples.items():
            samples[metric][name] = sample
    humans = [name for name, tally in tallies.items() if tally.entrant.is_human]
    about = {metric: _about(next(iter(found.values())).metric) for metric, found in samples.items()}
    cells = {metric: _cells(found, baseline, about[metric]["better"], humans) for metric, found in samples.items()}
    directed = [metric for metric, found in about.items() if found["better"] in ("higher", "lower")]
    return {
        "baseline": baseline,
        "ranked_by": ranked_by or ("label-accuracy" if "label-accuracy" in about else next(iter(directed), None)),
        "metrics": about,
        "notes": list(dict.fromkeys(_notes(tallies))),
        "pipelines": [
            {"name": name, "metrics": {metric: cells[metric][name] for metric in tally.samples}} | tally.summary()
            for name, tally in tallies.items()
        ],
    }


def is_real(found: Mapping[str, Any] | None) -> bool:
    """Whether a difference is more than chance would give, allowing for the number of comparisons."""
    return found is not None and found.get("p") is not None and found["p"] < ALPHA


def _about(metric: Metric) -> dict[str, Any]:
    meaning = inspect.cleandoc(type(metric).__doc__ or "").partition("\n")[0]
    return {"better": metric.better, "meaning": meaning}


def _cells(samples: Mapping[str, Sample], baseline: str, better: str | None, humans: list[str]) -> Cells:
    cells = {name: estimate(sample) for name, sample in samples.items()}
    differences = {
        name: difference(sample, None if name == baseline else samples.get(baseline))
        for name, sample in samples.items()
    }
    for name, found in _adjusted(differences, len(samples) - 1).items():
        cells[name]["difference"] = found
    values = {name: cell["value"] for name, cell in cells.items() if cell["value"] is not None}
    merits = _merits(values, better, humans)
    if len(merits) > 1:
        best = max(merits, key=merits.__getitem__)
        gaps = {name: difference(samples[name], samples[best], interval=False) for name in merits if name != best}
        # The data chose the best, so any pair of pipelines might have been the one that is tested.
        for name, found in _adjusted(gaps, len(merits) * (len(merits) - 1) // 2).items():
            cells[name]["from_best"] = found
        for name, merit in merits.items():
            cells[name]["best"] = merit == merits[best]
    return cells


def _merits(values: Mapping[str, float], better: str | None, humans: list[str]) -> dict[str, float]:
    """How good each pipeline's figure is, higher being better. Human text is a yardstick, and does not compete."""
    human = next((values[name] for name in humans if name in values), None)
    rivals = {name: value for name, value in values.items() if name not in humans}
    if better in ("higher", "lower"):
        return {name: value if better == "higher" else -value for name, value in rivals.items()}
    if better == "human" and human is not None:
        return {name: -abs(value - human) for name, value in rivals.items()}
    return {}


def _adjusted(differences: Cells, family: int) -> Cells:
    adjusted = holm({name: found["p"] for name, found in differences.items()}, family)
    return {name: found | {"p": adjusted[name]} for name, found in differences.items()}


def _notes(tallies: Mapping[str, Tally]) -> Iterator[str]:
    first_writers: dict[str, str] = {}
    settings: dict[str, set[str]] = defaultdict(set)
    for name, tally in tallies.items():
        yield from tally.entrant.pipeline.notes
        yield from (f"“{twin}” was not run, since it is the same as “{name}”." for twin in tally.entrant.twins)
        if tally.unread:
            yield f"Documents of “{name}” that are not English, and so are not measured: {tally.unread}."
        if tally.text and (first := first_writers.setdefault(tally.text, name)) != name:
            yield f"“{name}” has exactly the same sentences as “{first}”."
        for metric, fingerprint in tally.entrant.metric_prints.items():
            settings[metric].add(fingerprint)
    if unlike := [metric for metric, found in settings.items() if len(found) > 1]:
        yield f"Not every pipeline is measured with the same options, weights and labels in: {', '.join(unlike)}."


def upgraded(results: Results, records: Iterable[Mapping[str, Any]]) -> Results:
    """Results of any release, with blanks for what 0.1 and 0.2 did not record. `records` are the run's documents."""
    if "metrics" in results:
        return results
    prompts = defaultdict(set)
    for record in records:
        prompts[record["pipeline"]].add(str(record["id"]))
    pipelines = [_upgraded_pipeline(item, len(prompts[item["name"]])) for item in results["pipelines"]]
    about = {metric: {"better": None, "meaning": ""} for item in pipelines for metric in item["metrics"]}
    return {**results, "metrics": about, "ranked_by": None, "pipelines": pipelines, "untested": True}


def _upgraded_pipeline(item: dict[str, Any], prompts: int) -> dict[str, Any]:
    added = {"prompts": prompts} | ({"low": None, "high": None} if prompts < FEWEST_PROMPTS else {})
    rows = enumerate(zip(item["labels"], item["counts"]["confusion"], strict=True))
    return item | {
        "human": False,
        "prompts": prompts,
        "metrics": {
            name: found | added | {"difference": found["difference"] | added} for name, found in item["metrics"].items()
        },
        "label_counts": {label: [row[code], sum(row)] for code, (label, row) in rows if sum(row)},
        "precisions": [item["spec"]["model"]["precision"]],
        "sentences": None,
        "seconds": None,
        "usage": {},
        "timed": [],
    }
