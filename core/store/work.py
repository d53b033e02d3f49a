"""Finished pieces of work on disk, each under a key that names all that it depends on."""

import json
from pathlib import Path
from typing import Any

from attrs import frozen

from sctg.core.errors import InputError
from sctg.core.store.storage import FORMAT, check_format, inside, write_text


@frozen
class WorkFolder:
    folder: Path

    def get(self, key: str) -> Any:
        """What was stored under the key, or `None`."""
        path = inside(self.folder, f"{key}.json")
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            check_format(stored["format"], path)
            return stored["work"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged. Delete it, and it will be made again") from None

    def put(self, key: str, work: Any) -> None:
        write_text(inside(self.folder, f"{key}.json"), json.dumps({"format": FORMAT, "work": work}))
