"""The token table: another model's tokens, as the reader's."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sctg.core import LanguageModel, plain


class TokenTable:
    """Maps each of the generator's tokens, on first use, to the reader's tokens for the same text."""

    def __init__(self, generator: LanguageModel, reader: LanguageModel) -> None:
        self._texts, self._generator, self._reader = generator.vocabulary.texts, generator, reader
        self._back: dict[int, int] = {}
        self._pieces: dict[tuple[int, bool | None], list[int]] = {}
        self._firsts = torch.full([len(self._texts)], -1, device=generator.device)

    def pieces(self, token: int, spaced: bool | None = None) -> list[int]:
        """`spaced` overrides the token's own leading space, since layouts differ in how a sentence opens."""
        if (token, spaced) not in self._pieces:
            text = self._texts[token]
            space = text.startswith(" ") if spaced is None else spaced
            self._pieces[token, spaced] = self._reader.encode(" " * space + plain(text) or "\n")
        return self._pieces[token, spaced]

    def firsts(self, candidates: Tensor, openings: Sequence[bool | None]) -> Tensor:
        """The first piece of each candidate, `[rows, k]`. `openings` has each row's `spaced`."""
        if new := candidates[self._firsts[candidates] < 0].unique().tolist():
            self._firsts[new] = candidates.new_tensor([self.pieces(token)[0] for token in new])
        firsts = self._firsts[candidates]
        for row, spaced in enumerate(openings):
            if spaced is not None:
                firsts[row] = firsts.new_tensor([self.pieces(token, spaced)[0] for token in candidates[row].tolist()])
        return firsts

    def back(self, piece: int) -> int:
        """The generator's first token for the text of one of the reader's."""
        if piece not in self._back:
            self._back[piece] = [*self._generator.encode(self._reader.vocabulary.texts[piece]), 0][0]
        return self._back[piece]
