"""Prodigy's `db-out`: a task and its answer on each line."""

from collections.abc import Mapping
from typing import Any

from sctg.core.data.spans import Span
from sctg.core.data.tasks import Task

_ANSWERS = ("accept", "reject", "ignore")
_BOOKKEEPING = ("text", "tokens", "spans", "answer", "meta", "label", "accept", "options", "config", "versions")


def is_task(record: Mapping[str, Any]) -> bool:
    return "text" in record and (record.get("answer") in _ANSWERS or "_input_hash" in record)


def tasks(record: Mapping[str, Any], place: str) -> list[Task]:
    spans = [
        Span(span["start"], span["end"], span["label"], span.get("text") or "")
        for span in record.get("spans") or ()
        if span.get("answer", "accept") == "accept"  # merged datasets answer span by span
    ]
    names = {option["id"]: option.get("text") for option in record.get("options") or ()}
    choices = [chosen if isinstance(chosen, str) else names[chosen] for chosen in record.get("accept") or ()]
    if not choices and record.get("label"):
        choices = [record["label"]]
    fields = {key: value for key, value in record.items() if key not in _BOOKKEEPING and not key.startswith("_")}
    answer = record.get("answer", "accept")
    if answer not in _ANSWERS:
        raise ValueError(answer)
    return [Task(place, record["text"], {**(record.get("meta") or {}), **fields}, spans, choices, answer != "accept")]
