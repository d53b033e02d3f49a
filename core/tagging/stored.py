"""A tagging network in a file, with its shape in the header."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch
from attrs import asdict
from torch import nn

from sctg.core.errors import InputError
from sctg.core.store.options import build
from sctg.core.store.weights import load_weights, read_about, save_weights

Network = TypeVar("Network", bound=nn.Module)


def save_network(path: Path, network: nn.Module, shape: Any, about: dict[str, Any]) -> None:
    save_weights(path, network.state_dict(), {**about, "shape": asdict(shape)})


def load_network(path: Path, kind: type[Any], make: Callable[[Any], Network], labels: Sequence[str]) -> Network:
    """The frozen network that `make` builds from the header's shape, which is of the attrs class `kind`."""
    shape = build(kind, read_about(path).get("shape"), path)
    if list(shape.labels) != list(labels):
        raise InputError(f"{path}: trained for the labels {', '.join(shape.labels)}, not this schema's")
    with torch.device("meta"):  # a header alone must not be able to fill the memory
        network = make(shape)
    try:
        network.load_state_dict(load_weights(path), assign=True)
    except RuntimeError:
        raise InputError(f"{path}: its tensors do not fit the shape in its header") from None
    return network.eval().requires_grad_(False)
