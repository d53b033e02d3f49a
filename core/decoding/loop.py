"""The decode loop: batching, sampling and sentence ends, for every token-level generator."""

import math

import torch
from torch import Tensor

from sctg.core.api.batch import Batch, Draft, Row, Sentence
from sctg.core.api.components import Discriminator
from sctg.core.api.layout import Layout
from sctg.core.api.step import Step
from sctg.core.decoding.controller import Controller
from sctg.core.decoding.rules import TokenRules
from sctg.core.decoding.sampling import draw, likely_draws, top_tokens
from sctg.core.errors import PluginError
from sctg.core.models.compiled.softmax import surprisals


class DecodeLoop:
    """Lives as long as its batch. Each `run` goes on from where the last one stopped."""

    def __init__(self, generator: Controller, batch: Batch) -> None:
        # It keeps no hold on the batch that holds it, so that its cache is freed the moment the batch is done.
        self.generator = generator
        self.context = context = batch.context
        self.layout = Layout.of(context)
        self.lm = lm = generator.language_model(context)
        may_share = generator.steers and not generator.overrides("prompt", "language_model")
        layers = Discriminator.of(context).layers(context) if may_share else ()
        self.state = context.decode_state(lm, batch.capacity + batch.lasting, layers)
        junk = context.schema.junk
        self.rules = context.cached(("rules", lm.identity, context.device, junk.key), lambda: TokenRules(lm, junk))
        self.limit = min(generator.max_tokens, lm.sentence_room)
        self._drafts: dict[Row, Draft] = {}

    @torch.no_grad()
    def run(self, batch: Batch) -> list[Sentence]:
        """Step all rows together until a sentence ends."""
        self._admit(batch)
        rows = list(batch.rows)
        guesses: list[int] = []
        while True:
            drafts = [self._drafts[row] for row in rows]
            logits = self.state.sync({draft.row: draft.prompt + draft.tokens for draft in drafts}, guesses)
            guesses = []
            stops = [
                (draft, stop) for draft, row in zip(drafts, logits, strict=True) if (stop := self._stop(draft, row))
            ]
            if not stops:
                self._choose(step := Step(batch, self.state, drafts, logits))
                guesses = self._guesses(step)
                for draft in drafts if batch.watch else ():
                    batch.watch(draft.row, self.lm.decode(draft.tokens).strip().rstrip("\ufffd"))  # type: ignore[misc]
            elif sentences := [sentence for draft, stop in stops if (sentence := self._finish(draft, stop))]:
                return sentences

    def _admit(self, batch: Batch) -> None:
        """Start a draft for each row that lacks one, and free the cache of the rows that need it no more."""
        donors = [row for row in self._drafts if row.done][: int(batch.lasting)]  # new rows may begin as it did
        self._drafts = {row: draft for row, draft in self._drafts.items() if not row.done}
        self.state.keep({*self._drafts, *donors})
        for row in batch.rows:
            draft = self._drafts.get(row)
            if draft is None or draft.is_finished or draft.position != row.position:
                self._drafts[row] = self._begin(row)
        moved_on = {row.root for row in batch.rows}
        self._drafts = {
            row: draft
            for row, draft in self._drafts.items()
            if draft.position == row.position or row.root not in moved_on
        }
        self.state.keep({*self._drafts, *donors})

    def _begin(self, row: Row) -> Draft:
        prompt, room = list(self.generator.prompt(row, self.context)), self.lm.context - self.limit
        if not 0 < len(prompt) <= room:
            author = self.generator if self.generator.overrides("prompt") else self.layout
            raise PluginError(f"{author.use!r} gave a prompt of {len(prompt)} tokens; 1 to {room} fit")
        self.state.borrow(row, prompt)  # now, since the fork that wrote the last sentence may be about to go
        opening = self.lm.encode(self.layout.opening(row, self.context))[: self.limit // 2]
        return Draft(row, row.position, prompt, row.stream(), tokens=opening, given=len(opening))

    def _stop(self, draft: Draft, logits: Tensor) -> str | None:
        if draft.tokens and self.rules.breaks(draft.tokens[-1]):
            return "end"
        if self.rules.may_end(draft) and self.rules.ends(draft, logits):
            return "end"
        return "length" if len(draft.tokens) >= self.limit else None

    def _finish(self, draft: Draft, stop: str) -> Sentence | None:
        """The sentence, or nothing if it is flawed and has been started again."""
        count = len(draft.tokens)
        sentence = Sentence(
            draft.row, self.rules.text(draft), stop, draft.logp / max(1, count - draft.given), count, draft=draft
        )
        sentence = self.layout.checked(sentence, self.context)
        if sentence.stop != "end" and draft.attempt < self.generator.retries:
            self._retry(draft)
            return None
        draft.is_finished = True
        return sentence

    def _retry(self, draft: Draft) -> None:
        self._drafts[draft.row] = Draft(draft.row, draft.position, draft.prompt, draft.stream, draft.attempt + 1)

    def _choose(self, step: Step) -> None:
        """Add one token to each draft."""
        generator, drafts = self.generator, step.drafts
        version = step.logits._version
        logits = self._checked(generator.next_logits(step), step.logits, "next_logits")
        logits = self.rules.apply(logits, drafts, generator, self.layout, self.limit)
        best, candidates = top_tokens(logits, min(generator.top_k, logits.shape[1]))
        banned = best < best[:, :1] + (math.log(generator.min_p) if generator.min_p else -1e30)
        logp = best.log_softmax(-1).masked_fill_(banned, -torch.inf)
        scores = self._checked(generator.rescore(step, candidates, logp.clone()), logp, "rescore")
        if step.logits._version != version:
            raise PluginError(f"{generator.use!r} changed step.logits in place")
        scores = scores.masked_fill(banned, -torch.inf)
        step.require(scores.amax(-1).isfinite(), generator.use, "NaN, or banned every token,")
        scores, order = scores.topk(min(generator.sample_from, scores.shape[1]))
        finalists = candidates.gather(1, order)
        tokens = finalists.gather(1, draw(scores, finalists, generator.temperature, [item.stream for item in drafts]))
        chances = -surprisals(step.logits, tokens[:, 0])
        for draft, token, chance in zip(drafts, tokens[:, 0].tolist(), chances.tolist(), strict=True):
            if self.rules.abandons(token) and self.layout.wants_sentences:  # a line that is no sentence: a heading
                self._retry(draft)
            else:
                draft.tokens.append(token)
                draft.logp += chance

    def _guesses(self, step: Step) -> list[int]:
        """Tokens that may follow the one just chosen. A lone row's next pass has room to read them too."""
        draft, count = step.drafts[0], self.state.spare_rows
        is_alone = step.drafts == [self._drafts[draft.row]]
        if not (count and is_alone and self.generator.steers) or self.state.is_guessed(draft.prompt + draft.tokens):
            return []
        forecast = Discriminator.of(self.context).forecast(step)
        return likely_draws(*forecast, self.generator.temperature, draft.stream, count) if forecast else []

    def _checked(self, result: object, like: Tensor, method: str) -> Tensor:
        if not isinstance(result, Tensor) or result.shape != like.shape:
            raise PluginError(f"{self.generator.use!r}: {method} must return a tensor of shape {tuple(like.shape)}")
        return result
