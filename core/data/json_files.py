"""JSON Lines, a JSON array of records, or records printed over several lines."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sctg.core.data.records import Placed
from sctg.core.errors import InputError
from sctg.core.store.files import parse_json

_WRAPPERS = ("documents", "prompts", "records", "data")


def json_records(lines: Sequence[str], path: Path) -> list[Placed]:
    records = []
    for number, text in _values(lines):
        value = _unwrapped(parse_json(text, path, number))
        if isinstance(value, list):
            records += [(f"{path}: record {index}", record) for index, record in enumerate(value, 1)]
        else:
            records.append((f"{path}:{number}", value))
    for place, record in records:
        if not isinstance(record, dict):
            raise InputError(f'{place}: expected a JSON object, such as {{"headline": "…"}}')
    return records


def _values(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The text of each JSON value, after the number of its first line."""
    filled = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    if any(line.startswith("{") and line.endswith("}") for _, line in filled[:2]) and filled[0][1][0] == "{":
        yield from filled
        return
    number = 1
    for text in re.split(r"(?m)(?<=^\}\n)(?=\s*\{)", "".join(lines)):  # printed records follow each other, as from jq
        yield number, text
        number += text.count("\n")


def _unwrapped(value: Any) -> Any:
    """The list in `{"documents": […]}`."""
    if isinstance(value, dict) and len(value) == 1:
        [(key, inner)] = value.items()
        if key in _WRAPPERS and isinstance(inner, list):
            return inner
    return value
