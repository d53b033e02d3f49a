"""`sentence<TAB>label` on each line, either way round, with an empty line between documents."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from sctg.core.data.documents import ANY, Document
from sctg.core.data.rows import COLUMNS
from sctg.core.data.tables import known_headers, parse_cells
from sctg.core.errors import InputError
from sctg.core.terminal import notice
from sctg.core.text.lines import LIST_MARK

_OWN_HEADERS = ({"sentences", "labels"}, {"text", "labels"})


def is_tabbed(lines: Sequence[str]) -> bool:
    """Whether most lines are two cells, and are neither a list typed with tabs nor a table with a header."""
    filled = [line.strip() for line in lines if line.strip()]
    pairs = [line for line in filled if len(re.split(r"\t+", line)) == 2 and not LIST_MARK.match(line)]
    if not pairs or 2 * len(pairs) < len(filled):
        return False
    headers = [known_headers(line, "\t", COLUMNS) for line in filled[:20]]
    if any(len(found) > 1 and found not in _OWN_HEADERS for found in headers):
        return False
    first = known_headers(pairs[0], "\t", COLUMNS)
    return len(first) != 1 or len(pairs[0].split()) > 3 or first == {"facts"}


def read_tabbed(lines: Sequence[str], path: Path, name: str) -> list[Document]:
    rows = [
        (place, [cell for cell in cells if cell], len(cells) > 1)
        for place, cells in parse_cells(lines, "\t", path)
        if known_headers("\t".join(cells), "\t", COLUMNS) not in _OWN_HEADERS
    ]
    for place, cells, has_tab in rows:
        if len(cells) > 2 or (cells and not has_tab):
            raise InputError(f"{place}: expected a sentence, a tab and a label")
    label_at = _label_column([cells for _, cells, _ in rows if len(cells) == 2], path)
    groups = [list(group) for is_filled, group in groupby(rows, lambda row: bool(row[1])) if is_filled]
    if len(groups) > 1:
        notice(f"{path}: empty lines divide it into {len(groups):,} documents")
    return [
        Document(
            labels=[cells[label_at] if len(cells) == 2 else ANY for _, cells, _ in group],
            sentences=[cells[1 - label_at] if len(cells) == 2 else cells[0] for _, cells, _ in group],
            id=name if len(groups) == 1 else f"{name}-{number}",
            origin=group[0][0],
        )
        for number, group in enumerate(groups, 1)
    ]


def _label_column(pairs: Sequence[Sequence[str]], path: Path) -> int:
    """The column with less text in it."""
    index = min((1, 0), key=lambda column: sum(len(pair[column]) for pair in pairs))
    labels = [pair[index] for pair in pairs]
    are_ids = len(set(labels)) == len(labels) and all(re.search(r"\d", label) for label in labels)
    are_sentences = any(" " in pair[1 - index] for pair in pairs)
    if are_ids or not are_sentences or any(len(Document(labels=label).labels) > 1 for label in labels):
        raise InputError(f"{path}: the columns are not a sentence and one label. Add a header, such as id, headline")
    return index
