"""The record's own sentences: the paper's Human row."""

from typing import ClassVar

from attrs import frozen

from sctg.core import Batch, Generator, Sentence


@frozen
class Reference(Generator):
    """Copy each prompt's own sentences, so that human text can be scored and edited."""

    steers: ClassVar[bool] = False
    copies_text: ClassVar[bool] = True

    def generate_sentence(self, batch: Batch) -> list[Sentence]:
        return [Sentence(row, row.document.texts[row.position], "given") for row in batch.rows]
