"""Our own JSON record, which every other layout is turned into."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from sctg.core.data.documents import Document
from sctg.core.data.facts import parse_facts
from sctg.core.data.tables import name_key
from sctg.core.errors import InputError
from sctg.core.text.sentences import split_sentences

Placed = tuple[str, dict[str, Any]]
"""A record or row, after the file and line where it stands."""

FIELDS = {name: name for name in ("id", "headline", "labels", "sentences", "text", "facts")} | {"plan": "labels"}
OTHER_NAMES = {"label": "labels", "sentence": "sentences", "title": "headline"}
DOCUMENT_KEYS = ("document", "documentid", "docid")
"""Names for the field that says which document a sentence belongs to."""


def from_record(record: Any, origin: str = "") -> Document:
    """The document that a JSON object stands for. Beside `sentences`, `text` is passed through like any other key."""
    if not isinstance(record, dict):
        raise InputError(f"{origin}: expected a JSON object, {{…}}")
    fields = _known_fields(record, origin)
    if record and not fields:
        raise InputError(f'{origin}: has none of the keys "headline", "labels", "sentences" and "text"')
    extra = {key: value for key, value in record.items() if name_key(key) not in FIELDS}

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
    if isinstance(fields.get("id"), float) and fields["id"].is_integer():  # as pandas writes a column with a blank
        fields["id"] = int(fields["id"])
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


def without_labels(record: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if FIELDS.get(name_key(key)) != "labels"}


def _known_fields(record: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """The record's own fields. Any other key is passed through, unless it looks meant as one that is missing."""
    known = [(FIELDS[name_key(key)], value) for key, value in record.items() if name_key(key) in FIELDS]
    fields = dict(known)
    if len(fields) < len(known):
        raise InputError(f"{origin}: two keys mean the same field, among: {', '.join(record)}")
    missing = [name for name in ("headline", "labels", "sentences") if name not in fields]
    for key in record:
        if name_key(key) not in FIELDS:
            meant = OTHER_NAMES.get(name_key(key), name_key(key))
            for nearest in get_close_matches(meant, missing, n=1, cutoff=0.82):
                raise InputError(f"{origin}: unknown key {key!r}. Did you mean {nearest!r}?")
    return fields
