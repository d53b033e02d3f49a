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
from sctg.core.text.sentences import may_end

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
    pairs = [cells for _, cells, _ in rows if len(cells) == 2]
    label_at = label_column(pairs, usual=1)
    _check_columns([pair[label_at] for pair in pairs], [pair[1 - label_at] for pair in pairs], path)
    if bare := [place for place, cells, _ in rows if len(cells) == 1]:
        notice(f"{path}: sentences with no label, kept as {ANY!r}: {len(bare):,}, the first at {bare[0]}")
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


def label_column(pairs: Sequence[Sequence[str]], usual: int) -> int:
    """Of two columns, the one with fewer end marks, or else fewer words."""

    def prose_in(column: int) -> tuple[int, int]:
        return sum(may_end(pair[column]) for pair in pairs), sum(len(pair[column].split()) for pair in pairs)

    return min((usual, 1 - usual), key=prose_in)


def _check_columns(labels: Sequence[str], sentences: Sequence[str], path: Path) -> None:
    are_ids = len(set(labels)) == len(labels) and all(re.search(r"\d", label) for label in labels)
    are_plans = any(len(Document(labels=label).labels) > 1 for label in labels)
    are_prose = 2 * sum(len(label.split()) > 5 for label in labels) > len(labels)
    if are_ids or are_plans or are_prose or not any(" " in sentence for sentence in sentences):
        raise InputError(f"{path}: the columns are not a sentence and one label. Add a header, such as id, headline")
