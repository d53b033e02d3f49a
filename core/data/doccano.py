"""doccano's JSON Lines: a text and its spans on each line, and a file for each annotator."""

from collections.abc import Mapping
from typing import Any

from sctg.core.data.spans import Span
from sctg.core.data.tasks import Task

_LABEL_KEYS = ("label", "labels", "entities", "annotations", "cats")
_BOOKKEEPING = ("text", "data", "meta", "relations", "annotation_approver", "username", *_LABEL_KEYS)


def is_task(record: Mapping[str, Any]) -> bool:
    listed = [record[key] for key in _LABEL_KEYS if isinstance(record.get(key), list)]
    has_marks = any(key in record for key in ("Comments", "relations", "cats", "annotation_approver"))
    has_spans = any(
        isinstance(item, list) for key in ("label", "labels") if record.get(key) in listed for item in record[key]
    )
    return has_spans or (bool(listed) and has_marks and "labels" not in record)


def tasks(record: Mapping[str, Any], place: str) -> list[Task]:
    spans, choices = [], []
    for key in _LABEL_KEYS:
        for item in [record[key]] if isinstance(record.get(key), str) else record.get(key) or ():
            if isinstance(item, str):
                choices.append(item)
            elif isinstance(item, dict):  # a project with relations
                spans.append(Span(item["start_offset"], item["end_offset"], item["label"]))
            else:
                start, end, label = item
                spans.append(Span(start, end, label))
    fields = {key: value for key, value in record.items() if key not in _BOOKKEEPING and (value or key != "Comments")}
    text = record["text"] if "text" in record else record["data"]  # as some releases name it
    return [Task(place, text, {**(record.get("meta") or {}), **fields}, spans, choices)]
