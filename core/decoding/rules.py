"""Which tokens may come next, whatever the generator: no junk, no loops, and sentences that start and end well."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import torch
from attrs import frozen
from torch import Tensor

from sctg.core.api.batch import Draft
from sctg.core.api.layout import Layout
from sctg.core.decoding.controller import Controller
from sctg.core.models.chat import end_tokens
from sctg.core.models.model import LanguageModel
from sctg.core.text.clean import without_outlet
from sctg.core.text.flaws import Junk
from sctg.core.text.names import harmless_names, known_words
from sctg.core.text.phrasing import ngrams
from sctg.core.text.sentences import is_boundary, may_end, openers

_ENDING_SHARE = 0.3
"""A sentence ends at an end mark if the model gives at least this much to tokens that would start another."""
_FACT_SHARPNESS = 2.0
"""A fact is put into words at half the temperature."""
_END_PRESSURE = 0.15
_FREE_FORKS = 2
_NEVER = r"[\x00-\x09\x0b-\x1f\xa0]|\.\.|  "
_OPENING = re.compile(r'( ?)(?:[A-Z0-9]|"$|"[A-Z])')
_CLOSING = re.compile(r"""[^\n]*[.!?]["”')]* ?\n+""")
"""Some tokenizers join a sentence's end mark and the line end after it in one token."""


@frozen
class _Surroundings:
    """What the rules work out once for each draft."""

    followers: dict[tuple[int, ...], list[int]]
    """The tokens that have followed each pair of tokens in the latest sentences."""
    anchors: set[int]
    """The first token of each long word of the headline."""
    names: list[int] | None
    """The capitalised tokens that its known text allows, or `None` if all are allowed."""


class TokenRules:
    def __init__(self, lm: LanguageModel, junk: Junk) -> None:
        self.lm = lm
        self.texts = texts = list(lm.vocabulary.texts)
        self._ends = end_tokens(lm.name, lm.tokenizer)
        for text, token in lm.tokenizer.get_added_vocab().items():
            if token < len(texts) and text.strip():  # such as <think>, which need not be marked special
                texts[token] = ""
        for token in self._ends:
            texts[token] = "\n"
        never = re.compile("|".join([_NEVER, *map(re.escape, junk.key[0])])).search
        openings = [_OPENING.match(text) for text in texts]
        self._closings = {token for token, text in enumerate(texts) if "\n" in text and _CLOSING.fullmatch(text)}
        self._anywhere = self._only(
            text and not never(text) and not (text[-2:].isupper() and junk.is_in(text)) for text in texts
        )
        self._either_opening = self._only(openings)
        self._spaced_opening = self._only(found and found[1] for found in openings)
        self._unspaced_opening = self._only(found and not found[1] for found in openings)
        self._unbroken = self._only(not self.abandons(token) for token in range(len(texts)))
        self._end_marks = [token for token, text in enumerate(texts) if text.rstrip("\n") in (".", '."')]

    def _only(self, allowed: Iterable[object]) -> Tensor:
        """`[vocabulary]`: what to add to logits to ban the other tokens."""
        return torch.tensor([0.0 if item else -torch.inf for item in allowed], device=self.lm.device)

    @cached_property
    def _nameless(self) -> tuple[Tensor, Tensor]:
        """Bans on tokens that would start a name: inside a sentence, and where any word has a capital."""
        words = [text.strip().lower() if text.strip()[:1].isupper() else None for text in self.texts]
        inside = [word is None or word in harmless_names() for word in words]
        return self._only(inside), self._only(
            is_free or word in openers() for is_free, word in zip(inside, words, strict=True)
        )

    def breaks(self, token: int) -> bool:
        return "\n" in self.texts[token]

    def abandons(self, token: int) -> bool:
        """Whether the token ends a line without ending a sentence."""
        return self.breaks(token) and token not in self._closings

    def text(self, draft: Draft) -> str:
        return self.lm.decode([token for token in draft.tokens if token not in self._ends])

    def may_end(self, draft: Draft) -> bool:
        last = self.texts[draft.tokens[-1]][-1:] if draft.tokens else " "
        return not (last.isalnum() or last in " ,") and may_end(self._tail(draft))

    def ends(self, draft: Draft, logits: Tensor) -> bool:
        """Whether the uncontrolled model takes the end mark that closes the draft for the end of a sentence."""
        best, tokens = logits.topk(min(16, len(logits)))
        return float(best.softmax(-1)[self._boundaries(draft, tokens)].sum()) >= _ENDING_SHARE

    def _tail(self, draft: Draft) -> str:
        return self.lm.decode(draft.tokens[-10:])

    def _boundaries(self, draft: Draft, tokens: Tensor) -> list[bool]:
        tail = self._tail(draft)
        return [is_boundary(tail, self.texts[token]) for token in tokens.tolist()]

    def apply(self, logits: Tensor, drafts: Sequence[Draft], options: Controller, layout: Layout, limit: int) -> Tensor:
        """New logits `[rows, vocabulary]`, with bans, penalties, the headline's pull and the pressure to end."""
        logits = logits + self._anywhere
        repeats = []
        for row, draft in enumerate(drafts):
            around = draft.own(_Surroundings, lambda draft=draft: self._surroundings(draft, layout))  # type: ignore[misc]
            if draft.row.states_fact:
                logits[row] *= _FACT_SHARPNESS
            if not draft.tokens:
                logits[row] += self._opening(draft)
            elif self.may_end(draft):  # it did not end here, so it must not start another sentence
                likely = logits[row].topk(min(400, logits.shape[1])).indices
                logits[row, likely[self._boundaries(draft, likely)]] = -torch.inf
            if not draft.tokens or (draft.attempt == options.retries and layout.wants_sentences):
                logits[row] += self._unbroken
            if (excess := len(draft.tokens) - limit // 2) > 0:
                logits[row, self._end_marks] += _END_PRESSURE * excess
            if options.anchor and (draft.tokens or not draft.position):  # or every sentence would open alike
                used = {self.texts[token].strip() for token in draft.tokens}
                logits[row, [token for token in around.anchors if self.texts[token].strip() not in used]] += (
                    options.anchor
                )
            if around.names is not None:
                self._ban_new_names(logits[row], draft, around.names)
            repeats += [(row, *repeat) for repeat in self._repeats(draft, around).items()]
        if repeats:
            rows, tokens, counts = torch.tensor(repeats, device=logits.device).T
            logits[rows, tokens] -= options.repetition_penalty * counts
        return logits

    def _opening(self, draft: Draft) -> Tensor:
        """A sentence opens with a space if it runs on from other text. After a special token, either may be right."""
        last = draft.prompt[-1]
        if last in self._ends or not self.texts[last]:
            return self._either_opening
        return self._unspaced_opening if self.texts[last][-1].isspace() else self._spaced_opening

    def _ban_new_names(self, logits: Tensor, draft: Draft, allowed: list[int]) -> None:
        is_opening = not draft.tokens or self.texts[draft.tokens[-1]].endswith(('"', "“"))
        kept = logits[allowed]
        logits += self._nameless[is_opening]
        logits[allowed] = kept

    def _surroundings(self, draft: Draft, layout: Layout) -> _Surroundings:
        row, followers = draft.row, defaultdict(list)
        for sentence in row.sentences[-12:]:
            for *pair, third in ngrams(self.lm.encode(f" {sentence}")):
                followers[tuple(pair)].append(third)
        words = re.findall(r"[^\W\d]{5,}|\b[A-Z]\w{2,}", without_outlet(row.document.headline))
        anchors = {self.lm.encode(text)[0] for text in [*(f" {word}" for word in words), *words[:1]]}
        # A model that is denied a name may write something odd in its place, so free text is first tried with no ban.
        is_first_try = not (row.source or draft.attempt) and sum(row.branches) < _FREE_FORKS
        if is_first_try or (known := layout.known_text(row)) is None:
            return _Surroundings(followers, anchors, None)
        spellings = [space + word.title() for word in known_words(known) for space in ("", " ")]
        texts = [*spellings, *known, *(f" {text}" for text in known)]
        return _Surroundings(followers, anchors, sorted({token for text in texts for token in self.lm.encode(text)}))

    def _repeats(self, draft: Draft, around: _Surroundings) -> Counter[int]:
        """How often each token would repeat: a trigram of the document, or a long word of this sentence.

        Only lower-case words that follow no capital count, so names and their spelling are never touched.
        """
        tokens = draft.tokens
        if len(tokens) < 2 or self.texts[tokens[-1]].lstrip()[:1].isupper():
            return Counter()
        pair = tuple(tokens[-2:])
        within = [trigram[2] for trigram in ngrams(tokens) if trigram[:2] == pair]
        words = [token for token in tokens if len(self.texts[token]) > 5]
        found = [*around.followers.get(pair, ()), *within, *words]
        return Counter(token for token in found if self.texts[token][:1] == " " and self.texts[token][1:2].islower())
