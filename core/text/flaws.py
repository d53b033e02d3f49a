"""Finishing a generated sentence, and telling whether it will do."""

import re
from collections.abc import Sequence

from sctg.core.text.clean import plain, without_dateline
from sctg.core.text.sentences import is_whole, may_end

_REPEAT_SHARE = 0.6
_JUNK = re.compile(
    r"https?:|www\.|\w@\w|pic\.twitter|[|©•►■<>{}^_*#\\]|\.\.\.|…|\bREUTERS\b|\(Reuters\)|\(AP\)|\(CNN\)|\(Xinhua\)"
    r'|[:"] \d\d?\.$'  # the start of a numbered list
    r"|\b(?:ADVERTISE|Advertisement|SPONSORED|RELATED|READ|WATCH|UPDATE|PHOTO|VIDEO|MORE)"
    r"|^(?:By [A-Z]\w+ [A-Z]|(?:Photo|Image|Video|Read|Watch|Related|Source|Update|Editor's [Nn]ote)\b[^ ]*(?: \w+)?:)"
    r"|(?i:\b(?:click here|getty images|ap photo|file photo|image (?:caption|copyright)|(?:hide|toggle) caption"
    r"|all rights reserved|sign up (?:for|to)|subscribe to|our newsletter|follow (?:\w+ ){1,2}on twitter"
    r"|(?:story )?continue[sd] below|continue reading|read more|contributed (?:reporting|to this)"
    r"|(?:reporting|editing) by|this (?:article|story|post) (?:was|has been|is|originally|first)"
    r"|media playback|enlarge this))"
)


def is_junk(text: str) -> bool:
    """Whether the text holds a caption, credit, link or other page furniture."""
    return _JUNK.search(text) is not None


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
