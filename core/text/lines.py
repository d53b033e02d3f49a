"""What the lines of typed text are: list items, rules, or one paragraph wrapped to a width."""

import re

LIST_MARK = re.compile(r"\s*(?:[•◦▪‣●]\s*|(?:[-*+–—·]|\d{1,3}[.)]|\(\d{1,3}\)|\(?[a-z]\))(?:\s+|$))(?:\[[ xX]\]\s+)?")
"""A bullet, number or tick box at the start of a line."""

_DECORATION = re.compile(r"[-=*_~ ]{3,}|```[\w-]*|#{1,6} .*")


def is_decoration(line: str) -> bool:
    """Whether the line is a rule, an underline, a code fence or a Markdown heading."""
    return _DECORATION.fullmatch(line.strip()) is not None
