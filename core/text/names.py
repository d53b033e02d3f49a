"""Names that a sentence brings in, going by capitals. Dates are not counted."""

import calendar
import re
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files

from sctg.core.text.sentences import openers

_WORD = re.compile(r"[^\W\d_]+")
_INITIAL_STOP = re.compile(r"(?<=\b[A-Z])\.(?=[A-Z]\b)")
"""The stops inside `U.S.`, without which it is `US`."""
_OPENS = re.compile(r"""(?:^\W*|["“]|[.!?] )$""")
"""What stands before a word that has a capital whatever it is."""
_DATES = [*calendar.day_name, *calendar.day_abbr, *calendar.month_name[1:], *calendar.month_abbr[1:], "Sept"]
_TITLES = ("President", "Senator", "Minister", "Hurricane")
_NOT_NAMES = frozenset(word.lower() for word in [*_DATES, "I", "CEO", "TV", "Dr", "Mr", "Mrs", "Ms"])


@cache
def harmless_names() -> frozenset[str]:
    """Capitalised words, in lower case, that name no person or organisation.

    `places.txt` is a model-made list of the places and peoples that are common in news.
    """
    places = files(__package__).joinpath("places.txt").read_text(encoding="utf-8").split()
    return _NOT_NAMES.union(word.lower() for word in [*places, "U", "S", "K", "US", "UK", *_TITLES])


def known_words(texts: Iterable[str]) -> set[str]:
    return {word.lower() for text in texts for word in _WORD.findall(f"{text} {_INITIAL_STOP.sub('', text)}")}


def new_names(sentence: str, known: Sequence[str], places: bool = False) -> list[str]:
    """The sentence's capitalised words that are not in the `known` texts, nor ordinary words that open it.

    Well-known places and peoples count only with `places`.
    """
    allowed, found = known_words(known) | (_NOT_NAMES if places else harmless_names()), []
    sentence = _INITIAL_STOP.sub("", sentence)
    for match in _WORD.finditer(sentence):
        word = match[0].lower()
        if match[0].islower() or not match[0].lower().islower() or word in allowed:
            continue
        is_opening = _OPENS.search(sentence[: match.start()]) is not None
        endings = ("s",) if places else ("s", "n", "an", "ian", "ns", "ans", "ians")  # Mali gives Malian
        is_form = any(word.removesuffix(ending) in allowed for ending in endings)
        if not (is_form or (is_opening and _is_ordinary(word))):
            found.append(match[0])
    return list(dict.fromkeys(found))


def _is_ordinary(word: str) -> bool:
    """A common word, or a form of one."""
    stems = (word.removesuffix(ending) + added for ending in ("", "s", "ed", "ing", "ly") for added in ("", "e"))
    return any(stem in openers() for stem in stems)
