"""Results as tables of text, which the report, the terminal, Markdown and LaTeX all show."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import frozen

from sctg.study.results import Results, is_real
from sctg.study.statistics import FEWEST_PROMPTS

Item = Mapping[str, Any]
"""One pipeline's results."""
_ARROWS = {"higher": "\N{NBSP}↑", "lower": "\N{NBSP}↓", "human": "\N{NBSP}≈"}


@frozen
class Cell:
    value: str
    detail: str = ""
    """An interval or a count."""
    mark: str = ""
    """`*` for a real difference, which the table's note explains."""
    tone: str = ""
    """`best`, `better` or `worse`."""

    def __str__(self) -> str:
        return f"{self.value}{self.mark} {self.detail}".strip()


@frozen
class Table:
    title: str
    header: list[str]
    rows: Sequence[Sequence[str | Cell]]
    note: str = ""

    @property
    def cells(self) -> list[list[Cell]]:
        return [[cell if isinstance(cell, Cell) else Cell(cell) for cell in row] for row in self.rows]


def number(value: float | None, sign: str = "", size: float | None = None) -> str:
    """With the decimals that suit its size, or the `size` of its whole column."""
    if value is None:
        return "–"
    size = abs(value) if size is None else size
    return format(value, f"{sign}z.{3 if size < 2 else 1 if size < 1000 else 0}f")


def seconds(value: float | None) -> str:
    return "–" if value is None else f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def seconds_each(item: Item) -> float | None:
    """The time that the pipeline took to write a document."""
    return item["seconds"] / item["documents"] if item["seconds"] and item["documents"] else None


def timings(results: Results) -> list[tuple[str, str]]:
    """When each run that wrote documents started, and on what machine."""
    return sorted({(when["started"], when["machine"]) for item in results["pipelines"] for when in item["timed"]})


def tables(results: Results) -> list[Table]:
    found = [make(results) for make in (_figures, _differences, _labels, _lengths, _cost)]
    return [table for table in found if table.rows]


def _over(title: str, counts: Sequence[int]) -> str:
    """The title, with the number of prompts behind the table."""
    low, high = min(counts, default=0), max(counts, default=0)
    return f"{title} ({'' if low == high else f'{low:,} to '}{counted(high, 'prompt')})"


def _all_prompts(results: Results) -> list[int]:
    return [item["prompts"] for item in results["pipelines"]]


def _by_metric(
    results: Results, items: Sequence[Item], cell: Callable[[str, Item], Cell]
) -> tuple[list[str], list[list[str | Cell]]]:
    header = [name + _ARROWS.get(about["better"], "") for name, about in results["metrics"].items()]
    names = list(results["metrics"])
    rows = [
        [item["name"], *(cell(name, item["metrics"][name]) if name in item["metrics"] else "–" for name in names)]
        for item in items
    ]
    return ["pipeline", *header], rows


def _estimate(results: Results, metric: str, found: Item, sign: str = "") -> tuple[str, str]:
    """The value and its interval, with the same decimals throughout the metric."""
    sizes = (abs(item["metrics"].get(metric, {}).get("value") or 0) for item in results["pipelines"])
    size = min(filter(None, sizes), default=0)
    value, low, high = (number(found[key], sign, size) for key in ("value", "low", "high"))
    return value, "" if found["low"] is None else f"[{low}, {high}]"


def _figures(results: Results) -> Table:
    def cell(metric: str, found: Item) -> Cell:
        mark = "*" if is_real(found.get("from_best")) else ""
        return Cell(*_estimate(results, metric, found), mark, "best" if found.get("best") else "")

    entries = [found for item in results["pipelines"] for found in item["metrics"].values()]
    arrows = {about["better"] for about in results["metrics"].values()}
    notes = {
        "↑ Higher is better.": "higher" in arrows,
        "↓ Lower is better.": "lower" in arrows,
        "≈ Nearer to human text is better.": "human" in arrows,
        "The best is in bold.": any(found.get("best") for found in entries),
        "* Worse than the best by more than chance.": any(is_real(found.get("from_best")) for found in entries),
        "In brackets: 95% bootstrap intervals over prompts.": any(found["low"] is not None for found in entries),
        f"A figure from fewer than {FEWEST_PROMPTS} prompts has no interval.": any(
            found["prompts"] < FEWEST_PROMPTS for found in entries if found["value"] is not None
        ),
    }
    counts = [found["prompts"] for found in entries if found["value"] is not None]
    note = " ".join(text for text, applies in notes.items() if applies)
    return Table(_over("Metrics", counts), *_by_metric(results, results["pipelines"], cell), note)


def _differences(results: Results) -> Table:
    def cell(metric: str, found: Item) -> Cell:
        found, better = found["difference"], results["metrics"][metric]["better"]
        tone = ""
        if is_real(found) and better in ("higher", "lower"):
            tone = "better" if (found["value"] > 0) == (better == "higher") else "worse"
        return Cell(*_estimate(results, metric, found, "+"), "*" if is_real(found) else "", tone)

    others = [item for item in results["pipelines"] if item["name"] != results["baseline"]]
    entries = [found["difference"] for item in others for found in item["metrics"].values()]
    note = "Documents are paired by prompt and seed."
    if any(found.get("p") is not None for found in entries):
        note += " * More than chance would give (p < 0.05, with Holm's correction for the number of rows)."
    counts = [found["prompts"] for found in entries if found["value"] is not None]
    return Table(_over(f"Differences from {results['baseline']}", counts), *_by_metric(results, others, cell), note)


def _labels(results: Results) -> Table:
    items = [item for item in results["pipelines"] if item["label_counts"]]
    every = dict.fromkeys(label for item in items for label in item["labels"])
    labels = [label for label in every if any(label in item["label_counts"] for item in items)]

    def cell(item: Item, label: str) -> Cell:
        right, planned = item["label_counts"].get(label, (0, 0))
        return Cell(f"{right / planned:.2f}", f"({right}/{planned})") if planned else Cell("–")

    return Table(
        _over("Accuracy per label", _all_prompts(results)),
        ["pipeline", *labels],
        [[item["name"], *(cell(item, label) for label in labels)] for item in items],
        "In brackets: the sentences that the judge gave the label, of those planned with it.",
    )


def _lengths(results: Results) -> Table:
    """Only when some document differs in length from its plan."""
    counts = {
        item["name"]: (item["sentences"], item["documents"]) for item in results["pipelines"] if item["sentences"]
    }
    differ = any(found["surplus"] or found["written"] < found["planned"] for found, _ in counts.values())
    rows = [
        [
            name,
            f"{found['planned'] / documents:.1f}",
            f"{(found['written'] + found['surplus']) / documents:.1f}",
            f"{found['missing']:,}",
            f"{found['surplus']:,}",
            f"{found['planned'] - found['written'] - found['missing']:,}",
        ]
        for name, (found, documents) in counts.items()
        if differ and documents
    ]
    return Table(
        _over("Lengths in sentences", _all_prompts(results)),
        ["pipeline", "mean planned", "mean written", "missing", "surplus", "gaps"],
        rows,
        "Sentence k answers label k. A missing sentence counts as a miss in accuracy. Surplus sentences, past the "
        "plan's end, are not scored, and nor are gaps, which no fact fitted.",
    )


def _cost(results: Results) -> Table:
    timed = timings(results)
    runs, is_apart = sorted({started for started, _ in timed}), len(timed) > 1

    def usage(key: str) -> Callable[[Item], str]:
        return lambda item: f"{item['usage'][key]:,}" if item["usage"].get(key) else "–"

    def timed_in(item: Item) -> str:
        return ", ".join(dict.fromkeys(str(runs.index(when["started"]) + 1) for when in item["timed"]))

    columns: dict[str, Callable[[Item], str]] = {
        "documents": lambda item: f"{item['documents']:,}",
        "seconds": lambda item: seconds(item["seconds"]),
        "seconds a document": lambda item: seconds(seconds_each(item)),
        "tokens a second": lambda item: number(item["tokens_per_second"]),
        **{key: usage(key) for key in ("requests", "prompt tokens", "completion tokens")},
        "edited sentences": lambda item: f"{item['edits']:,}" if item["edits"] else "–",
        "precision": lambda item: ", ".join(item["precisions"]) or "–",
        "peak MB": lambda item: f"{item['peak_megabytes']:,.0f}" if item["peak_megabytes"] else "–",
        "timed in run": lambda item: timed_in(item) if is_apart and item["timed"] else "–",
    }
    shown = {name: show for name, show in columns.items() if {show(item) for item in results["pipelines"]} != {"–"}}
    note = "Times leave out loading and scoring. Memory is the whole process's, with all the models loaded by then."
    if is_apart:
        note += " The times were taken in different runs or on different machines, so compare them with care."
    for started, machine in timed:
        label = f"Run {runs.index(started) + 1}" if is_apart else "Timed"
        note += f" {label}: {started[:16].replace('T', ' ')} UTC, {machine}."
    return Table(
        _over("Cost of writing", _all_prompts(results)),
        ["pipeline", *shown],
        [[item["name"], *(show(item) for show in shown.values())] for item in results["pipelines"]],
        note,
    )
