"""Linear layers for decode steps, which are bound by how fast the weights can be read."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sctg.core.models.compiled import linear
from sctg.core.models.compiled.tiles import PANEL, ROWS, ZERO

Packed = Mapping[str, Tensor]
"""The tensors that a fast layer is made from. They can be stored."""

_SLICE = 256
"""Rows of weights converted at a time, so that the work stays in the processor's cache."""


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
        self._scale, self._panels = 1 / packed["smoothing"], packed["panels"]
        steps, offsets, bias = (_by_panel(part) for part in (packed["steps"], ZERO * packed["sums"], self._bias))
        self._multiply = linear.multiply.given(self._panels, offsets, steps, bias)
        self._plain: Callable[[Tensor], Tensor] = self.fused(linear.AS_GIVEN)

    @staticmethod
    def convert(parts: Iterator[Tensor], reach: Tensor, spread: Tensor) -> dict[str, Tensor]:
        # A channel that was quiet in the samples may not be later, so none counts as quieter than the median.
        reach = torch.maximum(reach, reach[reach > 0].median().nan_to_num(1))
        smoothing = (reach / spread.clamp(min=1e-5)).sqrt().clamp(min=1e-5)
        steps, sums, panels = [], [], []
        for part in parts:
            lines = torch.empty(len(part), 2, len(reach))
            torch.mul(part, smoothing / math.gcd(len(reach), linear.MIXED), out=lines[:, 0])
            linear.rotate(len(lines), lines)
            turned = lines[:, 0]
            # AVX2 adds the products of two neighbouring channels in 16 bits. That cannot overflow if the sum of
            # their two weights fits in 8 bits, as each weight does.
            pairs = turned[:, :-1:2] + turned[:, 1::2]
            steps.append(torch.maximum(turned.abs().amax(1), pairs.abs_().amax(1)).clamp(min=1e-12) / 127)
            levels = turned.div_(steps[-1][:, None]).round_()
            sums.append(levels.sum(1).int())
            levels = _by_panel(functional.pad(levels.to(torch.int8), (0, -len(reach) % 4)))
            panels.append(levels.unflatten(2, (-1, 4)).transpose(1, 2))
        return {"smoothing": smoothing, "steps": torch.cat(steps), "sums": torch.cat(sums), "panels": torch.cat(panels)}

    def multiply(self, inputs: Tensor) -> Tensor:
        return self._plain(inputs.reshape(-1, inputs.shape[-1])).view(*inputs.shape[:-1], len(self._bias))

    def fused(self, how: int, norm: Any = None) -> Callable[..., Tensor]:
        """The layer as a function of inputs `[rows, channels]` and an optional residual to add. It has no gradient.

        `how` names what is done to the inputs first. If that is a norm, `norm` is its module.
        """
        scale, shift, epsilon = self._scale, -self._mean * self._scale, 0.0
        if norm is not None:
            scale, shift = scale * norm.weight.detach(), shift + scale * getattr(norm, "bias", 0)
            epsilon = float(norm.eps if how == linear.LAYER_NORM else norm.variance_epsilon)
        quantise, multiply = linear.quantise.given(how, epsilon, scale, shift), self._multiply
        (panels, words, *_), outputs, nothing = self._panels.shape, len(self._bias), torch.empty(0, 0)
        channels = len(scale) * (2 if how == linear.SILU_GATE else 1)

        def run(inputs: Tensor, residual: Tensor = nothing) -> Tensor:
            rows, given = inputs.shape
            if given != channels:
                raise RuntimeError(f"a layer for {channels} channels was given {given}")
            # Each row's unit gets a whole cache line, so that the next row starts on one.
            rounded, product = torch.empty(rows + ROWS, words + 16), torch.empty(rows, outputs)
            quantise(rows, inputs.contiguous(), rounded)
            multiply(panels, rounded, residual, product)
            return product

        return run


def _by_panel(rows: Tensor) -> Tensor:
    """`[outputs, …]` as `[panels, PANEL, …]`, padded with zeros."""
    return torch.cat([rows, rows.new_zeros(-len(rows) % PANEL, *rows.shape[1:])]).view(-1, PANEL, *rows.shape[1:])
