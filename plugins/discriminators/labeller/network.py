"""A few small taggers whose scores are averaged. Each pools a sentence's words by attention, then reads both ways."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from attrs import field, frozen
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from sctg.core import within
from sctg.core.tagging import Encoded
from sctg.plugins.discriminators.labeller.linear import LinearChain

_POOLS = 4
_CUES = 8
_LINEAR_SHARE = 0.6


@frozen
class Shape:
    layer: int = field(validator=within(1, 256))
    """The encoder's layer that it reads."""
    states: int = field(validator=within(1, 65_536))
    labels: tuple[str, ...]
    width: int = field(validator=within(4, 1024))
    members: int = field(validator=within(0, 32))
    linear: bool = False
    """Whether a `LinearChain` is averaged in, as it always is where there are no members."""


class Seen(NamedTuple):
    """One document, ready for the members. Its parts are the headline and then each sentence."""

    states: Tensor  # [tokens, state width], standardised
    lengths: Tensor  # [parts]
    cues: Tensor  # [parts, cues]

    def means(self) -> Tensor:
        """`[sentences, state width]`"""
        sums = torch.segment_reduce(self.states.float(), "sum", lengths=self.lengths)
        return (sums / self.lengths.clamp(min=1)[:, None])[1:]


class Member(nn.Module):
    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__()
        width = shape.width // _POOLS * _POOLS
        self.drop = nn.Dropout(dropout)
        self.words = nn.Linear(shape.states, _POOLS + width)
        self.cues = nn.Linear(_CUES, width)
        self.across = nn.LSTM(3 * width, width // 2, batch_first=True, bidirectional=True)
        self.alone = nn.Linear(width, len(shape.labels))
        self.in_context = nn.Linear(width, len(shape.labels))

    def forward(self, documents: Sequence[Seen]) -> tuple[Tensor, Tensor]:
        """Logits `[documents, sentences, labels]`, padded: with the pass across sentences, and without it."""
        states, lengths, cues = map(torch.cat, zip(*documents, strict=True))
        states, owner = states.float(), torch.repeat_interleave(lengths)
        if self.training:  # one mask for a sentence costs far less than one for each token
            states = states * self.drop(states.new_ones(len(lengths), states.shape[1]))[owner]
        words = self.words(states)
        weights = words[:, :_POOLS, None].clamp(-8, 8).exp()
        weighted = torch.cat([words[:, _POOLS:].relu().unflatten(1, (_POOLS, -1)) * weights, weights], -1)
        sums = weighted.new_zeros(len(lengths), *weighted.shape[1:]).index_add(0, owner, weighted)
        pooled = (sums[..., :-1] / sums[..., -1:].clamp(min=1e-9)).flatten(1)
        vectors = self.drop(functional.gelu(pooled + self.cues(cues)))
        parts = pad_sequence(list(vectors.split([len(item.lengths) for item in documents])), batch_first=True)
        headline, lead = parts[:, :1], parts[:, 1:2]
        across, _ = self.across(torch.cat([parts, parts * headline, parts * lead], -1))
        alone = self.alone(parts[:, 1:])
        return alone + self.in_context(self.drop(across[:, 1:])), alone


class Labeller(nn.Module):
    mean: Tensor
    deviation: Tensor
    bias: Tensor

    def __init__(self, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("mean", torch.zeros(shape.states))
        self.register_buffer("deviation", torch.ones(shape.states))
        self.register_buffer("bias", torch.zeros(len(shape.labels)))
        self.members = nn.ModuleList(Member(shape, dropout) for _ in range(shape.members))
        self.linear = LinearChain(shape.states, len(shape.labels)) if shape.linear or not shape.members else None

    def see(self, document: Encoded) -> Seen:
        states = ((document.states.float() - self.mean) / self.deviation).clamp_(-5, 5)
        return Seen(states.half(), document.lengths, _cues(document.lengths))

    def forward(self, document: Seen) -> Tensor:
        """log p(label), `[sentences, labels]`."""
        linear = None if self.linear is None else self.linear.forward(document.means())
        if linear is not None and not self.members:
            return linear
        logits = torch.stack([member([document])[0][0] for member in self.members]).mean(0) + self.bias
        return (logits if linear is None else logits.lerp(linear, _LINEAR_SHARE)).log_softmax(-1)


def _cues(lengths: Tensor) -> Tensor:
    """`[parts, cues]`: each part's place and length, scaled to vary about as much as standardised states."""
    index, count = torch.arange(len(lengths)), len(lengths)
    flags = [4.0 * (index == place) for place in (0, 1, 2, count - 1)]
    sizes = [torch.full([count], math.log(count) - 3), 2 * (lengths.log1p() - 3)]
    return torch.stack([*flags, index.log1p() - 2, 3 * (index / count - 0.5), *sizes], 1)
