"""Attention for the new tokens of many rows, over keys and values that stay where the cache holds them.

Rounding depends on the shapes in a product, and int8 magnifies the least difference. So on a CPU, the sums made
for a token never depend on the other families in its pass, and a document comes out the same alone as in a batch.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from sctg.core.models.cache import PAGE, Cache, Row, whole_pages

_TILE = 32
"""A prompt's attention is worked out for this many slots at a time."""

Attention = Callable[[Tensor, Tensor, Tensor, float], Tensor]
"""From queries `[tokens, heads, width]`, a block's two buffers and a scale, to results shaped like the queries."""


class Token(NamedTuple):
    family: int
    slot: int
    position: int
    row: Row


def plan_attention(cache: Cache, tokens: list[Token], is_prompt: bool) -> Attention:
    """The quickest way to attend for these tokens, which are in order of family and slot."""
    if cache.device.type != "cpu":
        return _Products(cache, tokens, _families(tokens))
    return _Products(cache, tokens, _tiles(tokens)) if is_prompt else _Lookups(tokens)


def _mask(tokens: Sequence[Token], span: int) -> Tensor:
    """`[tokens, span]`: 0 at the slots that a token may see, and −∞ at the rest."""
    mask = np.full((len(tokens), span), -np.inf, np.float32)
    for line, token in zip(mask, tokens, strict=True):
        line[token.row.slots[: token.position + 1]] = 0
    return torch.from_numpy(mask)


class _Lookups:
    """For a step on a CPU. Both of attention's products are weighted sums of short lines of a buffer.

    `embedding_bag` makes such sums for all rows in one call, in a fixed order, as fast as memory can be read. A matrix
    product with so few queries is half as fast.
    """

    def __init__(self, tokens: list[Token]) -> None:
        spans = [whole_pages(token.slot + 1) for token in tokens]
        self._mask = _mask(tokens, max(spans))
        self._families = torch.tensor([token.family for token in tokens], dtype=torch.int32)[:, None]
        # Slots that a token cannot see have no weight, so it looks up its family's first one, which is at hand.
        self._slots = torch.arange(max(spans), dtype=torch.int32) * (self._mask == 0)
        starts = torch.arange(0, max(spans), PAGE, dtype=torch.int32)
        self._pages = starts // PAGE * (starts < torch.tensor(spans)[:, None])
        self._indices: dict[tuple[int, ...], list[tuple[Tensor, Tensor]]] = {}

    def _lines(self, heads: int, shared: int, slots: int, width: int) -> list[tuple[Tensor, Tensor]]:
        """The lines to add up and where each sum starts, for keys and then for values. Heads come first, so that
        forks find their common lines in the processor's cache."""
        shelves = self._families * shared + torch.arange(heads, dtype=torch.int32)[:, None, None] // (heads // shared)
        channels = shelves[..., None] * width + torch.arange(width, dtype=torch.int32)
        return [
            (lines.flatten(), torch.arange(0, lines.numel(), lines.shape[-1], dtype=torch.int32))
            for lines in (channels * (slots // PAGE) + self._pages[..., None], shelves * slots + self._slots)
        ]

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        tokens, heads, width = queries.shape
        if (shape := (heads, *keys.shape[1:])) not in self._indices:
            self._indices[shape] = self._lines(*shape)
        key_lines, value_lines = self._indices[shape]
        weights = queries.transpose(0, 1)[:, :, None].expand(heads, *self._pages.shape, width)
        scores = _sums(keys.mT.view(-1, PAGE), key_lines, weights).view(heads, tokens, -1)
        shares = torch.add(self._mask, scores, alpha=scale).softmax(-1).to(values.dtype)
        found = _sums(values.flatten(0, 2), value_lines, shares).view(heads, tokens, -1).transpose(0, 1)
        return found.to(torch.float32, memory_format=torch.contiguous_format).contiguous()


def _sums(table: Tensor, lines: tuple[Tensor, Tensor], weights: Tensor) -> Tensor:
    return torch.embedding_bag(table, *lines, False, 0, False, weights.flatten())[0]


class _Group(NamedTuple):
    """Tokens of one family that attend together, over its first `span` slots."""

    family: int
    span: int
    tokens: list[Token]


def _families(tokens: list[Token]) -> list[_Group]:
    span = whole_pages(max(token.slot for token in tokens) + 1)
    return [_Group(family, span, list(group)) for family, group in groupby(tokens, lambda token: token.family)]


def _tiles(tokens: list[Token]) -> list[_Group]:
    """Whole tiles, in which a new token stands in for each slot that is not new.

    The shapes that a token meets then depend only on its slot. So a prefix that is copied from another document is
    exactly what the row would have worked out.
    """
    tiles = []
    for (family, tile), group in groupby(tokens, lambda token: (token.family, token.slot // _TILE)):
        new = {token.slot: token for token in group}
        slots = range(tile * _TILE, (tile + 1) * _TILE)
        tiles.append(_Group(family, whole_pages(slots.stop), [new.get(slot) or new[min(new)] for slot in slots]))
    return tiles


def _runs(groups: list[_Group]) -> Iterable[list[_Group]]:
    """Runs of adjacent families with the same shapes."""
    runs = groupby(enumerate(groups), lambda item: (item[1].family - item[0], item[1].span, len(item[1].tokens)))
    return ([group for _, group in run] for _, run in runs)


class _Products:
    """For a prompt, and on a GPU: matrix products, one call for each run of groups."""

    def __init__(self, cache: Cache, tokens: list[Token], groups: list[_Group]) -> None:
        self._calls = [
            (run[0].family, torch.stack([_mask(group.tokens, group.span) for group in run])[:, None].to(cache.device))
            for run in _runs(groups)
        ]
        self._sizes = [mask.shape[0] * mask.shape[2] for _, mask in self._calls]
        self._padding: tuple[Tensor, Tensor] | None = None
        """Indices that spread the tokens over their tiles, and that gather them again."""
        if len(padded := [token for group in groups for token in group.tokens]) > len(tokens):
            numbers = {token: number for number, token in enumerate(tokens)}
            own = [at for at, token in enumerate(padded) if token.slot % _TILE == at % _TILE]
            self._padding = cache.index(numbers[token] for token in padded), cache.index(own)

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        if self._padding:
            queries = queries[self._padding[0]]
        found = []
        for (first, mask), part in zip(self._calls, queries.split_with_sizes(self._sizes), strict=True):
            families, _, count, span = mask.shape
            seen = (buffer[first : first + families, :, :span].float() for buffer in (keys, values))
            part = _attend(part.unflatten(0, (families, count)).transpose(1, 2), *seen, mask=mask, scale=scale)
            found.append(part.transpose(1, 2).flatten(0, 1))
        joined = torch.cat(found)
        return joined[self._padding[1]] if self._padding else joined


def _attend(queries: Tensor, keys: Tensor, values: Tensor, *, mask: Tensor, scale: float) -> Tensor:
    families, heads, count, width = queries.shape
    if (sharing := heads // keys.shape[1]) > 1:  # heads that share their keys become more queries of one head
        queries, mask = queries.reshape(families, -1, sharing * count, width), mask.repeat(1, 1, sharing, 1)
    if keys.is_cpu:  # its keys lie slot after slot, which torch's fused attention does not take
        found = torch.add(mask, queries.contiguous() @ keys.mT, alpha=scale).softmax(-1) @ values
    else:
        found = scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
    return found.reshape(families, heads, count, -1)
