"""Results as tables: in the terminal, and as CSV, Markdown and LaTeX."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from sctg.core.store.storage import write_text
from sctg.study.folder import RunFolder

Results = Mapping[str, Any]
TABLE_FILES = ("results.csv", "results.md", "results.tex")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


@frozen
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


def number(value: float | None, sign: str = "") -> str:
    return "–" if value is None else format(value, f"{sign}.{3 if abs(value) < 2 else 1 if abs(value) < 1000 else 0}f")


def with_interval(found: Mapping[str, Any] | None, sign: str = "") -> str:
    if not found or found["low"] is None:
        return number(found["value"] if found else None, sign)
    return f"{number(found['value'], sign)} [{number(found['low'], sign)}, {number(found['high'], sign)}]"


def _columns(results: Results, key: str) -> list[str]:
    return list(dict.fromkeys(name for pipeline in results["pipelines"] for name in pipeline[key]))


def tables(results: Results) -> list[Table]:
    pipelines, metrics, labels = results["pipelines"], _columns(results, "metrics"), _columns(results, "label_accuracy")
    others = [item for item in pipelines if item["name"] != results["baseline"]]
    found = [
        Table(
            "Means, with 95% bootstrap intervals over prompts",
            ["pipeline", *metrics],
            [[item["name"], *(with_interval(item["metrics"].get(name)) for name in metrics)] for item in pipelines],
        ),
        Table(
            f"Paired differences from {results['baseline']}",
            ["pipeline", *metrics],
            [
                [
                    item["name"],
                    *(with_interval(item["metrics"].get(name, {}).get("difference"), "+") for name in metrics),
                ]
                for item in others
            ],
        ),
        Table(
            "Accuracy per label",
            ["pipeline", *labels],
            [
                [item["name"], *(number(item["label_accuracy"].get(label)) for label in labels)]
                for item in pipelines
                if labels
            ],
        ),
        Table(
            "Cost of writing (memory is the whole process's, with all the models loaded by then)",
            ["pipeline", "documents", "edited sentences", "precision", "tokens a second", "peak MB"],
            [
                [
                    item["name"],
                    str(item["documents"]),
                    str(item["edits"]),
                    item["spec"]["model"]["precision"],
                    number(item["tokens_per_second"]),
                    f"{item['peak_megabytes']:.0f}",
                ]
                for item in pipelines
            ],
        ),
    ]
    return [table for table in found if table.rows]


def print_table(results: Results) -> None:
    """The means, in as many blocks of columns as the terminal needs."""
    console, table = Console(), tables(results)[0]
    widths = [max(map(len, column)) + 3 for column in zip(table.header, *table.rows, strict=True)]
    each = max(1, (console.width - widths[0]) // max(widths[1:]))
    console.print(Text(table.title))
    for start in range(1, len(widths), each):
        block = RichTable(box=None, show_edge=False)
        for name in (table.header[0], *table.header[start : start + each]):
            block.add_column(Text(name), overflow="fold")
        for row in table.rows:
            block.add_row(*map(Text, (row[0], *row[start : start + each])))
        console.print("", block)
    console.print(Text("\n".join(["", *results["notes"]])))


def write_tables(folder: RunFolder, results: Results) -> None:
    found = tables(results)
    markdown = "\n".join([*map(_markdown, found), *results["notes"], ""])
    latex = "\n".join(["% Needs the booktabs package.", *map(_latex, found)])
    for name, text in zip(TABLE_FILES, (_csv(results), markdown, latex), strict=True):
        write_text(folder.file(name), text)


def _csv(results: Results) -> str:
    """One row per pipeline, with plain numbers."""
    rows = []
    for item in results["pipelines"]:
        row = {"pipeline": item["name"], "documents": item["documents"]}
        for name, found in item["metrics"].items():
            for stem, part in (name, found), (f"{name} difference", found["difference"]):
                row |= {stem: part["value"], f"{stem} low": part["low"], f"{stem} high": part["high"]}
        row |= {f"accuracy {label}": value for label, value in item["label_accuracy"].items()}
        rows.append(row | {"tokens a second": item["tokens_per_second"], "peak MB": item["peak_megabytes"]})
    header = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    csv.writer(text).writerow(map(_inert, header))
    csv.writer(text).writerows([_inert(row.get(key)) for key in header] for row in rows)
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _markdown(table: Table) -> str:
    def escaped(cell: str) -> str:
        return re.sub(r"([\\|*_`<>&]|(?<=\])\()", r"\\\1", " ".join(cell.split()))

    rows = [f"| {' | '.join(map(escaped, row))} |" for row in (table.header, ["---"] * len(table.header), *table.rows)]
    return "\n".join([f"## {escaped(table.title)}", "", *rows, ""])


def _latex(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells)

    return "\n".join(
        [
            rf"\begin{{table*}}\centering\caption{{{line([table.title])}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}\toprule",
            rf"{line(table.header)} \\ \midrule",
            *(rf"{line(row)} \\" for row in table.rows),
            "\\bottomrule\\end{tabular}\\end{table*}\n",
        ]
    )
