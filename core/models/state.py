"""The decode state: one object that owns the cache, masks, positions and rows."""

from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from sctg.core.models.cache import HIDDEN, Row
from sctg.core.models.compiled.softmax import surprisals
from sctg.core.models.model import LanguageModel
from sctg.core.models.passes import Changes
from sctg.core.models.runner import Results, Runner, picked
from sctg.core.text.phrasing import common_start

K = TypeVar("K", bound=Hashable)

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
        self._runner, self._limit = Runner(lm, precision, layers, logits), rows
        self._cache = self._runner.cache
        self._latest = Results(torch.zeros(0, 0), {})
        self._guessed = self._latest
        """The results for the row that last had guesses, and then for each of those."""
        self._places: dict[Row, int] = {}
        """The rows that have not changed since the last step, with their places in its results."""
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
        return common_start(self._cache.rows[key].tokens, list(tokens)) if key in self._cache.rows else 0

    @property
    def spare_rows(self) -> int:
        """How many `guesses` are worth giving to `sync`. It is 0 unless the model is large and runs in int8."""
        return self._runner.spare_rows

    def is_guessed(self, tokens: list[int]) -> bool:
        """Whether `sync` would need no pass for a row with just these tokens."""
        return any(row.tokens == tokens for row in self._cache.guesses)

    def sync(self, sequences: Mapping[K, list[int]], guesses: Sequence[int] = ()) -> Tensor:
        """Make these rows hold these tokens, and return their next-token logits, `[rows, vocabulary]`.

        Rows that are left out keep their tokens and cost nothing. Do not change the result in place.
        For a single row, `guesses` are tokens that may come next. They are read in the same pass, and if one of them
        does come next, the following call needs no pass.
        """
        rows, self.rows = self._cache.rows, list(sequences)
        if len(sequences) == 1:
            self._use_guess(self.rows[0], sequences[self.rows[0]])
        changed = {
            key: tokens
            for key, tokens in sequences.items()
            if rows.get(key) not in self._places or rows[key].tokens != tokens
        }
        new = self._ready(changed, dict.fromkeys(changed, 1))
        if guesses and len(sequences) == len(new) == 1:
            self._read_with_guesses(*new.popitem(), guesses)
        return self._step(new)

    def step(self, tokens: Sequence[int]) -> Tensor:
        """Append one token to each of `rows` in one pass, and return the next logits."""
        return self._step({self._cache.rows[key]: [token] for key, token in zip(self.rows, tokens, strict=True)})

    def hold(self, key: Hashable, tokens: list[int]) -> None:
        """Make one row's cache hold `tokens`: cut back to the common prefix, then read the rest in one pass."""
        self._append(self._ready({key: tokens}, {key: 0}), {})

    def surprisals(self, key: Hashable, tokens: list[int], last: int) -> Tensor:
        """−log p of the `last` tokens of a sequence, reusing what the row holds of those before them."""
        return self.all_surprisals({key: (tokens, last)})[0]

    def all_surprisals(self, sequences: Mapping[K, tuple[list[int], int]]) -> list[Tensor]:
        """`surprisals` for several rows at once, each with its tokens and its `last`."""
        lasts = {key: last for key, (_, last) in sequences.items()}
        new = self._ready({key: tokens[:-1] for key, (tokens, _) in sequences.items()}, lasts)
        logits, _ = self._append(new, dict(zip(new, lasts.values(), strict=True)))
        targets = self._cache.index(token for tokens, last in sequences.values() for token in tokens[-last:])
        return list(surprisals(logits, targets).split(list(lasts.values())))

    def rewind(self, key: Hashable, length: int) -> None:
        """Forget all but a row's first `length` tokens."""
        if length < len((row := self._cache.rows[key]).tokens):
            self._cache.cut(row, length)
            self._places.pop(row, None)

    def fork(self, source: Hashable, key: Hashable) -> None:
        """Make row `key` hold what row `source` does. It takes no more memory, and nothing is read again."""
        self._check_room(key)
        self._cache.fork(self._cache.rows[source], key)

    def borrow(self, key: Hashable, tokens: list[int]) -> int:
        """Fork whichever row holds the longest start of these tokens, unless `key` itself does. Returns that length."""
        if key not in self._cache.rows:
            self._check_room(key)
            self._cache.fork(Row(), key)
        best = own = self._cache.rows[key]
        length = common_start(own.tokens, tokens)
        for other in self._cache.rows.values() if length < len(tokens) else ():
            could_be_longer = other.tokens[length : length + 1] == tokens[length : length + 1]
            if could_be_longer and (found := common_start(other.tokens, tokens)) > length:
                length, best = found, other
        if best is not own:
            self._cache.fork(best, key)
        return length

    def keep(self, keys: Container[Any]) -> None:
        """Free the places of all other rows."""
        for key in [key for key in self.keys if key not in keys]:
            del self._cache.rows[key]

    def hidden(self, key: Hashable) -> Tensor:
        """A row's hidden states at `layers`, `[tokens, layers · width]`."""
        row = self._cache.rows[key]
        if HIDDEN not in self._cache.buffers or not row.tokens:
            return self.last_hidden.new_zeros(len(row.tokens), len(self.layers) * self.lm.embeddings.shape[1])
        return self._cache.buffers[HIDDEN][0].index_select(0, self._cache.index(row.slots))

    def hidden_at(self, rows: Sequence[int], back: Sequence[int]) -> Tensor:
        """`[n, layers · width]`: for each index into `rows`, the state so many tokens before the row's last."""
        if not self.layers:
            return self.last_hidden.new_zeros(len(rows), 0)
        found = [self._cache.rows[self.rows[row]] for row in rows]
        slots = self._cache.index(row.slots[-1 - gap] for row, gap in zip(found, back, strict=True))
        return self._cache.buffers[HIDDEN][0].index_select(0, slots)

    def no_changes(self, layers: Sequence[int], window: int) -> dict[int, tuple[Tensor, Tensor]]:
        """Zero changes for `perturbed`, to the last `window` positions in these blocks (counted from 0)."""

        def zeros(buffer: Tensor) -> Tensor:
            shape = len(self.rows), buffer.shape[0], window, buffer.shape[2]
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
        results = self._runner.perturbed([self._cache.rows[key] for key in self.rows], self._latest, changes)
        return results.logits, self._runner.joined(results)

    def _check_room(self, key: Hashable) -> None:
        if key not in self._cache.rows and len(self._cache.rows) == self._limit:
            raise ValueError(f"the state has room for {self._limit} rows")

    def _read_with_guesses(self, row: Row, tokens: list[int], guesses: Sequence[int]) -> None:
        """Add tokens to a row, and in the same pass to copies of it that each go on with one guess."""
        fits = len(row.tokens) + len(tokens) < self.lm.context
        copies = {row.copy(): [*tokens, guess] for guess in guesses if fits}
        self._cache.guesses = list(copies)
        try:
            results = self._append({row: tokens} | copies, dict.fromkeys([row, *copies], 1))
        except BaseException:
            self._cache.guesses = []
            raise
        self._latest, self._guessed, self._places = results, results, {row: 0}

    def _use_guess(self, key: Hashable, tokens: list[int]) -> None:
        for place, guess in enumerate(self._cache.guesses, 1):
            if key in self._cache.rows and guess.tokens == tokens:
                self._latest, self._places = self._guessed, {self._cache.fork(guess, key): place}

    def _ready(self, sequences: Mapping[K, list[int]], fresh: Mapping[K, int]) -> dict[Row, list[int]]:
        """Make rows hold the starts of their sequences, and return what each still lacks, which fits one pass.

        A row's last `fresh` tokens are always among those, since their results are wanted.
        """
        waiting, size = dict[K, list[int]](), 0
        rows = self._cache.rows

        def lacking() -> dict[Row, list[int]]:
            return {rows[key]: tokens[len(rows[key].tokens) :] for key, tokens in waiting.items()}

        for key, tokens in sequences.items():
            start = waiting[key] = tokens[: len(tokens) - fresh[key]]
            self.rewind(key, held := self.borrow(key, start))
            if (size := size + len(start) - held) >= _PASS:
                self._append(lacking(), {})
                size = 0
        waiting.update(sequences)
        return lacking()

    def _append(self, new: Mapping[Row, list[int]], wanted: Mapping[Row, int]) -> Results:
        new = {row: tokens for row, tokens in new.items() if tokens}
        for row in new:
            self._places.pop(row, None)
        return self._runner.append(new, wanted)

    def _step(self, new: Mapping[Row, list[int]]) -> Tensor:
        """Add tokens to some of `rows`. The others keep their latest results."""
        rows = [self._cache.rows[key] for key in self.rows]
        parts = [self._append(new, dict.fromkeys(new, 1))] if new else []
        numbers = {row: number for number, row in enumerate(new)}
        if len(new) < len(rows):
            parts.append(self._latest)
            numbers |= {row: len(new) + place for row, place in self._places.items()}
        self._latest = picked(parts, [numbers[row] for row in rows])
        self._places = {row: place for place, row in enumerate(rows)}
        self.last_hidden = self._runner.joined(self._latest)
        return self._latest.logits
