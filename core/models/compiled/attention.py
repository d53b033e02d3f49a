"""Attention over keys and values that stay where the cache holds them.

A token's sums run in the order of its own sequence, so its result never depends on the other tokens in its pass.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sctg.core.models.compiled.launch import Kernel, inlined
from sctg.core.models.compiled.tiles import prefetch

Array = Any

_CHUNK = 64
"""The channels whose sums stay in registers."""


@intrinsic
def _zeros(typing: Any) -> Any:
    """`_CHUNK` floats on the stack. The compiler knows that no array overlaps them."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        zeros = cgutils.alloca_once_value(builder, ir.ArrayType(ir.FloatType(), _CHUNK)(None))
        return builder.bitcast(zeros, ir.FloatType().as_pointer())

    return types.CPointer(types.float32)(), emit


@intrinsic
def _prefetch(typing: Any, line: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        prefetch(builder, builder.gep(context.make_array(line)(context, builder, given[0]).data, [given[1]]))

    return types.void(line, types.int64), emit


@inlined
def _fetch(line: Array, width: int) -> None:
    """Have the processor start reading a line that is wanted soon."""
    for at in range(0, width, 64 // line.itemsize):
        _prefetch(line, at)


@inlined
def exp(power: Any) -> Any:
    """For powers up to 88. Unlike the C library's, it compiles to vector instructions."""
    power = max(power, np.float32(-80)) * np.float32(1.44269504)
    whole = np.int32(power + np.float32(127.5))  # the exponent, as a float stores it
    rest = (power - (np.float32(whole) - np.float32(127))) * np.float32(0.69314718)
    series = np.float32(1 / 720)
    for factorial in (120, 24, 6, 2, 1, 1):
        series = series * rest + np.float32(1 / factorial)
    return series * np.int32(whole << 23).view(np.float32)


@inlined
def _widened(values: Array, at: int) -> Any:
    """One of an array of fp32, or of the bits of bf16."""
    return np.float32(values[at]) if values.itemsize == 4 else np.uint32(np.uint32(values[at]) << 16).view(np.float32)


@inlined
def _weigh(scores: Array, peak: Any, scale: Any) -> Any:
    """Softmax in place, but for the division. Returns the total to divide by."""
    total = np.float32(0)
    for at in range(len(scores)):
        scores[at] = exp((scores[at] - peak) * scale)
        total += scores[at]
    return total


@Kernel
def attend(
    first: int,
    last: int,
    slots: Array,
    rows: Array,
    positions: Array,
    width: int,
    scale: float,
    queries: Array,
    keys: Array,
    values: Array,
    scores: Array,
    outputs: Array,
) -> None:
    """Fill `outputs`, which like `queries` is `[tokens, heads, width]`. A task is a head.

    Token t attends to `slots[rows[t], : positions[t] + 1]`. `scores` is spare room, `[heads, most slots]`.
    """
    for head in range(first, last):
        shared = head // (queries.shape[1] // len(keys))
        own_keys, own_values = keys[shared], values[shared]
        for token in range(len(queries)):
            seen, query = slots[rows[token], : positions[token] + 1].view(np.uint64), queries[token, head]
            found, peak = scores[head, : len(seen)], np.float32(-np.inf)
            for place in range(len(seen)):
                _fetch(own_keys[seen[min(place + 16, len(seen) - 1)]], width)
                _fetch(own_values[seen[place]], width)
                key, score = own_keys[seen[place]], np.float32(0)
                for at in range(width):
                    score += query[at] * key[at]
                found[place], peak = score, max(peak, score)
            total = _weigh(found, peak, scale)
            for start in range(0, width, _CHUNK):
                sums, count, output = _zeros(), min(_CHUNK, width - start), outputs[token, head, start:]
                for place in range(len(seen)):
                    value, weight = own_values[seen[place], start:], found[place]
                    for at in range(count):
                        sums[at] += weight * _widened(value, at)
                for at in range(count):
                    output[at] = sums[at] / total
