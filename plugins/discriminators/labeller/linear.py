"""The part of the labeller for a schema with few labelled documents, or none: a linear-chain CRF over sentence vectors.

What it knows of position starts from the order of the schema's labels, and real labelled documents correct that.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

_PLACES = 6
_SPREAD = 0.25
"""How far, as a share of the document, a label strays from its place in the order."""
_ORDER_TRUST = 0.7
_STEP_BACK = 1.0
"""The cost, in nats, of a label that comes earlier in the order than the one before it."""
_ORDERLY_LENGTH = 10
"""A longer document goes back and forth, so the order counts for less in it."""
_TEXT_PENALTY = 500.0
"""Doubled when no document is real, since a model's sentences are a poor guide to people's."""
_ORDER_PENALTY = 3.0
_IMPOSSIBLE = -1e4


class LinearChain(nn.Module):
    order: Tensor
    scale: Tensor

    def __init__(self, states: int, labels: int) -> None:
        super().__init__()
        self.text = nn.Parameter(torch.zeros(states, labels))
        self.bias = nn.Parameter(torch.zeros(labels))
        self.place = nn.Parameter(torch.zeros(_PLACES, labels))
        self.transition = nn.Parameter(torch.zeros(labels, labels))
        self.register_buffer("scale", torch.ones(states))
        self.register_buffer("order", torch.ones(labels))  # 1 for a label that has a place in the order, else 0

    def forward(self, vectors: Tensor) -> Tensor:
        """log p(label), `[sentences, labels]`, for one document's sentence vectors."""
        scores, transitions = self._scores(vectors), self._transitions(len(vectors))
        before = _paths(scores[None], transitions)[0]
        after = _paths(scores.flip(0)[None], transitions.T)[0].flip(0)
        return (before + after - scores).log_softmax(-1)

    def learn(self, vectors: Sequence[Tensor], plans: Sequence[Tensor], is_real: Sequence[bool]) -> None:
        """Real documents teach everything. The others were written to arbitrary plans, so they teach only the text."""
        real = [pair for pair, wanted in zip(zip(vectors, plans, strict=True), is_real, strict=True) if wanted]
        made = [pair for pair, wanted in zip(zip(vectors, plans, strict=True), is_real, strict=True) if not wanted]
        self.scale = torch.cat(list(vectors)).std(0, correction=0) + 1e-2
        optimizer = torch.optim.LBFGS(self.parameters(), max_iter=60, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            total = _TEXT_PENALTY * (1 if real else 2) * self.text.square().sum()
            total = total + _ORDER_PENALTY * sum(
                part.square().sum() for part in (self.bias, self.place, self.transition)
            )
            if made:
                sentences, codes = map(torch.cat, zip(*made, strict=True))
                logits = self._read(sentences)
                total = total + functional.cross_entropy(logits, codes, ignore_index=-1, reduction="sum")
            if real:
                total = total + self._surprisal(real)
            total.backward()
            return total

        optimizer.step(loss)

    def _surprisal(self, documents: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        """−log p of the documents' labels. A sentence with none, coded −1, may have any."""
        scores = pad_sequence([self._scores(vectors) for vectors, _ in documents], batch_first=True)
        codes = pad_sequence([plan for _, plan in documents], batch_first=True)[..., None]
        ruled_out = (codes >= 0) & (codes != torch.arange(len(self.bias)))
        ends = torch.arange(len(documents)), torch.tensor([len(plan) - 1 for _, plan in documents])
        transitions = torch.stack([self._transitions(len(plan)) for _, plan in documents])
        every, right = (
            _paths(part, transitions)[ends].logsumexp(-1)
            for part in (scores, scores.masked_fill(ruled_out, _IMPOSSIBLE))
        )
        return (every - right).sum()

    def _read(self, vectors: Tensor) -> Tensor:
        """Logits from each sentence's words alone."""
        return vectors / self.scale @ self.text + self.bias

    def _scores(self, vectors: Tensor) -> Tensor:
        index = torch.arange(len(vectors))[:, None]
        share, centres = (index + 0.5) / len(vectors), (self.order.cumsum(0) - 0.5) / self.order.sum()
        expected = functional.normalize(_bump(share - centres, _SPREAD) * self.order, p=1, dim=1)
        places = torch.cat([index >= 0, index == 0, _bump(share - torch.linspace(0, 1, _PLACES - 2), 0.2)], 1)
        return (
            self._read(vectors)
            + _ORDER_TRUST * _orderliness(len(vectors)) * (expected + 0.05).log()
            + places @ self.place
        )

    def _transitions(self, length: int) -> Tensor:
        """`[label, next label]`"""
        return self.transition - _STEP_BACK * _orderliness(length) * self.order.outer(self.order).tril(-1)


def _orderliness(length: int) -> float:
    return min(1.0, _ORDERLY_LENGTH / length) ** 2


def _bump(distance: Tensor, spread: float) -> Tensor:
    return (-0.5 * (distance / spread) ** 2).exp()


def _paths(scores: Tensor, transitions: Tensor) -> Tensor:
    """`[documents, sentences, labels]`: the log of the summed weight of all label sequences that end there."""
    totals = [scores[:, 0]]
    for step in scores.unbind(1)[1:]:
        totals.append((totals[-1][..., None] + transitions).logsumexp(1) + step)
    return torch.stack(totals, 1)
