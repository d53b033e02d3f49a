"""The fastest precision that this machine runs faithfully.

Only decoding runs below fp32. A document's first token, labelling, metrics and training use the exact weights.
"""

import copy
import json
import platform
import re
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from sctg.core.errors import InputError
from sctg.core.models.kernels import Bf16Linear, Int8Linear
from sctg.core.models.model import LanguageModel
from sctg.core.store.storage import cache_folder, digest, write_json

KL_LIMIT = 0.02
"""The most mean KL from fp32, in nats per token, that a precision may cost."""

_CALIBRATION_TEXT = (
    "Ferry strike strands thousands\n\nAbout 4,200 passengers were stuck in Marseille on Tuesday after crews walked "
    'out over pay, the company said. "We didn\'t want this, but nobody listened," said Ana Ruiz, 47, a union leader. '
    "Shares fell 3.5 percent to $18.20, their lowest since March 2009. Why does it matter? Analysts expect the U.S. "
    "and China to delay talks (first planned for Feb. 9) until the government acts. In this paper, we propose a "
    "method that improves accuracy; however, it's slow. Police arrested two men, who will appear in court next week."
)
_PROBE = (
    "Wildfire forces valley towns to evacuate\n\n"
    "More than 900 homes were emptied overnight as a fire spread north of Sacramento, officials said on Friday. "
    '"It came over the ridge so fast that we left with nothing," Tom Becker, a retired teacher, told reporters. '
    "The region has had little rain for three years, and a blaze in 2018 killed 85 people. "
    "Forecasters say the wind could ease by Sunday, although the cost to insurers may exceed $1 billion."
)
_KERNELS = {"int8": Int8Linear, "bf16": Bf16Linear}
M = TypeVar("M", bound=nn.Module)


def _supported(precision: str, device: torch.device) -> bool:
    if precision == "int8":
        has_kernels = hasattr(torch, "_make_per_channel_quantized_tensor") and hasattr(
            torch.ops.quantized, "linear_dynamic"
        )
        return device.type == "cpu" and has_kernels and torch.backends.quantized.engine in ("x86", "fbgemm")
    return device.type == "cpu" or torch.cuda.is_bf16_supported()


def quickened(module: M, precision: str, calibrate: Callable[[], object], exact: str = "") -> M:
    """A twin of the module, sharing its weights, with its linear layers at this precision but those that match `exact`.

    `calibrate` runs the module on typical input, so that each layer's range can be measured.
    """
    if precision == "fp32":
        return module
    from transformers.pytorch_utils import Conv1D

    layers: dict[str, Any] = {
        name: layer
        for name, layer in module.named_modules()
        if type(layer) in (nn.Linear, Conv1D) and not re.fullmatch(exact, name)
    }
    samples: dict[nn.Module, Tensor] = {}

    def keep(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        samples[layer] = inputs[0][..., 1:, :].flatten(0, -2)  # the first token's states are outliers

    hooks = [layer.register_forward_pre_hook(keep) for layer in layers.values()]
    try:
        with torch.no_grad():
            calibrate()
    finally:
        for hook in hooks:
            hook.remove()
    twin = copy.deepcopy(module, {id(tensor): tensor for tensor in chain(module.parameters(), module.buffers())})

    def replace(name: str) -> None:
        layer = layers[name]
        weight = layer.weight if isinstance(layer, nn.Linear) else layer.weight.T
        twin.set_submodule(name, _KERNELS[precision](weight, layer.bias, samples[layer]))

    # Packing a matrix uses one core, so several are packed at once, the large output layer first.
    # The warnings say that torch plans to retire quantised tensors.
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:
        list(pool.map(replace, [name for name in reversed(layers) if layers[name] in samples]))
    return twin


def at_precision(lm: LanguageModel, precision: str) -> LanguageModel:
    """The model for decode steps at this precision, made once."""
    if precision == "fp32":
        return lm
    if precision not in lm.twins:
        if not _supported(precision, lm.device):
            raise InputError(f"model.precision: this machine's {lm.device.type} cannot run {precision}. Use 'auto'")
        ids = torch.tensor([[lm.start_token, *lm.encode(_CALIBRATION_TEXT)][: lm.context]], device=lm.device)
        lm.twins[precision] = lm.twin(
            quickened(lm.module, precision, lambda: lm.module(input_ids=ids, use_cache=False, logits_to_keep=64))
        )
    return lm.twins[precision]


def divergence(lm: LanguageModel, precision: str, tokens: list[int]) -> float:
    """Mean KL(fp32 ‖ precision) per token. All tokens share one pass and so one input range, as a large batch does."""
    ids = torch.tensor([tokens], device=lm.device)
    with torch.no_grad():
        start = lm.module(input_ids=ids[:, :1], use_cache=True).cache
        exact = lm.module(input_ids=ids[:, 1:], cache=copy.deepcopy(start)).logits[0]
        found = at_precision(lm, precision).module(input_ids=ids[:, 1:], cache=start).logits[0]
    return _mean_kl(exact, found)


def _mean_kl(exact: Tensor, found: Tensor) -> float:
    return float((exact.softmax(-1) * (exact.log_softmax(-1) - found.log_softmax(-1))).sum(-1).mean())


def is_faithful(exact: Tensor, found: Tensor) -> bool:
    """Whether logits at a lower precision are within `KL_LIMIT` of the exact ones."""
    return _mean_kl(exact, found) <= KL_LIMIT


def _probed(lm: LanguageModel, precision: str) -> float:
    """The divergence on a fixed text, remembered for this model, machine and torch."""
    machine = platform.node(), torch.__version__, torch.backends.cpu.get_cpu_capability(), lm.device.type
    path = cache_folder() / "precision" / f"{digest(lm.identity, precision, machine)}.json"
    if path.exists():
        return float(json.loads(path.read_text(encoding="utf-8")))
    found = divergence(lm, precision, [lm.start_token, *lm.encode(_PROBE)][: lm.context])
    write_json(path, found)
    return found


def resolve_precision(lm: LanguageModel, wanted: str) -> str:
    """`auto` is the fastest precision within `KL_LIMIT`. A named one that is past the limit is refused."""
    if wanted != "auto":
        if wanted != "fp32" and not (found := _probed(lm, wanted)) <= KL_LIMIT:
            raise InputError(f"model.precision: {wanted} distorts {lm.name} (KL {found:.3f} > {KL_LIMIT}). Use 'auto'")
        return wanted
    if lm.device.type != "cpu":
        return "fp32"  # on a GPU, a small model's step is bound by kernel launches, which casts only add to
    native_bf16 = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    for precision in ["int8"] * _supported("int8", lm.device) + ["bf16"] * native_bf16:
        if _probed(lm, precision) <= KL_LIMIT:
            return precision
        lm.twins.pop(precision, None)
    return "fp32"
