"""Linear layers for decode steps, which are bound by how fast the weights can be read."""

import math
import platform
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Packed = Mapping[str, Tensor]
"""The tensors that a fast layer is made from. They can be stored."""
Kernel = Callable[[Tensor], Tensor]

_SLICE = 256
"""Rows of weights converted at a time, so that the work stays in the processor's cache."""
_MIXED = 32
"""Input channels that are rotated together."""


class FastLinear(nn.Module):
    """Stands in for `x @ weight.T + bias`. Gradients pass through the exact weights, which are read only then.

    Transformers have a few huge, nearly constant channels, which would use up the range of a small number format.
    So inputs are centred, with the mean's share going into the bias, and so are the output layer's rows.
    """

    def __init__(self, packed: Packed, exact: Callable[[], Tensor]) -> None:
        super().__init__()
        self._exact = exact
        self._mean, self._bias = packed["mean"].clone(), packed["bias"].clone()
        self._common = packed["common"].clone() if "common" in packed else None

    @classmethod
    def pack(cls, weight: Tensor, bias: Tensor | None, samples: Tensor, is_output: bool = False) -> Packed:
        """Convert a weight `[outputs, inputs]` of any float type, for inputs like `samples`."""
        mean, parts = samples.mean(0), weight.split(_SLICE)
        packed = {"mean": mean, "bias": torch.cat([part.float() @ mean for part in parts])}
        if bias is not None:
            packed["bias"] += bias
        common = torch.zeros_like(mean)
        if is_output:
            common = packed["common"] = torch.stack([part.float().sum(0) for part in parts]).sum(0) / len(weight)
        spread = (weight[:: len(weight) // 1024 + 1] - common).abs().amax(0)
        return packed | cls.convert((part - common for part in parts), (samples - mean).abs().amax(0), spread)

    @staticmethod
    def convert(parts: Iterator[Tensor], reach: Tensor, spread: Tensor) -> dict[str, Tensor]:
        """Pack slices of centred weights. In each channel, centred inputs go up to `reach` and weights to `spread`."""
        raise NotImplementedError

    def multiply(self, inputs: Tensor) -> Tensor:
        raise NotImplementedError

    @cached_property
    def weight(self) -> Tensor:
        return self._exact().float()

    def product(self, inputs: Tensor) -> Tensor:
        product = self.multiply(inputs)
        if self._common is not None:
            product += ((inputs - self._mean) * self._common).sum(-1, keepdim=True)
        return product

    def forward(self, inputs: Tensor) -> Tensor:
        return _with_gradient(inputs, self) if inputs.requires_grad else self.product(inputs)


class _ExactBackward(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: FastLinear) -> Tensor:
        context.layer = layer
        return layer.product(inputs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        gradient, weight = gradients[0], context.layer.weight
        if context.layer._common is not None:  # a loss often touches few of the output layer's tokens
            touched = gradient.flatten(0, -2).any(0).nonzero()[:, 0]
            gradient, weight = gradient[..., touched], weight[touched]
        return gradient @ weight, None


_with_gradient: Callable[[Tensor, FastLinear], Tensor] = _ExactBackward.apply


class Share(nn.Module):
    """One of several layers that always get the same input, such as attention's three. One product serves them all."""

    def __init__(self, whole: FastLinear, columns: slice, latest: threading.local) -> None:
        super().__init__()
        self.whole, self.columns, self._latest = whole, columns, latest

    @property
    def weight(self) -> Tensor:
        return self.whole.weight[self.columns]

    def forward(self, inputs: Tensor) -> Tensor:
        latest = vars(self._latest)
        if latest.get("inputs") is not inputs:
            latest.update(inputs=inputs, product=self.whole.forward(inputs))
        product: Tensor = latest["product"]
        if self.columns.stop == product.shape[-1]:
            latest.clear()
        return product[..., self.columns].contiguous()


class Bf16Linear(FastLinear):
    def __init__(self, packed: Packed, exact: Callable[[], Tensor]) -> None:
        super().__init__(packed, exact)
        self._rounded = packed["rounded"]

    @staticmethod
    def convert(parts: Iterator[Tensor], reach: Tensor, spread: Tensor) -> dict[str, Tensor]:
        return {"rounded": torch.cat([part.bfloat16() for part in parts])}

    def multiply(self, inputs: Tensor) -> Tensor:
        return self._bias + functional.linear((inputs - self._mean).bfloat16(), self._rounded)


class Int8Linear(FastLinear):
    """int8 weights and inputs. Each row of inputs has a scale of its own, so its result does not depend on the others.

    One large channel would leave few levels for the rest of its row. Two changes prevent that, and both cancel out in
    the product. Each channel's range is shared out between inputs and weights (as in SmoothQuant). Then groups of
    channels are rotated, which spreads a spike over its whole group (as in QuaRot).
    """

    def __init__(self, packed: Packed, exact: Callable[[], Tensor]) -> None:
        super().__init__(packed, exact)
        self._scale = 1 / packed["smoothing"]
        self._shift = -self._mean * self._scale
        self._rotation = _rotation(len(self._mean))
        self._kernel: Kernel = INT8_KERNELS[int8_kernel()](packed["levels"], packed["steps"].clone(), self._bias)

    @staticmethod
    def convert(parts: Iterator[Tensor], reach: Tensor, spread: Tensor) -> dict[str, Tensor]:
        # A channel that was quiet in the samples may not be later, so none counts as quieter than the median.
        reach = torch.maximum(reach, reach[reach > 0].median().nan_to_num(1))
        smoothing = (reach / spread.clamp(min=1e-5)).sqrt().clamp(min=1e-5)
        rotation, levels, steps = _rotation(len(reach)), [], []
        for part in parts:
            turned = ((part * smoothing).reshape(-1, len(rotation)) @ rotation).view(part.shape)
            # AVX2 adds the products of two neighbouring channels in 16 bits. That cannot overflow if the sum of
            # their two weights fits in 8 bits, as each weight does.
            pairs = turned[:, :-1:2] + turned[:, 1::2]
            steps.append(torch.maximum(turned.abs().amax(1), pairs.abs_().amax(1)).clamp(min=1e-8) / 127)
            levels.append(turned.div_(steps[-1][:, None]).round_().to(torch.int8))
        return {"smoothing": smoothing, "levels": torch.cat(levels), "steps": torch.cat(steps)}

    def multiply(self, inputs: Tensor) -> Tensor:
        smooth = torch.addcmul(self._shift, inputs, self._scale)
        return self._kernel(smooth.reshape(-1, len(self._rotation)).mm(self._rotation).view(inputs.shape))


@cache
def _rotation(channels: int) -> Tensor:
    """An orthogonal Hadamard matrix whose size divides `channels`."""
    matrix = torch.ones(1, 1)
    while len(matrix) < math.gcd(channels, _MIXED):
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / math.sqrt(len(matrix))


def _peaks(inputs: Tensor) -> Tensor:
    """Each row's scale. A row of zeros gets arbitrary levels, which its scale of zero then cancels."""
    return inputs.abs().amax(-1, keepdim=True)


def _onednn(levels: Tensor, steps: Tensor, bias: Tensor) -> Kernel:
    """For x86 with VNNI. It takes unsigned inputs, so 128 is added to each, and taken off through its own bias."""
    weights, kernel = torch.ops.onednn.qlinear_prepack(levels, None), torch.ops.onednn.qlinear_pointwise.default
    steps, zeros, middle = steps / 127, torch.zeros(len(steps), dtype=torch.long), torch.tensor(128.5)
    as_floats: tuple[Any, ...] = 1.0, 0, torch.float32, "none", [], ""
    middles = torch.full(levels[:1].shape, 128, dtype=torch.uint8)
    offset = -kernel(middles, 1.0, 0, weights, steps, zeros, None, *as_floats)[0]

    def product(inputs: Tensor) -> Tensor:
        peaks = _peaks(inputs)
        rounded = torch.addcdiv(middle, inputs, peaks, value=127).to(torch.uint8)
        sums = kernel(rounded, 1.0, 0, weights, steps, zeros, offset, *as_floats)
        return torch.addcmul(bias, sums, peaks, out=sums)

    return product


def _fbgemm(levels: Tensor, steps: Tensor, bias: Tensor) -> Kernel:
    """For x86 without VNNI, where it is four times as fast as oneDNN on a few rows. torch plans to retire it."""
    with warnings.catch_warnings(action="ignore"):
        quantised = torch._make_per_channel_quantized_tensor(levels, steps.double(), torch.zeros_like(steps).long(), 0)
        weights = torch.ops.quantized.linear_prepack(quantised, None)
    kernel = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default

    def product(inputs: Tensor) -> Tensor:
        peaks = _peaks(inputs)
        sums = kernel(inputs / peaks, 1 / 127, 128, weights)
        return torch.addcmul(bias, sums, peaks, out=sums)

    return product


def _portable(levels: Tensor, steps: Tensor, bias: Tensor) -> Kernel:
    """For every other processor, such as ARM. Only the weights are int8."""
    levels = levels.clone()  # the kernel needs aligned memory, which a mapped file is not

    def product(inputs: Tensor) -> Tensor:
        sums: Tensor = torch._weight_int8pack_mm(inputs.flatten(0, -2), levels, steps)
        return sums.add_(bias).view(*inputs.shape[:-1], -1)

    return product


INT8_KERNELS: dict[str, Callable[[Tensor, Tensor, Tensor], Kernel]] = {
    "onednn": _onednn,
    "fbgemm": _fbgemm,
    "portable": _portable,
}


def int8_kernel() -> str:
    """The fastest of `INT8_KERNELS` for this processor and this torch."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return "portable"
    has_vnni = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_vnni_supported()
    has_fbgemm = hasattr(torch.ops.quantized, "linear_with_input_q_dq_qweight_dq_output_fp32")
    if not has_vnni and has_fbgemm and torch.backends.quantized.engine in ("x86", "fbgemm"):
        return "fbgemm"
    return "onednn" if hasattr(torch.ops.onednn, "qlinear_prepack") else "portable"
