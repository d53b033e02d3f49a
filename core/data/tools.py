"""Telling which annotation tool wrote a file of records, if any did."""

from collections.abc import Sequence

from sctg.core.data import doccano, label_studio, prodigy
from sctg.core.data.records import Placed
from sctg.core.data.tasks import Task
from sctg.core.errors import InputError

_TOOLS = {
    "Prodigy": (prodigy.is_task, prodigy.tasks),
    "Label Studio": (label_studio.is_task, label_studio.tasks),
    "doccano": (doccano.is_task, doccano.tasks),
}


def tool_tasks(records: Sequence[Placed]) -> list[Task]:
    """The tasks in a tool's export, or none if the records are our own."""
    if any(isinstance(record.get("sentences"), list) for _, record in records):
        return []  # whatever else they hold is passed through
    for tool, (is_task, tasks) in _TOOLS.items():
        if any(is_task(record) for _, record in records):
            found: list[Task] = []
            for place, record in records:
                try:
                    found += tasks(record, place)
                except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
                    raise InputError(
                        f"{place}: expected a {tool} task with its text, and labels by name on spans of plain text"
                    ) from None
            return found
    return []
