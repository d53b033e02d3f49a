"""What the decode loop asks of a token-level generator: its sampling options, and four methods."""

from typing import ClassVar

from attrs import field, frozen
from torch import Tensor

from sctg.core.api.batch import Row
from sctg.core.api.components import Generator
from sctg.core.api.context import Context
from sctg.core.api.step import Step
from sctg.core.models.model import LanguageModel
from sctg.core.store.options import within


@frozen(kw_only=True)
class Controller(Generator):
    steers: ClassVar[bool] = True

    top_k: int = field(default=200, validator=within(1))
    """How many of the likeliest tokens are candidates."""
    min_p: float = field(default=0.003, validator=within(0, 1))
    """A candidate must be at least this likely beside the likeliest, so that control cannot force nonsense."""
    sample_from: int = field(default=20, validator=within(1))
    """How many of the best candidates, once rescored, may be drawn."""
    temperature: float = field(default=0.8, validator=within(0, 100))
    repetition_penalty: float = field(default=2.0, validator=within(0, 100))
    """Taken off the log-probability of an ordinary word, for each time that it would repeat a phrase."""
    anchor: float = field(default=0.0, validator=within(0, 100))
    """Added to the log-probability of each long word of the headline that the sentence has not used yet."""
    max_tokens: int = field(default=96, validator=within(2))
    """Per sentence. Past half of it, end marks grow likelier."""
    retries: int = field(default=4, validator=within(0, 100))
    """How often to start again on a sentence that comes out broken, junk or a repeat."""

    def rescore(self, step: Step, candidates: Tensor, logp: Tensor) -> Tensor:
        """The score to sample each candidate by. All three are `[rows, top_k]`; `logp` is −inf for a banned token."""
        return logp

    def next_logits(self, step: Step) -> Tensor:
        """The distribution that the candidates come from, `[rows, vocabulary]`."""
        return step.logits

    def prompt(self, row: Row, context: Context) -> list[int]:
        """The tokens that the next sentence follows: by default, the layout's.

        Leave `lm.sentence_room` of `lm.context` free.
        """
        tokens: list[int] = context.hooks.lay_out(row=row, lm=self.language_model(context), context=context)
        return tokens

    def language_model(self, context: Context) -> LanguageModel:
        return context.lm

    def overrides(self, *methods: str) -> bool:
        return any(getattr(type(self), method) is not getattr(Controller, method) for method in methods)
