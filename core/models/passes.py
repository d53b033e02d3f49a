"""One pass of a model over the newest tokens of some rows. A pass is the object that the model gets as its `cache`."""

from collections.abc import Mapping
from contextvars import ContextVar
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from sctg.core.models.cache import Cache, Row, whole_spans

Changes = Mapping[int, tuple[Tensor, Tensor]]
"""Per block, what to add to the keys and to the values of each row's latest positions: `[rows, heads, n, width]`."""

_ATTENTION = "sctg"
_TILE = 32
"""A prompt's attention is worked out for this many slots at a time."""


class UnusualAttention(Exception):
    """The model changes its keys or its mask on the way to attention, so it needs a `RowPass`."""


class Pass:
    """`ids`, `positions`, `families` and `slots` have one shape, `[batch, tokens]`."""

    is_compileable = False
    ids: Tensor
    positions: Tensor
    families: Tensor
    slots: Tensor
    mask: Tensor
    places: dict[Row, list[int]]
    """Where each row's new tokens are in the flattened `ids`."""

    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self._lines: dict[int, Tensor] = {}

    def run(self, module: Any) -> Any:
        token = _CURRENT.set(self)
        try:
            return module(
                input_ids=self.ids, position_ids=self.positions, attention_mask=self.mask, cache=self, use_cache=True
            )
        finally:
            _CURRENT.reset(token)

    def write(self, name: Any, new: Tensor) -> Tensor:
        """Store `[…, heads, width]` for each token, and return the whole buffer."""
        heads, width = new.shape[-2:]
        buffer = self.cache.buffer(name, heads, width)
        if heads not in self._lines:
            places = self.families[..., None] * heads + torch.arange(heads, device=new.device)
            self._lines[heads] = (places * buffer.shape[2] + self.slots[..., None]).flatten()
        buffer.view(-1, width).index_copy_(0, self._lines[heads], new.reshape(-1, width))
        return buffer

    def get_seq_length(self, layer: int = 0) -> int:
        return int(self.positions.max()) + 1 - self.ids.shape[1]


_CURRENT: ContextVar[Pass | None] = ContextVar("pass", default=None)


class RowPass(Pass):
    """Each row is an item of the batch, with `count` new tokens and a copy of its keys and values. Any model takes it.

    With `changes`, gradients can follow it, and it leaves the cache as it was.
    """

    def __init__(self, cache: Cache, rows: list[Row], count: int, changes: Changes | None = None) -> None:
        super().__init__(cache)
        self._changes, span = changes, max(len(row.tokens) for row in rows)
        self.ids = cache.index(np.array([row.tokens[-count:] for row in rows]))
        self.positions = cache.index(np.array([range(len(row.tokens))[-count:] for row in rows]))
        self.families = cache.index(row.family for row in rows)[:, None].expand_as(self.ids)
        self._seen = cache.index(np.stack([np.pad(row.slots, (0, span - len(row.slots))) for row in rows]))
        self.slots = self._seen.gather(1, self.positions)
        is_later = torch.arange(span, device=cache.device) > self.positions[:, None, :, None]
        self.mask = torch.where(is_later, -torch.inf, 0.0)
        self.places = {row: list(range(index * count, (index + 1) * count)) for index, row in enumerate(rows)}

    def update(self, keys: Tensor, values: Tensor, block: int, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        found = []
        for part, (name, new) in enumerate((("keys", keys), ("values", values))):
            if self._changes is None:
                self.write((block, name), new.transpose(1, 2))
            seen = self.cache.buffers[block, name][self.families[:, :1], :, self._seen].transpose(1, 2)
            if self._changes is not None:
                seen = seen.scatter_(2, self.positions[:, None, :, None].expand_as(new), new)
                if block in self._changes:
                    seen = self._changed(seen, self._changes[block][part])
            found.append(seen)
        return tuple(found)

    def _changed(self, seen: Tensor, change: Tensor) -> Tensor:
        places = self.positions + torch.arange(1 - change.shape[2], 1, device=change.device)
        change = change * (places >= 0)[:, None, :, None]
        return seen.scatter_add_(2, places.clamp(min=0)[:, None, :, None].expand_as(change), change)


class _Token(NamedTuple):
    family: int
    slot: int
    position: int
    row: Row


class _Queries(NamedTuple):
    """Tokens of one family that attend together, over its first `span` slots."""

    family: int
    span: int
    tokens: list[_Token]


class FamilyPass(Pass):
    """All the new tokens go through the model as one sequence, and attention reads each family's slots where they lie.

    Rounding depends on the shapes in a product, and int8 magnifies the least difference. So on a CPU the shapes that a
    token meets in attention depend only on its own family. For a prompt (`tiled`) they depend only on the token's slot,
    so a prefix that is copied from another document is exactly what the row would have worked out.
    """

    def __init__(self, cache: Cache, counts: Mapping[Row, int], tiled: bool) -> None:
        super().__init__(cache)
        new = {
            row: [_Token(row.family, int(row.slots[at]), at, row) for at in range(len(row.tokens))[-count:]]
            for row, count in counts.items()
        }
        distinct = {token[:2]: token for tokens in new.values() for token in tokens}
        tokens = [distinct[place] for place in sorted(distinct)]
        numbers = {token[:2]: number for number, token in enumerate(tokens)}
        self.places = {row: [numbers[token[:2]] for token in tokens] for row, tokens in new.items()}
        table = np.array([(*token[:3], token.row.tokens[token.position]) for token in tokens])
        self.families, self.slots, self.positions, self.ids = cache.index(table.T.copy())[:, None]
        self.mask = torch.zeros(1, 1, 1, 1, device=cache.device)  # it only stops the model from making one

        on_cpu = cache.device.type == "cpu"
        groups = _tiles(tokens) if tiled and on_cpu else _families(tokens, same_span=not on_cpu)
        self._calls = [self._call(neighbours) for neighbours in _neighbours(groups)]
        self._sizes = [mask.shape[0] * mask.shape[2] for _, mask in self._calls]
        self.rotation: tuple[Tensor, Tensor] | None = None
        """Rotary position embeddings, for a block to leave to those above it."""
        padded = [token for group in groups for token in group.tokens]
        self._padding: tuple[Tensor, Tensor] | None = None
        """Indices that spread the tokens over their tiles, and that gather them again."""
        if len(padded) > len(tokens):
            own = [at for at, token in enumerate(padded) if token.slot % _TILE == at % _TILE]
            self._padding = cache.index(numbers[token[:2]] for token in padded), cache.index(own)

    def _call(self, groups: list[_Queries]) -> tuple[int, Tensor]:
        """The first family of a call to attention, and its mask `[families, 1, queries, span]`."""
        mask = np.full((len(groups), 1, len(groups[0].tokens), groups[0].span), -np.inf, np.float32)
        for lines, group in zip(mask[:, 0], groups, strict=True):
            for line, token in zip(lines, group.tokens, strict=True):
                line[token.row.slots[: token.position + 1]] = 0
        return groups[0].family, torch.from_numpy(mask).to(self.cache.device)

    def update(self, keys: Tensor, values: Tensor, block: int, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        self.store(block, keys.transpose(1, 2), values.transpose(1, 2))
        self._given = keys, values
        return keys, values

    def is_untouched(self, keys: Tensor, values: Tensor, mask: Tensor) -> bool:
        """Whether the model is passing on to attention just what it was given."""
        return keys is self._given[0] and values is self._given[1] and mask is self.mask

    def store(self, block: int, keys: Tensor, values: Tensor) -> None:
        """Keep a block's new keys and values, `[tokens, heads, width]`."""
        self._buffers = self.write((block, "keys"), keys), self.write((block, "values"), values)

    def attend(self, queries: Tensor, scale: float | None) -> Tensor:
        """Attention over the block that was stored last. Queries and result are `[tokens, heads, width]`."""
        if self._padding:
            queries = queries[self._padding[0]]
        parts = queries.split_with_sizes(self._sizes) if len(self._calls) > 1 else [queries]
        found = []
        for (first, mask), part in zip(self._calls, parts, strict=True):
            families, _, count, span = mask.shape
            keys, values = (_corner(buffer, first, families, span) for buffer in self._buffers)
            part = _attend(part.view(families, count, *part.shape[1:]).transpose(1, 2), keys, values, mask, scale)
            found.append(part.transpose(1, 2).flatten(0, 1))
        joined = found[0] if len(found) == 1 else torch.cat(found)
        return joined[self._padding[1]] if self._padding else joined.contiguous()


def _corner(buffer: Tensor, first: int, families: int, span: int) -> Tensor:
    """`buffer[first : first + families, :, :span]`, in one call."""
    (_, heads, _, width), strides = buffer.shape, buffer.stride()
    return buffer.as_strided((families, heads, span, width), strides, first * strides[0])


def _attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float | None) -> Tensor:
    families, heads, count, width = queries.shape
    if (sharing := heads // keys.shape[1]) == 1:
        return scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
    # Heads that share their keys become more queries of one head, so that the keys are read once.
    queries = queries.reshape(families, -1, sharing * count, width)
    mask = mask if count == 1 else mask.repeat(1, 1, sharing, 1)
    return scaled_dot_product_attention(queries, keys, values, mask, scale=scale).reshape(families, heads, count, -1)


def _families(tokens: list[_Token], same_span: bool) -> list[_Queries]:
    groups = [list(group) for _, group in groupby(tokens, lambda token: token.family)]
    least = max(token.slot for token in tokens) if same_span else 0
    return [_Queries(group[0].family, whole_spans(max(least, group[-1].slot) + 1), group) for group in groups]


def _tiles(tokens: list[_Token]) -> list[_Queries]:
    """Whole tiles. One of a tile's new tokens stands in for the slots that are not new."""
    tiles = []
    for (family, tile), group in groupby(tokens, lambda token: (token.family, token.slot // _TILE)):
        new = {token.slot: token for token in group}
        slots = range(tile * _TILE, (tile + 1) * _TILE)
        tiles.append(_Queries(family, whole_spans(slots.stop), [new.get(slot) or new[min(new)] for slot in slots]))
    return tiles


def _neighbours(groups: list[_Queries]) -> list[list[_Queries]]:
    """Runs of adjacent families with the same shapes. One call serves a run."""
    runs = groupby(enumerate(groups), lambda item: (item[1].family - item[0], item[1].span, len(item[1].tokens)))
    return [[group for _, group in run] for _, run in runs]


def family_pass() -> FamilyPass | None:
    """The one that this thread is running, if any."""
    current = _CURRENT.get()
    return current if isinstance(current, FamilyPass) else None


def use_family_attention(module: Any) -> bool:
    """Let a model take a `FamilyPass`, if its attention can be replaced. Its other passes are as before."""
    from transformers import AttentionInterface, AttentionMaskInterface

    if not (module._supports_attention_backend and module.config._attn_implementation == "sdpa"):
        return False
    usual = AttentionInterface()["sdpa"]

    def attention(
        layer: Any, queries: Tensor, keys: Tensor, values: Tensor, attention_mask: Any, **options: Any
    ) -> Any:
        if (each := family_pass()) is None:
            return usual(layer, queries, keys, values, attention_mask, **options)
        has_extras = any(options.get(option) is not None for option in ("softcap", "s_aux", "position_bias"))
        if has_extras or not each.is_untouched(keys, values, attention_mask):
            raise UnusualAttention
        return each.attend(queries[0].transpose(0, 1), options.get("scaling"))[None], None

    AttentionInterface.register(_ATTENTION, attention)
    AttentionMaskInterface.register(_ATTENTION, AttentionMaskInterface()["sdpa"])
    module.config._attn_implementation = _ATTENTION
    return True
