"""The paper's figures, from `results.json`, as SVG."""

import copy
import io
import json
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

Result = Mapping[str, Any]
_STYLE: Any = {
    "font.size": 8,
    "text.parse_math": False,
    "svg.hashsalt": "sctg",
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_FACTORS = {"awareness": ("structure", "awareness"), "discount": ("structure", "discount"), "editing": ("editor",)}
_EFFECT_METRICS = ("label-accuracy", "perplexity", "topicality")
_ACROSS = 4
_MOST_PANELS = 32


def colour(index: int) -> str:
    return to_hex(matplotlib.colormaps["tab10"](index % 10))


def draw(pipelines: Sequence[Result]) -> Iterator[tuple[str, str, str]]:
    """Each figure that these results allow: its file stem, caption and SVG."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the text stays text, and the viewer's fonts draw it
        for stem, caption, figure in _figures(pipelines):
            text = io.StringIO()
            figure.savefig(text, format="svg", metadata={"Date": None})
            yield stem, caption, text.getvalue()


def _figures(pipelines: Sequence[Result]) -> Iterator[tuple[str, str, Figure]]:
    if points := [item for item in pipelines if _has(item, "label-accuracy") and _has(item, "perplexity")]:
        yield "accuracy-perplexity", "Label accuracy against perplexity, with 95% intervals", _scatter(points)
    for factor, path in _FACTORS.items():
        if families := _families(pipelines, path):
            yield (
                f"effect-{factor}",
                f"The effect of {factor}. Each line joins pipelines that differ in nothing else",
                _effect(families),
            )
    judged = [item for item in pipelines if np.sum(item["counts"]["positions"])][:_MOST_PANELS]
    if judged:
        humans = {
            tuple(item["labels"]): {
                **item,
                "name": "human (training corpus, whole documents)",
                "counts": item["human_counts"],
            }
            for item in judged
        }
        both = [*humans.values(), *judged]
        yield (
            "positions",
            "Label by position: the corpus's labels for human text, the judge's for the rest",
            _positions(both),
        )
        yield (
            "transitions",
            "Transitions: the share of each row's label that is followed by each column's",
            _matrices(both, "transitions"),
        )
        yield (
            "confusion",
            "Confusion: the share of each row's planned label that is judged as each column's",
            _matrices(judged, "confusion"),
        )


def _has(item: Result, metric: str) -> bool:
    return item["metrics"].get(metric, {}).get("value") is not None


def _bars(items: Sequence[Result], metric: str) -> tuple[list[float], Any]:
    found = [item["metrics"][metric] for item in items]
    spans = [
        [abs((part["value"] if part[end] is None else part[end]) - part["value"]) for part in found]
        for end in ("low", "high")
    ]
    return [part["value"] for part in found], spans


def _scatter(pipelines: Sequence[Result]) -> Figure:
    figure = Figure((9.6, max(3.6, 0.19 * len(pipelines))), layout="constrained")
    axes = figure.subplots()
    generators = list(dict.fromkeys(item["spec"]["generator"]["use"] for item in pipelines))
    for number, item in enumerate(pipelines, 1):
        (x, x_spans), (y, y_spans) = _bars([item], "perplexity"), _bars([item], "label-accuracy")
        tint = colour(generators.index(item["spec"]["generator"]["use"]))
        axes.errorbar(x, y, y_spans, x_spans, fmt="none", color=tint, alpha=0.25)
        axes.plot(x, y, "s" if item["spec"]["editor"] else "o", color=tint, label=f"{number}  {item['name']}")
        axes.annotate(str(number), (x[0], y[0]), (4, 4), textcoords="offset points")
    axes.set(xlabel="perplexity", ylabel="label-accuracy")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _families(pipelines: Sequence[Result], path: tuple[str, ...]) -> list[dict[str, Result]]:
    """Groups of pipelines whose specs differ only at `path`, each by its value there."""
    groups: dict[str, dict[str, Result]] = defaultdict(dict)
    for item in pipelines:
        rest = copy.deepcopy(item["spec"]) | {"metrics": None}
        value = (rest[path[0]] if len(path) > 1 else rest).pop(path[-1])
        groups[json.dumps(rest, sort_keys=True)][value["use"] if isinstance(value, dict) else str(value).lower()] = item
    return [
        group
        for group in groups.values()
        if len(group) > 1 and any(_has(item, metric) for item in group.values() for metric in _EFFECT_METRICS)
    ]


def _effect(families: Sequence[Mapping[str, Result]]) -> Figure:
    metrics = [
        name for name in _EFFECT_METRICS if any(_has(item, name) for family in families for item in family.values())
    ]
    values = list(dict.fromkeys(value for family in families for value in family))
    figure = Figure((9.6, max(2.8, 0.19 * len(families) + 0.5)), layout="constrained")
    lines = {}
    for axes, metric in zip(figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
        for number, family in enumerate(families):
            if shown := {value: family[value] for value in values if value in family and _has(family[value], metric)}:
                places = [values.index(value) + 0.4 * ((number + 0.5) / len(families) - 0.5) for value in shown]
                lines[_shared_name(family)] = axes.errorbar(
                    places,
                    *_bars(list(shown.values()), metric),
                    marker="os"[number // 10 % 2],
                    markersize=3,
                    linewidth=1,
                    elinewidth=0.4,
                    color=colour(number),
                )
        axes.set_xticks(range(len(values)), values)
        axes.set_title(metric)
    figure.legend(lines.values(), lines, loc="outside right upper", frameon=False)
    return figure


def _shared_name(family: Mapping[str, Result]) -> str:
    """The words that the family's names have in common."""
    names = [item["name"].translate(str.maketrans("(),", "   ")).split() for item in family.values()]
    return " ".join(word for word in names[0] if all(word in name for name in names)) or " ".join(names[0])


def _panels(
    items: Sequence[Result], height: float, left: float, bottom: float, right: float = 0.1
) -> tuple[Figure, list[Any]]:
    """Small multiples with margins in inches. A layout engine would take most of the report's time."""
    rows = -(-len(items) // _ACROSS)
    figure = Figure((9.6, total := rows * height + bottom))
    spacing = {
        "left": left / 9.6,
        "right": 1 - right / 9.6,
        "bottom": bottom / total,
        "top": 1 - 0.4 / total,
        "hspace": 0.45,
        "wspace": 0.12,
    }
    grid = figure.add_gridspec(rows, _ACROSS, **spacing)
    panels = [figure.add_subplot(grid[divmod(index, _ACROSS)], xticks=[], yticks=[]) for index in range(len(items))]
    for axes, item in zip(panels, items, strict=True):
        axes.set_title(textwrap.fill(item["name"], 28), fontsize=8, y=1)
    return figure, panels


def _shares(counts: Any) -> Any:
    return np.divide(counts, np.maximum(1, np.sum(counts, 1, keepdims=True)))


def _positions(items: Sequence[Result]) -> Figure:
    figure, panels = _panels(items, 1.8, 0.4, 0.3, 1.5)
    labels = list(dict.fromkeys(label for item in items for label in item["labels"]))
    bands: dict[str, Any] = {}
    for index, (axes, item) in enumerate(zip(panels, items, strict=True)):
        shares = _shares(item["counts"]["positions"])
        edges = np.linspace(0, 1, len(shares) + 1)
        drawn = axes.stackplot(
            edges,
            np.vstack([shares, shares[-1]]).T,
            step="post",
            colors=[colour(labels.index(label)) for label in item["labels"]],
        )
        bands |= dict(zip(item["labels"], drawn, strict=True))
        axes.set(xlim=(0, 1), ylim=(0, 1), yticks=[] if index % _ACROSS else [0, 0.5, 1])
        if index >= len(items) - _ACROSS:
            axes.set_xticks([0.1, 0.9], ["start", "end"])
    figure.legend(handles=list(bands.values()), labels=list(bands), loc="upper right", frameon=False, reverse=True)
    return figure


def _matrices(items: Sequence[Result], key: str) -> Figure:
    figure, panels = _panels(items, 2.3, 1.5, 1.2, 0.7)
    for index, (axes, item) in enumerate(zip(panels, items, strict=True)):
        image = axes.imshow(
            _shares(item["counts"][key]), vmin=0, vmax=1, cmap="Blues", interpolation="none", aspect="auto"
        )
        if index % _ACROSS == 0 or item["labels"] != items[index - 1]["labels"]:
            axes.set_yticks(range(len(item["labels"])), item["labels"])
        if index >= len(items) - _ACROSS:
            axes.set_xticks(range(len(item["labels"])), item["labels"], rotation=90)
    box = panels[0].get_position()
    figure.colorbar(image, figure.add_axes((0.94, box.y0, 0.012, box.height)))
    return figure
