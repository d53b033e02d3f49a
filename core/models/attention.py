"""Attention for the new tokens of many rows, over keys and values in the cache."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from sctg.core.models.compiled.attention import attend

Attention = Callable[[Tensor, Tensor, Tensor, float], Tensor]
"""From queries `[tokens, heads, width]`, a block's two buffers and a scale, to results shaped like the queries."""


def plan_attention(slots: Tensor, rows: Tensor, positions: Tensor) -> Attention:
    """Token t is to attend to `slots[rows[t], : positions[t] + 1]`. Each row's tokens come together, in order."""
    return (in_place if slots.is_cpu else gathering)(slots, rows, positions)


def in_place(slots: Tensor, rows: Tensor, positions: Tensor) -> Attention:
    """For a CPU, where a copy of the cache would cost more than the rest of a step."""
    kernel = attend.given(slots, rows, positions)

    def attention(queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        _, heads, width = queries.shape
        outputs = torch.empty(queries.shape)
        kernel(heads, width, scale, queries.contiguous(), keys, values, torch.empty(heads, slots.shape[1]), outputs)
        return outputs

    return attention


def gathering(slots: Tensor, rows: Tensor, positions: Tensor) -> Attention:
    """For a GPU: each row is an item of one batch, with a copy of its keys and values."""
    seats = torch.arange(len(rows), device=rows.device) - torch.searchsorted(rows, rows)
    reach = positions.new_zeros(len(slots), int(seats.max()) + 1).index_put_((rows, seats), positions)
    is_seen = torch.arange(slots.shape[1], device=slots.device) <= reach[:, None, :, None]

    def attention(queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        seated = queries.new_zeros(*reach.shape, *queries.shape[1:]).index_put_((rows, seats), queries).transpose(1, 2)
        keys, values = (buffer[:, slots].transpose(0, 1).float() for buffer in (keys, values))
        shares_keys = keys.shape[1] < seated.shape[1]
        found = scaled_dot_product_attention(seated, keys, values, is_seen, scale=scale, enable_gqa=shares_keys)
        return found[rows, :, seats]

    return attention
