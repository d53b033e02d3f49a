"""Finishing a generated sentence, and telling whether it will do."""

import re
from collections.abc import Sequence

from sctg.core.text.clean import is_junk, plain, without_dateline
from sctg.core.text.sentences import is_whole, may_end

_REPEAT_SHARE = 0.6


def finished(text: str) -> str:
    """Without dateline or broken characters, and with its end mark and any open quotation closed."""
    text = without_dateline(plain(text.replace("\ufffd", "")))
    if not may_end(text):
        text = text.rstrip(' ,;:-–—("') + "."
    is_open = text.count('"') % 2 and re.search(r'(?:^|[\s(])"[^"]*$', text)
    return text + '"' if is_open else text


def is_flawed(sentence: str, earlier: Sequence[str]) -> bool:
    """Whether it is not one whole sentence, is page furniture, loops, or mostly repeats an earlier sentence."""
    trigrams = _trigrams(sentence)
    distinct = set(trigrams)
    return (
        len(trigrams) < 2
        or not is_whole(sentence)
        or is_junk(sentence)
        or sentence.count('"') % 2 == 1
        or sentence.count("(") != sentence.count(")")
        or len(trigrams) - len(distinct) > 2
        or any(len(distinct.intersection(_trigrams(other))) > _REPEAT_SHARE * len(distinct) for other in earlier[-50:])
    )


def _trigrams(text: str) -> list[tuple[str, ...]]:
    words = re.findall(r"\w[\w.']*\w|\w", text.lower())
    return list(zip(words, words[1:], words[2:], strict=False))
