"""Which words the editor may not touch, and may not bring in."""

import calendar
import re
from typing import Any

from sctg.core.text import english, openers

_DATES = frozenset([*calendar.day_name, *calendar.month_name[1:]]) - {"May", "April", "June", "August"}
_NEGATION_OR_AMOUNT = re.compile(
    r"no|not|n['’]t|never|none|nor|neither|nobody|nothing|nowhere|without|cannot|hardly|barely|scarcely"
    r"|%|percent|percentage|cents?|half|halves|quarter|twice|double|triple"
    r"|(?:dozen|ten|hundred|thousand|million|billion|trillion)s?|.*\d.*"
)


def _is_kept(token: Any) -> bool:
    """A name, an amount or a negation, going by spelling alone."""
    if token.like_num or token.is_currency or _NEGATION_OR_AMOUNT.fullmatch(token.lower_):
        return True
    if not any(character.isupper() for character in token.text) or token.text in _DATES:
        return False
    is_first = all(before.is_punct for before in token.doc[: token.i])
    following = token.doc[token.i + 1 : token.i + 2].text
    is_ordinary = token.is_title and token.lower_ in openers() and (token.is_stop or not following[:1].isupper())
    return not (is_first and is_ordinary)


def kept_words(text: str) -> list[str]:
    """The sentence's names, amounts and negations. An edit must leave this list exactly as it is."""
    return [token.text for token in english()(text) if _is_kept(token)]


def editable_words(text: str, tagged: bool = False) -> list[tuple[int, int]]:
    """The start and end of each word that may be masked.

    `tagged` adds the paper's rule: no proper noun, adjective or named entity other than a date.
    """
    protected: set[int] = set()
    tokens = english()(text)
    for token in tokens:
        beside = tokens[max(0, token.i - 1) : token.i + 2]
        is_unit = token.i > 0 and beside[0].like_num and not token.is_stop
        joins_name = token.lower_ in ("of", "de", "van", "von", "bin", "al") and all(
            word.is_title for word in (beside[0], beside[-1])
        )
        if _is_kept(token) or is_unit or joins_name:
            protected.update(range(token.idx, token.idx + len(token)))
    for token in english(trained=True)(text) if tagged else ():
        if token.ent_type_ != "DATE" and (token.ent_type_ or token.pos_ in ("PROPN", "ADJ")):
            protected.update(range(token.idx, token.idx + len(token)))
    whole_words = re.finditer(r"""(?<![^\s"“(])[A-Za-z]+(?=[,.;:!?"”)]*(?:\s|$))""", text)
    return [word.span() for word in whole_words if protected.isdisjoint(range(*word.span()))]
