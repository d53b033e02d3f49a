"""fp32 linear layers for decode steps on a CPU. With only a few rows, torch falls far short of the memory's speed."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sctg.core.models.compiled.launch import Array, Kernel
from sctg.core.models.compiled.scalars import fetch, stack_floats
from sctg.core.models.passes import flat_pass
from sctg.core.models.stored import linear_layers

_FEW_ROWS = 8


def quicken_steps(module: nn.Module) -> None:
    """Let a module's linear layers use the kernels below in a `FlatPass` of few tokens. All else is as before."""
    for layer in linear_layers(module).values():
        vars(layer)["forward"] = partial(_forward, layer)


def _forward(layer: Any, inputs: Tensor) -> Any:
    rows, weight = inputs.shape[:-1].numel(), layer.weight
    is_linear = isinstance(layer, nn.Linear)  # GPT-2's Conv1D holds its weights transposed
    outputs, channels = weight.shape if is_linear else weight.shape[::-1]
    is_plain = weight.is_cpu and weight.is_contiguous() and weight.dtype == inputs.dtype == torch.float32
    if not (flat_pass() and rows <= _FEW_ROWS and is_plain and inputs.shape[-1] == channels):
        return type(layer).forward(layer, inputs)
    product = torch.empty(rows, outputs)
    (_by_output if is_linear else _by_input)(outputs, weight, inputs.reshape(rows, channels).contiguous(), product)
    return (product if layer.bias is None else product.add_(layer.bias)).view(*inputs.shape[:-1], outputs)


@Kernel
def _by_output(first: int, last: int, weight: Array, inputs: Array, product: Array) -> None:
    """`weight` is `[outputs, channels]`. A task is an output."""
    for output in range(first, last):
        weights = weight[output]
        fetch(weight[min(output + 2, len(weight) - 1)], len(weights))
        for row in range(len(inputs)):
            line, total = inputs[row], np.float32(0)
            for at in range(len(weights)):
                total += line[at] * weights[at]
            product[row, output] = total


@Kernel
def _by_input(first: int, last: int, weight: Array, inputs: Array, product: Array) -> None:
    """`weight` is `[channels, outputs]`. A task is an output."""
    sums = stack_floats((len(inputs), last - first))  # in `product`, the threads would fight over cache lines
    sums.fill(0)
    for channel in range(len(weight)):
        weights = weight[channel, first:last]
        fetch(weight[min(channel + 2, len(weight) - 1), first:], last - first)
        for row in range(len(inputs)):
            line, factor = sums[row], inputs[row, channel]
            for at in range(len(weights)):
                line[at] += factor * weights[at]
    for row in range(len(inputs)):
        for at in range(last - first):
            product[row, first + at] = sums[row, at]
