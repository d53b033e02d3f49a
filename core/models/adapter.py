"""LoRA adapters: trained with peft, stored small, and merged into the weights at load."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from sctg.core.errors import InputError
from sctg.core.models.stored import StoredLinear, matrix_of
from sctg.core.store.weights import load_weights, read_about, save_weights

_SCALE = 2


def merge_adapter(module: nn.Module, path: Path) -> None:
    """W += scale · BA, as peft's merge does, without the second or so that importing peft takes."""
    weights, scale = load_weights(path), read_about(path)["scale"]
    for name in (key.removesuffix(".lora_A.weight") for key in weights if key.endswith(".lora_A.weight")):
        up, down = weights[f"{name}.lora_B.weight"], weights[f"{name}.lora_A.weight"]
        try:
            layer: Any = module.get_submodule(name)
            if isinstance(layer, StoredLinear):
                layer.add(up * scale, down)
            else:
                matrix = matrix_of(layer)
                matrix.addmm_(up.to(matrix.device), down.to(matrix.device), alpha=scale)
        except (AttributeError, RuntimeError):
            raise InputError(f"{path}: this adapter was trained for another model (at {name})") from None


def attach_adapter(module: Any, rank: int, start: Path | None = None) -> None:
    """Add trainable LoRA matrices to every linear layer but the output, optionally going on from a stored adapter."""
    import peft
    from transformers.pytorch_utils import Conv1D

    stored = load_weights(start) if start else {}
    rank = next((len(matrix) for key, matrix in stored.items() if "lora_A" in key), rank)
    transposed = any(isinstance(layer, Conv1D) for layer in module.modules())
    config = peft.LoraConfig(r=rank, lora_alpha=_SCALE * rank, target_modules="all-linear", fan_in_fan_out=transposed)
    peft.inject_adapter_in_model(config, module)
    if stored:
        peft.set_peft_model_state_dict(module, stored)


def save_adapter(module: Any, path: Path, about: dict[str, Any], more: Mapping[str, Tensor] | None = None) -> None:
    import peft

    tensors: dict[str, Tensor] = peft.get_peft_model_state_dict(module, save_embedding_layers=False)
    save_weights(path, {**tensors, **(more or {})}, {**about, "scale": _SCALE})
