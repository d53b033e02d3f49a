"""What the lines of typed text are: list items, rules, or one paragraph wrapped to a width."""

import re

LIST_MARK = re.compile(r"\s*(?:[•◦▪‣●]\s*|(?:[-*+–—·]|\d{1,3}[.)]|\(\d{1,3}\)|\(?[a-z]\))(?:\s+|$))(?:\[[ xX]\]\s+)?")
"""A bullet or number, and any tick box, at the start of a line."""

_NARROWEST_WRAP = 50
_LEADS_ON = re.compile(
    r"(?:[,;(–—-]|(?<![\w-])(?:a|an|the|and|or|but|of|to|in|on|at|by|for|from|with|as|that|its|his|her|their|is|was))$"
)


def is_rule(line: str) -> bool:
    """Whether the line is only a row of dashes or the like."""
    return re.fullmatch(r"[-=*_~ ]{3,}", line.strip()) is not None


def is_fence(line: str) -> bool:
    """Whether the line opens or closes a Markdown block of code."""
    return re.fullmatch(r"`{3,} ?[\w-]*", line.strip()) is not None


def leads_on(line: str) -> bool:
    """Whether the line ends on a comma, or a word such as `the`, that needs more after it."""
    return _LEADS_ON.search(line.rstrip()[-8:]) is not None


def is_full(line: str, following: str, width: int) -> bool:
    """Whether the next line's first word would not have fitted, in text whose longest line has `width`."""
    return len(line.rstrip()) + 1 + len(following.split(maxsplit=1)[0]) > max(width, _NARROWEST_WRAP)
