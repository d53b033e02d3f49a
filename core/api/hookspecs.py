"""The whole extension surface: four hooks, each taking a batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from torch import Tensor

    from sctg.core.api.batch import Batch, Sentence
    from sctg.core.api.context import Context
    from sctg.core.api.measure import Measure
    from sctg.core.api.step import Step
    from sctg.core.data.documents import Document

hookspec = pluggy.HookspecMarker("sctg")


class Hooks:
    @hookspec(firstresult=True)
    def generate_sentence(self, batch: Batch) -> list[Sentence]:
        """Write until at least one of `batch.rows` has its next sentence, and return those that have.

        The other rows keep their place, and come again in the next call.
        """
        raise NotImplementedError

    @hookspec(firstresult=True)
    def score_codes(self, step: Step, candidates: Tensor, offsets: Sequence[int]) -> Tensor:
        """log p(the plan's label at position + offset | the text so far, then the candidate token).

        `candidates` is `[rows, k]` and the result `[rows, k, offsets]`. Where the plan has no label, any finite
        number will do.
        """
        raise NotImplementedError

    @hookspec(firstresult=True)
    def edit_sentence(self, sentences: Sequence[Sentence], context: Context) -> list[str]:
        """The text to keep for each finished sentence, changed or not."""
        raise NotImplementedError

    @hookspec(firstresult=True)
    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        """One measure per document."""
        raise NotImplementedError
