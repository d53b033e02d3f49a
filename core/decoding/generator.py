"""The base class of token-level controllers."""

from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from sctg.core.api.batch import Batch, Sentence
from sctg.core.api.components import Component
from sctg.core.api.context import Context
from sctg.core.decoding.controller import Controller
from sctg.core.decoding.loop import DecodeLoop


@frozen(kw_only=True)
class TokenGenerator(Controller):
    """Override one of `Controller`'s methods. The decode loop does batching, caching, sampling and sentence ends."""

    @classmethod
    def when_served(cls) -> type[Component] | None:
        return None

    def needs(self, context: Context) -> Sequence[Path | str]:
        return context.lm_needs

    def generate_sentence(self, batch: Batch) -> list[Sentence]:
        return batch.own(DecodeLoop, lambda: DecodeLoop(self, batch), owner=self).run(batch)
