"""Documents from and to files: JSON Lines, CSV or TSV, the PubMed RCT layout, and plain prose."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import jsonlines

from sctg.core.data.documents import ANY, Document, with_ids
from sctg.core.data.facts import parse_facts
from sctg.core.data.prose import read_prose
from sctg.core.data.tables import name_key, read_table
from sctg.core.errors import InputError
from sctg.core.store.files import parse_json, read_lines
from sctg.core.store.storage import replacing
from sctg.core.text.sentences import split_sentences

_FIELDS = {name: name for name in ("id", "headline", "labels", "sentences", "text", "facts")} | {"plan": "labels"}
_COLUMNS = _FIELDS | {"label": "labels", "sentence": "sentences", "title": "headline"}
_COLUMNS |= dict.fromkeys(("document", "documentid", "docid"), "id")


def read_documents(path: Path | str, *, prompts: bool = False, records_only: bool = False) -> list[Document]:
    """Read a file of documents. Its suffix, or else its first line, tells the layout."""
    path = Path(path)
    first = next((line.strip() for line in read_lines(path) if line.strip()), "")
    suffix = path.suffix.lower()
    if re.match(r"###[^\s#]", first):
        documents = _read_pubmed(path)
    elif suffix == ".json" and first.startswith("["):
        raise InputError(f"{path}:1: a JSON array. Documents are JSON Lines: one object per line, with no [ ] around")
    elif suffix in (".csv", ".tsv"):
        documents = _read_rows(path)
    elif suffix in (".jsonl", ".json", ".ndjson") or first.startswith("{"):
        lines = ((number, line) for number, line in enumerate(read_lines(path), 1) if line.strip())
        documents = (from_record(parse_json(line.strip(), path, number), f"{path}:{number}") for number, line in lines)
    elif records_only:
        raise InputError(f"{path}: not a file of records")
    else:
        documents = read_prose(list(read_lines(path)), path, prompts)
    found = with_ids(documents if first else ())
    if not found:
        raise InputError(f"{path}: holds no documents")
    return found


def write_documents(path: Path | str, documents: Iterable[Document]) -> None:
    """Write JSON Lines. The file appears whole or not at all."""
    with replacing(Path(path)) as scratch, jsonlines.open(scratch, "w") as writer:
        writer.write_all(document.to_record() for document in documents)


def from_record(record: Any, origin: str = "") -> Document:
    if not isinstance(record, dict):
        raise InputError(f"{origin}: expected one JSON object per line")
    fields = _known_fields(record, origin)
    extra = {key: value for key, value in record.items() if name_key(key) not in _FIELDS}

    def take(name: str, kinds: tuple[type, ...], wanted: str, items: tuple[type, ...] = ()) -> Any:
        value = fields.get(name)
        wrong_item = isinstance(value, list) and any(type(item) not in items for item in value)
        if value is not None and (type(value) not in kinds or wrong_item):
            raise InputError(f"{origin}: {name!r} must be {wanted}, not {str(value)[:60]}")
        return value

    sentences = take("sentences", (list,), "a list of strings", (str, type(None)))
    text = take("text", (str,), "a string")
    facts = take("facts", (list, str), "a list of strings", (str,)) or ()
    if sentences is not None and text:
        extra["text"] = text
    labels = take("labels", (list, str), "a list of strings", (str, int)) or ()
    identifier = take("id", (str, int), "a string or a whole number")
    return Document(
        headline=take("headline", (str,), "a string") or "",
        labels=labels if isinstance(labels, str) else map(str, labels),
        sentences=split_sentences(text or "") if sentences is None else sentences,
        facts=parse_facts(facts) if isinstance(facts, str) else facts,
        id=(identifier.strip() or None) if isinstance(identifier, str) else identifier,
        extra=extra,
        origin=origin,
    )


def _known_fields(record: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """The record's own fields. Any other key is passed through, unless it looks meant as one that is missing."""
    known = [(_FIELDS[name_key(key)], value) for key, value in record.items() if name_key(key) in _FIELDS]
    fields = dict(known)
    if len(fields) < len(known):
        raise InputError(f"{origin}: two keys mean the same field, among: {', '.join(record)}")
    missing = [name for name in ("headline", "labels", "sentences") if name not in fields]
    for key in record:
        if name_key(key) not in _FIELDS:
            meant = _COLUMNS.get(name_key(key), name_key(key))
            for nearest in get_close_matches(meant, missing, n=1, cutoff=0.82):
                raise InputError(f"{origin}: unknown key {key!r}. Did you mean {nearest!r}?")
    return fields


def _read_rows(path: Path) -> Iterator[Document]:
    """A row per sentence if there is a sentence column, or else a row per document."""
    rows = list(read_table(path, _COLUMNS))
    columns = rows[0][1].keys() if rows else {}
    sentence = "sentences" if "sentences" in columns else "text" if {"text", "labels"} <= set(columns) else None
    if sentence is None:
        yield from (from_record(row, place) for place, row in rows)
        return
    key = next((name for name in ("id", "headline") if name in columns), None)
    if key is None:
        raise InputError(f"{path}: a row per sentence needs an id or headline column, to tell documents apart")
    for (_, above), (_, row) in pairwise(rows):
        row[key] = row[key] or above[key]  # merged cells are saved in their first row only
    for _, group in groupby(rows, lambda entry: entry[1][key]):
        places, cells = zip(*group, strict=True)
        for place, row in zip(places, cells, strict=True):
            if row.get("headline") not in (None, "", cells[0].get("headline")):
                raise InputError(f"{place}: the headline differs from the one at {places[0]}, under the same id")
        labels = [row.get("labels") or ANY for row in cells]
        record = {name: value for name, value in cells[0].items() if name != sentence}
        record |= {"sentences": [row[sentence] for row in cells], "labels": [] if set(labels) == {ANY} else labels}
        yield from_record(record, places[0])


def _read_pubmed(path: Path) -> Iterator[Document]:
    """`###ID` on a line, then `LABEL<tab>sentence` on each line below it."""
    records: list[tuple[str, dict[str, Any]]] = []
    for number, line in enumerate(read_lines(path), 1):
        label, tab, sentence = line.strip().partition("\t")
        if label.startswith("###"):
            records.append((f"{path}:{number}", {"id": label[3:], "labels": [], "sentences": []}))
        elif tab and "\t" not in sentence:
            records[-1][1]["labels"].append(label)
            records[-1][1]["sentences"].append(sentence)
        elif label:
            raise InputError(f"{path}:{number}: expected a label, a tab and a sentence")
    return (from_record(record, place) for place, record in records)
