"""The files that a study names. Its spec may be a stranger's, so it cannot make a report of any file that it likes."""

from collections.abc import Callable
from pathlib import Path

from attrs import Factory, define

from sctg.core.data.corpus import read_documents
from sctg.core.data.documents import Document
from sctg.core.data.folders import corpus_files
from sctg.core.errors import InputError
from sctg.core.store.storage import digest, file_digest


@define
class Inputs:
    folder: Path
    """The spec's folder."""
    announce: Callable[[Path], None]
    """Told where each file really is, before it is read."""
    files: set[Path] = Factory(set)
    """Those read so far."""
    digests: dict[str, str] = Factory(dict)
    """By the names that the spec gives them."""

    def read(self, name: str, *, prompts: bool = False, unlabelled: bool = False) -> list[Document]:
        """Outside the spec's folder, by path or by link, only a file of records is read, and never prose."""
        path = (self.folder / name).absolute()  # so that `-` is a file's name, and not standard input
        is_outside = not path.resolve().is_relative_to(self.folder.resolve())
        is_folder = path.is_dir() and not is_outside
        if path.exists() and not (path.is_file() or is_folder):
            raise InputError(f"{path} is not a plain file, nor a folder inside the study's")
        files = list(corpus_files(path)) if is_folder else [path]
        files += [file.with_suffix(".txt") for file in files if file.suffix.lower() == ".ann"]
        for file in files:
            if file not in self.files:
                self.files.add(file)
                self.announce(file.resolve())
        documents = read_documents(path, prompts=prompts, unlabelled=unlabelled, records_only=is_outside)
        self.digests[name] = digest(*map(file_digest, files)) if files[1:] else file_digest(files[0])
        return documents
