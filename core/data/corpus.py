"""Documents from and to files. This module tells which layout a file has; each layout has a module of its own."""

import re
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

import jsonlines
from attrs import evolve, frozen

from sctg.core import limits
from sctg.core.data import outside
from sctg.core.data.brat import read_brat
from sctg.core.data.documents import Document, with_ids
from sctg.core.data.folders import corpus_files
from sctg.core.data.json_files import json_records
from sctg.core.data.prose import MARKDOWN_SUFFIXES, read_prose
from sctg.core.data.pubmed import read_pubmed
from sctg.core.data.records import Placed, from_record, without_labels
from sctg.core.data.rows import COLUMNS, has_header, row_records
from sctg.core.data.tabbed import is_tabbed, read_tabbed
from sctg.core.data.tables import parse_table
from sctg.core.data.tasks import Task, task_documents
from sctg.core.data.tools import tool_tasks
from sctg.core.errors import InputError
from sctg.core.store.files import STANDARD_INPUT, read_lines
from sctg.core.store.storage import replacing
from sctg.core.text.lines import is_fence

__all__ = ["from_record", "read_documents", "write_documents"]

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
_NOT_READ = (
    dict.fromkeys((".xls", ".xlsx", ".ods", ".numbers"), "Save it as CSV")
    | dict.fromkeys((".doc", ".docx", ".odt", ".rtf", ".pdf", ".htm", ".html", ".tex"), "Save it as plain text")
    | dict.fromkeys((".xml", ".yaml", ".yml", ".parquet", ".conll"), "Convert it to JSON Lines")
    | dict.fromkeys((".zip", ".gz", ".tgz"), "Unpack it, and give the file or folder")
)


@frozen
class _Reading:
    """The options of `read_documents` that bear on a single file."""

    prompts: bool
    records_only: bool
    unlabelled: bool


def read_documents(
    path: Path | str,
    *,
    prompts: bool = False,
    records_only: bool = False,
    unlabelled: bool = False,
    annotated_only: bool = False,
) -> list[Document]:
    """Read a file of documents, every such file in a folder, or standard input (`-`).

    - `prompts`: the file is given as prompts, so bare lines are headlines.
    - `records_only`: a stranger chose the path, so only what is plainly records is read, and errors quote nothing.
    - `unlabelled`: drop the labels, which then need not match the sentences in number.
    - `annotated_only`: leave out an annotation tool's tasks that have no label yet, as training needs.
    """
    path, reading = Path(path), _Reading(prompts, records_only, unlabelled)
    if records_only:
        found = _read_outside(path, reading)
    elif path.is_dir() and path != STANDARD_INPUT:
        found = [item for file in corpus_files(path) for item in _read_member(file, path, reading)]
    else:
        found = _read_file(path, "stdin" if path == STANDARD_INPUT else path.stem, reading)
    with outside.quoting_nothing(path) if records_only else nullcontext():
        annotated = task_documents([item for item in found if isinstance(item, Task)], path, annotated_only)
        documents = with_ids([*(item for item in found if isinstance(item, Document)), *annotated])
    if not documents:
        raise InputError(f"{path}: holds no documents")
    return [evolve(document, labels=()) for document in documents] if unlabelled else documents


def write_documents(path: Path | str, documents: Iterable[Document]) -> None:
    """Write JSON Lines. The file appears whole or not at all."""
    with replacing(Path(path)) as scratch, jsonlines.open(scratch, "w") as writer:
        writer.write_all(document.to_record() for document in documents)


def _read_member(file: Path, folder: Path, reading: _Reading) -> Sequence[Document | Task]:
    if not file.resolve().is_relative_to(folder.resolve()):  # a link, which whoever made the folder chose
        return _read_outside(file, reading)
    return _read_file(file, file.relative_to(folder).with_suffix("").as_posix(), reading)


def _read_outside(path: Path, reading: _Reading) -> Sequence[Document | Task]:
    with outside.quoting_nothing(path):
        return outside.without_unknown_fields(_read_file(path, path.stem, evolve(reading, records_only=True)), path)


def _read_file(path: Path, name: str, reading: _Reading) -> Sequence[Document | Task]:
    """The suffix, or else the first lines, tell the layout. `name` is the id of a document that fills the file."""
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise InputError(f"{path}: sctg does not read {suffix} files. {_NOT_READ[suffix]}")
    if suffix == ".ann" and not reading.records_only:
        return [read_brat(path, name)]
    lines = list(read_lines(path, limits.JSON_CHARACTERS if suffix == ".json" else limits.LINE_CHARACTERS))
    path = Path("stdin") if path == STANDARD_INPUT else path
    lines = _unfenced(lines)
    first = next((line.strip() for line in lines if line.strip()), "")
    if not first:
        return []
    if re.match(r"###[^\s#]", first) and (suffix not in MARKDOWN_SUFFIXES or "\t" in "".join(lines[:5])):
        return read_pubmed(lines, path)
    if suffix in _JSON_SUFFIXES or (suffix not in _TABLE_SUFFIXES and re.match(r"\{(?![{%])|\[\s*(\{|$)", first)):
        return _from_records(json_records(lines, path), path, reading, is_table=False)
    if suffix not in MARKDOWN_SUFFIXES and is_tabbed(lines) and not reading.records_only:
        return read_tabbed(lines, path, name)
    if suffix in _TABLE_SUFFIXES or has_header(first):
        return _from_records(list(parse_table(lines, path, COLUMNS)), path, reading, is_table=True)
    if reading.records_only:
        raise InputError(f"{path}: not records")
    return read_prose(lines, path, name, reading.prompts)


def _from_records(records: list[Placed], path: Path, reading: _Reading, is_table: bool) -> Sequence[Document | Task]:
    if tasks := tool_tasks(records):
        return tasks
    if reading.records_only:
        outside.require_ours(records)
    if is_table:
        records = list(row_records(records, path))
    return [from_record(without_labels(record) if reading.unlabelled else record, place) for place, record in records]


def _unfenced(lines: list[str]) -> list[str]:
    """The lines, with blank ones in place of a Markdown code fence that was copied around them all."""
    filled = [index for index, line in enumerate(lines) if line.strip()]
    fences = [index for index in filled if is_fence(lines[index])]
    if not fences or fences != [filled[0], filled[-1]]:
        return lines
    return ["\n" if index in fences else line for index, line in enumerate(lines)]
