"""Whole sentences of a document in progress, each read once."""

from collections.abc import Sequence
from itertools import groupby

import torch
from attrs import Factory, define, frozen
from torch import Tensor

from sctg.core import Context, DecodeState, Row, Sentence
from sctg.core.tagging import Tagger
from sctg.plugins.layouts.plain import PlainText


@frozen
class Passage:
    """A headline or a finished sentence."""

    tokens: list[int]
    pooled: Tensor
    """`[width]`: its words, pooled by attention."""


@define
class _Read:
    """What has been read of one document."""

    passages: list[Passage] = Factory(list)
    state: DecodeState | None = None
    """The reader's cache, for sentences that it did not see being written."""


@frozen
class PassageReader:
    tagger: Tagger
    text: PlainText
    layers: Sequence[int]

    def earlier(self, row: Row, context: Context, state: DecodeState | None = None) -> list[Passage]:
        """The headline and the row's finished sentences. Hidden states that `state` holds for the row are reused."""
        passages = row.root.own(_Read, owner=self.tagger).passages
        if len(passages) > row.position:
            return passages
        headline, done = row.document.headline, 0
        if not passages:
            tokens = self.text.headline_tokens(headline)
            passages.append(self._passage([], tokens[1:], self._states(row, tokens, context, state)))
        for tokens, lengths in self.text.passes(headline, row.sentences):
            done += len(lengths)
            if (unread := done + 1 - len(passages)) > 0:
                states, start = self._states(row, tokens, context, state), len(tokens) - sum(lengths[-unread:])
                for length in lengths[-unread:]:
                    passages.append(self._passage(passages, tokens[start : start + length], states[start - 1 :]))
                    start += length
        return passages

    def _states(self, row: Row, tokens: list[int], context: Context, state: DecodeState | None) -> Tensor:
        """The hidden state before each token but the first."""
        wanted = tokens[: max(1, len(tokens) - 1)]
        if state is not None and state.shared(row, wanted) == len(wanted):
            return state.hidden(row)
        read = row.root.own(_Read, owner=self.tagger)
        if read.state is None:
            read.state = context.decode_state(self.text.lm, 1, self.layers, logits=False)
        read.state.hold(0, wanted)
        return read.state.hidden(0)

    def _passage(self, earlier: Sequence[Passage], tokens: list[int], states: Tensor) -> Passage:
        tagger, ids = self.tagger, torch.tensor(tokens, dtype=torch.long)
        echoes = tagger.echoes([passage.tokens for passage in earlier])[tagger.reader.vocabulary.words[ids]]
        pooled = tagger.pool(states[: len(ids)], tagger.reader.embeddings[ids], echoes, torch.tensor([[len(ids)]]))
        return Passage(tokens, pooled[0, 0])

    def next_passage(self, sentence: Sentence, context: Context) -> Passage:
        """A sentence that would come next in its row."""
        row, earlier = sentence.row, self.earlier(sentence.row, context)
        *_, (tokens, lengths) = self.text.passes(row.document.headline, [*row.sentences, sentence.text])
        start = len(tokens) - lengths[-1]
        return self._passage(earlier, tokens[start:], self._states(row, tokens, context, None)[start - 1 :])

    def scores(self, rows: Sequence[Row], passages: Sequence[Passage], context: Context) -> Tensor:
        """log p(label) of each passage as its row's next one, from the text alone: `[passages, labels]`."""
        logits = []
        for root, group in groupby(zip(rows, passages, strict=True), lambda pair: pair[0].root):
            own = [passage for _, passage in group]
            earlier = torch.stack([passage.pooled for passage in self.earlier(root, context)])
            frame = self.tagger.frame(earlier, torch.tensor([-1]), (0,), root.position)
            counts = torch.tensor([[len(passage.tokens) for passage in own]], device=earlier.device)
            logits.append(
                self.tagger.read_out(torch.stack([item.pooled for item in own])[None], counts, frame)[0, :, 0]
            )
        return torch.cat(logits).log_softmax(-1)
