"""Attention for the new tokens of many rows, over keys and values in the cache.

Token t is stored at `slots[t]`, and attends to `table[rows[t], : positions[t] + 1]`. A row's tokens come together.
"""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from sctg.core.models.compiled.attention import attend, store
from sctg.core.models.compiled.launch import Constant, Kernel


class Gathering:
    """For a GPU: each row is an item of one batch, with a copy of its keys and values."""

    def __init__(self, slots: Tensor, table: Tensor, rows: Tensor, positions: Tensor) -> None:
        self._slots, self._table, self._rows = slots, table, rows
        self._seats = torch.arange(len(rows), device=rows.device) - torch.searchsorted(rows, rows)
        reach = positions.new_zeros(len(table), int(self._seats.max()) + 1).index_put_((rows, self._seats), positions)
        self._is_seen = torch.arange(table.shape[1], device=table.device) <= reach[:, None, :, None]

    def __call__(self, heads: Tensor, turns: Tensor | None, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        """Store the new keys and values in a block's two buffers, and return `[tokens, query heads, width]`.

        `heads` is `[tokens, heads, width]`: queries, then keys, then values. It is changed in place. `turns` has any
        rotary cosines and sines, `[2, tokens, width]`.
        """
        shared = len(keys)
        if turns is not None:
            turned, (cos, sin) = heads[:, :-shared], turns[:, :, None]
            lower, upper = turned.chunk(2, -1)
            turned.copy_(turned * cos + torch.cat([-upper, lower], -1) * sin)
        queries, *new = heads.split([heads.shape[1] - 2 * shared, shared, shared], 1)
        for buffer, part in zip((keys, values), new, strict=True):
            buffer.index_copy_(1, self._slots, part.transpose(0, 1).to(buffer.dtype))
        seated = queries.new_zeros(len(self._table), self._is_seen.shape[2], *queries.shape[1:])
        seated = seated.index_put_((self._rows, self._seats), queries).transpose(1, 2)
        keys, values = (buffer[:, self._table].transpose(0, 1).float() for buffer in (keys, values))
        is_grouped = shared < queries.shape[1]
        found = scaled_dot_product_attention(seated, keys, values, self._is_seen, scale=scale, enable_gqa=is_grouped)
        return found[self._rows, :, self._seats]


class InPlace:
    """As `Gathering`, for a CPU, where a copy of the cache would cost more than the rest of a step."""

    def __init__(self, slots: Tensor, table: Tensor, rows: Tensor, positions: Tensor) -> None:
        self._store, self._attend = store.given(slots), attend.given(table, rows, positions)
        self._span, self._no_turns = table.shape[1], torch.empty(0, 0, 0)
        self._by_shape: dict[tuple[int, int], Kernel] = {}

    def __call__(self, heads: Tensor, turns: Tensor | None, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        tokens, count, width = heads.shape
        count -= 2 * keys.shape[0]
        if (count, width) not in self._by_shape:  # blocks of one shape share the room for their scores
            self._by_shape[count, width] = self._attend.given(torch.empty(count, self._span), Constant(width))
        outputs = torch.empty(tokens, count, width)
        self._store(tokens, self._no_turns if turns is None else turns, heads, keys, values)
        self._by_shape[count, width](count, scale, heads, keys, values, outputs)
        return outputs
