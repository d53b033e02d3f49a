"""Label Studio's exports: JSON, with a record per task, and JSON-MIN, CSV and TSV, with one per annotation."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from sctg.core.data.spans import Span
from sctg.core.data.tables import name_key
from sctg.core.data.tasks import Task

_BOOKKEEPING = ("annotationid", "annotator", "createdat", "updatedat", "leadtime", "agreement")
_CHOICE_KEYS = ("label", "labels", "choice")


def is_task(record: Mapping[str, Any]) -> bool:
    is_full = isinstance(record.get("data"), dict) and ("annotations" in record or "completions" in record)
    keys = set(map(name_key, record))
    return is_full or ("annotationid" in keys and ("annotator" in keys or "leadtime" in keys))


def tasks(record: Mapping[str, Any], place: str) -> list[Task]:
    return _full(record, place) if isinstance(record.get("data"), dict) else [_flat(record, place)]


def _full(record: Mapping[str, Any], place: str) -> list[Task]:
    """Predictions and drafts are nobody's answer, so they are not read. A ground truth stands alone."""
    fields = {"id": record.get("id"), **record["data"]}
    text = fields.pop(_text_key(fields))
    annotations = record.get("annotations") or record.get("completions") or [{}]
    truths = [annotation for annotation in annotations if annotation.get("ground_truth")]
    found = []
    for annotation in truths or annotations:
        values = [result["value"] for result in annotation.get("result") or () if "value" in result]
        choices = [choice for value in values if "start" not in value for choice in value.get("choices", ())]
        reviews = sorted(annotation.get("reviews") or (), key=lambda review: review.get("id", 0))
        rejected = bool(annotation.get("was_cancelled") or (reviews and reviews[-1].get("accepted") is False))
        found.append(Task(place, text, fields, _spans(values), choices, rejected))
    return found


def _flat(record: Mapping[str, Any], place: str) -> Task:
    """Columns are named by the project's configuration, so the spans are known by their shape."""
    fields: dict[str, Any] = {}
    spans: list[Span] = []
    choices: list[str] = []
    for key, cell in record.items():
        value = json.loads(cell) if isinstance(cell, str) and re.match(r'\[\s*(\{|\]$)|\{"choices"', cell) else cell
        if isinstance(value, list) and all(isinstance(item, dict) and "start" in item for item in value):
            spans += _spans(value)
        elif key in _CHOICE_KEYS and value:
            choices += value["choices"] if isinstance(value, dict) else [value]
        elif name_key(key) not in _BOOKKEEPING and value not in ("", None):
            fields[key] = value
    if isinstance(fields.get("id"), str) and (whole := re.fullmatch(r"([1-9]\d*)(\.0)?", fields["id"])):
        fields["id"] = int(whole[1])  # as the JSON export has it
    text = fields.pop(_text_key(fields))
    return Task(place, text, fields, spans, choices)


def _text_key(fields: Mapping[str, Any]) -> str:
    """The field named for text, or else the longest string that the user imported."""
    strings = [key for key, value in fields.items() if isinstance(value, str) and key != "id"]
    named = [key for key in ("text", "sentence", "sentences") if key in strings]
    return named[0] if named else max(strings, key=lambda key: len(fields[key]))


def _spans(values: Iterable[Mapping[str, Any]]) -> list[Span]:
    return [
        Span(value["start"], value["end"], label, value.get("text") or "")
        for value in values
        for kind in ("labels", "hypertextlabels", "paragraphlabels")  # the last two have no offsets, and are refused
        for label in value.get(kind, ())
    ]
