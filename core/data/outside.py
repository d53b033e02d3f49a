"""Reading a file that a stranger's study names outside its own folder.

What a study reads can end up in its report, which people send on. So such a file must plainly be sctg's records. Text
alone does not show that, and neither does an `id` or a `title`: notes, mail and contacts are exported with those.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from attrs import evolve

from sctg.core.data.documents import ANY, Document
from sctg.core.data.records import FIELDS, Placed
from sctg.core.data.tables import name_key
from sctg.core.data.tasks import Task
from sctg.core.errors import InputError
from sctg.core.store.files import STANDARD_INPUT
from sctg.core.terminal import notice

_KEPT = ("machine_generated", "seed")
_WANTED = (
    'A file outside the folder must hold valid records with a "headline" or "sentences", as JSON, CSV or TSV. '
    "If you trust it, copy it into the folder"
)


@contextmanager
def quoting_nothing(path: Path) -> Iterator[None]:
    """Reduce any error to its place, since the usual messages quote the file and list its neighbours."""
    if path == STANDARD_INPUT or not path.is_file():
        raise InputError(f"{path}: {'not a plain file' if path.exists() else 'no such file'}. {_WANTED}")
    try:
        yield
    except InputError as error:
        place = re.match(rf"{re.escape(str(path))}:\d+", str(error))
        raise InputError(f"{place[0] if place else path}: not a file of records. {_WANTED}") from None


def require_ours(records: Sequence[Placed]) -> None:
    """Refuse a record that has neither a headline nor sentences, unless it is a bare plan."""
    for place, record in records:
        fields = {FIELDS.get(name_key(key)) for key in record}
        if not fields & {"headline", "sentences"} and fields - {"id"} != {"labels"}:
            raise InputError(f"{place}: not ours")


def without_unknown_fields(found: Sequence[Document | Task], path: Path) -> list[Document | Task]:
    """Only labels show that a record is ours as a whole: a table of people may have a column named Headline."""
    tasks = [item for item in found if isinstance(item, Task)]
    if tasks and not any(task.spans for task in tasks):
        raise InputError(f"{path}: no spans")
    kept = [item if isinstance(item, Task) or set(item.labels) - {ANY} else _bare(item) for item in found]
    if kept != list(found):
        notice(f"{path}: as it lies outside the folder, fields unknown to sctg are left out of records with no labels")
    return kept


def _bare(document: Document) -> Document:
    return evolve(document, extra={key: value for key, value in document.extra.items() if key in _KEPT})
