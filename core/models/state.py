"""The decode state: one object that owns the cache, masks, positions and rows."""

from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from sctg.core.models.cache import Changes, RowCache
from sctg.core.models.model import LanguageModel
from sctg.core.models.precision import at_precision

_ROOM = 128
"""The cache grows by so many positions at a time: a full one takes 75 MB a row with GPT-2."""
K = TypeVar("K", bound=Hashable)


class DecodeState:
    """Up to `rows` token sequences, each under a key of your choice, and what the model makes of them.

    Token ids are the truth: `sync` brings the cache in line with any sequences, redoing only what differs.
    """

    def __init__(self, lm: LanguageModel, rows: int, precision: str = "fp32", layers: Sequence[int] = ()) -> None:
        self.lm, self.layers = lm, list(layers)
        self._stepper = at_precision(lm, precision)
        self._cache = RowCache(rows, min(lm.context, _ROOM))
        self._hidden = torch.zeros(rows, self._cache.capacity, 0, device=lm.device)
        self.keys: list[Any] = []
        """Every row that it holds."""
        self._tokens: dict[Hashable, list[int]] = {}
        self._logits: Tensor | None = None
        self._depth = 0
        self._below: list[Any] = []
        """The last step's outputs from the `_depth` blocks below those that `perturbed` changes."""
        self.last_hidden = self._hidden[:0, 0]
        """`[rows, layers · width]`, after the last step."""
        self.rows: list[Any] = []
        """The keys of the last `sync`, in the order of the tensors that the state returns."""

    def tokens(self, key: Hashable) -> list[int]:
        """A copy of the tokens that the cache holds for a row."""
        return list(self._tokens.get(key, ()))

    def shared(self, key: Hashable, tokens: Sequence[int]) -> int:
        """How many of these tokens the row holds already."""
        held = self._tokens.get(key, ())
        pairs = enumerate(zip(held, tokens, strict=False))
        return next((index for index, (ours, theirs) in pairs if ours != theirs), min(len(held), len(tokens)))

    def arrange(self, keys: Sequence[K]) -> list[K]:
        """The order of these rows that costs least to `sync`."""
        front = {slot: key for slot, key in enumerate(self.keys[: len(keys)]) if key in keys}
        others = iter([key for key in keys if key not in front.values()])
        return [front[slot] if slot in front else next(others) for slot in range(len(keys))]

    def sync(self, sequences: Mapping[K, list[int]]) -> Tensor:
        """Make these rows hold these tokens, and return their next-token logits, `[rows, vocabulary]`.

        Rows that are left out keep their place and cost nothing. Do not change the result in place.
        """
        keys = list(sequences)
        is_current = keys == self.rows == self.keys[: len(keys)] and all(
            self._tokens[key] == tokens for key, tokens in sequences.items()
        )
        if self._logits is None or not is_current:
            for slot, key in enumerate(keys):
                self.hold(key, sequences[key][:-1])
                self._move(key, slot)
            self.rows = keys
            self._logits = self.step([tokens[-1] for tokens in sequences.values()])
        return self._logits

    def step(self, tokens: Sequence[int]) -> Tensor:
        """Append one token to each of `rows` in one pass, and return the next logits."""
        held = [self._tokens[key] for key in self.rows]
        self._below = []
        with torch.no_grad(), self._stepper.replaying(self._below, self._depth):
            logits, self.last_hidden = self._run(
                self._stepper, 0, [[token] for token in tokens], [len(row) for row in held]
            )
        for row, token in zip(held, tokens, strict=True):
            row.append(token)
        self._logits = logits[:, 0]
        return self._logits

    def hold(self, key: Hashable, tokens: list[int]) -> None:
        """Make one row's cache hold `tokens`: cut back to the common prefix, then read the rest in one pass."""
        if key not in self._tokens:
            if len(self.keys) == self._cache.rows:
                raise ValueError(f"the state has room for {self._cache.rows} rows")
            self.keys.append(key)
            self._tokens[key] = []
        if self._tokens[key] != tokens:
            self.rewind(key, self.shared(key, tokens))
            if tokens and not self._tokens[key] and self._stepper is not self.lm:
                self._extend(key, tokens[:1], logits=False)
            if new := tokens[len(self._tokens[key]) :]:
                self._extend(key, new, logits=False)

    def surprisals(self, key: Hashable, tokens: list[int], last: int) -> Tensor:
        """−log p of the `last` tokens of a sequence, reusing what the row holds of those before them."""
        self.hold(key, tokens[: -last - 1])
        logits = self._extend(key, tokens[-last - 1 : -1], logits=True)
        return torch.nn.functional.cross_entropy(
            logits, logits.new_tensor(tokens[-last:], dtype=torch.long), reduction="none"
        )

    @torch.no_grad()
    def _extend(self, key: Hashable, tokens: list[int], logits: bool) -> Tensor:
        held = self._tokens[key]
        lm = self._stepper if held else self.lm  # the first token's states are too large for a small number format
        output, _ = self._run(lm, self.keys.index(key), [tokens], [len(held)], logits=logits)
        held += tokens
        self._logits = None
        return output[0]

    def rewind(self, key: Hashable, length: int) -> None:
        """Forget all but a row's first `length` tokens."""
        del self._tokens[key][length:]
        self._logits = None

    def fork(self, source: Hashable, key: Hashable) -> None:
        """Make row `key` a copy of row `source`, copying only the positions where they differ."""
        self.hold(key, self.tokens(key))
        span = slice(self.shared(key, self._tokens[source]), len(self._tokens[source]))
        origin, target = self.keys.index(source), self.keys.index(key)
        for buffer in self._buffers():
            buffer[target, ..., span, :] = buffer[origin, ..., span, :]
        self._tokens[key], self._logits = self.tokens(source), None

    def keep(self, keys: Container[Any]) -> None:
        """Free the places of all other rows."""
        for key in [key for key in self.keys if key not in keys]:
            self._tokens[key] = []
            self._move(key, len(self.keys) - 1)
            del self.keys[-1], self._tokens[key]
            self._logits = None

    def hidden(self, key: Hashable) -> Tensor:
        """A view of a row's hidden states at `layers`, `[tokens, layers · width]`."""
        return self._hidden[self.keys.index(key), : len(self._tokens[key])]

    def hidden_at(self, rows: Sequence[int], back: Sequence[int]) -> Tensor:
        """`[n, layers · width]`: for each index into `rows`, the state so many tokens before the row's last."""
        return self._hidden[
            rows, [len(self._tokens[self.rows[row]]) - 1 - gap for row, gap in zip(rows, back, strict=True)]
        ]

    def no_changes(self, layers: Sequence[int], window: int) -> dict[int, tuple[Tensor, Tensor]]:
        """Zero changes for `perturbed`, to the last `window` positions in these blocks (counted from 0)."""

        def zeros(buffer: Tensor) -> Tensor:
            return buffer.new_zeros(len(self.rows), buffer.shape[1], window, buffer.shape[3]).requires_grad_()

        return {
            layer: (zeros(keys), zeros(values))
            for layer, (keys, values) in self._cache.buffers.items()
            if layer in layers
        }

    def perturbed(self, changes: Changes) -> tuple[Tensor, Tensor]:
        """Redo the last step with changed keys and values, differentiably, and leave the state as it was.

        Returns logits `[rows, vocabulary]` and hidden states `[rows, layers · width]`.
        """
        held = [self._tokens[key] for key in self.rows]
        if self._depth != min(changes):
            self._depth, self._below = min(changes), []
        tokens, starts = [row[-1:] for row in held], [len(row) - 1 for row in held]
        with self._stepper.replaying(self._below, self._depth):
            logits, hidden = self._run(self._stepper, 0, tokens, starts, changes=changes)
        return logits[:, 0], hidden

    def _run(
        self,
        lm: LanguageModel,
        first: int,
        tokens: list[list[int]],
        starts: list[int],
        logits: bool = True,
        changes: Changes | None = None,
    ) -> tuple[Tensor, Tensor]:
        """One pass over the adjacent slots from `first`, each with `tokens` going at its own start."""
        slots, span = slice(first, first + len(tokens)), max(starts) + len(tokens[0])
        self._make_room(span)
        positions = torch.tensor([range(start, start + len(tokens[0])) for start in starts], device=lm.device)
        mask = torch.where(torch.arange(span, device=lm.device) > positions[:, None, :, None], -torch.inf, 0.0)
        self._cache.aim(slots, positions, span, changes)
        with lm.tapping(self.layers) as states:
            output = (lm.module if logits else lm.module.base_model)(
                input_ids=torch.tensor(tokens, device=lm.device),
                position_ids=positions,
                attention_mask=mask,
                cache=self._cache,
                use_cache=True,
            )
        hidden = torch.cat(states, -1) if states else self._hidden[slots, :1]
        if states and changes is None:
            if not self._hidden.shape[-1]:
                self._hidden = hidden.new_zeros(*self._hidden.shape[:2], hidden.shape[-1])
            self._hidden[slots][torch.arange(len(tokens))[:, None], positions] = hidden
        return output[0], hidden[:, -1]

    def _make_room(self, span: int) -> None:
        if span > self.lm.context:
            raise ValueError(f"{span} tokens do not fit the context of {self.lm.context}")
        if span > self._cache.capacity:
            capacity = min(self.lm.context, span + _ROOM)
            self._hidden = torch.nn.functional.pad(self._hidden, (0, 0, 0, capacity - self._cache.capacity))
            self._cache.grow(capacity)

    def _buffers(self) -> list[Tensor]:
        return [self._hidden, *(buffer for pair in self._cache.buffers.values() for buffer in pair)]

    def _move(self, key: Hashable, slot: int) -> None:
        """Swap slots. Running rows sit side by side at the front, so that attention reads views, not copies."""
        origin, other = self.keys.index(key), self.keys[slot]
        if origin != slot:
            ours, theirs = self._tokens[key], self._tokens[other]
            span = slice(0, max(len(ours), len(theirs)))
            for buffer in self._buffers():
                spare = buffer[slot, ..., span, :].clone()
                buffer[slot, ..., span, :] = buffer[origin, ..., span, :]
                buffer[origin, ..., span, :] = spare
            self.keys[origin], self.keys[slot] = other, key
