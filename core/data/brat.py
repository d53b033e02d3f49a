"""brat's standoff files: the spans in `NAME.ann`, and their text in `NAME.txt`."""

import re
from itertools import pairwise
from pathlib import Path

from sctg.core.data.prose import headline_end
from sctg.core.data.spans import Span, located
from sctg.core.data.tasks import Task
from sctg.core.errors import InputError
from sctg.core.store.files import read_lines

_TEXT_BOUND = re.compile(r"T\S*\s+(\S+)\s+(\d{1,9}\s+\d{1,9}(?:; ?\d{1,9} \d{1,9})*)\s+(\S.*)")
_OTHER = re.compile(r"(?:[REAMN#]\S*|\*)\t.*")  # relations, events, attributes, notes and equivalences


def read_brat(path: Path, name: str) -> Task:
    lines = list(read_lines(path))
    source = path.with_suffix(".txt")
    if not source.is_file() or source.resolve().parent != path.resolve().parent:
        raise InputError(f"{path}: its text must be beside it, in {source.name}, and not a link to another folder")
    text = "".join(read_lines(source))
    spans = []
    for number, line in enumerate(lines, 1):
        if bound := _TEXT_BOUND.fullmatch(line.strip()):
            spans += _joined([located(span, text, f"{path}:{number}") for span in _fragments(*bound.groups())], text)
        elif line.strip() and not _OTHER.fullmatch(line.strip()):
            raise InputError(f"{path}:{number}: expected an id, a tab, a label with its offsets, a tab and the text")
    end = headline_end(text)
    if any(span.start < end for span in spans):  # it was labelled as a sentence
        end = 0
    return Task(str(path), " " * end + text[end:], {"id": name, "headline": text[:end]}, spans)


def _fragments(label: str, offsets: str, quote: str) -> list[Span]:
    """A span may be in pieces, `0 5;16 23`. Its quote is then their texts with a space between."""
    pieces = [[int(offset) for offset in piece.split()] for piece in offsets.split(";")]
    spans = []
    for index, (start, end) in enumerate(pieces, 1):
        spans.append(Span(start, end, label, quote if index == len(pieces) else quote[: end - start]))
        quote = quote[end - start + 1 :]
    return spans


def _joined(pieces: list[Span], text: str) -> list[Span]:
    """One span, if only spaces lie between its pieces: brat cuts a selection at each line end."""
    if any(left.end > right.start or text[left.end : right.start].strip() for left, right in pairwise(pieces)):
        return pieces
    return [Span(pieces[0].start, pieces[-1].end, pieces[0].label)]
