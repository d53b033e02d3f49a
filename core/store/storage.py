"""Files that are whole or absent, and the digests that name them."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sctg.core.errors import InputError

FORMAT = 1
"""The version of every stored format: schema folders, weights, runs and ratings."""


def check_format(version: object, where: object) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f"{where}: no valid format version, so sctg did not write this file")
    if version > FORMAT:
        raise InputError(f"{where}: format {version} is newer than this sctg reads ({FORMAT}). Upgrade sctg")


def _scratch_for(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` in one step if the block succeeds.

    A link stays a link, to the new contents, and a file that is replaced keeps its permissions.
    """
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_for(path)
    try:
        if path.exists():
            scratch.touch(mode=0o600)  # nobody else may read it meanwhile
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            with suppress(OSError, AttributeError):  # not a group of ours, or a system without groups
                os.chown(scratch, -1, path.stat().st_gid)
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, data: Any) -> None:
    write_text(path, json.dumps(data, indent=1, ensure_ascii=False) + "\n")


def inside(folder: Path, name: str) -> Path:
    """`folder / name`, refusing a name or link that leads out of the folder."""
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{path}: points outside {folder}")
    return path


def digest(*parts: Any) -> str:
    """A stable name for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> Path:
    """Where features and checkpoints wait between runs. Safe to delete."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sctg"
    return Path(os.environ.get("SCTG_CACHE") or default)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder, which becomes `path` if the block succeeds. `path` must be absent or empty."""
    if _is_taken(path):
        raise InputError(f"{path} exists and is not an empty folder")
    path = path.resolve()
    scratch = _scratch_for(path)
    scratch.mkdir(parents=True)
    try:
        yield scratch
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    if _is_taken(path):
        raise InputError(f"something else wrote to {path} meanwhile. This command's result is in {scratch}")
    if path.exists():  # Windows cannot rename over a folder, and a shell may be standing in this one
        for child in list(scratch.iterdir()):
            shutil.move(child, path / child.name)
        scratch.rmdir()
    else:
        scratch.rename(path)


def _is_taken(path: Path) -> bool:
    return path.exists() and (not path.is_dir() or any(path.iterdir()))
