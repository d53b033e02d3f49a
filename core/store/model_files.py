"""Which files make up a pretrained model, and whether a folder has them all."""

import re
from pathlib import Path

from sctg.core.store.files import read_json

CHAT_TEMPLATE = "chat_template.jinja"
_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_SHARD = r"model[\w.-]*-of-\d+\.safetensors"
_VOCABULARIES = (r"tokenizer\.json", r"merges\.txt", r"vocab\.txt", r"[\w.-]+\.model")
_SETTINGS = (
    r"(config|generation_config|tokenizer_config|special_tokens_map|added_tokens|vocab|chat_template)\.json",
    re.escape(CHAT_TEMPLATE),
)


def is_setting(name: str) -> bool:
    """Whether this is a file beside the weights that affects results: the config, the tokenizer or the template."""
    return any(re.fullmatch(pattern, name) for pattern in (*_SETTINGS, *_VOCABULARIES))


def files_to_fetch(listed: list[str]) -> list[str]:
    """The files that a model needs, of those in its repository. The weights come last, so they vouch for the rest."""
    shards = [name for name in sorted(listed) if name == _INDEX or re.fullmatch(_SHARD, name)]
    return [*filter(is_setting, sorted(listed)), *([_WEIGHTS] if _WEIGHTS in listed else shards)]


def weight_files(folder: Path) -> list[Path]:
    """Where the weights should be: one file, or the shards that the index lists."""
    if (folder / _WEIGHTS).exists() or not (folder / _INDEX).exists():
        return [folder / _WEIGHTS]
    return [folder / name for name in sorted(set(read_json(folder / _INDEX).get("weight_map", {}).values()))]


def model_files(folder: Path) -> list[Path]:
    return [*weight_files(folder), *sorted(file for file in folder.iterdir() if is_setting(file.name))]


def lacking(folder: Path) -> str | None:
    """The first thing that the model needs and the folder lacks, in words."""
    for file in folder / "config.json", *weight_files(folder):
        if not file.is_file():
            return file.name
    if not any(re.fullmatch(pattern, file.name) for file in folder.iterdir() for pattern in _VOCABULARIES):
        return "tokenizer files, such as tokenizer.json"
    if (folder / "merges.txt").exists() and not any(
        (folder / f"{stem}.json").exists() for stem in ("vocab", "tokenizer")
    ):
        return "vocab.json"
    return None
