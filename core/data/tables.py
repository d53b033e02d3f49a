"""CSV and TSV as spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sctg.core import limits
from sctg.core.errors import InputError
from sctg.core.store.files import read_lines
from sctg.core.terminal import notice
from sctg.core.text.lines import is_fence

DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20
_TAB_CELL = re.compile(r'(?<![^\t\n])(?: *"(?P<inside>(?:[^"]|"")*+)" *(?![^\t\n])|[^\t\n]+)')


def name_key(name: str) -> str:
    """A header or label, whatever its letter case and width, spaces, hyphens, underscores and final full stop."""
    return re.sub(r"[\s_\ufeff-]+", "", unicodedata.normalize("NFKC", name)).casefold().removesuffix(".")


def known_headers(line: str, delimiter: str, columns: Mapping[str, str]) -> set[str]:
    """The fields that the cells of a line name."""
    keys = (name_key(cell).strip('"') for cell in line.split(delimiter))
    return {columns[key] for key in keys if key in columns}


def read_table(path: Path, columns: Mapping[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each row's place and cells. `columns` maps the `name_key` of each known header to its field."""
    return parse_table(list(read_lines(path)), path, columns)


def parse_table(lines: Sequence[str], path: Path, columns: Mapping[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
    """`read_table`, for lines that are read already."""
    skipped, delimiter = _find_header(lines, path, columns)
    if any(line.strip(f'{DELIMITERS}" \n') and not line.startswith("sep=") for line in lines[:skipped]):
        notice(f"{path}: the header is on line {skipped + 1}, and the lines above it are left out")
    rows = parse_cells(lines[skipped:], delimiter, path, skipped + 1)
    place, names = next(rows)
    header = [columns.get(name_key(name), name) for name in names]
    for name in header:
        if name and header.count(name) > 1:
            raise InputError(f"{place}: two columns mean {name!r}")
    known = [name for name in header if name in columns.values()]
    for place, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"{place}: more cells than headers. Quote a cell that holds {delimiter!r}")
        if cells and is_fence(cells[0]):
            raise InputError(f"{place}: a Markdown code fence. Keep only the table in the file")
        row = {name: cell for name, cell in zip(header, [*cells, *[""] * len(header)], strict=False) if name}
        is_header_again = [columns.get(name_key(cell), cell) for cell in row.values()] == list(row)
        is_ruled = all(re.fullmatch(r":?-{2,}:?|", cell) for cell in row.values())  # or is empty
        if is_ruled or is_header_again:
            continue
        if _is_total(list(filter(None, cells))):
            notice(f"{place}: a row of totals, left out")
        elif not any(row[name] for name in known):
            notice(f"{place}: a row with no {' or '.join(known)}, left out")
        else:
            yield place, row


def _is_total(filled: Sequence[str]) -> bool:
    if len(filled) < 2 or name_key(filled[0]).rstrip(":") not in ("total", "totals", "grandtotal"):
        return False
    return all(re.fullmatch(r"[\d.,% -]+", cell) for cell in filled[1:])


def _find_header(lines: Sequence[str], path: Path, columns: Mapping[str, str]) -> tuple[int, str]:
    """The index of the line, under any title rows, and the delimiter that show the most known headers."""
    delimiters = "\t" + DELIMITERS if path.suffix.lower() == ".tsv" else DELIMITERS
    known = {
        (index, delimiter): len(known_headers(line, delimiter, columns))
        for index, line in enumerate(lines[:_HEADER_WITHIN])
        for delimiter in delimiters
    }
    if not any(known.values()):
        raise InputError(f"{path}: no header row with any of: {', '.join(dict.fromkeys(columns.values()))}")
    return max(known, key=known.__getitem__)


def parse_cells(lines: Sequence[str], delimiter: str, path: Path, first: int = 1) -> Iterator[tuple[str, list[str]]]:
    """Each row's place and trimmed cells. `first` is the number of the first line."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))  # a cell may hold a whole document
    text = "".join(lines)
    source = io.StringIO(_well_quoted(text) if delimiter == "\t" else text)
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = first
    try:
        for cells in reader:
            yield f"{path}:{number}", [cell.strip() for cell in cells]
            number = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}:{number}: badly quoted or overlong cell ({error})") from None


def _well_quoted(text: str) -> str:
    """Tab-separated text with every cell quoted.

    Spreadsheets quote some cells of a TSV file, and scripts quote none. So quote marks around a cell are taken as its
    own text unless a writer had a reason to add them.
    """
    cells = list(_TAB_CELL.finditer(text))
    bare = [cell[0] for cell in cells if cell["inside"] is None]
    quotes_all_text = len(bare) < len(cells) - 1 and not any(" " in cell.strip() for cell in bare)
    reasons = {'"', "\t", "\n"} | {mark for mark in ",;" if not any(mark in cell for cell in bare)}

    def quoted(cell: re.Match[str]) -> str:
        inside = cell["inside"]
        if inside is not None and "\t" in inside and "\n" in inside and not quotes_all_text:  # rows of one long speech
            return re.sub(r"[^\t\n]+", lambda piece: _quote(piece[0]), cell[0])
        if inside is not None and (quotes_all_text or not inside or reasons.intersection(inside)):
            return f'"{inside}"'
        return _quote(cell[0])

    return _TAB_CELL.sub(quoted, text)


def _quote(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
