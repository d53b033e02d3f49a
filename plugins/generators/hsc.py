"""Hidden-state control (the paper's section 3.2, after PPLM)."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import torch
from attrs import field, frozen
from torch import Tensor

from sctg.core import Context, Discriminator, InputError, Step, TokenGenerator, within

_FAINT = 0.002
"""A gradient fainter than this says little about the label, and is not scaled up to a full step."""


@frozen
class HSC(TokenGenerator):
    """Nudge the cached keys and values down the discriminator's gradient, then sample from what results.

    The gradient runs through the next token's distribution, and through the hidden states too if the discriminator
    shares the generator's pass.
    """

    chat_defaults: ClassVar[Mapping[str, Any]] = {"strength": 20.0}

    steps: int = field(default=1, validator=within(0, 1000))
    """Gradient steps per token. The paper takes 40."""
    step_size: float = field(default=100.0, validator=within(0, 1000))
    """The length of all the steps together, so that more steps are finer ones."""
    strength: float = field(default=50.0, validator=within(0, 1000))
    """The weight of the discriminator's score."""
    ramp: int = field(default=8, validator=within(1))
    """Tokens over which the strength rises in each sentence."""
    kl_weight: float = field(default=1.0, validator=within(0, 1000))
    """The cost of moving away from the plain distribution."""
    layers: int = field(default=1, validator=within(1))
    """How many of the top layers change."""
    window: int = field(default=32, validator=within(1, 1024))
    """How many of the latest positions change."""
    fusion: float = field(default=1.0, validator=within(0, 1))
    """The most share that the perturbed logits may have in the mix with the plain ones."""

    def needs(self, context: Context) -> Sequence[Path | str]:
        discriminator = context.spec.discriminator
        if type(discriminator).score_codes is Discriminator.score_codes:
            theirs = ", ".join(need for need in discriminator.needs(context) if isinstance(need, str))
            raise InputError(
                f"'hsc' needs a discriminator that scores the tokens of {context.spec.model.name} as they come, "
                f"but {discriminator.use!r} reads whole sentences{f' with {theirs}' if theirs else ''}"
            )
        return context.lm_needs

    def next_logits(self, step: Step) -> Tensor:
        depth = len(step.lm.blocks)
        changes = step.state.no_changes(range(depth - self.layers, depth), self.window)
        parts = list(chain(*changes.values()))
        plain, candidates = step.logits.topk(min(self.top_k, step.logits.shape[1]))
        plain, strength = plain.log_softmax(-1), self.strength * step.ramp(self.ramp)
        for _ in range(self.steps):
            with torch.enable_grad():
                logits, hidden = step.state.perturbed(changes)
                logp = logits.gather(1, candidates).log_softmax(-1)
                # log p(labels) with the next token summed out, less the KL term
                gain = (logp + strength * step.score(candidates, hidden)).logsumexp(-1) - self._drift(logp, plain)
                gradients = torch.autograd.grad(gain.sum(), parts)
            norms = torch.stack([gradient.flatten(1).square().sum(1) for gradient in gradients]).sum(0).sqrt()
            lengths = self.step_size / self.steps / (norms + _FAINT)
            for part, gradient in zip(parts, gradients, strict=True):
                part += lengths[:, None, None, None] * gradient
        logits, _ = step.state.perturbed(changes)
        # No one step length suits every token, so each row mixes in as much of the change as pays for its KL.
        shares = torch.linspace(0, self.fusion, 9, device=logits.device)
        mixes = torch.lerp(plain, logits.gather(1, candidates), shares[:, None, None]).log_softmax(-1)
        gains = (mixes.exp() * strength * step.score(candidates)).sum(-1) - self._drift(mixes, plain)
        return torch.lerp(step.logits, logits, shares[gains.argmax(0), None])

    def _drift(self, logp: Tensor, plain: Tensor) -> Tensor:
        return self.kl_weight * (logp.exp() * (logp - plain)).sum(-1)
