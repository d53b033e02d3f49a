"""CSV and TSV as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from sctg.core.errors import InputError
from sctg.core.store.files import read_lines

_HEADER_WITHIN = 20


def name_key(name: str) -> str:
    """A header or label, whatever its letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def read_table(path: Path, columns: Mapping[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each row's place and cells. `columns` maps the `name_key` of each known header to its field.

    The header is the line, under any title rows, and the delimiter that show the most known headers.
    """
    top = list(islice(read_lines(path), _HEADER_WITHIN))
    readings = [
        (
            sum(name_key(cell.strip(' "')) in columns for cell in line.split(delimiter)),
            -skipped,
            delimiter == ",",
            delimiter,
        )
        for skipped, line in enumerate(top)
        for delimiter in ",;\t|"
    ]
    known, skipped, _, delimiter = max(readings, default=(0, 0, True, ","))
    if not known:
        raise InputError(f"{path}: no header row with any of: {', '.join(dict.fromkeys(columns.values()))}")
    reader = csv.reader(
        islice(read_lines(path), 1 - skipped, None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    header = [
        columns.get(name_key(cell), cell.strip())
        for cell in next(csv.reader([top[-skipped]], delimiter=delimiter, skipinitialspace=True))
    ]
    for name in set(header) - {""}:
        if header.count(name) > 1:
            raise InputError(f"{path}:{1 - skipped}: two columns mean {name!r}")
    line = reader.line_num - skipped + 2
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"{path}:{line}: more cells than headers. Quote a cell that holds {delimiter!r}")
            row = {name: cell.strip() for name, cell in zip(header, [*cells, *[""] * len(header)], strict=False)}
            is_header_again = [columns.get(name_key(cell), cell) for cell in row.values()] == list(row)
            if any(row.values()) and not is_header_again:
                yield f"{path}:{line}", {name: cell for name, cell in row.items() if name}
            line = reader.line_num - skipped + 2
    except csv.Error as error:
        raise InputError(f"{path}:{line}: badly quoted or overlong cell ({error})") from None
