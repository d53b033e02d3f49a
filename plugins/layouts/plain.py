"""The `plain` layout: the headline, an empty line, then the sentences as one paragraph."""

from collections.abc import Iterator, Sequence
from itertools import chain

import torch
from attrs import frozen
from torch import Tensor

from sctg.core import Context, LanguageModel, Layout, Row, plain


@frozen
class Plain(Layout):
    """The headline and any primer, then the sentences, for the model to go on from."""

    def lay_out(self, row: Row, lm: LanguageModel, context: Context) -> list[int]:
        return PlainText(lm, context.spec.model.primer).window(row.document.headline, row.sentences)


def primed(headline: str, primer: str) -> str:
    return " ".join(filter(None, (headline, primer)))


@frozen
class PlainText:
    """Documents in this layout, as one model's tokens. Readers, trainers and perplexity use it too."""

    lm: LanguageModel
    primer: str = ""

    def headline_tokens(self, headline: str) -> list[int]:
        """The start token, then the headline and an empty line if there is a headline."""
        tokens = self.lm.encode(plain(primed(headline, self.primer)))[: self.lm.context // 4 - 4]
        return [self.lm.start_token, *tokens, *(self.lm.encode("\n") * 2 if tokens else ())]

    def sentence_tokens(self, sentence: str, index: int) -> list[int]:
        """Sentences run on as one paragraph, so each but the first starts with a space."""
        return self.lm.encode(" " * (index > 0) + plain(sentence))[: self.lm.context // 2]

    def window_starts(self, headline: int, lengths: Sequence[int]) -> list[int]:
        """For each sentence, given token counts, the first sentence that the model still sees beside the headline.

        The window moves in rare, long jumps, since each jump re-encodes what is kept.
        """
        starts, start = [], 0
        for index, length in enumerate(lengths):
            if headline + sum(lengths[start:index]) + max(length, self.lm.sentence_room) > self.lm.context:
                while sum(lengths[start:index]) > self.lm.context // 4:
                    start += 1
            starts.append(start)
        return starts

    def window(self, headline: str, sentences: Sequence[str]) -> list[int]:
        """The tokens that the next sentence follows."""
        tokens, _ = list(self.passes(headline, [*sentences, None]))[-1]
        return tokens

    def passes(self, headline: str, sentences: Sequence[str | None]) -> Iterator[tuple[list[int], list[int]]]:
        """Each window's tokens, and the lengths of the sentences at its end that no earlier window held."""
        head = self.headline_tokens(headline)
        body = [self.sentence_tokens(sentence, index) if sentence else [] for index, sentence in enumerate(sentences)]
        starts = self.window_starts(len(head), [len(tokens) for tokens in body])
        for start in dict.fromkeys(starts):
            first, stop = starts.index(start), starts.index(start) + starts.count(start)
            yield [*head, *chain(*body[start:stop])], [len(tokens) for tokens in body[first:stop]]

    def sentence_surprisals(self, headline: str, sentences: Sequence[str]) -> list[Tensor]:
        """−log p of each token of each sentence, given the headline and the window before it."""
        with torch.no_grad():
            passes = self.passes(headline, sentences)
            return [part for ids, sizes in passes for part in self.lm.surprisals([ids], [sum(sizes)])[0].split(sizes)]
