"""Attention over keys and values that stay where the cache holds them.

A token's sums run in the order of its own sequence, so its result never depends on the other tokens in its pass.
"""

from typing import Any

import numpy as np

from sctg.core.models.compiled.launch import Array, Kernel, inlined
from sctg.core.models.compiled.scalars import exp, fetch, narrowed, stack_floats, widened

_CHUNK = 64
"""How many channels' sums stay in registers."""
_AHEAD = 16
"""Each key is prefetched so many places before it is used."""


@Kernel
def store(first: int, last: int, slots: Array, turns: Array, heads: Array, keys: Array, values: Array) -> None:
    """Put each token's keys and values in its slot. A task is a token.

    `heads` is `[tokens, heads, width]`: queries, then keys, then values. `turns` is empty, or has each token's rotary
    cosines and sines, `[2, tokens, width]`, by which its queries and keys are first turned in place.
    """
    count, half = heads.shape[1], heads.shape[2] // 2
    for token in range(first, last):
        for head in range(count - len(values) if len(turns) else 0):
            lower, upper, cos, sin = heads[token, head], heads[token, head, half:], turns[0, token], turns[1, token]
            for at in range(half):
                one, other = lower[at], upper[at]
                lower[at], upper[at] = one * cos[at] - other * sin[at], other * cos[at] + one * sin[at]
        for head in range(len(keys)):
            _copy(heads[token, count - 2 * len(keys) + head], keys[head, slots[token]])
            _copy(heads[token, count - len(keys) + head], values[head, slots[token]])


@inlined
def _copy(source: Array, target: Array) -> None:
    for at in range(len(source)):
        target[at] = narrowed(source[at], target)


@Kernel
def attend(
    first: int,
    last: int,
    slots: Array,
    rows: Array,
    positions: Array,
    scores: Array,
    width: int,
    scale: float,
    queries: Array,
    keys: Array,
    values: Array,
    outputs: Array,
) -> None:
    """Fill `outputs`, `[tokens, heads, width]`, from the first so many heads of `queries`. A task is a head.

    Token t attends to `slots[rows[t], : positions[t] + 1]`. `scores` is spare room, `[heads, most slots]`.
    """
    sums = stack_floats((_CHUNK,))
    for head in range(first, last):
        shared = head // (outputs.shape[1] // len(keys))
        own_keys, own_values = keys[shared], values[shared]
        for token in range(len(queries)):
            seen, query = slots[rows[token], : positions[token] + 1].view(np.uint64), queries[token, head]
            found, peak = scores[head, : len(seen)], np.float32(-np.inf)
            for place in range(len(seen)):
                fetch(own_keys[seen[min(place + _AHEAD, len(seen) - 1)]], width)
                fetch(own_values[seen[place]], width)
                key, score = own_keys[seen[place]], np.float32(0)
                for at in range(width):
                    score += query[at] * widened(key[at])
                found[place], peak = score, max(peak, score)
            total = _weigh(found, peak, scale)
            for start in range(0, width, _CHUNK):
                count, output = min(_CHUNK, width - start), outputs[token, head, start:]
                for at in range(_CHUNK):
                    sums[at] = 0
                for place in range(len(seen)):
                    value, weight = own_values[seen[place], start:], found[place]
                    for at in range(count):
                        sums[at] += weight * widened(value[at])
                for at in range(count):
                    output[at] = sums[at] / total


@inlined
def _weigh(scores: Array, peak: Any, scale: Any) -> Any:
    """Softmax in place, but for the division. Returns the total to divide by."""
    total = np.float32(0)
    for at in range(len(scores)):
        scores[at] = exp((scores[at] - peak) * scale)
        total += scores[at]
    return total
