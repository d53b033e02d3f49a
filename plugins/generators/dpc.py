"""Direct probability control (the paper's section 3.2, after FUDGE)."""

from collections.abc import Mapping
from typing import Any, ClassVar

from attrs import field, frozen
from torch import Tensor

from sctg.core import Step, TokenGenerator, within


@frozen
class DPC(TokenGenerator):
    """Sample by log p(token) + strength · Σ_d b^|d| · log p(label k + d | the text with that token)."""

    chat_defaults: ClassVar[Mapping[str, Any]] = {"strength": 36.0}

    strength: float = field(default=72.0, validator=within(0, 1000))
    """0 is `naive`. The paper's α is strength / (1 + strength)."""
    ramp: int = field(default=8, validator=within(1))
    """Tokens over which the strength rises in each sentence. 1 is the paper's constant strength."""

    def rescore(self, step: Step, candidates: Tensor, logp: Tensor) -> Tensor:
        return logp + self.strength * step.ramp(self.ramp) * step.score(candidates)
