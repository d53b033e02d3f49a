"""Pretrained models by name: where their files are, and the digests that say exactly which model it is."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NewType

from sctg.core.errors import InputError
from sctg.core.store.files import read_json
from sctg.core.store.model_files import lacking, model_files, weight_files
from sctg.core.store.storage import cache_folder, digest, file_digest, write_text

ModelName = NewType("ModelName", str)
"""A hub name, or a folder. In a spec file, a folder is relative to the spec."""

_KEY_FILES = re.compile(r"model(-\d+-of-\d+)?\.safetensors|[\w.-]+\.(json|model)|merges\.txt|vocab\.txt")
"""Schemas store weights under a digest of these files, so this pattern is part of their format."""
_REMEMBERED_BYTES = 20 * 10**6


def is_hub_name(name: str) -> bool:
    """Whether it reads `owner/model` or `model`. Such a name is never looked for on disk."""
    return bool(re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name))


def model_folder(name: str) -> Path:
    """The model's files on this machine, downloaded first if need be. Only an absolute path means a folder."""
    if is_hub_name(name):
        from sctg.core.store.download import hub_folder

        return hub_folder(name)
    folder = Path(name)
    if not (folder.is_absolute() and folder.is_dir()):
        raise InputError(f"model {name!r}: no such folder, and not a hub name")
    if missing := lacking(folder):
        raise InputError(f"the model folder {folder} has no {missing}")
    return folder


def model_key(name: str) -> str:
    """A file name that stands for the model: its hub name, or a digest of a folder's files."""
    folder = Path(name)
    if not (folder.is_absolute() and folder.is_dir()):
        return name.replace("/", "--")
    return f"local-{_digest_of(sorted(file for file in folder.iterdir() if _KEY_FILES.fullmatch(file.name)))[:12]}"


def model_digest(name: str) -> str:
    """Names the weights, config, tokenizer and chat template, wherever they lie and whatever the hub's revision."""
    return _digest_of(model_files(model_folder(name)))


def weights_digest(name: str) -> str:
    """Names the weights alone. Heads go by this, so that they outlast a new chat template or a mended config."""
    return _digest_of(weight_files(model_folder(name)))


def model_config(name: str) -> dict[str, Any]:
    return read_json(model_folder(name) / "config.json")


def _digest_of(files: list[Path]) -> str:
    stats = ((file.resolve(), file.stat()) for file in files)
    return digest([_sha256(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats])


@lru_cache(maxsize=1024)
def _sha256(file: Path, size: int, *times: int) -> str:
    """A large file is read at most once: the hub's cache names it by its SHA-256, and ours remembers the others."""
    if file.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", file.name):
        return file.name
    if size < _REMEMBERED_BYTES:
        return file_digest(file)
    memo = cache_folder() / "digests" / digest(str(file), size, times)
    with suppress(OSError):
        return memo.read_text(encoding="utf-8")
    found = file_digest(file)
    with suppress(OSError):  # a cache that cannot be written only costs time
        write_text(memo, found)
    return found
