"""Which tokens may come next, whatever the generator: no junk, no loops, and sentences that start and end well."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from sctg.core.api.step import Draft
from sctg.core.models.model import LanguageModel
from sctg.core.models.plain import PlainText
from sctg.core.text.clean import without_outlet
from sctg.core.text.flaws import is_junk
from sctg.core.text.sentences import is_boundary, may_end

if TYPE_CHECKING:
    from sctg.core.decoding.generator import TokenGenerator

_ENDING_SHARE = 0.3
"""A sentence ends at an end mark if the model gives at least this much to tokens that would start another."""
_END_PRESSURE = 0.15
_NEVER = re.compile(r"[|©•►■<>{}^_*#\\@~=\[\]…\x00-\x09\x0b-\x1f\xa0]|\.\.|^ +$|  ")


class TokenRules:
    def __init__(self, lm: LanguageModel) -> None:
        self.lm = lm
        self.texts = list(lm.vocabulary.texts)
        if lm.tokenizer.eos_token_id is not None:
            self.texts[lm.tokenizer.eos_token_id] = "\n"

        def where(found: Sequence[object]) -> Tensor:
            return torch.tensor([bool(item) for item in found], device=lm.device)

        def only(allowed: Tensor) -> Tensor:
            return torch.where(allowed, 0.0, -torch.inf)

        opener = re.compile(r'( ?)(?:[A-Z0-9]|"$|"[A-Z])').match
        openings = [opener(text) for text in self.texts]
        clean = where(
            [text and not _NEVER.search(text) and not (text[-2:].isupper() and is_junk(text)) for text in self.texts]
        )
        spaced = where([found and found[1] for found in openings])
        self._anywhere = only(clean)
        self._openings = only(where(openings) & ~spaced), only(spaced)
        self._unbroken = only(where(["\n" not in text for text in self.texts]))
        self._end_marks = where([text in (".", '."') for text in self.texts]).nonzero()[:, 0]

    def breaks(self, token: int) -> bool:
        return "\n" in self.texts[token]

    def may_end(self, draft: Draft) -> bool:
        return bool(draft.tokens) and may_end(self._tail(draft))

    def ends(self, draft: Draft, logits: Tensor) -> bool:
        """Whether the uncontrolled model takes the end mark that closes the draft for the end of a sentence."""
        best, tokens = logits.topk(min(16, len(logits)))
        return float(best.softmax(-1)[self._boundaries(draft, tokens)].sum()) >= _ENDING_SHARE

    def _tail(self, draft: Draft) -> str:
        return self.lm.decode(draft.tokens[-10:])

    def _boundaries(self, draft: Draft, tokens: Tensor) -> list[bool]:
        tail = self._tail(draft)
        return [is_boundary(tail, self.texts[token]) for token in tokens.tolist()]

    def apply(self, logits: Tensor, drafts: Sequence[Draft], options: TokenGenerator, limit: int) -> Tensor:
        """New logits `[rows, vocabulary]`, with bans, penalties, the headline's pull and the pressure to end."""
        logits = logits + self._anywhere
        for row, draft in enumerate(drafts):
            if not draft.tokens:
                logits[row] += self._openings[draft.position > 0]
            elif self.may_end(draft):  # it did not end here, so it must not start another sentence
                likely = logits[row].topk(min(400, logits.shape[1])).indices
                logits[row, likely[self._boundaries(draft, likely)]] = -torch.inf
            if draft.attempt == options.retries or not draft.tokens:
                logits[row] += self._unbroken
            if (excess := len(draft.tokens) - limit // 2) > 0:
                logits[row, self._end_marks] += _END_PRESSURE * excess
            if options.anchor and (draft.tokens or not draft.position):  # or every sentence would open alike
                logits[row, self._anchors(draft)] += options.anchor
        repeats = [(row, *repeat) for row, draft in enumerate(drafts) for repeat in self._repeats(draft).items()]
        if repeats:
            rows, tokens, counts = torch.tensor(repeats, device=logits.device).T
            logits[rows, tokens] -= options.repetition_penalty * counts
        return logits

    def _anchors(self, draft: Draft) -> list[int]:
        """The first token of each long word of the headline that the sentence has not used."""
        if (key := (self, "anchors")) not in draft.memory:
            words = re.findall(r"[^\W\d]{5,}|\b[A-Z]\w{2,}", without_outlet(draft.row.document.headline))
            draft.memory[key] = {self.lm.encode(text)[0] for text in [*(f" {word}" for word in words), *words[:1]]}
        used = {self.texts[token].strip() for token in draft.tokens}
        return [token for token in draft.memory[key] if self.texts[token].strip() not in used]

    def _repeats(self, draft: Draft) -> Counter[int]:
        """How often each token would repeat: a trigram of the document, or a long word of this sentence.

        Only lower-case words that follow no capital count, so names and their spelling are never touched.
        """
        if self not in draft.memory:
            draft.memory[self] = defaultdict(list)
            for index, sentence in enumerate(draft.row.sentences[-12:], max(0, draft.position - 12)):
                self._note(draft.memory[self], PlainText(self.lm).sentence_tokens(sentence, index))
        tokens = draft.tokens
        if len(tokens) < 2 or self.texts[tokens[-1]].lstrip()[:1].isupper():
            return Counter()
        pair = tokens[-2], tokens[-1]
        within = [
            third
            for first, second, third in zip(tokens, tokens[1:], tokens[2:], strict=False)
            if (first, second) == pair
        ]
        words = [token for token in tokens if len(self.texts[token]) > 5]
        found = [*draft.memory[self].get(pair, ()), *within, *words]
        return Counter(token for token in found if self.texts[token][:1] == " " and self.texts[token][1:2].islower())

    @staticmethod
    def _note(trigrams: dict[tuple[int, int], list[int]], tokens: Sequence[int]) -> None:
        for first, second, third in zip(tokens, tokens[1:], tokens[2:], strict=False):
            trigrams[first, second].append(third)
