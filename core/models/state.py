"""The decode state: one object that owns the cache, masks, positions and rows."""

from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from sctg.core.models.cache import HIDDEN, Cache, Row
from sctg.core.models.model import LanguageModel
from sctg.core.models.passes import Changes, FamilyPass, Pass, RowPass, UnusualAttention
from sctg.core.models.precision import at_precision
from sctg.core.models.taps import Taps

K = TypeVar("K", bound=Hashable)

_FEW = 8
"""So many new tokens of a row go into the step's own pass. More are read first, as a prompt."""
_WORTH_COPYING = 32
"""A prefix this long is copied from another row that holds it, rather than read."""
_PASS = 512
"""A pass takes no more prompts once it has this many tokens."""


class DecodeState:
    """Up to `rows` token sequences, each under a key of your choice, and what the model makes of them.

    Token ids are the truth: `sync` brings the cache in line with any sequences, redoing only what differs.
    It keeps the hidden states after these numbers of blocks, `layers`. Without `logits`, no block above them runs,
    and the logits that it returns are empty, `[rows, 0]`.
    """

    def __init__(
        self, lm: LanguageModel, rows: int, precision: str = "fp32", layers: Sequence[int] = (), logits: bool = True
    ) -> None:
        if not (logits or layers):
            raise ValueError("a state without logits needs layers")
        self.lm, self.layers = lm, list(layers)
        self._stepper = at_precision(lm, precision)
        self._limit, self._has_logits = rows, logits
        self._depth = len(lm.blocks) if logits else max(layers)
        self._cache = Cache(lm.device, small=precision != "fp32")
        self._logits: Tensor | None = None
        self._unchanged = 0
        """The number of blocks below those that `perturbed` changes."""
        self._last: dict[int, Tensor] = {}
        """The last step's states by layer, `[rows, width]`."""
        self.last_hidden = torch.zeros(0, 0, device=lm.device)
        """`[rows, layers · width]`, after the last step."""
        self.rows: list[Any] = []
        """The keys of the last `sync`, in the order of the tensors that the state returns."""

    @property
    def keys(self) -> list[Any]:
        """Every row that it holds."""
        return list(self._cache.rows)

    def tokens(self, key: Hashable) -> list[int]:
        """A copy of the tokens that the cache holds for a row."""
        return list(self._cache.rows[key].tokens) if key in self._cache.rows else []

    def shared(self, key: Hashable, tokens: Sequence[int]) -> int:
        """How many of these tokens the row holds already."""
        return _common(self._cache.rows[key].tokens, list(tokens)) if key in self._cache.rows else 0

    def arrange(self, keys: Sequence[K]) -> list[K]:
        """The order of these rows that costs least to `sync`. Every order costs the same."""
        return list(keys)

    def sync(self, sequences: Mapping[K, list[int]]) -> Tensor:
        """Make these rows hold these tokens, and return their next-token logits, `[rows, vocabulary]`.

        Rows that are left out keep their tokens and cost nothing. Do not change the result in place.
        """
        rows = self._cache.rows
        is_same = self._logits is not None and list(sequences) == self.rows
        if self._logits is not None and is_same and all(rows[key].tokens == sequences[key] for key in sequences):
            return self._logits
        held = {key: self._cut(key, tokens[:-1]) for key, tokens in sequences.items()}
        self._read({key: tokens[:-1] for key, tokens in sequences.items() if len(tokens) - held[key] > _FEW})
        self.rows = list(sequences)
        return self._step({rows[key]: tokens[len(rows[key].tokens) :] for key, tokens in sequences.items()})

    def step(self, tokens: Sequence[int]) -> Tensor:
        """Append one token to each of `rows` in one pass, and return the next logits."""
        return self._step({self._cache.rows[key]: [token] for key, token in zip(self.rows, tokens, strict=True)})

    def hold(self, key: Hashable, tokens: list[int]) -> None:
        """Make one row's cache hold `tokens`: cut back to the common prefix, then read the rest in one pass."""
        if self._cut(key, tokens) < len(tokens):
            self._read({key: tokens})

    def surprisals(self, key: Hashable, tokens: list[int], last: int) -> Tensor:
        """−log p of the `last` tokens of a sequence, reusing what the row holds of those before them."""
        return self.all_surprisals({key: (tokens, last)})[0]

    def all_surprisals(self, sequences: Mapping[K, tuple[list[int], int]]) -> list[Tensor]:
        """`surprisals` for several rows at once, each with its tokens and its `last`."""
        starts = {key: tokens[: -last - 1] for key, (tokens, last) in sequences.items()}
        self._read({key: tokens for key, tokens in starts.items() if self._cut(key, tokens) < len(tokens)})
        new = {self._cache.rows[key]: tokens[-last - 1 : -1] for key, (tokens, last) in sequences.items()}
        lasts = [last for _, last in sequences.values()]
        logits, _ = self._append(new, max(lasts))
        targets = self._cache.index(token for tokens, last in sequences.values() for token in tokens[-last:])
        return list(torch.nn.functional.cross_entropy(logits, targets, reduction="none").split(lasts))

    def rewind(self, key: Hashable, length: int) -> None:
        """Forget all but a row's first `length` tokens."""
        self._cache.cut(self._cache.rows[key], length)
        self._logits = None

    def fork(self, source: Hashable, key: Hashable) -> None:
        """Make row `key` another continuation of row `source`. The two share the memory and work of their prefix.

        Rows that only start alike, such as documents under one system prompt, need no fork: `sync` copies that start.
        """
        self._check_room(key)
        self._cache.fork(self._cache.rows[source], key)
        self._logits = None

    def keep(self, keys: Container[Any]) -> None:
        """Free the places of all other rows."""
        for key in [key for key in self.keys if key not in keys]:
            self._cache.drop(key)
            self._logits = None

    def hidden(self, key: Hashable) -> Tensor:
        """A row's hidden states at `layers`, `[tokens, layers · width]`."""
        row = self._cache.rows[key]
        if HIDDEN not in self._cache.buffers or not row.tokens:
            return self.last_hidden.new_zeros(len(row.tokens), len(self.layers) * self.lm.embeddings.shape[1])
        return self._cache.buffers[HIDDEN][row.family, 0].index_select(0, self._cache.index(row.slots))

    def hidden_at(self, rows: Sequence[int], back: Sequence[int]) -> Tensor:
        """`[n, layers · width]`: for each index into `rows`, the state so many tokens before the row's last."""
        if not self.layers:
            return self.last_hidden.new_zeros(len(rows), 0)
        found = [self._cache.rows[self.rows[row]] for row in rows]
        slots = self._cache.index(row.slots[-1 - gap] for row, gap in zip(found, back, strict=True))
        return self._cache.buffers[HIDDEN][self._cache.index(row.family for row in found), 0, slots]

    def no_changes(self, layers: Sequence[int], window: int) -> dict[int, tuple[Tensor, Tensor]]:
        """Zero changes for `perturbed`, to the last `window` positions in these blocks (counted from 0)."""

        def zeros(buffer: Tensor) -> Tensor:
            shape = len(self.rows), buffer.shape[1], window, buffer.shape[3]
            return torch.zeros(shape, device=buffer.device, requires_grad=True)

        buffers = self._cache.buffers
        return {
            block: (zeros(buffers[block, "keys"]), zeros(buffers[block, "values"]))
            for block in layers
            if (block, "keys") in buffers
        }

    def perturbed(self, changes: Changes) -> tuple[Tensor, Tensor]:
        """Redo the last step with changed keys and values, differentiably, and leave the state as it was.

        Returns logits `[rows, vocabulary]` and hidden states `[rows, layers · width]`.
        """
        self._unchanged = min(changes)
        known = {layer: state[:, None] for layer, state in self._last.items() if layer <= self._unchanged}
        taps = Taps(self.layers, known=known)
        with taps.applied():
            rows = [self._cache.rows[key] for key in self.rows]
            logits = RowPass(self._cache, rows, 1, changes).run(self._stepper.module).logits[:, 0]
        return logits, self._joined(taps.states)[:, 0] if self.layers else logits[:, :0]

    def _check_room(self, key: Hashable) -> None:
        if key not in self._cache.rows and len(self._cache.rows) == self._limit:
            raise ValueError(f"the state has room for {self._limit} rows")

    def _cut(self, key: Hashable, tokens: list[int]) -> int:
        """Cut a row, which may be new, back to what it holds of these tokens. Returns that length."""
        self._check_room(key)
        row = self._cache.rows.get(key) or self._cache.add(key)
        if (length := _common(row.tokens, tokens)) < len(row.tokens):
            self.rewind(key, length)
        return length

    def _read(self, prompts: Mapping[Any, list[int]]) -> None:
        """Make rows hold prompts that they hold the start of, in as few passes as is safe for memory."""
        rows, waiting = self._cache.rows, dict[Row, list[int]]()

        def flush() -> None:
            if waiting:
                self._append({row: tokens[len(row.tokens) :] for row, tokens in waiting.items()}, 0)
                waiting.clear()

        for key, tokens in prompts.items():
            row = rows[key]
            if any(other.family == row.family and theirs == tokens for other, theirs in waiting.items()):
                waiting[row] = tokens  # a fork that reads the same prompt costs nothing
                continue
            held = max(_common(other.tokens, tokens) for other in rows.values())
            is_full = sum(len(theirs) - len(other.tokens) for other, theirs in waiting.items()) >= _PASS
            if is_full or any(_common(theirs, tokens) >= held + _WORTH_COPYING for theirs in waiting.values()):
                flush()
            self._borrow(key, tokens)
            if len(rows[key].tokens) < len(tokens):
                waiting[rows[key]] = tokens
        flush()

    def _borrow(self, key: Hashable, tokens: list[int]) -> None:
        """Take the start of these tokens from whichever row holds most of them, if that saves enough reading."""
        rows = self._cache.rows
        source = max(rows.values(), key=lambda other: _common(other.tokens, tokens))
        if (length := _common(source.tokens, tokens)) < len(rows[key].tokens) + _WORTH_COPYING:
            return
        if source.family == rows[key].family:
            self._cache.fork(source, key)
        else:
            self._cache.copy(source, length, key)
        self.rewind(key, length)

    def _step(self, new: Mapping[Row, list[int]]) -> Tensor:
        self._logits, self._last = self._append(new, 1, is_prompt=False)
        self.last_hidden = self._joined(self._last) if self.layers else self._logits[:, :0]
        return self._logits

    def _joined(self, states: Mapping[int, Tensor]) -> Tensor:
        return torch.cat([states[layer] for layer in sorted(self.layers)], -1)

    @torch.no_grad()
    def _append(
        self, new: Mapping[Row, list[int]], last: int, is_prompt: bool = True
    ) -> tuple[Tensor, dict[int, Tensor]]:
        """Add tokens to rows. Returns logits and states by layer for the `last` tokens of each, `[rows · last, …]`."""
        if (longest := max(len(row.tokens) + len(tokens) for row, tokens in new.items())) > self.lm.context:
            raise ValueError(f"{longest} tokens do not fit the context of {self.lm.context}")
        self._logits, before = None, {row: len(row.tokens) for row in new}
        self._cache.extend(new)
        try:
            return self._fill({row: len(tokens) for row, tokens in new.items()}, last, is_prompt)
        except BaseException:  # no row may claim tokens whose keys were never written
            for row, length in before.items():
                self._cache.cut(row, length)
            raise

    def _fill(self, counts: dict[Row, int], last: int, is_prompt: bool) -> tuple[Tensor, dict[int, Tensor]]:
        """Work out the newest `counts` tokens of some rows."""
        layers = {*self.layers, self._unchanged} - {0}
        order = list(counts)
        found: list[tuple[list[Row], Tensor, dict[int, Tensor]]] = []
        """Results for some of the wanted tokens: the row of each, their logits, and their states."""
        for row in order if self._stepper is not self.lm else ():
            if counts[row] == len(row.tokens):
                logits, states = self._open(row)
                counts[row] -= 1
                if counts[row] < last:
                    found.append(([row], logits, {layer: states[layer] for layer in layers}))
        counts = {row: count for row, count in counts.items() if count}
        if counts and self._stepper.shares_attention:
            try:
                found.append(self._run(FamilyPass(self._cache, counts, is_prompt), layers, last))
                counts = {}
            except UnusualAttention:
                self._stepper.shares_attention = False
        for count in sorted(set(counts.values())):
            rows = [row for row in counts if counts[row] == count]
            found.append(self._run(RowPass(self._cache, rows, count), layers, last))
        if not last:
            return self.last_hidden[:0], {}
        numbers = {row: number for number, row in enumerate(order)}
        owners = [numbers[row] for rows, _, _ in found for row in rows]
        if len(found) == 1 and owners == sorted(owners):
            return found[0][1:]
        index = self._cache.index(sorted(range(len(owners)), key=owners.__getitem__))
        states = {layer: torch.cat([part[layer] for _, _, part in found])[index] for layer in layers}
        return torch.cat([logits for _, logits, _ in found])[index], states

    def _open(self, row: Row) -> tuple[Tensor, dict[int, Tensor]]:
        """Store the exact results for a row's first token, and return its logits and states."""
        opening = self.lm.opening(row.tokens[0])
        slot, states = int(row.slots[0]), dict(enumerate(opening.states[:, None], 1))
        for block, (keys, values) in enumerate(opening.keys_and_values[: self._depth]):
            self._cache.write((block, "keys"), row.family, slot, keys[0, :, 0])
            self._cache.write((block, "values"), row.family, slot, values[0, :, 0])
        if self.layers:
            self._cache.write(HIDDEN, row.family, slot, self._joined(states))
        return opening.logits[None, : None if self._has_logits else 0], states

    def _run(self, each: Pass, layers: set[int], last: int) -> tuple[list[Row], Tensor, dict[int, Tensor]]:
        wanted = [(row, place) for row, places in each.places.items() for place in places[::-1][:last][::-1]]
        index = self._cache.index(place for _, place in wanted)
        has_logits, length = self._has_logits and last > 0, each.ids.shape[1]
        taps = Taps(layers, None if has_logits else self._depth, chosen=(index // length, index % length))
        logits = self.last_hidden.new_zeros(len(index), 0)
        with taps.applied():
            logits = each.run(self._stepper.module).logits[0]
        if self.layers:
            each.write(HIDDEN, self._joined(taps.states)[..., None, :])
        states = {layer: state.flatten(0, 1)[index] for layer, state in taps.states.items()}
        return [row for row, _ in wanted], logits, states


def _common(ours: list[int], theirs: list[int]) -> int:
    """The length of the common prefix."""
    length = min(len(ours), len(theirs))
    if ours[:length] == theirs[:length]:
        return length
    return next(index for index in range(length) if ours[index] != theirs[index])
