"""Guards on what a command writes: never over what it read, never unasked, and never two commands at once."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sctg.core.errors import InputError
from sctg.core.store.files import STANDARD_INPUT
from sctg.core.store.work import WorkFolder

Inputs = Iterable[Path | str | None]


def refuse_replacing(outputs: Iterable[Path], inputs: Inputs) -> None:
    """Refuse if one of the files to write or delete is also an input, by any name or link."""
    if existing := [(output, output.stat()) for output in outputs if output.exists()]:
        for read in _identities(inputs):
            for output, written in existing:
                if os.path.samestat(written, read):
                    raise InputError(f"{output} is also an input, so it may not be replaced. Write somewhere else")


def _identities(inputs: Inputs) -> Iterator[os.stat_result]:
    """A folder stands for its files, and `-` for the file that standard input comes from."""
    for path in map(Path, filter(None, inputs)):
        beside = [path.with_suffix(".txt")] if path.suffix.lower() == ".ann" else []  # brat keeps the text there
        for file in path.rglob("*") if path.is_dir() else [path, *beside]:
            with suppress(OSError):  # an input that is not there cannot be lost
                yield os.fstat(0) if file == STANDARD_INPUT else file.stat()


def check_output(output: Path, inputs: Inputs, overwrite: bool) -> None:
    if not output.exists():
        return
    if not output.is_file():
        raise InputError(f"{output} is not a plain file")
    refuse_replacing([output], inputs)
    if not overwrite:
        raise InputError(f"{output} exists. Give --overwrite to replace it")


@contextmanager
def locked(lock: Path, what: Path) -> Iterator[None]:
    """Keep other commands from `what`. The system drops the lock when its process dies, so it never blocks the next."""
    try:
        held = FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{what} is in use by another sctg command") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot delete an open file, and there filelock does it on release
                lock.unlink()


@contextmanager
def claiming(output: Path, inputs: Inputs, overwrite: bool) -> Iterator[WorkFolder]:
    """Be the only command that writes `output`. Work that is put in the yielded folder stays until a run succeeds."""
    inputs = list(inputs)
    check_output(output, inputs, overwrite)
    target = output.resolve()
    folder = target.with_name(f"{target.name}.sctg-work")
    try:
        with locked(folder / "lock", output):
            check_output(output, inputs, overwrite)  # another command may have finished in between
            for scratch in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.tmp"):
                scratch.unlink()  # of a run that was killed at its last step
            yield WorkFolder(folder)
            for file in [*folder.glob(f"{'[0-9a-f]' * 24}.json"), *folder.glob(".*.tmp")]:
                file.unlink()
    finally:
        with suppress(OSError):  # it still holds work, or another command's lock
            folder.rmdir()
