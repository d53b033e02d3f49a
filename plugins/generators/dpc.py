"""Direct probability control (the paper's section 3.2, after FUDGE)."""

from attrs import field, frozen
from torch import Tensor

from sctg.core import Step, TokenGenerator, within


@frozen
class DPC(TokenGenerator):
    """Sample by log p(token) + strength · Σ_d b^|d| · log p(label k + d | the text with that token)."""

    strength: float = field(default=8.0, validator=within(0, 1000))
    """0 is `naive`. The paper's α is strength / (1 + strength)."""

    def rescore(self, step: Step, candidates: Tensor, logp: Tensor) -> Tensor:
        return logp + self.strength * step.score(candidates)
