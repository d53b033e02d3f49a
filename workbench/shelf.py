"""The folder of drafts. A change is on disk before anyone sees it."""

import json
import time
from collections import deque
from collections.abc import Callable, Hashable
from pathlib import Path
from threading import Lock

import cattrs
from attrs import Factory, define, evolve

from sctg.core import InputError
from sctg.core.store.storage import FORMAT, check_format, write_json
from sctg.core.terminal import notice
from sctg.workbench.drafts import Draft

_UNDO_STEPS = 200
_CONVERTER = cattrs.Converter()
_CONVERTER.register_structure_hook(str | int | None, lambda value, _: value)


class NoSuchDraft(InputError):
    pass


@define
class _History:
    draft: Draft
    past: deque[Draft] = Factory(lambda: deque(maxlen=_UNDO_STEPS))
    future: list[Draft] = Factory(list)
    run: Hashable = None
    lock: Lock = Factory(Lock)


class Shelf:
    """Files are named by ids that the server made, and requests can only look those up."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._histories: dict[str, _History] = {}
        self._deleted: dict[str, _History] = {}
        for path in sorted(folder.glob("*.json")):
            try:
                data = json.loads(path.read_bytes())
                check_format(data["format"], path)
                self._histories[path.stem] = _History(evolve(_CONVERTER.structure(data, Draft), id=path.stem))
            except (InputError, OSError, ValueError, LookupError, TypeError, cattrs.BaseValidationError) as error:
                notice(f"{path} is not a draft that can be opened, and is left as it is: {error}")

    def drafts(self) -> list[Draft]:
        """The last one changed comes first."""
        return sorted((history.draft for history in list(self._histories.values())), key=lambda draft: -draft.saved)

    def get(self, draft_id: str) -> Draft:
        return self._history(draft_id).draft

    def steps(self, draft_id: str) -> tuple[int, int]:
        """How many changes can be undone, and how many redone."""
        history = self._history(draft_id)
        return len(history.past), len(history.future)

    def add(self, draft: Draft) -> Draft:
        history = _History(draft)
        self._save(history, draft)
        self._histories[draft.id] = history
        return history.draft

    def change(
        self, draft_id: str, edit: Callable[[Draft], Draft], run: Hashable = None, undoable: bool = True
    ) -> Draft:
        """Apply `edit` to the newest state. Changes in a row with the same `run` are undone together."""
        history = self._history(draft_id)
        with history.lock:
            old = history.draft
            if (new := edit(old)) != old:
                self._save(history, new)
                if undoable:
                    if run is None or run != history.run:
                        history.past.append(old)
                    history.run, history.future = run, []
            return history.draft

    def step(self, draft_id: str, back: bool) -> None:
        """Undo or redo."""
        history = self._history(draft_id)
        with history.lock:
            source, target = (history.past, history.future) if back else (history.future, history.past)
            if source:
                old = history.draft
                self._save(history, source[-1])
                source.pop()
                target.append(old)
                history.run = None

    def delete(self, draft_id: str) -> None:
        """Move its file to the folder `deleted`."""
        history = self._history(draft_id)
        with history.lock:
            (self.folder / "deleted").mkdir(exist_ok=True)
            self._path(draft_id).replace(self._path(draft_id, "deleted"))
            self._deleted[draft_id] = self._histories.pop(draft_id)

    def restore(self, draft_id: str) -> None:
        if draft_id not in self._deleted:
            raise NoSuchDraft("There is no such draft among those just deleted.")
        self._path(draft_id, "deleted").replace(self._path(draft_id))
        self._histories[draft_id] = self._deleted.pop(draft_id)

    def _history(self, draft_id: str) -> _History:
        if (history := self._histories.get(draft_id)) is None:
            raise NoSuchDraft("There is no such draft. It may have been deleted.")
        return history

    def _path(self, draft_id: str, within: str = "") -> Path:
        return self.folder / within / f"{draft_id}.json"

    def _save(self, history: _History, draft: Draft) -> None:
        draft = evolve(draft, revision=history.draft.revision + 1, saved=time.time())
        write_json(self._path(draft.id), {"format": FORMAT} | _CONVERTER.unstructure(draft))
        history.draft = draft
