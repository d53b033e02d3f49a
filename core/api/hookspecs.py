"""The whole extension surface. One plugin of the spec answers each hook, but any number observe."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from torch import Tensor

    from sctg.core.api.batch import Batch, Row, Sentence, Written
    from sctg.core.api.context import Context
    from sctg.core.api.measure import Measure
    from sctg.core.api.step import Step
    from sctg.core.data.documents import Document
    from sctg.core.models.model import LanguageModel

hookspec = pluggy.HookspecMarker("sctg")


class Hooks:
    @hookspec(firstresult=True)
    def lay_out(self, row: Row, lm: LanguageModel, context: Context) -> list[int]:
        """The tokens that the row's next sentence follows. They leave `lm.sentence_room` of `lm.context` free."""
        raise NotImplementedError

    @hookspec(firstresult=True)
    def generate_sentence(self, batch: Batch) -> list[Sentence]:
        """The next sentence of each of `batch.rows` that has finished one.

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
    def sentence_scores(self, sentences: Sequence[Sentence], context: Context) -> Tensor:
        """log p(label), `[sentences, labels]`, for each sentence as its row's next one, from the text alone."""
        raise NotImplementedError

    @hookspec(firstresult=True)
    def edit_sentence(self, sentences: Sequence[Sentence], context: Context) -> list[str]:
        """The text to keep for each finished sentence, changed or not."""
        raise NotImplementedError

    @hookspec(firstresult=True)
    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        """One measure per document."""
        raise NotImplementedError

    @hookspec
    def sentence_written(self, written: Written, context: Context) -> None:
        """A sentence has gone into its document."""

    @hookspec
    def document_done(self, document: Document, context: Context) -> None:
        """A document is written, and has not been measured yet."""
