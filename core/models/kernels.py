"""Linear layers for decode steps, which are bound by how fast the weights can be read."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_BLOCK = 256
"""Rows quantised at a time, so that the work stays in the processor's cache."""


class FastLinear(nn.Module):
    """Stands in for `x @ weight.T + bias`. Gradients pass through the exact weights.

    Transformers have a few huge, nearly constant channels, which would use up the range of a small number format.
    So inputs are centred, with the mean's share going into the bias, and so are the output layer's rows.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, samples: Tensor) -> None:
        super().__init__()
        self.weight = weight.detach()
        self.is_output = len(weight) > 8 * weight.shape[1]
        self._mean = samples.mean(0)
        self._shared = self.weight.mean(0) if self.is_output else weight.new_zeros(weight.shape[1])
        self.prepare(functional.linear(self._mean, weight, bias), (samples - self._mean).abs().amax(0))

    def prepare(self, bias: Tensor, reach: Tensor) -> None:
        """Pack `weight - _shared`, for centred inputs that reach this far in each channel."""
        raise NotImplementedError

    def multiply(self, inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def product(self, inputs: Tensor) -> Tensor:
        product = self.multiply(inputs)
        return product.add_(((inputs - self._mean) @ self._shared)[..., None]) if self.is_output else product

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
        if context.layer.is_output:  # a loss often touches few tokens
            touched = gradient.flatten(0, -2).any(0).nonzero()[:, 0]
            gradient, weight = gradient[..., touched], weight[touched]
        return gradient @ weight, None


_with_gradient: Callable[[Tensor, FastLinear], Tensor] = _ExactBackward.apply


class Bf16Linear(FastLinear):
    def prepare(self, bias: Tensor, reach: Tensor) -> None:
        self._bias, self._packed = bias, (self.weight - self._shared).bfloat16().contiguous()

    def multiply(self, inputs: Tensor) -> Tensor:
        return self._bias + functional.linear((inputs - self._mean).bfloat16(), self._packed)


class Int8Linear(FastLinear):
    """int8 weights and inputs, with each input channel's range shared out between the two (as SmoothQuant does)."""

    def prepare(self, bias: Tensor, reach: Tensor) -> None:
        spread = (self.weight[:: len(self.weight) // 1024 + 1] - self._shared).abs().amax(0).clamp(min=1e-5)
        # A channel that was quiet in the samples may not be later, so none counts as quieter than the median.
        smoothing = (torch.maximum(reach, reach[reach > 0].median().nan_to_num(1)) / spread).sqrt().clamp(min=1e-5)
        levels, steps = torch.empty(self.weight.shape, dtype=torch.int8), torch.empty(len(self.weight))
        for rows in (slice(start, start + _BLOCK) for start in range(0, len(levels), _BLOCK)):
            block = torch.addcmul(-self._shared * smoothing, self.weight[rows], smoothing)
            steps[rows] = block.abs().amax(1).clamp(min=1e-8) / 127
            levels[rows] = block.div_(steps[rows, None]).round_().to(torch.int8)
        quantised = torch._make_per_channel_quantized_tensor(levels, steps.double(), torch.zeros_like(steps).long(), 0)
        self._packed = torch.ops.quantized.linear_prepack(quantised, bias)
        self._scale, self._shift = 1 / smoothing, -self._mean / smoothing
        self._kernel = torch.ops.quantized.linear_dynamic.default

    def multiply(self, inputs: Tensor) -> Tensor:
        inputs = torch.addcmul(self._shift, inputs, self._scale)
        # Inputs that lean below zero put zero itself near 255, where AVX2's 16-bit sums overflow. Those get 7 bits.
        lowest, highest = map(float, inputs.aminmax())
        product: Tensor = self._kernel(inputs, self._packed, -lowest > 1.5 * highest)
        return product
