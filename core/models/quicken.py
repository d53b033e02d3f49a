"""Making a twin of a module, whose linear layers run at a lower precision."""

import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

from sctg.core.models.kept import Kept
from sctg.core.models.kernels import Bf16Linear, FastLinear, Int8Linear, Packed, Share
from sctg.core.models.stored import linear_layers, load_layers, matrix_of, sharing_weights

M = TypeVar("M", bound=nn.Module)
_KINDS: dict[str, type[FastLinear]] = {"int8": Int8Linear, "bf16": Bf16Linear}


def quickened(module: M, precision: str, calibrate: Callable[[], object], exact: str = "") -> M:
    """A twin of the module, with its linear layers at this precision but those whose names match `exact`.

    `calibrate` runs the module on typical input, so that each layer's range can be measured.
    """
    return module if precision == "fp32" else _twin(module, precision, _Samples(module, calibrate), exact, None)


def converted(module: M, precision: str, calibrate: Callable[[M], object], kept: Kept) -> M:
    """As `quickened`, for a module that others may be using. `calibrate` is run only if `kept` lacks something."""
    watched = sharing_weights(module)
    return _twin(module, precision, _Samples(watched, lambda: calibrate(watched)), "", kept)


class _Samples:
    """The input of each linear layer on typical text, measured when first asked for."""

    def __init__(self, module: nn.Module, calibrate: Callable[[], object]) -> None:
        self._module, self._calibrate = module, calibrate
        self._inputs: dict[str, Tensor] = {}
        self._lock = threading.Lock()

    def inputs(self) -> dict[str, Tensor]:
        with self._lock:
            if not self._inputs:
                layers = linear_layers(self._module)
                hooks = [layer.register_forward_pre_hook(partial(self._keep, name)) for name, layer in layers.items()]
                try:
                    with torch.no_grad():
                        self._calibrate()
                finally:
                    for hook in hooks:
                        hook.remove()
        return self._inputs

    def _keep(self, name: str, layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if inputs[0].ndim > 1 and inputs[0].shape[-2] > 1:
            self._inputs[name] = inputs[0]

    def groups(self, exact: str) -> list[list[str]]:
        """The names of the layers that ran. Those that were given the very same tensor are together."""
        groups: dict[int, list[str]] = {}
        for name, tensor in self.inputs().items():
            if not re.fullmatch(exact, name):
                groups.setdefault(id(tensor), []).append(name)
        return list(groups.values())


def _twin(module: M, precision: str, samples: _Samples, exact: str, kept: Kept | None) -> M:
    kind, layers, twin = _KINDS[precision], linear_layers(module), sharing_weights(module)
    device, output_layer = next(module.parameters()).device, cast(Any, module).get_output_embeddings()

    def replace(names: list[str]) -> None:
        group = [layers[name] for name in names]

        def matrix() -> Tensor:
            return matrix_of(group[0]) if len(group) == 1 else torch.cat([matrix_of(layer) for layer in group])

        def pack() -> Packed:
            sizes = [len(matrix_of(layer)) for layer in group]
            biases = [
                torch.zeros(size, device=device) if layer.bias is None else layer.bias
                for layer, size in zip(group, sizes, strict=True)
            ]
            inputs = samples.inputs()[names[0]][..., 1:, :].flatten(0, -2)  # the first token's states are outliers
            packed = kind.pack(matrix(), torch.cat(biases), inputs, group == [output_layer])
            return {**packed, "sizes": torch.tensor(sizes)}

        packed = kept.tensors(names[0], pack, device) if kept else pack()
        whole, latest = kind(packed, matrix), threading.local()
        for name, columns in zip(names, pairwise([0, *accumulate(packed["sizes"].tolist())]), strict=True):
            twin.set_submodule(name, whole if len(names) == 1 else Share(whole, slice(*columns), latest))

    groups = kept.value("layers", lambda: samples.groups(exact)) if kept else samples.groups(exact)
    # Packing a matrix uses one core, so several are packed at once, the large output layer first.
    with ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:
        list(pool.map(replace, reversed(groups)))
    return load_layers(twin)
