"""Drafts as tables, for a reader at a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from sctg.core import Document, Schema

_DOUBTFUL = 0.5


def wants_table(output: Path | None) -> bool:
    """Files and pipes get JSON Lines."""
    return output is None and sys.stdout.isatty()


def show_labels(document: Document, schema: Schema) -> None:
    from sctg.core.pipeline import differences

    rows = enumerate(zip(document.labels, document.extra["confidences"], document.sentences, strict=True), 1)
    _show(
        document.headline,
        ["#", "Role", "Sure", "Sentence"],
        ([str(number), label, _chance(chance), _sentence(text)] for number, (label, chance, text) in rows),
        [f"• {item.message}" for item in differences(document, schema)] or ["Its structure is a usual one."],
    )


def show_rearranged(document: Document) -> None:
    stops = document.extra.get("stops") if "spec" in document.extra else None
    rows: list[list[str | Text]] = []
    for index, (label, text) in enumerate(zip(document.labels, document.sentences, strict=True)):
        origin = document.extra["moved_from"][index]
        flaws = [item["flaw"] for item in document.extra["flaws"] if item["index"] == index] if stops else []
        sentence = _sentence(text, bool(stops and stops[index] != "given"), flaws)
        rows.append([str(index + 1), "" if origin is None else str(origin + 1), label, sentence])
    _show(document.headline, ["#", "Was", "Role", "Sentence"], rows)
    if left_over := document.extra["left_over"]:
        spare = ([item["label"], _sentence(item["sentence"], "machine_generated" in item)] for item in left_over)
        _show("Left over", ["Role", "Sentence"], spare)


def show_versions(document: Document, number: int) -> None:
    rows: list[list[str | Text]] = [
        ["now", document.labels[number - 1] if document.labels else "", _sentence(document.sentences[number - 1])]
    ]
    for count, item in enumerate(document.extra["versions"], 1):
        rows.append([str(count), item["label"], _sentence(item["sentence"], True, item["flaws"])])
    _show(document.headline, ["Version", "Role", f"Sentence {number}"], rows)


def _chance(chance: float | None) -> Text:
    if chance is None:
        return Text()
    return Text(f"{chance:.0%} ?", "yellow") if chance < _DOUBTFUL else Text(f"{chance:.0%}")


def _sentence(text: str | None, is_generated: bool = False, flaws: Sequence[str] = ()) -> Text:
    if text is None:
        return Text("(gap)", "dim")
    mark = ("[model] " if is_generated else "", "magenta")
    return Text.assemble(mark, _printable(text), *((f"\n! It {_printable(flaw)}.", "yellow") for flaw in flaws))


def _printable(text: str) -> str:
    """A draft's control characters must not reach the terminal."""
    return "".join(" " if character < " " or "\x7f" <= character <= "\x9f" else character for character in text)


def _show(title: str, columns: Sequence[str], rows: Iterable[Sequence[str | Text]], notes: Sequence[str] = ()) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in columns:
        table.add_column(name, no_wrap=name != columns[-1], overflow="fold", style="cyan" if name == "Role" else "")
    for row in rows:
        table.add_row(*(_printable(cell) if isinstance(cell, str) else cell for cell in row))
    if title:
        console.print(_printable(title), style="bold")
    console.print(table, "", *map(_printable, notes), *[""] * bool(notes), sep="\n")
