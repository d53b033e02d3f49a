"""Scoring candidates token by token, with the same result as the tagger gives for a whole document."""

from collections.abc import Sequence

import torch
from attrs import define
from torch import Tensor

from sctg.core import Step
from sctg.core.api import Draft, Passage
from sctg.core.tagging import Frame, Tagger


def _earlier(tagger: Tagger, passages: Sequence[Passage]) -> Tensor:
    """`[passages, width]`: each one's pooled words, worked out once."""
    for index, passage in enumerate(passages):
        if tagger not in passage.memory:
            ids = torch.tensor(passage.tokens, dtype=torch.long)
            echoes = tagger.echoes([before.tokens for before in passages[:index]])[tagger.reader.vocabulary.words[ids]]
            spans = torch.tensor([[len(ids)]])
            passage.memory[tagger] = tagger.pool(passage.states, tagger.reader.embeddings[ids], echoes, spans)[0, 0]
    return torch.stack([passage.memory[tagger] for passage in passages])


def score_passages(tagger: Tagger, documents: Sequence[Sequence[Passage]]) -> Tensor:
    """log p(label) of each document's last passage, from the text alone: `[documents, labels]`."""
    logits = []
    for passages in documents:
        pooled = _earlier(tagger, passages)
        frame = tagger.frame(pooled[:-1], torch.tensor([-1]), (0,), len(passages) - 2)
        counts = torch.tensor([[len(passages[-1].tokens)]], device=pooled.device)
        logits.append(tagger.read_out(pooled[-1:, None], counts, frame)[0, 0, 0])
    return torch.stack(logits).log_softmax(-1)


@define
class _Prefix:
    """One draft's fixed surroundings, and the running sums of its words."""

    frame: Frame
    echoes: Tensor  # [vocabulary]
    targets: Tensor  # [offsets]
    sums: Tensor  # [width + 1]: Σ weight · vector, then Σ weight
    count: int = 0


class CandidateScorer:
    """Keeps the drafts' prefixes stacked, and restacks only when a sentence starts or ends."""

    def __init__(self, tagger: Tagger, table: Tensor, offsets: Sequence[int]) -> None:
        self.tagger, self.table, self.offsets = tagger, table, offsets
        self.words = tagger.reader.vocabulary.words.to(table.device)
        self._drafts: list[Draft] = []

    def score(self, step: Step, candidates: Tensor) -> Tensor:
        if step.drafts != self._drafts:
            self._stack(step)
        self._catch_up(step)
        echoes = self._echoes.gather(1, self.words[candidates])
        vectors, weights = self.tagger.words(step.hidden[:, None], torch.embedding(self.table, candidates), echoes)
        total = self._sums[:, None, -1:]
        pooled = torch.lerp(self._sums[:, None, :-1] / total.clamp(min=1e-9), vectors, weights / (total + weights))
        counts = candidates.new_tensor([[prefix.count + 1] for prefix in self._prefixes])
        logits = self.tagger.read_out(pooled, counts, self._frame)
        # Softmax over a short last axis is slow, so the candidates go last.
        logp = logits.permute(0, 2, 3, 1).contiguous().log_softmax(2)
        return logp.gather(2, self._targets.expand(-1, -1, 1, candidates.shape[1]))[:, :, 0].transpose(1, 2)

    def _stack(self, step: Step) -> None:
        for draft in step.drafts:
            if _Prefix not in draft.memory:
                draft.memory[_Prefix] = self._start(draft, step.context.schema.codes(draft.row.plan))
        self._drafts = list(step.drafts)
        self._prefixes: list[_Prefix] = [draft.memory[_Prefix] for draft in step.drafts]
        self._frame = Frame(*map(torch.cat, zip(*(prefix.frame for prefix in self._prefixes), strict=True)))
        self._echoes = torch.stack([prefix.echoes for prefix in self._prefixes])
        self._targets = torch.stack([prefix.targets for prefix in self._prefixes])[..., None, None]
        self._sums = torch.stack([prefix.sums for prefix in self._prefixes])
        for prefix, sums in zip(self._prefixes, self._sums, strict=True):
            prefix.sums = sums

    @torch.no_grad()
    def _start(self, draft: Draft, codes: list[int]) -> _Prefix:
        device = self.table.device
        shown = codes if len(self.offsets) > 1 else [-1]  # local control knows no label but the current one
        frame = self.tagger.frame(
            _earlier(self.tagger, draft.passages), torch.tensor(shown), self.offsets, draft.position
        )
        targets = [max(0, codes[min(max(draft.position + offset, 0), len(codes) - 1)]) for offset in self.offsets]
        echoes = self.tagger.echoes([passage.tokens for passage in draft.passages]).to(device)
        return _Prefix(
            frame, echoes, torch.tensor(targets, device=device), self.table.new_zeros(self.table.shape[1] + 1)
        )

    @torch.no_grad()
    def _catch_up(self, step: Step) -> None:
        """Add the tokens chosen since the last call to the running sums."""
        pending = []
        for row, (draft, prefix) in enumerate(zip(step.drafts, self._prefixes, strict=True)):
            pending += [
                (row, draft.tokens[at], len(draft.tokens) - at) for at in range(prefix.count, len(draft.tokens))
            ]
            prefix.count = len(draft.tokens)
        if pending:
            rows, tokens, _ = torch.tensor(pending, device=self.table.device).T
            states = step.state.hidden_at([row for row, _, _ in pending], [back for _, _, back in pending])
            vectors, weights = self.tagger.words(states, self.table[tokens], self._echoes[rows, self.words[tokens]])
            self._sums.index_add_(0, rows, torch.cat([vectors * weights, weights], -1))
