"""Tables with a row per document, or a row per sentence."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from sctg.core.data.documents import ANY, Document
from sctg.core.data.records import DOCUMENT_KEYS, FIELDS, Placed
from sctg.core.data.tables import DELIMITERS, known_headers
from sctg.core.errors import InputError

COLUMNS = FIELDS | {"label": "labels", "sentence": "sentences", "fact": "facts", "title": "title"}
COLUMNS |= dict.fromkeys(DOCUMENT_KEYS, "document")


def has_header(line: str) -> bool:
    """Whether the first line of a file with some other suffix shows it to be a table."""
    found = (known_headers(line, delimiter, COLUMNS) for delimiter in DELIMITERS)
    return any(len(fields) > 1 or "headline" in fields for fields in found)


def row_records(rows: Sequence[Placed], path: Path) -> Iterator[Placed]:
    rows = [(place, _typed(row)) for place, row in rows]
    columns = rows[0][1].keys() if rows else set[str]()
    column = next((name for name in ("sentences", "text") if name in columns), "")
    key = next((name for name in ("id", "headline") if name in columns), "")
    if not _is_row_per_sentence([row for _, row in rows], column, key):
        for place, row in rows:
            if isinstance(row.get("sentences"), str):
                row["text"] = row.pop("sentences") or row.get("text", "")
            yield place, row
        return
    if not key:
        raise InputError(f"{path}: a row per sentence needs an id or headline column, to tell documents apart")
    for (_, above), (place, row) in pairwise(rows):
        if not row[key] and row.get("headline") not in (None, "", above.get("headline")):
            raise InputError(f"{place}: a new headline with no id")
        row[key] = row[key] or above[key]  # merged cells are saved in their first row only
        if row[key] == above[key] and row.get("headline") == "":
            row["headline"] = above["headline"]
    for _, group in groupby(rows, lambda entry: entry[1][key]):
        yield _joined(list(group), column)


def _typed(row: dict[str, Any]) -> dict[str, Any]:
    """The row under our own names, with a cell such as `["a", "b"]` as the list that it spells."""
    names = {} if "headline" in row else {"title": "headline"}
    if "document" in row:
        names |= {"document": "id", "id": "row_id"}
    row = {names.get(name, name): cell for name, cell in row.items()}
    return row | {name: _listed(row[name]) for name in ("labels", "sentences", "facts") if name in row}


def _listed(cell: str) -> Any:
    if re.fullmatch(r"""\[\s*((["']|None|null).*)?\]""", cell, re.DOTALL):
        for parse in (json.loads, ast.literal_eval):  # pandas writes a list as Python prints it
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell)
    return cell


def _is_row_per_sentence(rows: Sequence[dict[str, Any]], column: str, key: str) -> bool:
    """A sentence column means a row per sentence. So does a text column, if its documents take several rows."""
    if not column or any(isinstance(row[name], list) for row in rows for name in (column, "labels") if name in row):
        return False
    sizes = [len(Document(labels=row.get("labels", "")).labels) for row in rows]
    goes_on = bool(key) and any(row[key] in ("", above[key]) for above, row in pairwise(rows))
    if max(sizes) > 1:  # plans, unless a few sentences were given two labels
        return goes_on and 2 * sizes.count(1) > len(sizes)
    if column == "sentences":
        return True
    if not any(sizes):
        return key == "id" and any(row[key] and row[key] == above[key] for above, row in pairwise(rows))
    return goes_on or not key


def _joined(group: Sequence[Placed], column: str) -> Placed:
    """One record from its sentences' rows. Another column whose cells differ becomes a list, a cell per sentence."""
    first_place, first = group[0]
    for place, row in group:
        if row.get("headline") != first.get("headline"):
            raise InputError(f"{place}: the headline differs from the one at {first_place}, under the same id")
        if len(Document(labels=row.get("labels", "")).labels) > 1:
            raise InputError(f"{place}: a sentence takes one label, not {row['labels'][:60]!r}")
    cells = {name: [row[name] for _, row in group] for name in first}
    labels = [label or ANY for label in cells.pop("labels", [])]
    record: dict[str, Any] = {"sentences": cells.pop(column), "labels": labels if set(labels) - {ANY} else []}
    facts = [cell if isinstance(cell, str) else "\n".join(map(str, cell)) for cell in cells.pop("facts", [])]
    record["facts"] = "\n".join(dict.fromkeys(facts))
    for name, values in cells.items():
        is_shared = all(value == values[0] for value in values) or not any(values[1:]) or name == "text"
        record[name] = values[0] if is_shared else values
    return first_place, record
