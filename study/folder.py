"""A run folder: what lies where, and the lock that keeps two commands from writing to it at once."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import jsonlines
from attrs import frozen

from sctg.core.errors import InputError
from sctg.core.store.files import read_json
from sctg.core.store.outputs import locked
from sctg.core.store.storage import FORMAT, check_format, inside, write_json
from sctg.core.store.work import WorkFolder

MANIFEST, RESULTS, DOCUMENTS = "run.json", "results.json", "documents.jsonl"


@frozen
class RunFolder:
    path: Path

    def file(self, name: str) -> Path:
        return inside(self.path, name)

    @property
    def work(self) -> WorkFolder:
        return WorkFolder(self.file("work"))

    def read(self, name: str) -> dict[str, Any]:
        data = read_json(self.file(name))
        check_format(data.get("format"), self.file(name))
        return data

    def write(self, name: str, data: dict[str, Any]) -> None:
        write_json(self.file(name), {"format": FORMAT} | data)

    def manifest(self) -> dict[str, Any]:
        """What an earlier run left, if any. A folder that holds something else is refused."""
        if self.file(MANIFEST).exists():
            return self.read(MANIFEST)
        if self.path.is_file() or any(not file.name.startswith(".") for file in self.path.glob("*")):
            raise InputError(f"{self.path} is not empty and is not a run folder")
        return {}

    def results(self) -> dict[str, Any]:
        if not self.file(RESULTS).exists():
            raise InputError(f"{self.path} holds no finished comparison. Run `sctg compare` into it first")
        return self.read(RESULTS)

    def documents(self) -> Iterator[dict[str, Any]]:
        """The finished run's records. A file that has lost or gained any is refused before the first is given."""
        path, expected = self.file(DOCUMENTS), sum(item["documents"] for item in self.results()["pipelines"])
        remedy = "Run `sctg compare` again to rebuild it"
        try:
            with path.open("rb") as lines:
                found = sum(line.rstrip().endswith(b"}") for line in lines)
            if found != expected:
                raise InputError(f"{path}: holds {found} whole documents, but the run wrote {expected}. {remedy}")
            with jsonlines.open(path) as records:
                yield from records.iter(type=dict, skip_empty=True)
        except (jsonlines.InvalidLineError, UnicodeDecodeError, FileNotFoundError) as error:
            raise InputError(f"{path}: {error}. {remedy}") from None

    def locked(self) -> AbstractContextManager[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        return locked(self.file(".lock"), self.path)
