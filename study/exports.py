"""Results outside the report: in the terminal, and as CSV, Markdown and LaTeX."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from sctg.core.store.storage import write_text
from sctg.study.finding import finding
from sctg.study.folder import RunFolder
from sctg.study.results import Results
from sctg.study.tables import Cell, Table, seconds_each, tables

TABLE_FILES = ("results.csv", "results.md", "results.tex")
# After a row's end, LaTeX would take a bare bracket or star as part of the command.
_OWN_LATEX = {"|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
_LATEX = UnicodeToLatexEncoder(
    conversion_rules=[
        UnicodeToLatexConversionRule(RULE_DICT, {ord(key): text for key, text in _OWN_LATEX.items()}),
        "defaults",
    ],
    unknown_char_warning=False,
)


def print_results(results: Results) -> None:
    """The metrics, in as many blocks of columns as the terminal needs, and then the finding."""
    console, table = Console(), tables(results)[0]
    rows = [[Text(str(cell), "bold" if cell.tone == "best" else "") for cell in row] for row in table.cells]
    widths = [max(map(len, column)) + 3 for column in zip(table.header, *rows, strict=True)]
    each = max(1, (console.width - widths[0]) // max(widths[1:]))
    console.print(Text(table.title))
    for start in range(1, len(widths), each):
        block = RichTable(box=None, show_edge=False)
        for name in (table.header[0], *table.header[start : start + each]):
            block.add_column(Text(name), overflow="fold")
        for row in rows:
            block.add_row(row[0], *row[start : start + each])
        console.print("", block)
    console.print(Text("\n".join(["", table.note, *results["notes"], "", " ".join(finding(results))])))


def write_tables(folder: RunFolder, results: Results) -> None:
    found = tables(results)
    notes = [f"{_escaped(note)}\n" for note in results["notes"]]
    markdown = "\n".join([_escaped(" ".join(finding(results))), "", *map(_markdown, found), *notes])
    latex = "\n".join(["% Needs the booktabs package.", *map(_latex, found)])
    for name, text in zip(TABLE_FILES, (_csv(results), markdown, latex), strict=True):
        write_text(folder.file(name), text)


def _csv(results: Results) -> str:
    """One row per pipeline, with plain numbers."""
    rows = []
    for item in results["pipelines"]:
        row = {"pipeline": item["name"], "prompts": item["prompts"], "documents": item["documents"]}
        for name, found in item["metrics"].items():
            for stem, part in (name, found), (f"{name} difference", found["difference"]):
                row |= {stem: part["value"], f"{stem} low": part["low"], f"{stem} high": part["high"]}
            row[f"{name} difference p"] = found["difference"]["p"]
        for label, (right, planned) in item["label_counts"].items():
            row |= {f"accuracy {label}": right / planned, f"planned {label}": planned}
        row |= {f"sentences {key}": count for key, count in item["sentences"].items()}
        row |= {"seconds": item["seconds"], "seconds a document": seconds_each(item), **item["usage"]}
        rows.append(row | {"tokens a second": item["tokens_per_second"], "peak MB": item["peak_megabytes"]})
    header = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    text.write("\ufeff")  # without this mark, Excel does not read the file as UTF-8
    csv.writer(text).writerow(map(_inert, header))
    csv.writer(text).writerows([_inert(row.get(key)) for key in header] for row in rows)
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _escaped(text: str) -> str:
    return re.sub(r"([\\|*_`<>&]|(?<=\])\()", r"\\\1", " ".join(text.split()))


def _markdown(table: Table) -> str:
    def shown(cell: Cell) -> str:
        return f"**{_escaped(str(cell))}**" if cell.tone == "best" else _escaped(str(cell))

    rows = [map(_escaped, table.header), ["---"] * len(table.header), *(map(shown, row) for row in table.cells)]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"## {_escaped(table.title)}", "", *lines, "", _escaped(table.note), ""])


def _latex(table: Table) -> str:
    def encoded(text: str) -> str:
        return str(_LATEX.unicode_to_latex(" ".join(text.split())))

    def line(cells: Iterable[Cell]) -> str:
        return " & ".join(
            rf"\textbf{{{encoded(str(cell))}}}" if cell.tone == "best" else encoded(str(cell)) for cell in cells
        )

    return "\n".join(
        [
            rf"\begin{{table*}}\centering\caption{{{encoded(f'{table.title}. {table.note}')}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}\toprule",
            rf"{line(map(Cell, table.header))} \\ \midrule",
            *(rf"{line(row)} \\" for row in table.cells),
            "\\bottomrule\\end{tabular}\\end{table*}\n",
        ]
    )
