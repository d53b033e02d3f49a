"""A key-value cache that is written in place, each row at a position of its own."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

Changes = Mapping[int, tuple[Tensor, Tensor]]
"""Per layer, what to add to the keys and to the values of each row's latest positions: `[rows, heads, n, width]`."""


class RowCache:
    """What transformers' attention layers call `update` on. `aim` says where the next pass writes."""

    is_compileable = False

    def __init__(self, rows: int, capacity: int) -> None:
        self.rows, self.capacity = rows, capacity
        self.buffers: dict[int, tuple[Tensor, Tensor]] = {}
        """Per layer, keys and values `[rows, heads, capacity, width]`."""

    def aim(self, slots: slice, positions: Tensor, span: int, changes: Changes | None = None) -> None:
        """The next pass is for these rows, at `positions` `[rows, tokens]`, and attends over `span` positions.

        With `changes`, it works on changed copies and leaves the cache as it was.
        """
        self._slots, self._positions, self._span, self._changes = slots, positions, span, changes
        self._index = torch.arange(len(positions), device=positions.device)[:, None]

    def update(self, keys: Tensor, values: Tensor, layer: int, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        if layer not in self.buffers:
            self.buffers[layer] = self._blank(keys), self._blank(values)
        seen = [buffer[self._slots, :, : self._span] for buffer in self.buffers[layer]]
        for part, new in enumerate((keys, values)):
            if self._changes is not None and layer < min(self._changes):
                continue  # below every change, the cache already holds what this pass computes
            if self._changes is not None or len(self._index) > 1:
                if self._changes is not None:
                    seen[part] = seen[part].clone()
                seen[part][self._index, :, self._positions] = new.transpose(1, 2)
            else:
                seen[part][:, :, self._span - new.shape[2] :] = new
            if self._changes is not None and layer in self._changes:
                seen[part] = self._changed(seen[part], self._changes[layer][part])
        return tuple(seen)

    def _changed(self, seen: Tensor, change: Tensor) -> Tensor:
        places = self._positions + torch.arange(1 - change.shape[2], 1, device=change.device)
        change = change * (places >= 0)[:, None, :, None]
        return seen.scatter_add_(2, places.clamp(min=0)[:, None, :, None].expand_as(change), change)

    def _blank(self, like: Tensor) -> Tensor:
        return like.new_zeros(self.rows, like.shape[1], self.capacity, like.shape[3])

    def grow(self, capacity: int) -> None:
        used, self.capacity = self.capacity, capacity
        for layer, (keys, values) in self.buffers.items():
            self.buffers[layer] = self._blank(keys), self._blank(values)
            for new, old in zip(self.buffers[layer], (keys, values), strict=True):
                new[:, :, :used] = old

    def get_seq_length(self, layer: int = 0) -> int:
        return self._span - self._positions.shape[1]
