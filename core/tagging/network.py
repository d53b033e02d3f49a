"""The paper's discriminator: attention-pooled words, causal context over sentences, label embeddings, 2w + 1 heads.

All that does not depend on the current sentence is folded into a `Frame` once per sentence, so that scoring a
candidate token is two small matrix products.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from attrs import field, frozen
from torch import Tensor, nn
from torch.nn import functional

from sctg.core.store.options import within
from sctg.core.tagging.features import Encoded, Reader
from sctg.core.tagging.stored import load_network, save_network

_POSITIONS = 24
_LABEL_WIDTH = 32


@frozen
class Shape:
    states: int = field(validator=within(1, 65_536))
    embeddings: int = field(validator=within(1, 65_536))
    labels: tuple[str, ...]
    width: int = field(validator=within(2, 2048))
    window: int = field(validator=within(0, 16))
    """w: heads predict the labels at offsets −w … w."""
    label_window: int = field(validator=within(0, 16))
    """How many labels before its own target each head sees."""
    context: bool
    """Whether the headline, the earlier sentences and the position count."""
    headlines: bool = True
    """Whether its training documents had any. If not, it ignores them."""


class Frame(NamedTuple):
    """Per sentence, the two layers from its pooled words to the heads."""

    mix: Tensor  # [sentences, width, width]
    mix_bias: Tensor  # [sentences, 1, width]
    heads: Tensor  # [sentences, width, offsets · labels]
    heads_bias: Tensor  # [sentences, 1, offsets · labels]


class Tagger(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, shape: Shape, reader: Reader, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape, self.reader = shape, reader
        width, labels, heads = shape.width, len(shape.labels), 2 * shape.window + 1
        self.drop = nn.Dropout(dropout)
        self.register_buffer("mean", torch.zeros(shape.states))
        self.register_buffer("deviation", torch.ones(shape.states))
        self.state_in = nn.Linear(shape.states, width)
        self.token_in = nn.Linear(shape.embeddings, width, bias=False)
        self.echo = _small(8, width)
        self.attention = nn.Linear(width, 1)
        self.mix = nn.Parameter(torch.randn(3 if shape.context else 1, width, width) * (0.5 / width) ** 0.5)
        self.length = _small(_POSITIONS, width)
        if shape.context:
            self.position = _small(_POSITIONS, width)
            self.across = nn.TransformerEncoderLayer(width, 2, width, dropout, batch_first=True, norm_first=True)
            self.context_in = nn.Linear(3 * width, width)
        self.heads = _small(heads, width, labels)
        self.label_in = _small(shape.label_window, labels + 2, _LABEL_WIDTH)
        self.label_out = _small(_LABEL_WIDTH, labels)
        self.label_direct = nn.Parameter(torch.zeros(shape.label_window, labels + 2, labels))
        # How far each head trusts the labels, and the text when it has no labels and when it has.
        self.label_trust = nn.Parameter(torch.ones(heads, 1) / 4)
        near = [offset in (-1, 0) for offset in range(-shape.window, shape.window + 1)]
        self.text_trust = nn.Parameter(torch.tensor([[1.0, 0.8] if is_near else [0.4, 0.15] for is_near in near]))
        self.repeat = _small(heads, shape.label_window, width)

    def save(self, path: Path, about: dict[str, Any]) -> None:
        save_network(path, self, self.shape, about)

    @classmethod
    def load(cls, path: Path, reader: Reader, labels: Sequence[str]) -> "Tagger":
        return load_network(path, Shape, lambda shape: cls(shape, reader), labels).to(reader.embeddings.device)

    def embed(self, embeddings: Tensor) -> Tensor:
        """The backbone's token embeddings, `[…, embedding width]`, to `[…, width]`."""
        return self.token_in.forward(functional.layer_norm(embeddings, embeddings.shape[-1:]))

    def embed_all(self) -> Tensor:
        """`[vocabulary, width]`"""
        return torch.cat([self.embed(block) for block in self.reader.embeddings.split(2048)])

    def echoes(self, earlier: Sequence[Tensor | list[int]]) -> Tensor:
        """`[vocabulary]`, by word: bits for being in the headline, the first sentence and the previous one."""
        words = self.reader.vocabulary.words
        table = torch.zeros(len(words), dtype=torch.uint8)
        if self.shape.context:
            for bit, ids in zip((int(self.shape.headlines), 2, 4), [*earlier[:2], *earlier[2:][-1:]], strict=False):
                table[words[ids]] |= bit
        return table

    def words(self, states: Tensor, embedded: Tensor, echoes: Tensor) -> tuple[Tensor, Tensor]:
        """Each token's vector `[…, width]` and attention weight `[…, 1]`. `states` may broadcast."""
        standard = (states - self.mean).div_(self.deviation).clamp_(-5, 5)
        if self.training:  # one mask for a run of tokens costs far less than one for each
            standard = (
                standard
                * self.drop(standard.new_ones(len(standard) // 8 + 1, len(self.mean))).repeat_interleave(8, 0)[
                    : len(standard)
                ]
            )
        vectors = functional.embedding(echoes.int(), self.echo).add_(embedded).add_(self.state_in(standard)).relu_()
        return vectors, self.attention(vectors).clamp(-8, 8).exp()

    def pool(self, states: Tensor, embeddings: Tensor, echoes: Tensor, cuts: Tensor) -> Tensor:
        """`[segments, prefixes, width]`: the attention-weighted mean of each segment's first `cuts` tokens.

        The tokens of all segments come in one run. `cuts` is `[segments, prefixes]`, rising to each one's length.
        """
        device = self.mean.device
        vectors, weights = self.words(states.to(device), self.drop(self.embed(embeddings)), echoes.to(device))
        spans = cuts.diff(prepend=torch.zeros_like(cuts[:, :1])).flatten()
        # Unlike `index_add`, this adds in a fixed order on a GPU too, so that a seed repeats.
        sums = torch.segment_reduce(torch.cat([vectors * weights, weights], -1), "sum", lengths=spans.to(device))
        sums = sums.view(*cuts.shape, -1).cumsum(1)
        return sums[..., :-1] / sums[..., -1:].clamp(min=1e-9)

    def frame(self, earlier: Tensor, codes: Tensor, offsets: Sequence[int], first: int = 0) -> Frame:
        """Frames for sentences `first` … n − 1, from n pooled vectors: the headline's, then the sentences' before.

        `codes` is the plan, with −1 for a label that is hidden or free.
        """
        positions = torch.arange(first, len(earlier), device=earlier.device)
        mix, mix_bias = self.mix[0].expand(len(positions), -1, -1), earlier.new_zeros(len(positions), self.shape.width)
        if self.shape.context:
            earlier = self.drop(functional.layer_norm(earlier, earlier.shape[-1:]))
            if not self.shape.headlines:
                earlier = functional.pad(earlier[1:], (0, 0, 1, 0))
            place = self.position[torch.arange(len(earlier)).clamp(max=_POSITIONS - 1)]
            future = nn.Transformer.generate_square_subsequent_mask(len(earlier), earlier.device)
            across = self.across((earlier + place)[None], future, is_causal=True)[0, first:]
            headline, previous = earlier[:1].expand_as(across), earlier[first:]
            mix = torch.addcmul(mix + headline[:1, :, None] * self.mix[1], previous[..., None], self.mix[2], value=0.5)
            mix_bias = self.context_in(torch.cat([across, headline, previous], -1)) * 0.5 + place[first:]
        heads, heads_bias = self._heads(positions, codes.to(earlier.device), offsets)
        return Frame(mix, mix_bias[:, None], heads, heads_bias)

    def prior(self, seen: Tensor) -> Tensor:
        """Logits `[…, labels]` for the label that follows `seen`, `[…, label window]`, latest first."""
        back = torch.arange(self.shape.label_window, device=seen.device)
        summary = self.label_in[back, seen].sum(-2).mul(4).relu()
        return torch.add(summary @ self.label_out, self.label_direct[back, seen].sum(-2), alpha=8)

    def _heads(self, positions: Tensor, codes: Tensor, offsets: Sequence[int]) -> tuple[Tensor, Tensor]:
        """The head for offset d sees only the labels before position + d."""
        labels, back = len(self.shape.labels), torch.arange(self.shape.label_window, device=positions.device)
        shifts = torch.tensor(offsets, device=positions.device)
        chosen = shifts + self.shape.window
        before = positions[:, None, None] + shifts[:, None] - 1 - back  # [sentences, offsets, label window]
        seen = torch.where(codes < 0, labels, codes)[before.clamp(0, len(codes) - 1)].masked_fill(
            before < 0, labels + 1
        )
        bias = self.prior(seen) * self.label_trust[chosen] * 4
        # The text can say that a sentence carries on in an earlier one's role, whichever that is.
        repeats = torch.einsum(
            "sobl,obw->swol", functional.one_hot(seen, labels + 2)[..., :labels].float(), self.repeat[chosen]
        )
        trust = self.text_trust[chosen, (seen < labels).any(-1).long()][:, None, :, None]
        return ((repeats + self.heads[chosen].transpose(0, 1)) * trust).flatten(2), bias.flatten(1)[:, None]

    def read_out(self, pooled: Tensor, counts: Tensor, frame: Frame) -> Tensor:
        """Logits `[sentences, n, offsets, labels]`, for pooled prefixes `[sentences, n, width]` of `counts` tokens."""
        bias = frame.mix_bias + self.length[(counts // 2).clamp(max=_POSITIONS - 1)]
        hidden = self.drop(torch.baddbmm(bias, self.drop(pooled), frame.mix).relu_())
        return torch.baddbmm(frame.heads_bias, hidden, frame.heads).view(*pooled.shape[:2], -1, len(self.shape.labels))

    def forward(
        self,
        document: Encoded,
        codes: Sequence[int] | None = None,
        offsets: Sequence[int] = (0,),
        cuts: Tensor | None = None,
        embeddings: Tensor | None = None,
    ) -> Tensor:
        """log p(label), `[sentences, prefixes, offsets, labels]`. Without `codes`, from the text alone."""
        cuts = document.lengths[:, None] if cuts is None else cuts
        parts, words = document.ids.split(document.lengths.tolist()), self.reader.vocabulary.words
        echoes = torch.cat([self.echoes(parts[:index])[words[ids]] for index, ids in enumerate(parts)])
        embeddings = self.reader.embeddings[document.ids] if embeddings is None else embeddings
        pooled = self.pool(document.states, embeddings, echoes, cuts)
        frame = self.frame(pooled[:-1, -1], torch.tensor(codes or [-1]), offsets)
        return self.read_out(pooled[1:], cuts[1:].to(pooled.device), frame).log_softmax(-1)


def _small(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) * 0.05)
