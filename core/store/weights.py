"""Small trained weights: fp16 safetensors whose header says what they are."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from sctg.core.errors import InputError
from sctg.core.store.storage import FORMAT, check_format, replacing

if TYPE_CHECKING:
    from torch import Tensor


def save_tensors(path: Path, tensors: Mapping[str, "Tensor"], about: Mapping[str, Any]) -> None:
    """Store tensors as they are, with `about` and a checksum in the header."""
    from safetensors.torch import save

    stored = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    header = json.dumps({"format": FORMAT, **about, "checksum": _checksum(stored)})
    with replacing(path) as scratch:
        scratch.write_bytes(save(stored, {"sctg": header}))


def save_weights(path: Path, tensors: Mapping[str, "Tensor"], about: Mapping[str, Any]) -> None:
    save_tensors(path, {name: tensor.half() for name, tensor in tensors.items()}, about)


def read_about(path: Path) -> dict[str, Any]:
    """The header alone, without loading torch."""
    with _opened(path, "numpy") as file:
        about = json.loads((file.metadata() or {}).get("sctg", "{}"))
    check_format(about.get("format"), path)
    return dict(about)


def load_tensors(path: Path) -> dict[str, "Tensor"]:
    expected = read_about(path)["checksum"]
    with _opened(path, "pt") as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
    if _checksum(tensors) != expected:
        raise InputError(f"{path}: checksum mismatch, so the file is damaged. Restore or delete it")
    return tensors


def load_weights(path: Path) -> dict[str, "Tensor"]:
    return {name: tensor.float() for name, tensor in load_tensors(path).items()}


@contextmanager
def _opened(path: Path, framework: str) -> Iterator[Any]:
    try:
        with safe_open(path, framework) as file:
            yield file
    except (SafetensorError, OSError, json.JSONDecodeError) as error:
        raise InputError(f"{path}: cut short or not safetensors, so its checksum cannot hold ({error})") from None


def _checksum(tensors: Mapping[str, "Tensor"]) -> int:
    import zlib

    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].numpy().tobytes(), checksum)
    return checksum
