"""Running a model over rows' new tokens, and storing what it works out."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from sctg.core.models.cache import HIDDEN, Cache, Row
from sctg.core.models.compiled.tiles import ROWS
from sctg.core.models.model import LanguageModel
from sctg.core.models.passes import Changes, FlatPass, Pass, RowPass, UnusualAttention
from sctg.core.models.taps import Taps
from sctg.core.models.twins import at_precision, is_large


class Results(NamedTuple):
    """For some tokens: their logits `[tokens, vocabulary]`, and their states by layer, `[tokens, width]`."""

    logits: Tensor
    states: dict[int, Tensor]


def picked(parts: Sequence[Results], numbers: list[int]) -> Results:
    """The results for the tokens with these numbers, counting through all the parts."""
    if len(parts) == 1 and numbers == list(range(len(parts[0].logits))):
        return parts[0]
    index = torch.tensor(numbers, device=parts[0].logits.device)

    def pick(tensors: list[Tensor]) -> Tensor:
        return (tensors[0] if len(tensors) == 1 else torch.cat(tensors)).index_select(0, index)

    layers = set.intersection(*(set(part.states) for part in parts))
    states = {layer: pick([part.states[layer] for part in parts]) for layer in layers}
    return Results(pick([part.logits for part in parts]), states)


class Runner:
    def __init__(self, lm: LanguageModel, precision: str, layers: Sequence[int], logits: bool) -> None:
        self._lm, self._precision, self._stepper = lm, precision, at_precision(lm, precision)
        self._layers, self._has_logits = sorted(layers), logits
        self._depth = len(lm.blocks) if logits else max(layers)
        self.cache = Cache(lm.device, small=precision != "fp32")
        self.unchanged = 0
        """The number of blocks below those that `perturbed` changes. Their output is kept, so they need not rerun."""

    @cached_property
    def spare_rows(self) -> int:
        """How many more tokens a pass over one could take at little cost, and with no change to any result."""
        return ROWS - 1 if self._precision == "int8" and self._stepper.shares_attention and is_large(self._lm) else 0

    def joined(self, results: Results) -> Tensor:
        """The states at the layers that are kept, `[…, layers · width]`."""
        return torch.cat([results.states[layer] for layer in self._layers] or [results.logits[:, :0]], -1)

    def perturbed(self, rows: list[Row], latest: Results, changes: Changes) -> Results:
        """Redo the rows' last tokens, whose results were `latest`, with changed keys and values."""
        self.unchanged = min(changes)
        known = {layer: state[:, None] for layer, state in latest.states.items() if layer <= self.unchanged}
        taps = Taps(self._layers, known=known)
        with taps.applied():
            logits = RowPass(self.cache, rows, 1, changes).run(self._stepper.module).logits
        return Results(logits[:, 0], {layer: state[:, 0] for layer, state in taps.states.items()})

    @torch.no_grad()
    def append(self, new: Mapping[Row, list[int]], wanted: Mapping[Row, int]) -> Results:
        """Add tokens to rows. Returns the results for the last `wanted` new tokens of each, row after row."""
        longest = max((len(row.tokens) + len(tokens) for row, tokens in new.items()), default=0)
        if longest > self._lm.context:
            raise ValueError(f"{longest} tokens do not fit the context of {self._lm.context}")
        before = {row: len(row.tokens) for row in new}
        self.cache.extend(new)
        try:
            return self._fill({row: len(tokens) for row, tokens in new.items()}, wanted)
        except BaseException:  # no row may claim tokens whose keys were never written
            for row, length in before.items():
                self.cache.cut(row, length)
            raise

    def _fill(self, counts: dict[Row, int], wanted: Mapping[Row, int]) -> Results:
        """Work out the newest `counts` tokens of some rows."""
        layers = {*self._layers, self.unchanged} - {0}
        order = list(counts)
        found: list[tuple[list[Row], Results]] = []
        """Results for some of the wanted tokens, with the row of each."""
        for row in order if self._stepper is not self._lm else ():
            if counts[row] == len(row.tokens):
                opening = self._open(row)
                counts[row] -= 1
                if counts[row] < wanted.get(row, 0):
                    found.append(([row], Results(opening.logits, {layer: opening.states[layer] for layer in layers})))
        counts = {row: count for row, count in counts.items() if count}
        if counts and self._stepper.shares_attention:
            try:
                found.append(self._run(FlatPass(self.cache, counts), layers, wanted))
                counts = {}
            except UnusualAttention:
                self._stepper.shares_attention = False
        for count in sorted(set(counts.values())):
            rows = [row for row in counts if counts[row] == count]
            found.append(self._run(RowPass(self.cache, rows, count), layers, wanted))
        if not wanted:
            return Results(torch.zeros(0, 0), {})
        numbers = {row: number for number, row in enumerate(order)}
        owners = [numbers[row] for rows, _ in found for row in rows]
        return picked([results for _, results in found], sorted(range(len(owners)), key=owners.__getitem__))

    def _open(self, row: Row) -> Results:
        """Store the exact results for a row's first token, and return its logits and states."""
        opening = self._lm.opening(row.tokens[0])
        slot, logits = self.cache.index(row.slots[:1]), opening.logits[None, : None if self._has_logits else 0]
        results = Results(logits, dict(enumerate(opening.states[:, None], 1)))
        for block, (keys, values) in enumerate(opening.keys_and_values[: self._depth]):
            self.cache.write((block, "keys"), slot, keys[:, :, 0])
            self.cache.write((block, "values"), slot, values[:, :, 0])
        if self._layers:
            self.cache.write(HIDDEN, slot, self.joined(results)[None])
        return results

    def _run(self, each: Pass, layers: set[int], wanted: Mapping[Row, int]) -> tuple[list[Row], Results]:
        chosen = [(row, at) for row, places in each.places.items() for at in places[::-1][: wanted.get(row, 0)][::-1]]
        index = self.cache.index(place for _, place in chosen)
        has_logits, length = self._has_logits and bool(chosen), each.ids.shape[1]
        taps = Taps(layers, None if has_logits else self._depth, chosen=(index // length, index % length))
        logits = torch.zeros(len(index), 0, device=index.device)
        with taps.applied():
            logits = each.run(self._stepper.module).logits[0]
        if self._layers:
            each.write(HIDDEN, self.joined(Results(logits, taps.states)).flatten(0, 1)[:, None])
        states = {layer: state.flatten(0, 1)[index] for layer, state in taps.states.items()}
        return [row for row, _ in chosen], Results(logits, states)
