"""Structural awareness: which labels around a sentence count, and how much."""

from collections.abc import Sequence
from typing import Literal

from attrs import field, frozen

from sctg.core.data.documents import ANY
from sctg.core.store.options import within


@frozen
class Structure:
    """Sentence k scores Σ_d discount^|d| · log p(label k + d), over the offsets d that the awareness allows."""

    awareness: Literal["local", "past", "full"] = "past"
    window: int = field(default=3, validator=within(0, 16))
    discount: float = field(default=0.33, validator=within(0, 1))

    @property
    def offsets(self) -> tuple[int, ...]:
        reach = self.window if self.discount and self.awareness != "local" else 0
        return tuple(range(-reach, (reach if self.awareness == "full" else 0) + 1))

    def weights(self, plan: Sequence[str], position: int) -> list[float]:
        """One weight per offset. It is 0 beyond the plan's ends, and for `*`."""
        return [
            self.discount ** abs(offset)
            if 0 <= position + offset < len(plan) and plan[position + offset] != ANY
            else 0.0
            for offset in self.offsets
        ]
