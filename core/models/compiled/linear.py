"""The two halves of an int8 linear layer: rounding its inputs, and multiplying them by its weights."""

from typing import Any

import numpy as np

from sctg.core.models.compiled.launch import Kernel, inlined
from sctg.core.models.compiled.tiles import PANEL, ROWS, ZERO, tile

Array = Any

MIXED = 32
"""The most channels that are rotated together."""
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


@Kernel
def quantise(
    first: int, last: int, scale: Array, shift: Array, inputs: Array, spare: Array, levels: Array, units: Array
) -> None:
    """Scale, shift, rotate and round `inputs`, so that `levels · units` stands for them. A task is a row."""
    for row in range(first, last):
        line = spare[first, 0]
        for at in range(len(line)):
            line[at] = inputs[row, at] * scale[at] + shift[at]
        line = spare[first, _rotate(spare[first])]
        bits, peak = line.view(np.int32), np.int32(0)
        for at in range(len(line)):  # as integers, sizes are compared many at a time
            peak = max(peak, np.int32(bits[at] & 0x7FFFFFFF))
        units[row] = np.int32(peak).view(np.float32) / np.float32(127)
        per_unit = np.float32(1) / max(units[row], np.float32(1e-30))
        for at in range(len(line)):
            levels[row, at] = np.int32(line[at] * per_unit + np.float32(128.5)) - 128 + ZERO


@Kernel
def multiply(
    first: int,
    last: int,
    panels: Array,
    offsets: Array,
    steps: Array,
    bias: Array,
    levels: Array,
    units: Array,
    outputs: Array,
) -> None:
    """Fill `outputs`, `[rows, panels, PANEL]`, from what `quantise` made. A task is a panel.

    `levels` must have room for a multiple of `ROWS` rows, since a tile reads all of its rows.
    """
    tiles = -(-len(outputs) // ROWS)
    stride = 4 * PANEL // max(1, tiles)  # the tiles share the fetching of the next panel
    for number in range(first, last):
        panel = panels[number]
        for index in range(tiles):
            row, ahead = index * ROWS, np.int64(panel.ctypes.data) + panel.size + index * stride * len(panel)
            count = min(ROWS, len(outputs) - row)
            if count > 4:
                sums = _eight(levels[row:], panel, ahead, stride)
            elif count > 1:
                sums = _four(levels[row:], panel, ahead, stride)
            else:
                sums = _one(levels[row:], panel, ahead, stride)
            for done in range(count):
                unit, line = units[row + done], outputs[row + done, number]
                for at in range(PANEL):
                    exact = np.int32(sums[done * PANEL + at] - offsets[number, at])
                    line[at] = np.float32(exact) * steps[number, at] * unit + bias[number, at]
