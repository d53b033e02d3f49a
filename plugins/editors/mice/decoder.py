"""T5's decoder, stepped so that the candidates for one source share its encoding, and are never copied with it."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

SEATS = 4
"""The most candidates that one source has. More need the source to be given again."""
_PADDING = 8
"""Sources are padded to a multiple of this, whatever the others' lengths, so that none changes another's rounding."""


class _Encoded(NamedTuple):
    """Adjacent sources of one padded length."""

    sources: slice
    mask: Tensor
    keys_and_values: list[tuple[Tensor, Tensor]]
    """Per block, `[sources, heads, length, width]` each."""


class Decoder:
    """Starts with one row for each source. Sources in order of length are quickest."""

    def __init__(self, module: Any, sources: Sequence[Sequence[int]]) -> None:
        self._module, self._blocks = module, module.decoder.block
        self._heads, self._device = module.config.num_heads, module.device
        self._encoded: list[_Encoded] = []
        self._count = 0
        for length, group in groupby(sources, lambda source: -(-len(source) // _PADDING) * _PADDING):
            self._encoded.append(self._encode([[*source, *[0] * (length - len(source))] for source in group]))
        self._past: list[tuple[Tensor, Tensor]] = []
        self._places = [source * SEATS for source in range(len(sources))]

    def _encode(self, sources: list[list[int]]) -> _Encoded:
        ids = torch.tensor(sources, device=self._device)
        states = self._module.encoder(input_ids=ids, attention_mask=ids != 0).last_hidden_state
        layers = [block.layer[1].EncDecAttention for block in self._blocks]
        pairs = [(self._by_head(layer.k(states)), self._by_head(layer.v(states))) for layer in layers]
        self._count += len(ids)
        mask = torch.where(ids == 0, -torch.inf, 0.0)[:, None, None]
        return _Encoded(slice(self._count - len(ids), self._count), mask, pairs)

    def _by_head(self, states: Tensor) -> Tensor:
        return states.view(*states.shape[:2], self._heads, -1).transpose(1, 2)

    def keep(self, rows: Sequence[int]) -> None:
        """Go on with these rows, in rising order. A row that is named several times branches."""
        sources = [self._places[row] // SEATS for row in rows]
        self._places = [source * SEATS + seat for source, group in groupby(sources) for seat, _ in enumerate(group)]
        index = torch.tensor(rows, device=self._device)
        self._past = [(keys.index_select(0, index), values.index_select(0, index)) for keys, values in self._past]

    def step(self, tokens: Sequence[int]) -> Tensor:
        """Read one token in each row, and return the input of the output layer, `[rows, width]`."""
        decoder, places = self._module.decoder, torch.tensor(self._places, device=self._device)
        states = decoder.embed_tokens(torch.tensor(tokens, device=self._device))[:, None]
        before = self._past[0][0].shape[2] if self._past else 0
        bias = self._blocks[0].layer[0].SelfAttention.compute_bias(before + 1, before + 1)[:, :, -1:].contiguous()
        past, self._past = self._past, []
        for number, block in enumerate(self._blocks):
            own, cross, feed_forward = block.layer
            layer, normed = own.SelfAttention, own.layer_norm(states)
            queries, keys, values = (self._by_head(part(normed)) for part in (layer.q, layer.k, layer.v))
            if past:
                keys, values = torch.cat([past[number][0], keys], 2), torch.cat([past[number][1], values], 2)
            self._past.append((keys, values))
            found = scaled_dot_product_attention(queries, keys, values, bias, scale=1.0)
            states = states + layer.o(found.reshape(len(tokens), 1, -1))
            layer = cross.EncDecAttention
            states = feed_forward(states + layer.o(self._look_up(layer.q(cross.layer_norm(states)), places, number)))
        scale = states.shape[-1] ** -0.5 if self._module.config.scale_decoder_outputs else 1
        final: Tensor = decoder.final_layer_norm(states[:, 0]) * scale
        return final

    def _look_up(self, queries: Tensor, places: Tensor, block: int) -> Tensor:
        """Attention over the sources, `[rows, 1, width]`. A source's candidates are its queries."""
        seated = queries.new_zeros(self._count * SEATS, queries.shape[-1]).index_copy_(0, places, queries[:, 0])
        by_head, wanted = self._by_head(seated.view(self._count, SEATS, -1)), {at // SEATS for at in self._places}
        for sources, mask, pairs in self._encoded:
            if not wanted.isdisjoint(range(sources.start, sources.stop)):
                by_head[sources] = scaled_dot_product_attention(by_head[sources], *pairs[block], mask, scale=1.0)
        return seated.index_select(0, places)[:, None]
