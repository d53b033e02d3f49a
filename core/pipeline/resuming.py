"""A batch whose finished documents wait on disk, so that `generate` and `compare` go on where they stopped."""

from collections.abc import Iterable, Sequence
from typing import Any

from sctg.core.data.documents import Document
from sctg.core.pipeline.pipeline import Pipeline
from sctg.core.store.storage import digest
from sctg.core.store.work import WorkFolder

Record = dict[str, Any]


class StoredBatch:
    """What is finished of one batch. It is stored under a key that names all that the text depends on."""

    def __init__(
        self, work: WorkFolder, pipeline: Pipeline, prompts: Sequence[Document], seed: int, fill: bool = False
    ) -> None:
        self._work, self._prompts = work, prompts
        precision = pipeline.spec.model.precision  # as asked, since `auto` may resolve otherwise on a worker
        asked = [prompt.to_record() for prompt in prompts]
        self._key = digest(pipeline.fingerprint_for(prompts), precision, seed, fill, asked)
        stored = work.get(self._key) or {"records": {}, "costs": []}
        self._records: dict[str, Record] = stored["records"]
        self.costs: list[Record] = stored["costs"]
        """What `keep` was told of the cost, each time."""

    @property
    def records(self) -> list[Record]:
        """The finished documents, in the prompts' order."""
        return [self._records[str(prompt.id)] for prompt in self._prompts if str(prompt.id) in self._records]

    @property
    def unwritten(self) -> list[Document]:
        return [prompt for prompt in self._prompts if str(prompt.id) not in self._records]

    def keep(self, documents: Iterable[Document], cost: Record | None = None) -> None:
        """Add finished documents, which may be only some of the batch."""
        if new := {str(document.id): document.to_record() for document in documents}:
            self._records |= new
            self.costs += [cost] if cost else []
            self._work.put(self._key, {"records": self._records, "costs": self.costs})
