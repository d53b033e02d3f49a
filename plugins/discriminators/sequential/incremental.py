"""Scoring candidates token by token, with the same result as the tagger gives for a whole document."""

from collections.abc import Sequence

import torch
from attrs import Factory, define
from torch import Tensor

from sctg.core import DecodeState, Sentence, Step
from sctg.core.api import Draft
from sctg.core.decoding import top_tokens
from sctg.core.tagging import Frame
from sctg.plugins.discriminators.sequential.passages import Passage, PassageReader
from sctg.plugins.discriminators.sequential.pieces import TokenTable

_FORECAST = 48
"""How many of the reader's likeliest tokens are in a forecast."""


@define
class _Prefix:
    """One draft's fixed surroundings, and the running sums of its words."""

    frame: Frame
    echoes: Tensor  # [vocabulary]
    targets: Tensor  # [offsets]
    sums: Tensor  # [width + 1]: Σ weight · vector, then Σ weight
    summed: list[int] = Factory(list)
    """The reader's tokens that are in the sums."""
    hidden: Tensor | None = None
    """The reader's state after them."""


@define
class _Reading:
    """One draft in the tokens of a reader that has its own pass."""

    prompt: list[int]
    tokens: list[int] = Factory(list)
    taken: int = 0
    """How many of the generator's tokens those stand for."""


class CandidateScorer:
    """Keeps the drafts' prefixes stacked, and restacks only when a sentence starts or ends."""

    def __init__(self, reader: PassageReader, offsets: Sequence[int], step: Step, shares: bool) -> None:
        context, lm = step.context, reader.text.lm
        self.reader, self.tagger, self.offsets = reader, reader.tagger, offsets
        self.embedded = context.cached(("embedded", self.tagger), self.tagger.embed_all)
        self.words = lm.vocabulary.words.to(self.embedded.device)
        self._own: tuple[DecodeState, TokenTable] | None = None
        self._forecasts = step.batch.capacity == 1 and step.state.spare_rows > 0
        if not shares:
            table = context.cached(("token table", step.lm, lm), lambda: TokenTable(step.lm, lm))
            rows = step.batch.capacity + step.batch.lasting
            self._own = context.decode_state(lm, rows, reader.layers, logits=self._forecasts), table
        self._drafts: list[Draft] = []

    def score(self, step: Step, candidates: Tensor) -> Tensor:
        """`[rows, k, offsets]`. Another model's candidate is scored by its first piece."""
        if self._own is None:
            state, hidden, tokens = step.state, step.hidden, [draft.tokens for draft in step.drafts]
        else:
            state, table = self._own
            tokens, _ = self._read(step, state, table)
            openings = [None if draft.tokens else draft.position > 0 for draft in step.drafts]
            hidden, candidates = state.last_hidden, table.firsts(candidates, openings)
        if step.drafts != self._drafts:
            self._stack(step, state)
        self._catch_up(state, tokens)
        echoes = self._echoes.gather(1, self.words[candidates])
        vectors, weights = self.tagger.words(hidden[:, None], torch.embedding(self.embedded, candidates), echoes)
        total = self._sums[:, None, -1:]
        pooled = torch.lerp(self._sums[:, None, :-1] / total.clamp(min=1e-9), vectors, weights / (total + weights))
        counts = candidates.new_tensor([[len(prefix.summed) + 1] for prefix in self._prefixes])
        logits = self.tagger.read_out(pooled, counts, self._frame)
        # Softmax over a short last axis is slow, so the candidates go last.
        logp = logits.permute(0, 2, 3, 1).contiguous().log_softmax(2)
        return logp.gather(2, self._targets.expand(-1, -1, 1, candidates.shape[1]))[:, :, 0].transpose(1, 2)

    def forecast(self, step: Step) -> tuple[Tensor, Tensor] | None:
        """The reader is a language model too, and has to read the new token anyway."""
        if self._own is None or not self._forecasts:
            return None
        state, table = self._own
        logits, pieces = top_tokens(self._read(step, state, table)[1], _FORECAST)
        return logits, pieces.new_tensor([[table.back(piece) for piece in pieces[0].tolist()]])

    def _read(self, step: Step, state: DecodeState, table: TokenTable) -> tuple[list[list[int]], Tensor]:
        """Bring the reader's own pass up to date. Returns each draft in the reader's tokens, and any logits."""
        text, readings = self.reader.text, []
        state.keep(step.state.keys)
        for draft in step.drafts:
            row = draft.row
            reading = draft.own(_Reading, lambda: _Reading([]))
            if not reading.prompt:
                reading.prompt = text.window(row.document.headline, row.sentences)
            for index in range(reading.taken, len(draft.tokens)):
                reading.tokens += table.pieces(draft.tokens[index], None if index else draft.position > 0)
            reading.taken = len(draft.tokens)
            del reading.tokens[text.lm.context - len(reading.prompt) :]
            readings.append(reading)
        logits = state.sync({row: item.prompt + item.tokens for row, item in zip(step.rows, readings, strict=True)})
        return [reading.tokens for reading in readings], logits

    def _stack(self, step: Step, state: DecodeState) -> None:
        self._drafts = list(step.drafts)
        self._prefixes = [
            draft.own(_Prefix, lambda draft=draft: self._start(draft, step, state), self.tagger)  # type: ignore[misc]
            for draft in step.drafts
        ]
        self._frame = Frame(*map(torch.cat, zip(*(prefix.frame for prefix in self._prefixes), strict=True)))
        self._echoes = torch.stack([prefix.echoes for prefix in self._prefixes])
        self._targets = torch.stack([prefix.targets for prefix in self._prefixes])[..., None, None]
        self._sums = torch.stack([prefix.sums for prefix in self._prefixes])
        for prefix, sums in zip(self._prefixes, self._sums, strict=True):
            prefix.sums = sums

    @torch.no_grad()
    def _start(self, draft: Draft, step: Step, state: DecodeState) -> _Prefix:
        codes, device = step.context.schema.codes(draft.row.plan), self.embedded.device
        earlier = self.reader.earlier(draft.row, step.context, state)
        shown = codes if len(self.offsets) > 1 else [-1]  # local control knows no label but the current one
        pooled = torch.stack([passage.pooled for passage in earlier])
        frame = self.tagger.frame(pooled, torch.tensor(shown), self.offsets, draft.position)
        targets = [max(0, codes[min(max(draft.position + offset, 0), len(codes) - 1)]) for offset in self.offsets]
        echoes = self.tagger.echoes([passage.tokens for passage in earlier]).to(device)
        sums = self.embedded.new_zeros(self.embedded.shape[1] + 1)
        return _Prefix(frame, echoes, torch.tensor(targets, device=device), sums)

    @torch.no_grad()
    def _catch_up(self, state: DecodeState, drafts: Sequence[list[int]]) -> None:
        """Add the tokens chosen since the last call to the running sums."""
        pending = []
        for row, (tokens, prefix, hidden) in enumerate(zip(drafts, self._prefixes, state.last_hidden, strict=True)):
            pending += [(row, tokens[at], len(tokens) - at) for at in range(len(prefix.summed), len(tokens))]
            prefix.summed, prefix.hidden = list(tokens), hidden
        if pending:
            rows, ids, _ = torch.tensor(pending, device=self.embedded.device).T
            states = state.hidden_at([row for row, _, _ in pending], [back for _, _, back in pending])
            vectors, weights = self.tagger.words(states, self.embedded[ids], self._echoes[rows, self.words[ids]])
            self._sums.index_add_(0, rows, torch.cat([vectors * weights, weights], -1))


def steered_passage(reader: PassageReader, sentence: Sentence) -> Passage | None:
    """The sentence from its draft's running sums, if those hold all of it but its last token. That needs no pass."""
    tagger, tokens = reader.tagger, reader.text.sentence_tokens(sentence.text, sentence.row.position)
    prefix = sentence.draft.kept(_Prefix, tagger) if sentence.draft else None
    if prefix is None or prefix.hidden is None or prefix.summed != tokens[:-1]:
        return None
    embedded, echo = tagger.embed(tagger.reader.embeddings[tokens[-1]]), tagger.reader.vocabulary.words[tokens[-1]]
    vector, weight = tagger.words(prefix.hidden, embedded, prefix.echoes[echo])
    return Passage(tokens, (prefix.sums[:-1] + vector * weight) / (prefix.sums[-1] + weight))
