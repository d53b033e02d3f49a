"""One pass of a model over the newest tokens of some rows. A pass is the object that the model gets as its `cache`."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sctg.core.models.attention import Gathering, InPlace
from sctg.core.models.cache import Cache, Name, Row

Changes = Mapping[int, tuple[Tensor, Tensor]]
"""Per block, what to add to the keys and to the values of each row's latest positions: `[rows, heads, n, width]`."""

_ATTENTION = "sctg"


class UnusualAttention(Exception):
    """The model changes its keys or its mask on the way to attention, so it needs a `RowPass`."""


class Pass:
    """`ids` and `positions` are `[batch, tokens]`, and `slots` has the same tokens' slots in one line."""

    is_compileable = False
    ids: Tensor
    positions: Tensor
    slots: Tensor
    mask: Tensor
    places: dict[Row, list[int]]
    """Where each row's new tokens are in the flattened `ids`."""

    def __init__(self, cache: Cache) -> None:
        self.cache = cache

    def run(self, module: Any) -> Any:
        token = _CURRENT.set(self)
        try:
            return module(
                input_ids=self.ids, position_ids=self.positions, attention_mask=self.mask, cache=self, use_cache=True
            )
        finally:
            _CURRENT.reset(token)

    def write(self, name: Name, new: Tensor) -> None:
        """Store `[tokens, heads, width]` in the new tokens' slots."""
        self.cache.write(name, self.slots, new)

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
        self._seen = cache.table(rows)
        self.slots = self._seen.gather(1, self.positions).flatten()
        is_later = torch.arange(span, device=cache.device) > self.positions[:, None, :, None]
        self.mask = torch.where(is_later, -torch.inf, 0.0)
        self.places = {row: list(range(index * count, (index + 1) * count)) for index, row in enumerate(rows)}

    def update(self, keys: Tensor, values: Tensor, block: int, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        found = []
        for part, (name, new) in enumerate((("keys", keys), ("values", values))):
            if self._changes is None:
                self.write((block, name), new.transpose(1, 2).flatten(0, 1))
            seen = self.cache.buffers[block, name][:, self._seen].transpose(0, 1).float()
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


class FlatPass(Pass):
    """All the new tokens go through the model as one sequence, and attention reads the cache in place."""

    def __init__(self, cache: Cache, counts: Mapping[Row, int]) -> None:
        super().__init__(cache)
        numbers: dict[int, int] = {}  # by slot, since a token that rows share is worked out once
        tokens: list[tuple[int, int, int, int]] = []
        self.places = {}
        for index, (row, count) in enumerate(counts.items()):
            for position in range(len(row.tokens) - count, len(row.tokens)):
                if (slot := row.slots[position]) not in numbers:
                    numbers[slot] = len(tokens)
                    tokens.append((index, slot, position, row.tokens[position]))
            self.places[row] = [numbers[slot] for slot in row.slots[-count:]]
        rows, self.slots, positions, ids = cache.index(np.array(tokens, np.int64).T.copy()).unbind()
        self.positions, self.ids = positions[None], ids[None]
        self.mask = torch.zeros(1, 1, 1, 1, device=cache.device)  # it only stops the model from making one
        attention = InPlace if self.slots.is_cpu else Gathering
        self._attention = attention(self.slots, cache.table(list(counts)), rows, positions)
        self.turns: Tensor | None = None
        """Rotary cosines and sines, `[2, tokens, width]`, which a short block leaves for those above it."""

    def update(self, keys: Tensor, values: Tensor, block: int, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        """A model's own block hands its new keys and values to its cache here. `attend` then stores them."""
        self._given = block, keys, values
        return keys, values

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float | None) -> Tensor:
        """For a model's own block. It takes `[1, heads, tokens, width]`, and returns `[1, tokens, heads, width]`."""
        block, given_keys, given_values = self._given
        if not (keys is given_keys and values is given_values and mask is self.mask and keys.shape == values.shape):
            raise UnusualAttention
        heads = torch.cat([part[0].transpose(0, 1) for part in (queries, keys, values)], 1).contiguous()
        scale = keys.shape[-1] ** -0.5 if scale is None else scale
        return self.store_and_attend(block, heads, keys.shape[1], scale)[None]

    def store_and_attend(self, block: int, heads: Tensor, shared: int, scale: float) -> Tensor:
        """`heads` is `[tokens, heads, width]`: queries, then `shared` heads of keys, then as many of values."""
        buffer, width = self.cache.buffer, heads.shape[2]
        keys, values = buffer((block, "keys"), shared, width), buffer((block, "values"), shared, width)
        return self._attention(heads, self.turns, keys, values, float(scale))


def flat_pass() -> FlatPass | None:
    """The one that this thread is running, if any."""
    current = _CURRENT.get()
    return current if isinstance(current, FlatPass) else None


def use_flat_attention(module: Any) -> bool:
    """Let a model take a `FlatPass`, if its attention can be replaced. Its other passes are as before."""
    from transformers import AttentionInterface, AttentionMaskInterface

    if not (module._supports_attention_backend and module.config._attn_implementation == "sdpa"):
        return False
    usual = AttentionInterface()["sdpa"]

    def attention(
        layer: Any, queries: Tensor, keys: Tensor, values: Tensor, attention_mask: Any, **options: Any
    ) -> Any:
        if (each := flat_pass()) is None:
            return usual(layer, queries, keys, values, attention_mask, **options)
        if any(options.get(option) is not None for option in ("softcap", "s_aux", "position_bias")):
            raise UnusualAttention
        return each.attend(queries, keys, values, attention_mask, options.get("scaling")), None

    AttentionInterface.register(_ATTENTION, attention)
    AttentionMaskInterface.register(_ATTENTION, AttentionMaskInterface()["sdpa"])
    module.config._attn_implementation = _ATTENTION
    return True
