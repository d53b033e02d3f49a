"""The pretrained model under a trained head. The header names it, and a stranger may have written the header."""

import os
from pathlib import Path

from sctg.core.errors import InputError
from sctg.core.store.hub import is_hub_name, weights_digest
from sctg.core.store.storage import cache_folder, digest, write_text
from sctg.core.store.weights import read_about

TRUSTED_MODELS = "SCTG_TRUSTED_MODELS"
"""The environment variable that lists the folders in which a header may name a model, parted as in PATH."""


def record_backbone(name: str) -> dict[str, str]:
    """The header fields for a head that is being trained on this model. A folder is trusted from then on, here."""
    found = weights_digest(name)
    if not is_hub_name(name):
        write_text(_receipt(name, found), name)
    return {"backbone": name, "backbone_digest": found}


def backbone_of(path: Path) -> str:
    """The model that a head's header names, if sctg may read it and it still has the weights that the head knows."""
    about = read_about(path)
    name = about.get("backbone")
    if not isinstance(name, str) or "\0" in name or not (is_hub_name(name) or Path(name).is_absolute()):
        raise InputError(f"{path}: the backbone in its header, {name!r}, is neither a hub name nor a full path")
    if not (is_hub_name(name) or _receipt(name, about.get("backbone_digest")).exists() or _is_listed(name)):
        raise InputError(
            f"{path}: its header names the folder {name!r} as its backbone, and a schema may not choose what is read "
            f"outside it. If that model is yours, set the environment variable {TRUSTED_MODELS} to that folder"
        )
    check_backbone(path, name)
    return name


def check_backbone(path: Path, name: str) -> None:
    """Refuse a head that was trained on other weights than this model's. A header with no digest passes."""
    recorded = read_about(path).get("backbone_digest")
    if recorded is not None and recorded != (found := weights_digest(name)):
        raise InputError(
            f"{path} was trained on other weights of {name} ({recorded}) than those here ({found}). "
            "Restore those weights, or train it again"
        )


def _receipt(name: str, weights: object) -> Path:
    """A file whose presence shows that this user trained a head on these weights in this folder."""
    return cache_folder() / "backbones" / digest(name, weights)


def _is_listed(name: str) -> bool:
    """By the text of the paths, since even looking at a stranger's path may reach another machine."""
    listed = [Path(folder).expanduser() for folder in os.environ.get(TRUSTED_MODELS, "").split(os.pathsep) if folder]
    return ".." not in Path(name).parts and any(
        Path(name).is_relative_to(spelling) for folder in listed for spelling in (folder, folder.resolve())
    )
