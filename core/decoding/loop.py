"""The decode loop: batching, sampling and sentence ends, for every token-level generator."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from sctg.core.api.batch import Batch, Row, Sentence
from sctg.core.api.step import Draft, Passage, Step
from sctg.core.decoding.rules import TokenRules
from sctg.core.errors import PluginError
from sctg.core.models.plain import PlainText
from sctg.core.text.flaws import finished, is_flawed

if TYPE_CHECKING:
    from sctg.core.decoding.generator import TokenGenerator


class DecodeLoop:
    """Lives as long as its batch. Each `run` goes on from where the last one stopped."""

    def __init__(self, generator: TokenGenerator, batch: Batch) -> None:
        # It keeps no hold on the batch that holds it, so that its cache is freed the moment the batch is done.
        self.generator = generator
        self.context = context = batch.context
        self.lm = lm = generator.language_model(context)
        is_read = generator.steers or (batch.scored and not generator.has_own_prompt)
        layers = context.spec.discriminator.layers(context) if is_read else ()
        if layers and generator.has_own_prompt:
            raise PluginError(f"{generator.use!r} has its own prompt or model, so it must set `steers = False`")
        self.state = context.decode_state(lm, batch.capacity, layers)
        self.rules = context.cached(("rules", lm.identity, context.device), lambda: TokenRules(lm))
        self.limit = min(generator.max_tokens, lm.sentence_room)
        self._drafts: dict[Row, Draft] = {}
        self._passages: dict[Row, list[Passage]] = {}

    @torch.no_grad()
    def run(self, batch: Batch) -> list[Sentence]:
        """Step all rows together until a sentence ends."""
        self._drafts = {row: draft for row, draft in self._drafts.items() if not row.done}
        self._passages = {row: read for row, read in self._passages.items() if not row.done}
        self.state.keep(self._drafts)
        for row in batch.rows:
            if row not in self._drafts or self._drafts[row].position != row.position:
                self._drafts[row] = self._begin(row)
        rows = self.state.arrange(batch.rows)
        while True:
            drafts = [self._drafts[row] for row in rows]
            logits = self.state.sync({draft.row: draft.prompt + draft.tokens for draft in drafts})
            stops = [
                (draft, stop) for draft, row in zip(drafts, logits, strict=True) if (stop := self._stop(draft, row))
            ]
            if not stops:
                self._choose(Step(batch, self.state, drafts, logits))
            elif sentences := [sentence for draft, stop in stops if (sentence := self._finish(draft, stop))]:
                return sentences

    def _begin(self, row: Row) -> Draft:
        prompt = list(self.generator.prompt(row, self.context))
        if not 0 < len(prompt) <= self.lm.context - self.limit:
            raise PluginError(
                f"{self.generator.use!r} gave a prompt of {len(prompt)} tokens; 1 to {self.lm.context - self.limit} fit"
            )
        kin = [other for other in self._drafts if other.root is row.root]
        self._borrow(row, kin, prompt)
        passages = self._read(row) if self.state.layers else []
        if self.state.tokens(row) != prompt:
            self.state.hold(row, prompt[:-1])
        return Draft(row, row.position, prompt, passages, row.stream())

    def _borrow(self, row: Row, kin: list[Row], tokens: list[int]) -> None:
        """Forks of one document take the cache from whichever of them has read the most of these tokens."""
        best = max([row, *kin], key=lambda other: self.state.shared(other, tokens))
        if best is not row:
            self.state.fork(best, row)

    def _read(self, row: Row) -> list[Passage]:
        """Hidden states for the finished sentences, each in its own window. Only an edit makes this run the model."""
        passages = self._passages.setdefault(row.root, [])
        headline = self.context.spec.model.primed(row.document.headline)
        for index in range(len(passages) - 1, row.position):
            if index < 0:
                tokens = PlainText(self.lm).headline_tokens(headline)
                count = len(tokens) - 1
            else:
                tokens, lengths = list(PlainText(self.lm).passes(headline, row.sentences[: index + 1]))[-1]
                count = lengths[-1]
            if self.state.shared(row, tokens) < max(1, len(tokens) - 1):
                self.state.hold(row, tokens[: max(1, len(tokens) - 1)])
            passages.append(self._passage(row, tokens, count))
        return list(passages)

    def _passage(self, row: Row, tokens: list[int], count: int) -> Passage:
        start = len(tokens) - count
        return Passage(tokens[start:], self.state.hidden(row)[start - 1 : len(tokens) - 1].clone())

    def _stop(self, draft: Draft, logits: Tensor) -> str | None:
        if self.rules.may_end(draft) and self.rules.ends(draft, logits):
            return "end"
        return "length" if len(draft.tokens) >= self.limit else None

    def _finish(self, draft: Draft, stop: str) -> Sentence | None:
        """The sentence, or nothing if it is flawed and has been started again."""
        text = finished(self.lm.decode(draft.tokens))
        if stop != "end" or is_flawed(text, draft.row.sentences):
            if draft.attempt < self.generator.retries:
                self._retry(draft)
                return None
            stop = "flawed" if stop == "end" else stop
        own = [self._passage(draft.row, draft.prompt + draft.tokens, len(draft.tokens))] if draft.passages else []
        draft.position = -1  # asked again for this row, the loop starts afresh
        return Sentence(draft.row, text, stop, draft.logp / len(draft.tokens), draft.passages + own)

    def _retry(self, draft: Draft) -> None:
        self._drafts[draft.row] = Draft(
            draft.row, draft.position, draft.prompt, draft.passages, draft.stream, draft.attempt + 1
        )

    def _choose(self, step: Step) -> None:
        """Add one token to each draft."""
        generator, drafts = self.generator, step.drafts
        version = step.logits._version
        logits = self._checked(generator.next_logits(step), step.logits, "next_logits")
        logits = self.rules.apply(logits, drafts, generator, self.limit)
        best, candidates = top_tokens(logits, min(generator.top_k, logits.shape[1]))
        banned = best < best[:, :1] + (math.log(generator.min_p) if generator.min_p else -1e30)
        logp = best.log_softmax(-1).masked_fill_(banned, -torch.inf)
        scores = self._checked(generator.rescore(step, candidates, logp.clone()), logp, "rescore")
        if step.logits._version != version:
            raise PluginError(f"{generator.use!r} changed step.logits in place")
        scores = scores.masked_fill(banned, -torch.inf)
        step.require(scores.amax(-1).isfinite(), generator.use, "NaN, or banned every token,")
        scores, order = scores.topk(min(generator.sample_from, scores.shape[1]))
        cumulative = ((scores - scores[:, :1]) / max(generator.temperature, 1e-6)).exp().cumsum(-1)
        draws = cumulative.new_tensor([[draft.stream.random()] for draft in drafts]) * cumulative[:, -1:]
        chosen = order.gather(1, torch.searchsorted(cumulative, draws))
        tokens, chances = candidates.gather(1, chosen)[:, 0].tolist(), logp.gather(1, chosen)[:, 0].tolist()
        for draft, token, chance in zip(drafts, tokens, chances, strict=True):
            if self.rules.breaks(token):  # a line that is no sentence: a byline, a heading
                self._retry(draft)
            else:
                draft.tokens.append(token)
                draft.logp += chance

    def _checked(self, result: object, like: Tensor, method: str) -> Tensor:
        if not isinstance(result, Tensor) or result.shape != like.shape:
            raise PluginError(f"{self.generator.use!r}: {method} must return a tensor of shape {tuple(like.shape)}")
        return result


def top_tokens(logits: Tensor, k: int, block: int = 16) -> tuple[Tensor, Tensor]:
    """`topk`, several times faster: the best k tokens lie in the k groups with the highest maxima."""
    groups = logits.shape[1] // block
    if groups < 4 * k:
        return tuple(logits.topk(k))  # type: ignore[return-value]
    peaks = logits[:, : groups * block].unflatten(1, (block, groups)).amax(1)
    members = peaks.topk(k, sorted=False).indices[..., None] + torch.arange(
        0, groups * block, groups, device=logits.device
    )
    rest = torch.arange(groups * block, logits.shape[1], device=logits.device).expand(len(logits), -1)
    shortlist = torch.cat([members.flatten(1), rest], 1)
    best, places = logits.gather(1, shortlist).topk(k)
    return best, shortlist.gather(1, places)
