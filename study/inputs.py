"""The files that a study names. Its spec may be a stranger's, so it cannot make a report of any file that it likes."""

from collections.abc import Callable
from pathlib import Path

from attrs import Factory, define

from sctg.core.data.corpus import read_documents
from sctg.core.data.documents import Document
from sctg.core.errors import InputError
from sctg.core.store.storage import file_digest


@define
class Inputs:
    folder: Path
    """The spec's folder."""
    announce: Callable[[Path], None]
    """Told where each file really is, before it is read."""
    paths: dict[str, Path] = Factory(dict)
    """The files read so far, by the names that the spec gives them."""
    digests: dict[str, str] = Factory(dict)

    def read(self, name: str, *, prompts: bool = False, unlabelled: bool = False) -> list[Document]:
        """Outside the spec's folder, by path or by link, only a file of records is read, and never prose."""
        path = (self.folder / name).absolute()
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file")
        if name not in self.paths:
            self.announce(path.resolve())
        is_outside = not path.resolve().is_relative_to(self.folder.resolve())
        documents = read_documents(
            path,
            prompts=prompts,
            records_only=is_outside,
            **({"unlabelled": unlabelled} if "unlabelled" in read_documents.__code__.co_varnames else {}),
        )
        self.paths[name], self.digests[name] = path, file_digest(path)
        return documents
