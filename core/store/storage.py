"""Files that are whole or absent, and the digests that name them."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` in one step if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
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
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not an empty folder")
    path = path.resolve()
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    scratch.mkdir(parents=True)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
