"""Runs of neighbouring words or tokens."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, count
from operator import ne
from typing import TypeVar

T = TypeVar("T")


def ngrams(items: Sequence[T], size: int = 3) -> list[tuple[T, ...]]:
    return list(zip(*(items[start:] for start in range(size)), strict=False))


@lru_cache(4096)
def rough_words(text: str) -> tuple[str, ...]:
    """Lower-case words, found quickly. Metrics use the exact `words`."""
    return tuple(re.findall(r"\w[\w.']*\w|\w", text.lower()))


@lru_cache(4096)
def phrases(text: str, size: int = 3) -> frozenset[tuple[str, ...]]:
    """The distinct runs of so many words."""
    return frozenset(ngrams(rough_words(text), size))


def common_start(ours: list[int], theirs: list[int]) -> int:
    """How many tokens the two start with in common."""
    length = min(len(ours), len(theirs))
    if ours[:length] == theirs[:length]:
        return length
    return next(compress(count(), map(ne, ours, theirs)))
