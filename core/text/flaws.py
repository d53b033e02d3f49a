"""Finishing a generated sentence, and telling whether it will do."""

import re
from collections.abc import Sequence

from sctg.core.text.clean import plain, without_dateline
from sctg.core.text.phrasing import phrases, rough_words
from sctg.core.text.sentences import is_whole, may_end

_REPEAT_SHARE = 0.6
_TAG_WORDS = 5
_NEVER_PROSE = r'https?:|www\.|\w@\w|[:"] \d\d?\.$'
"""Links, addresses, and the start of a numbered list."""
_CHAT_TALK = re.compile(
    r"^\W*(?:Sure|Certainly|Of course|Okay|OK)[,.!]|^Here(?: is|'s| are) (?:a|an|the|your|my)\b.*\b(?:sentence|version)"
    r"|^(?:[A-Z][\w']* ){0,2}[A-Z][A-Za-z]+: |^I(?:'m| am) sorry, but|\b[Aa]s an AI\b"
    r"|\b(?i:next|first|following|this) sentence\b"
    r"|\b(?:the|this|your) headline\b|\b[Ll]et me know\b|\bhere to (?:assist|help)\b"
)


class Junk:
    """A schema's idea of what is not prose: characters, and phrases such as a caption's or a credit's.

    A phrase matches whole words, in any case if it is written in lower case. A leading `^` ties it to the start.
    """

    def __init__(self, characters: str, phrases: Sequence[str]) -> None:
        self.key = characters, tuple(phrases)
        patterns = [_NEVER_PROSE, *map(re.escape, characters), *map(self._pattern, filter(None, phrases))]
        self._found = re.compile("|".join(patterns)).search

    @staticmethod
    def _pattern(phrase: str) -> str:
        text = phrase.removeprefix("^")
        start = "^" if phrase != text else r"\b" * text[:1].isalnum()
        pattern = start + re.escape(text) + r"\b" * text[-1:].isalnum()
        return f"(?i:{pattern})" if text.islower() else pattern

    def is_in(self, text: str) -> bool:
        return self._found(text) is not None


def finished(text: str) -> str:
    """Without dateline or broken characters, and with its end mark and any open quotation closed."""
    text = without_dateline(plain(text.replace("\ufffd", "")))
    if not may_end(text):
        text = text.rstrip(' ,;:-–—("') + "."
    is_open = text.count('"') % 2 and re.search(r'(?:^|[\s(])"[^"]*$', text)
    return text + '"' if is_open else text


def flaws(sentence: str, others: Sequence[str], junk: Junk) -> list[str]:
    """What is wrong with a sentence, beside the other sentences of its document."""
    own, words, nearby = phrases(sentence), rough_words(sentence), others[-50:]
    has_no_hole = not re.search(r" [,.](?: |$)", sentence)
    is_balanced = sentence.count('"') % 2 == 0 and sentence.count("(") == sentence.count(")")
    found = {
        "is not one whole sentence": len(words) < 4 or not is_whole(sentence) or not (is_balanced and has_no_hole),
        "holds a caption, link or other junk": junk.is_in(sentence),
        "loops": len(words) - 2 - len(own) > 2,
        "repeats another sentence": any(len(own & phrases(other)) > _REPEAT_SHARE * len(own) for other in nearby),
        "ends as another sentence does": any(
            words[-_TAG_WORDS:] == rough_words(other)[-_TAG_WORDS:] for other in nearby
        ),
    }
    return [flaw for flaw, holds in found.items() if holds]


def is_chat_talk(sentence: str) -> bool:
    """Whether a chat model speaks to its user, or of its task, instead of writing the document."""
    return _CHAT_TALK.search(sentence) is not None
