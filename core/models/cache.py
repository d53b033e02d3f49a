"""Where keys, values and hidden states are held.

Each token has a *slot* in the buffers, and a row is a list of slots. Rows that start alike share the slots of their
common tokens, whether they are candidates for one sentence or documents under one system prompt.
"""

from array import array
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
import torch
from attrs import define, field
from numpy.typing import NDArray
from torch import Tensor

from sctg.core.models.compiled.scalars import HAS_HALVES

_ROOM = 256
"""The fewest slots that are added when the buffers grow."""
Name = tuple[int, str]
"""Of a buffer: `(block, "keys")`, `(block, "values")` or `HIDDEN`."""
HIDDEN = (0, "hidden states")


@define(eq=False)
class Row:
    tokens: list[int] = field(factory=list)
    slots: "array[int]" = field(factory=lambda: array("q"))
    """The slot of each token."""

    def copy(self) -> "Row":
        """The two share their slots."""
        return Row(self.tokens[:], self.slots[:])


class Cache:
    """With `small`, keys and values are held in fp16. Attention would magnify the coarser rounding of bf16."""

    def __init__(self, device: torch.device, small: bool = False) -> None:
        self.device, self._is_small = device, small and (HAS_HALVES or device.type != "cpu")
        self.rows: dict[Hashable, Row] = {}
        self.guesses: list[Row] = []
        """Rows that have no key, but whose slots are in use too."""
        self.buffers: dict[Name, Tensor] = {}
        """Each is `[heads, slots, width]`."""
        self._size = 0
        self._free: list[int] = []
        """Slots that are known to be free, the lowest last."""

    def fork(self, source: Row, key: Hashable) -> Row:
        """Put a copy of `source` under this key."""
        self.rows[key] = source.copy()
        return self.rows[key]

    def cut(self, row: Row, length: int) -> None:
        del row.tokens[length:], row.slots[length:]

    def extend(self, new: Mapping[Row, list[int]]) -> None:
        """Give slots to more tokens. Rows that go on from one slot with the same token get the same slot."""
        self._make_room(sum(map(len, new.values())))
        given: dict[tuple[int, int], int] = {}
        for row, tokens in new.items():
            for token in tokens:
                step = row.slots[-1] if row.slots else -1, token
                if step not in given:
                    given[step] = self._free.pop()
                row.slots.append(given[step])
            row.tokens += tokens

    def buffer(self, name: Name, heads: int, width: int) -> Tensor:
        """The buffer of this name, which is made on first use."""
        if name not in self.buffers:
            self.buffers[name] = self._blank(name, heads, width)
        return self.buffers[name]

    def write(self, name: Name, slots: Tensor, new: Tensor) -> None:
        """Put `new`, `[tokens, heads, width]`, in these slots."""
        buffer = self.buffer(name, *new.shape[1:])
        buffer.index_copy_(1, slots, new.transpose(0, 1).to(buffer.dtype))

    def index(self, numbers: Iterable[int] | NDArray[np.int64]) -> Tensor:
        found = numbers if isinstance(numbers, np.ndarray) else np.fromiter(numbers, np.int64)
        return torch.from_numpy(found).to(self.device)

    def table(self, rows: Sequence[Row]) -> Tensor:
        """`[rows, most tokens]`: each row's slots, padded with its first."""
        table = np.empty((len(rows), max(len(row.slots) for row in rows)), np.int64)
        for line, row in zip(table, rows, strict=True):
            line[: len(row.slots)], line[len(row.slots) :] = row.slots, row.slots[0]
        return self.index(table)

    def _make_room(self, wanted: int) -> None:
        """Collect the slots that no row uses any more, and grow the buffers if those are too few."""
        if len(self._free) >= wanted:
            return
        used = np.unique(np.concatenate([row.slots for row in [*self.rows.values(), *self.guesses]]))
        if (needed := len(used) + wanted) > 0.9 * self._size:
            self._size = needed + max(_ROOM, needed // 2)
            for name, old in self.buffers.items():
                self.buffers[name] = self._blank(name, old.shape[0], old.shape[2])
                self.buffers[name][:, : old.shape[1]] = old
        self._free = np.setdiff1d(np.arange(self._size), used, assume_unique=True)[::-1].tolist()

    def _blank(self, name: Name, heads: int, width: int) -> Tensor:
        dtype = torch.float16 if self._is_small and name != HIDDEN else torch.float32
        return blank((heads, self._size, width), dtype, self.device)


def blank(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    """An uninitialised tensor. On a CPU it comes from numpy, which asks the system for its quicker, large pages."""
    if device.type != "cpu":
        return torch.empty(shape, dtype=dtype, device=device)
    memory = torch.from_numpy(np.empty(int(np.prod(shape)) * dtype.itemsize + 64, np.uint8))
    start = -memory.data_ptr() % 64  # so that no vector straddles two cache lines
    return memory[start : start - 64].view(dtype).view(shape)
