"""A model whose linear layers stay in its files until they are used. It is exact and slow, and takes little memory."""

import copy
import math
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from sctg.core.errors import InputError
from sctg.core.models.loading import load_model
from sctg.core.store.hub import model_folder

M = TypeVar("M", bound=nn.Module)

_SLICE = 512
"""Rows of weights widened to fp32 at a time, so that they stay in the processor's cache."""


class StoredLinear(nn.Module):
    """Stands in for an `nn.Linear` or a `Conv1D`, and reads its weights anew at each call."""

    def __init__(self, layer: Any, read: Callable[[], Tensor], device: torch.device) -> None:
        super().__init__()
        self.is_transposed = not isinstance(layer, nn.Linear)
        self.shape = tuple(matrix_of(layer).shape)
        self.bias, self._read, self._device = layer.bias, read, device
        self._change: tuple[Tensor, Tensor] | None = None

    def add(self, left: Tensor, right: Tensor) -> None:
        """From now on, add `left @ right` to the matrix."""
        if (len(left), right.shape[1]) != self.shape:
            raise RuntimeError("the shapes differ")
        self._change = left, right

    def matrix(self) -> Tensor:
        """`[outputs, inputs]`, in any float type."""
        matrix = self._read().T if self.is_transposed else self._read()
        if self._change is not None:
            matrix = matrix.float().addmm_(*self._change)  # the file is mapped copy-on-write
        return matrix.to(self._device)

    @property
    def weight(self) -> Tensor:
        return (self.matrix().T if self.is_transposed else self.matrix()).float()

    def forward(self, inputs: Tensor) -> Tensor:
        product = torch.cat([functional.linear(inputs, part.float()) for part in self.matrix().split(_SLICE)], -1)
        return product if self.bias is None else product + self.bias

    def loaded(self) -> nn.Module:
        """The ordinary layer, with its weights in memory."""
        from transformers.pytorch_utils import Conv1D

        outputs, inputs = self.shape
        with torch.device("meta"):
            layer: Any = Conv1D(outputs, inputs) if self.is_transposed else nn.Linear(inputs, outputs)
        layer.weight, layer.bias = nn.Parameter(self.weight, requires_grad=False), self.bias
        return layer.eval()  # type: ignore[no-any-return]


def linear_layers(module: nn.Module) -> dict[str, Any]:
    from transformers.pytorch_utils import Conv1D

    return {name: layer for name, layer in module.named_modules() if type(layer) in (nn.Linear, Conv1D, StoredLinear)}


def matrix_of(layer: Any) -> Tensor:
    """The weights of one of the `linear_layers`, `[outputs, inputs]`."""
    if isinstance(layer, StoredLinear):
        return layer.matrix()
    weight: Tensor = layer.weight.detach()
    return weight if isinstance(layer, nn.Linear) else weight.T


def count_weights(module: nn.Module) -> int:
    stored = sum(math.prod(layer.shape) for layer in module.modules() if isinstance(layer, StoredLinear))
    return stored + sum(weight.numel() for weight in module.parameters())


def sharing_weights(module: M) -> M:
    """A copy whose layers can be replaced, at no cost in memory."""
    return copy.deepcopy(module, {id(tensor): tensor for tensor in chain(module.parameters(), module.buffers())})


def load_layers(module: M) -> M:
    """Bring all of a module's stored layers into memory."""
    for name, layer in linear_layers(module).items():
        if isinstance(layer, StoredLinear):
            module.set_submodule(name, layer.loaded())
    return module


def load_stored(name: str, device: torch.device) -> Any:
    """A frozen causal model, with stored linear layers and all else in fp32."""
    places, dtype = _matrices(name)
    module = load_model("AutoModelForCausalLM", name, dtype=dtype)  # in their own type, weights are mapped, not read
    embeddings = module.get_input_embeddings().weight
    for path, layer in linear_layers(module).items():
        key = f"{path}.weight"
        key = key if key in places else key.removeprefix(f"{module.base_model_prefix}.")
        # transformers ties, renames or rearranges some weights as it loads them. Those stay in memory.
        if key in places and layer.weight is not embeddings:
            read = partial(_read, places[key], key)
            if read().shape == layer.weight.shape and torch.equal(read()[1:2], layer.weight[1:2]):
                module.set_submodule(path, StoredLinear(layer, read, device))
    return module.to(device, torch.float32).eval()


def _matrices(name: str) -> tuple[dict[str, Path], str]:
    """The file of each of a model's matrices, and a number type that holds them all exactly."""
    places, types = {}, set()
    for path in sorted(model_folder(name).glob("model*.safetensors")):
        try:
            with safe_open(path, "pt") as file:
                for key in file.keys():  # noqa: SIM118 - not a dict
                    if len(file.get_slice(key).get_shape()) == 2:
                        places[key] = path.resolve()
                    types.add(file.get_slice(key).get_dtype())
        except (OSError, SafetensorError) as error:
            raise InputError(f"model {name!r} in {path.parent} cannot be loaded: {error}") from None
    floats = "+".join(types & {"F16", "BF16", "F32", "F64"})
    return places, {"F16": "float16", "BF16": "bfloat16"}.get(floats, "float32")


def _read(path: Path, key: str) -> Tensor:
    """Each call maps the file anew, so that the pages it touches leave this process with the tensor."""
    with safe_open(path, "pt") as file:
        tensor: Tensor = file.get_tensor(key)
    return tensor
