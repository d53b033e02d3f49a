"""What a token-level controller sees."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from attrs import Factory, define, evolve, frozen
from torch import Tensor

from sctg.core.api.batch import Batch, Draft, Row
from sctg.core.api.context import Context
from sctg.core.errors import PluginError
from sctg.core.models.model import LanguageModel
from sctg.core.models.state import DecodeState


@define
class _SecondPasses:
    states: dict[str, DecodeState] = Factory(dict)


@define
class _SecondPrompts:
    tokens: dict[str, list[int]] = Factory(dict)


@frozen(eq=False)
class Step:
    """The choice of one next token for each draft. Tensors have one row per draft."""

    batch: Batch
    state: DecodeState
    drafts: list[Draft]
    logits: Tensor
    """`[rows, vocabulary]`, before any control. Do not change it in place."""
    _hidden: Tensor | None = None

    @property
    def context(self) -> Context:
        return self.batch.context

    @property
    def lm(self) -> LanguageModel:
        return self.state.lm

    @property
    def rows(self) -> list[Row]:
        return [draft.row for draft in self.drafts]

    @property
    def hidden(self) -> Tensor:
        """`[rows, width]`: the state before the next token, at the discriminator's layers if it shares this pass."""
        return self.state.last_hidden if self._hidden is None else self._hidden

    def score(self, candidates: Tensor, hidden: Tensor | None = None) -> Tensor:
        """Σ_d discount^|d| · log p(label at position + d | the text, then the candidate), `[rows, k]`.

        `hidden` stands in for the model's own hidden states. A row that states a fact scores 0.
        """
        spec = self.context.spec
        steered = self.logits.new_tensor([[not row.states_fact] for row in self.rows])
        if hidden is None and not steered.any():
            return steered.expand(candidates.shape)
        step = self if hidden is None else evolve(self, hidden=hidden)
        scores = self.context.hooks.score_codes(step=step, candidates=candidates, offsets=spec.structure.offsets)
        wanted = (*candidates.shape, len(spec.structure.offsets))
        if not isinstance(scores, Tensor) or scores.shape != wanted:
            raise PluginError(f"{spec.discriminator.use!r}: score_codes must return a tensor of shape {wanted}")
        weights = [spec.structure.weights(draft.row.plan, draft.position) for draft in self.drafts]
        total = torch.bmm(scores, scores.new_tensor(weights)[..., None])[..., 0] * steered
        self.require(total.sum(-1).isfinite(), spec.discriminator.use, "a score that is not finite")
        return total

    def ramp(self, tokens: int) -> Tensor:
        """`[rows, 1]`, rising evenly to 1 over each sentence's first so many tokens.

        One token is most of a short prefix, so full control at the start picks freak openings that derail the topic.
        """
        return self.logits.new_tensor([[min(1, (len(draft.tokens) + 1) / tokens)] for draft in self.drafts])

    def second_logits(
        self, name: str, lm: LanguageModel | None = None, prompt: Callable[[Row], Sequence[int]] | None = None
    ) -> Tensor:
        """`[rows, vocabulary]` from a second, cached pass over the same drafts, by another model or prompt.

        `lm` must share the generator's tokenizer. `name` tells one such pass from another.
        """
        states = self.batch.own(_SecondPasses).states
        if name not in states:
            states[name] = self.context.decode_state(lm or self.lm, self.batch.capacity)
        state, sequences = states[name], {}
        state.keep(self.state.keys)
        for draft in self.drafts:
            prompts = draft.own(_SecondPrompts).tokens
            if name not in prompts:
                prompts[name] = draft.prompt if prompt is None else list(prompt(draft.row))
            sequences[draft.row] = prompts[name] + draft.tokens
        return state.sync(sequences)

    def require(self, holds: Tensor, plugin: str, fault: str) -> None:
        """Raise for the first row where `holds` is false."""
        if not holds.all():
            row = self.rows[holds.tolist().index(False)]
            raise PluginError(f"{plugin!r} gave {fault} in sentence {row.position + 1} of {row.document.place}")
