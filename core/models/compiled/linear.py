"""The two halves of an int8 linear layer: rounding its inputs, and multiplying them by its weights."""

from typing import Any

import numpy as np

from sctg.core.models.compiled.launch import Array, Kernel, inlined
from sctg.core.models.compiled.scalars import exp, stack_floats
from sctg.core.models.compiled.tiles import PANEL, ROWS, ZERO, tile

MIXED = 32
"""The most channels that are rotated together."""
AS_GIVEN, LAYER_NORM, RMS_NORM, GELU, SILU_GATE = range(5)
"""What `quantise` can do to a row first. `SILU_GATE` takes a row of twice the length: gates, then what they gate."""
_eight, _four, _one = tile(8), tile(4), tile(1)


@inlined
def _rotate(lines: Array) -> int:
    """A Hadamard transform of the first of two lines, in groups of channels. Returns which line holds the result.

    Each round interleaves the sums and differences of a line's two halves, which doubles its squared length.
    """
    half, mixed, current = lines.shape[1] // 2, 1, 0
    while mixed < MIXED and lines.shape[1] % (2 * mixed) == 0:
        lower, upper, turned = lines[current], lines[current, half:], lines[1 - current]
        for at in range(half):
            one, other = lower[at], upper[at]
            turned[2 * at], turned[2 * at + 1] = one + other, one - other
        mixed, current = 2 * mixed, 1 - current
    return current


@Kernel
def rotate(first: int, last: int, lines: Array) -> None:
    """Rotate the first of each pair of `lines`, `[rows, 2, channels]`. A task is a row."""
    for row in range(first, last):
        line = lines[row, _rotate(lines[row])]
        for at in range(len(line)):
            lines[row, 0, at] = line[at]


@inlined
def _prepare(how: int, epsilon: Any, given: Array, line: Array) -> None:
    """Fill `line` with the norm or activation of `given`."""
    one, count = np.float32(1), np.float32(len(line))
    if how == GELU:  # its tanh form, written as a sigmoid
        for at in range(len(line)):
            x = given[at]
            line[at] = x / (one + exp(np.float32(-1.59576912) * (x + np.float32(0.044715) * x * x * x)))
    elif how == SILU_GATE:
        gated = given[len(line) :]
        for at in range(len(line)):
            line[at] = given[at] / (one + exp(-given[at])) * gated[at]
    else:
        total = squares = np.float32(0)
        for at in range(len(line) if how == LAYER_NORM else 0):
            total += given[at]
        mean = total / count
        for at in range(0 if how == AS_GIVEN else len(line)):
            squares += (given[at] - mean) * (given[at] - mean)
        factor = one if how == AS_GIVEN else one / np.sqrt(squares / count + epsilon)
        for at in range(len(line)):
            line[at] = (given[at] - mean) * factor


@Kernel
def quantise(
    first: int, last: int, how: int, epsilon: float, scale: Array, shift: Array, inputs: Array, rounded: Array
) -> None:
    """Prepare, scale, shift, rotate and round `inputs`. A task is a row.

    Each row of `rounded` gets a byte for each channel. Its last float is the unit that those bytes count.
    """
    lines = stack_floats((2, len(scale)))
    for row in range(first, last):
        line = lines[0]
        _prepare(how, epsilon, inputs[row], line)
        for at in range(len(line)):
            line[at] = line[at] * scale[at] + shift[at]
        line = lines[_rotate(lines)]
        bits, peak = line.view(np.int32), np.int32(0)
        for at in range(len(line)):  # as integers, sizes are compared many at a time
            peak = max(peak, np.int32(bits[at] & 0x7FFFFFFF))
        unit = rounded[row, -1] = np.int32(peak).view(np.float32) / np.float32(127)
        levels, per_unit = rounded[row].view(np.int8), np.float32(1) / max(unit, np.float32(1e-30))
        for at in range(len(line)):
            levels[at] = np.int32(line[at] * per_unit + np.float32(128.5)) - 128 + ZERO


@Kernel
def multiply(
    first: int,
    last: int,
    panels: Array,
    offsets: Array,
    steps: Array,
    bias: Array,
    rounded: Array,
    base: Array,
    outputs: Array,
) -> None:
    """Fill `outputs` with the product of what `quantise` made, plus `base` unless that is empty. A task is a panel.

    `rounded` must have room for a multiple of `ROWS` rows, since a tile reads all of its rows.
    """
    tiles = -(-len(outputs) // ROWS)
    stride = 4 * PANEL // max(1, tiles)  # the tiles share the fetching of the next panel
    results = stack_floats((PANEL,))
    for number in range(first, last):
        panel, start = panels[number], number * PANEL
        for index in range(tiles):
            row, ahead = index * ROWS, np.int64(panel.ctypes.data) + panel.size + index * stride * len(panel)
            count = min(ROWS, len(outputs) - row)
            if count > 4:
                sums = _eight(rounded[row:], panel, ahead, stride)
            elif count > 1:
                sums = _four(rounded[row:], panel, ahead, stride)
            else:
                sums = _one(rounded[row:], panel, ahead, stride)
            for done in range(count):
                unit, line = rounded[row + done, -1], outputs[row + done, start:]
                for at in range(PANEL):
                    exact = np.int32(sums[done * PANEL + at] - offsets[number, at])
                    results[at] = np.float32(exact) * steps[number, at] * unit + bias[number, at]
                if len(base):
                    added = base[row + done, start:]
                    for at in range(min(PANEL, len(line))):
                        line[at] = results[at] + added[at]
                elif len(line) >= PANEL:  # a loop of a fixed length is quicker
                    for at in range(PANEL):
                        line[at] = results[at]
                else:
                    for at in range(len(line)):
                        line[at] = results[at]
