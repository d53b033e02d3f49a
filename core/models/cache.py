"""Where keys, values and hidden states are held.

A row and its forks are a *family*. A family has one place in each buffer, where each token has a *slot*. A row is
a list of slots, so forks share the slots of their common tokens, and attention reads those once for the whole family.
"""

from collections.abc import Hashable, Iterable, Mapping
from itertools import count

import numpy as np
import torch
from attrs import define, field
from numpy.typing import NDArray
from torch import Tensor

PAGE = 64
"""Attention reads a family's slots in multiples of this."""
_ROOM = 128
"""The slots that are added beyond those needed, when the buffers grow."""
Name = tuple[int, str]
"""Of a buffer: `(block, "keys")`, `(block, "values")` or `HIDDEN`."""
HIDDEN = (0, "hidden states")


@define(eq=False)
class Row:
    family: int
    tokens: list[int] = field(factory=list)
    slots: NDArray[np.int64] = field(factory=lambda: np.zeros(0, np.int64))
    """The slot of each token, rising."""


def whole_pages(slots: int) -> int:
    return -(-slots // PAGE) * PAGE


class Cache:
    """With `small`, values are held in 16 bits. Keys never are, since attention magnifies their errors."""

    def __init__(self, device: torch.device, small: bool = False) -> None:
        self.device, self._is_small = device, small
        self.rows: dict[Hashable, Row] = {}
        self.buffers: dict[Name, Tensor] = {}
        """Each is `[families, heads, slots, width]`."""
        self._families = self._slots = 0
        self._used: dict[int, int] = {}
        """Per family, the first slot that is free."""
        self._untidy: set[int] = set()
        """Families that may have slots which no row uses."""

    def add(self, key: Hashable) -> Row:
        """An empty row in a family of its own, in place of any row under this key."""
        self.drop(key)
        taken = {row.family for row in self.rows.values()}
        family = next(family for family in count() if family not in taken)
        self.rows[key], self._used[family] = Row(family), 0
        return self.rows[key]

    def drop(self, key: Hashable) -> None:
        if key in self.rows:
            self._untidy.add(self.rows.pop(key).family)

    def fork(self, source: Row, key: Hashable) -> None:
        if key in self.rows:
            self._untidy.add(self.rows[key].family)
        self.rows[key] = Row(source.family, list(source.tokens), source.slots)

    def cut(self, row: Row, length: int) -> None:
        if length < len(row.tokens):
            del row.tokens[length:]
            row.slots = row.slots[:length]
            self._untidy.add(row.family)

    def copy(self, source: Row, length: int, key: Hashable) -> Row:
        """Start a family, with a copy of a row's first tokens."""
        row = self.add(key)
        self.extend({row: source.tokens[:length]})
        self._move(source.family, source.slots[:length], row.family, 0)
        return row

    def relatives(self, family: int) -> list[Row]:
        return [row for row in self.rows.values() if row.family == family]

    def extend(self, new: Mapping[Row, list[int]]) -> None:
        """Give slots to more tokens. Relatives that go on from one slot with the same token get the same slot."""
        for family in self._untidy & {row.family for row in new}:
            self._tidy(family)
        given: dict[tuple[int, int, int], int] = {}
        for row, tokens in new.items():
            slots = [int(row.slots[-1]) if row.tokens else -1]
            for token in tokens:
                slots.append(given.setdefault((row.family, slots[-1], token), self._used[row.family]))
                self._used[row.family] = max(self._used[row.family], slots[-1] + 1)
            row.tokens += tokens
            row.slots = np.concatenate([row.slots, np.array(slots[1:], np.int64)])
        self._make_room(max(self._used) + 1, max(self._used.values()))

    def write(self, name: Name, families: Tensor | int, slots: Tensor | int, new: Tensor) -> Tensor:
        """Put `new`, `[…, heads, width]`, at these places. Returns the whole buffer."""
        if name not in self.buffers:
            self.buffers[name] = self._blank(name, *new.shape[-2:])
        buffer = self.buffers[name]
        buffer[families, :, slots] = new.to(buffer.dtype)
        return buffer

    def index(self, numbers: Iterable[int] | NDArray[np.int64]) -> Tensor:
        array = numbers if isinstance(numbers, np.ndarray) else np.fromiter(numbers, np.int64)
        return torch.from_numpy(array).to(self.device)

    def _tidy(self, family: int) -> None:
        """Close the gaps that dropped tokens left."""
        rows = self.relatives(family)
        live = np.unique(np.concatenate([row.slots for row in rows]))
        in_place = int((live == np.arange(len(live))).sum())
        if in_place < len(live):
            self._move(family, live[in_place:], family, in_place)
            for row in rows:
                row.slots = np.searchsorted(live, row.slots)
        self._used[family] = len(live)
        self._untidy.remove(family)

    def _move(self, origin: int, slots: NDArray[np.int64], target: int, start: int) -> None:
        index = self.index(slots)
        for buffer in self.buffers.values():
            buffer[target, :, start : start + len(slots)] = buffer[origin][:, index]

    def _make_room(self, families: int, slots: int) -> None:
        if families <= self._families and slots <= self._slots:
            return
        if slots > self._slots:
            self._slots = whole_pages(slots + _ROOM)
        if families > self._families:  # doubling, so that documents which arrive one by one are seldom copied
            self._families = max(families, 2 * self._families)
        in_use = {row.family for row in self.rows.values()}
        for name, old in self.buffers.items():
            self.buffers[name] = self._blank(name, old.shape[1], old.shape[3])
            for family in in_use.intersection(range(len(old))):
                self.buffers[name][family, :, : old.shape[2]] = old[family]

    def _blank(self, name: Name, heads: int, width: int) -> Tensor:
        if self.device.type != "cpu":
            return torch.zeros(self._families, heads, self._slots, width, device=self.device)
        # numpy's zeros take no memory or time until they are written.
        if name[1] == "keys":  # each channel's slots lie side by side, as attention on a CPU reads them
            return torch.from_numpy(np.zeros((self._families, heads, width, self._slots), np.float32)).mT
        dtype = np.float16 if self._is_small and name[1] == "values" else np.float32
        return torch.from_numpy(np.zeros((self._families, heads, self._slots, width), dtype))
