"""Where a pretrained model's files are, by hub name or folder. The cache comes before the network."""

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NewType

from sctg.core.errors import InputError
from sctg.core.store.files import read_json
from sctg.core.store.storage import digest, file_digest
from sctg.core.terminal import notice

ModelName = NewType("ModelName", str)
"""A hub name, or a folder. In a spec file, a folder is relative to the spec."""

_NEEDED = re.compile(r"(model(-\d+-of-\d+)?\.safetensors|[\w.-]+\.(json|model|jinja)|merges\.txt|vocab\.txt)")


def model_folder(name: str) -> Path:
    """The model's files on this machine, downloaded first if they are not here yet."""
    if Path(name).is_dir():
        return Path(name)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(f"model {name!r}: no such folder, and not a hub name")
    return _hub_folder(name)


@cache
def _hub_folder(name: str) -> Path:
    import huggingface_hub as hub

    config = hub.try_to_load_from_cache(name, "config.json")
    if isinstance(config, str) and _is_complete(Path(config).parent):
        return Path(config).parent
    hub.utils.logging.set_verbosity_error()
    try:
        wanted = [file for file in hub.list_repo_files(name) if _NEEDED.fullmatch(file)]
        notice(f"Downloading {name} (once)")
        # The weights come last, so their presence shows that the rest arrived.
        for file in sorted(wanted, key=lambda file: (file.endswith(".safetensors"), file)):
            hub.hf_hub_download(name, file)
        return Path(hub.hf_hub_download(name, "config.json")).parent
    except Exception as error:  # the hub client passes on the errors of its HTTP library
        cause = type(error).__name__
        raise InputError(f"model {name!r} is not cached and could not be downloaded ({cause})") from None


def _is_complete(folder: Path) -> bool:
    has_weights = (folder / "model.safetensors").exists() or any(
        re.fullmatch(r"model-(\d+)-of-\1\.safetensors", file.name) for file in folder.iterdir()
    )
    return has_weights and any((folder / file).exists() for file in ("tokenizer.json", "tokenizer_config.json"))


def model_key(name: str) -> str:
    """A file name that stands for the model: its hub name, or a digest of a folder's weights."""
    return f"local-{model_digest(name)[:12]}" if Path(name).is_dir() else name.replace("/", "--")


def model_digest(name: str) -> str:
    """Names the exact weights: the hub revision, or a digest of a folder's files."""
    folder = model_folder(name)
    if not Path(name).is_dir():
        return folder.name
    files = sorted(file for file in folder.iterdir() if _NEEDED.fullmatch(file.name))
    return digest([_unchanged_digest(file, file.stat().st_mtime_ns) for file in files])


@lru_cache(maxsize=256)
def _unchanged_digest(path: Path, modified: int) -> str:
    return file_digest(path)


def model_config(name: str) -> dict[str, Any]:
    return read_json(model_folder(name) / "config.json")
