"""Hidden-state control (the paper's section 3.2, after PPLM)."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import torch
from attrs import field, frozen
from torch import Tensor

from sctg.core import Context, InputError, Step, TokenGenerator, within


@frozen
class HSC(TokenGenerator):
    """Nudge the cached keys and values down the discriminator's gradient, then sample from what results."""

    steps: int = field(default=1, validator=within(0, 1000))
    """Gradient steps per token. The paper takes 40."""
    step_size: float = field(default=8.0, validator=within(0, 1000))
    """The length of all the steps together, so that more steps are finer ones."""
    kl_weight: float = field(default=0.05, validator=within(0, 1000))
    """The cost of moving away from the plain distribution. It acts from the second step."""
    layers: int = field(default=3, validator=within(1))
    """How many of the top layers change."""
    window: int = field(default=8, validator=within(1, 1024))
    """How many of the latest positions change."""
    fusion: float = field(default=0.9, validator=within(0, 1))
    """The perturbed logits' share in the mix with the plain ones."""

    def needs(self, context: Context) -> Sequence[Path | str]:
        discriminator = context.spec.discriminator
        if not discriminator.layers(context):
            theirs = ", ".join(need for need in discriminator.needs(context) if isinstance(need, str))
            raise InputError(
                f"'hsc' needs a discriminator that reads the hidden states of {context.spec.model.name}, "
                f"but {discriminator.use!r} reads the text{f' with {theirs}' if theirs else ''}"
            )
        return context.lm_needs

    def next_logits(self, step: Step) -> Tensor:
        depth = len(step.lm.blocks)
        changes = step.state.no_changes(range(depth - self.layers, depth), self.window)
        parts = list(chain(*changes.values()))
        plain, candidates = step.logits.topk(min(self.top_k, step.logits.shape[1]))
        plain = plain.log_softmax(-1)
        for _ in range(self.steps):
            with torch.enable_grad():
                logits, hidden = step.state.perturbed(changes)
                logp = logits.gather(1, candidates).log_softmax(-1)
                drift = self.kl_weight * (logp - plain)
                # −E[log p(labels | token)] + λ · KL(perturbed ‖ plain), over the perturbed next-token distribution
                loss = (logp.exp() * (drift - step.score(candidates, hidden))).sum()
                gradients = torch.autograd.grad(loss, parts)
            norms = torch.stack([gradient.flatten(1).square().sum(1) for gradient in gradients]).sum(0).sqrt()
            lengths = self.step_size / self.steps / (norms + _FAINT)
            for part, gradient in zip(parts, gradients, strict=True):
                part -= lengths[:, None, None, None] * gradient
        return torch.lerp(step.logits, step.state.perturbed(changes)[0], self.fusion)


_FAINT = 0.002
"""A gradient fainter than this says little about the label, and is not scaled up to a full step."""
