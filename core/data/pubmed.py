"""The PubMed RCT layout: `###ID` on a line, then `LABEL<tab>sentence` on each line below it."""

from collections.abc import Sequence
from pathlib import Path

from sctg.core.data.documents import Document
from sctg.core.data.records import Placed, from_record
from sctg.core.data.tabbed import label_column
from sctg.core.data.tables import parse_cells
from sctg.core.errors import InputError


def read_pubmed(lines: Sequence[str], path: Path) -> list[Document]:
    rows = [(place, list(filter(None, cells))) for place, cells in parse_cells(lines, "\t", path) if any(cells)]
    label_at = label_column([cells for _, cells in rows if len(cells) == 2], usual=0)
    records: list[Placed] = []
    for place, cells in rows:
        if len(cells) != (1 if cells[0].startswith("###") else 2):
            raise InputError(f"{place}: expected ###ID, or else a label, a tab and a sentence")
        if len(cells) == 1:
            records.append((place, {"id": cells[0][3:], "labels": [], "sentences": []}))
        else:
            records[-1][1]["labels"].append(cells[label_at])
            records[-1][1]["sentences"].append(cells[1 - label_at])
    return [from_record(record, place) for place, record in records]
