"""The PubMed RCT layout: `###ID` on a line, then `LABEL<tab>sentence` on each line below it."""

import re
from collections.abc import Sequence
from pathlib import Path

from sctg.core.data.documents import Document
from sctg.core.data.records import Placed, from_record
from sctg.core.errors import InputError


def read_pubmed(lines: Sequence[str], path: Path) -> list[Document]:
    records: list[Placed] = []
    for number, line in enumerate(lines, 1):
        cells = re.split(r"\t+", line.strip())
        if cells[0].startswith("###") and len(cells) == 1:
            records.append((f"{path}:{number}", {"id": cells[0][3:], "labels": [], "sentences": []}))
        elif len(cells) == 2 and not cells[0].startswith("###"):
            records[-1][1]["labels"].append(cells[0])
            records[-1][1]["sentences"].append(cells[1])
        elif cells[0]:
            raise InputError(f"{path}:{number}: expected ###ID, or else a label, a tab and a sentence")
    return [from_record(record, place) for place, record in records]
