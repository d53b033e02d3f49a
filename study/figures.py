"""The report's charts, from `results.json`."""

import copy
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import LogLocator, NullFormatter

from sctg.study.drawing import (
    LINE,
    Chart,
    Panel,
    add_legend,
    colour,
    finished,
    legend_height,
    name_points,
    new_axes,
    styled,
    wrapped,
)
from sctg.study.finding import ranking, value
from sctg.study.results import Results
from sctg.study.tables import Item, number, seconds_each, timings

_FACTORS = {"awareness": ("structure", "awareness"), "discount": ("structure", "discount"), "editing": ("editor",)}
_EFFECT_METRICS = ("label-accuracy", "perplexity", "topicality")
_MOST_PANELS = 32
_MOST_LABELS_COUNTED = 12
_MOST_INTERVALS = 10
"""In one scatter plot. More would hide the points, and the ranking shows them all."""
_SHADES = LinearSegmentedColormap.from_list("shades", [to_rgba(colour(0), 0.05), to_rgba(colour(0), 0.85)])
Spread = tuple[float, float, float]
"""A value, and how far its interval reaches below and above it."""


def draw(results: Results) -> list[Chart]:
    """Each chart that these results allow."""
    with styled():
        return [*_trade_offs(results), *_effects(results["pipelines"]), *_structures(results["pipelines"])]


def _spread(item: Item, metric: str) -> Spread | None:
    if (middle := value(item, metric)) is None:
        return None
    low, high = (item["metrics"][metric][end] for end in ("low", "high"))
    return (middle, 0, 0) if low is None else (middle, max(0, middle - low), max(0, high - middle))


def _trade_offs(results: Results) -> Iterator[Chart]:
    metric, pipelines = results["ranked_by"] or "label-accuracy", results["pipelines"]
    ranked = ranking(results)
    items = [*ranked, *(item for item in pipelines if item not in ranked and _spread(item, metric))][:_MOST_PANELS]
    if not items:
        return
    has_intervals = any(item["metrics"][metric]["low"] is not None for item in items)
    bars = " Lines are 95% intervals." if has_intervals else ""
    yield Chart("ranking", f"{metric} by pipeline", bars.strip(), [_ranking(items, metric)])

    def time(item: Item) -> Spread | None:
        return None if (each := seconds_each(item)) is None else (each, 0, 0)

    if any(map(time, items)):
        caveat = " They were taken in different runs or on different machines." if len(timings(results)) > 1 else ""
        panel = _scatter(items, metric, "seconds a document", time)
        yield Chart("accuracy-time", f"{metric} against time", f"Times leave out loading.{caveat}", [panel])
    if metric != "perplexity" and any(_spread(item, "perplexity") for item in items):
        panel = _scatter(items, metric, "perplexity", lambda item: _spread(item, "perplexity"))
        yield Chart("accuracy-perplexity", f"{metric} against perplexity", "Further left is more fluent.", [panel])


def _ranking(items: Sequence[Item], metric: str) -> Panel:
    """Each name has a line of its own, above its interval, so that a long one covers nothing."""
    names = [wrapped(f"{row}. {item['name']}", 42) for row, item in enumerate(items, 1)]
    lines = 1 + max(name.count("\n") for name in names)
    axes = new_axes(max(2.4, (lines + 1.3) * LINE * len(items)), left=0.15)
    for row, item in enumerate(items):
        middle, below, above = _spread(item, metric) or (0, 0, 0)
        axes.errorbar(middle, row, xerr=[[below], [above]], fmt="o", color=colour(row), markersize=5)
        place: Any = {"transform": axes.get_yaxis_transform(), "va": "bottom"}
        axes.text(0, row - 0.14, names[row], **place)
        axes.text(1, row - 0.14, number(middle), ha="right", **place)
        axes.axhline(row, color=colour(9), linewidth=0.4, alpha=0.4, zorder=0)
    axes.set(ylim=(len(items) - 0.6, -0.8), yticks=[], xlabel=metric)
    axes.locator_params("x", nbins=5)
    axes.spines["left"].set_visible(False)
    return finished(axes, f"{metric} by pipeline")


def _scatter(items: Sequence[Item], metric: str, across: str, place: Callable[[Item], Spread | None]) -> Panel:
    points = {row: (x, y) for row, item in enumerate(items) if (x := place(item)) and (y := _spread(item, metric))}
    names = [f"{row + 1}. {items[row]['name']}" for row in points]
    axes, dots = new_axes(max(2.4, 0.2 * len(points)), left=0.6, below=0.45 + legend_height(names)), []
    for row, (x, y) in points.items():
        if len(points) <= _MOST_INTERVALS:
            axes.errorbar(x[0], y[0], [y[1:2], y[2:]], [x[1:2], x[2:]], fmt="none", color=colour(row), alpha=0.35)
        dots += axes.plot(x[0], y[0], "o", color=colour(row), markersize=5)
    axes.margins(0.08)
    axes.locator_params(nbins=5)
    places = [x[0] for x, _ in points.values()]
    if max(places) > 20 * min(places):
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(numticks=6), major_formatter="{x:g}", minor_formatter=NullFormatter())
    name_points(axes, {str(row + 1): (x[0], y[0]) for row, (x, y) in points.items()})
    axes.set(xlabel=across, ylabel=metric)
    add_legend(axes, dots, names)
    return finished(axes, f"{metric} against {across}")


def _effects(pipelines: Sequence[Item]) -> Iterator[Chart]:
    for factor, path in _FACTORS.items():
        families = _families(pipelines, path)[:_MOST_PANELS]
        panels = [
            _effect(families, factor, metric)
            for metric in _EFFECT_METRICS
            if any(_spread(item, metric) for family in families for item in family.values())
        ]
        if panels:
            caption = "Each line joins pipelines that differ in nothing else."
            yield Chart(f"effect-{factor}", f"The effect of {factor}", caption, panels)


def _families(pipelines: Sequence[Item], path: tuple[str, ...]) -> list[dict[str, Item]]:
    """Groups of pipelines whose specs differ only at `path`, each by its value there."""
    groups: dict[str, dict[str, Item]] = defaultdict(dict)
    for item in pipelines:
        if path[0] in item["spec"]:
            rest = copy.deepcopy(item["spec"]) | {"metrics": None}
            setting = (rest[path[0]] if len(path) > 1 else rest).pop(path[-1])
            name = setting["use"] if isinstance(setting, dict) else str(setting).lower()
            groups[json.dumps(rest, sort_keys=True)][name] = item
    return [group for group in groups.values() if len(group) > 1]


def _effect(families: Sequence[Mapping[str, Item]], factor: str, metric: str) -> Panel:
    settings = list(dict.fromkeys(setting for family in families for setting in family))
    drawn = [family for family in families if any(_spread(item, metric) for item in family.values())]
    names = [_shared_name(family) for family in drawn]
    axes, lines = new_axes(1.9, left=0.6, below=0.45 + legend_height(names)), []
    for index, family in enumerate(drawn):
        shift = 0.4 * ((index + 0.5) / len(drawn) - 0.5)
        spreads = (_spread(family[setting], metric) if setting in family else None for setting in settings)
        x, y, *reach = zip(*((place + shift, *spread) for place, spread in enumerate(spreads) if spread), strict=True)
        style: Any = {"marker": "os"[index // 10 % 2], "markersize": 4, "linewidth": 1.2, "elinewidth": 0.5}
        lines.append(axes.errorbar(x, y, reach, color=colour(index), **style)[0])
    axes.set_xticks(range(len(settings)), settings)
    axes.set(xlabel=factor, ylabel=metric, xlim=(-0.4, len(settings) - 0.6))
    axes.locator_params("y", nbins=5)
    add_legend(axes, lines, names)
    return finished(axes, f"{metric} by {factor}")


def _shared_name(family: Mapping[str, Item]) -> str:
    """The words that the family's names have in common."""
    names = [item["name"].translate(str.maketrans("(),", "   ")).split() for item in family.values()]
    return " ".join(word for word in names[0] if all(word in name for name in names)) or " ".join(names[0])


def _structures(pipelines: Sequence[Item]) -> Iterator[Chart]:
    judged = [item for item in pipelines if np.sum(item["counts"]["positions"])][:_MOST_PANELS]
    if not judged:
        return
    corpora = {
        tuple(item["labels"]): {**item, "name": "The schema's training corpus", "counts": item["human_counts"]}
        for item in judged
        if np.sum(item["human_counts"]["positions"])
    }
    both = [*corpora.values(), *judged]
    labels = list(dict.fromkeys(label for item in both for label in item["labels"]))
    if panels := _matrices(judged, "confusion", "judged as"):
        caption = "Rows are planned labels, and columns the judge's verdicts. Hits are framed."
        yield Chart("confusion", "Planned against judged", caption, panels)
    caption = "The share of each label from a document's start to its end, by the judge or by the corpus's own labels."
    yield Chart(
        "positions", "Labels by position", caption, [_key(labels), *(_positions(item, labels) for item in both)]
    )
    if panels := _matrices(both, "transitions", "followed by"):
        caption = "How often the label of each row is followed by that of each column."
        yield Chart("transitions", "Transitions", caption, panels)


def _shares(counts: np.ndarray) -> np.ndarray:
    shares: np.ndarray = counts / counts.sum(1, keepdims=True)
    return shares


def _key(labels: Sequence[str]) -> Panel:
    axes = new_axes(0.01, below=legend_height(labels))
    axes.set_axis_off()
    add_legend(axes, [Patch(color=colour(index)) for index in range(len(labels))][::-1], labels[::-1])
    return finished(axes, f"Key: {', '.join(labels)}")


def _positions(item: Item, labels: Sequence[str]) -> Panel:
    """Short documents leave some fifths without a sentence, so the others share the width."""
    counts = np.array(item["counts"]["positions"])
    shares = _shares(counts[counts.any(1)])
    axes = new_axes(1.4, left=0.45, below=0.3, title=item["name"])
    colours = [colour(labels.index(label)) for label in item["labels"]]
    axes.stackplot(np.linspace(0, 1, len(shares) + 1), np.vstack([shares, shares[-1]]).T, step="post", colors=colours)
    axes.set(xlim=(0, 1), ylim=(0, 1), yticks=[0, 0.5, 1])
    axes.set_xticks([0, 1], ["start", "end"])
    return finished(axes, item["name"])


def _matrices(items: Sequence[Item], key: str, across: str) -> list[Panel]:
    return [_matrix(item, key, across) for item in items if np.sum(item["counts"][key])]


def _matrix(item: Item, key: str, across: str) -> Panel:
    """A row for each label that has counts."""
    counts, columns = np.array(item["counts"][key]), list(item["labels"])
    if key == "confusion" and any(missing := item["counts"].get("missing", ())):
        counts, columns = np.column_stack([counts, missing]), [*columns, "(missing)"]
    rows = np.flatnonzero(counts.any(1))
    shown = [wrapped(label, 18, 1) for label in columns]
    margin = 0.2 + 0.062 * max(map(len, shown))
    axes = new_axes(0.22 * len(rows), left=margin, below=margin + LINE, title=item["name"])
    axes.pcolormesh(_shares(counts[rows]), vmin=0, vmax=1, cmap=_SHADES)
    for place, row in enumerate(rows if key == "confusion" else ()):
        axes.add_patch(Rectangle((int(row), place), 1, 1, fill=False, color=colour(9), linewidth=0.8, clip_on=False))
    if len(columns) <= _MOST_LABELS_COUNTED and counts.max() < 1000:
        for row, column in np.argwhere(counts[rows]):
            axes.text(column + 0.5, row + 0.55, str(counts[rows[row], column]), ha="center", va="center", size=8)
    axes.set_xticks(np.arange(len(columns)) + 0.5, shown, rotation=90)
    axes.set_yticks(np.arange(len(rows)) + 0.5, [shown[row] for row in rows])
    axes.set(xlabel=across, ylim=(len(rows), 0), frame_on=False)
    axes.tick_params(length=0)
    return finished(axes, item["name"])
