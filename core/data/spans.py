"""The span rule: how labelled stretches of text become one label per sentence."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from attrs import evolve, field, frozen
from attrs.validators import ge, instance_of

from sctg.core.errors import InputError
from sctg.core.text.sentences import may_end, sentence_spans


@frozen
class Span:
    start: int = field(validator=[instance_of(int), ge(0)])
    end: int = field(validator=instance_of(int))
    label: str = field(validator=instance_of(str))
    quote: str = field(default="", validator=instance_of(str))
    """The text that was selected, if the tool records it."""


def located(span: Span, text: str, place: str) -> Span:
    """The span where its quote stands. Tools count emoji and line ends in their own ways, so offsets can be off."""
    words = span.quote.replace("\\n", " ").split()  # Label Studio spells out a line end
    if not words or text[span.start : span.end].split() in (words, span.quote.split()):
        if span.start < min(span.end, len(text)) and span.end <= len(text.encode("utf-16-le")) // 2:
            return span
        raise InputError(f"{place}: the span {span.start}–{span.end} does not fit a text of {len(text)} characters")
    matches = re.finditer(r"\s+".join(map(re.escape, words)), text)
    nearest = min(matches, key=lambda match: abs(match.start() - span.start), default=None)
    if nearest is None:
        raise InputError(f"{place}: the span {span.quote[:60]!r} is not in the text. Was the text edited afterwards?")
    return evolve(span, start=nearest.start(), end=nearest.end())


def sentence_bounds(text: str, spans: Sequence[Span]) -> list[tuple[int, int]]:
    """Our own sentences, also cut where one span gives way to another at a line end or an end mark."""
    ends = {span.start + len(text[span.start : span.end].rstrip()) for span in spans}
    starts = {span.end - len(text[span.start : span.end].lstrip()) for span in spans}
    bounds = []
    for start, end in sentence_spans(text):
        gaps = [
            gap.span()
            for gap in re.compile(r"\s+").finditer(text, start, end)
            if gap.start() in ends and gap.end() in starts and ("\n" in gap[0] or may_end(text[start : gap.start()]))
        ]
        bounds += [(left[1], right[0]) for left, right in pairwise([(start, start), *gaps, (end, end)])]
    return bounds


def coverage(start: int, end: int, spans: Sequence[Span]) -> Counter[str]:
    """How many of a sentence's characters each label covers, earliest span first.

    A span counts if it covers half of the sentence, or if half of it lies there. So a selection that slips a little
    into the next sentence does not label that one.
    """
    covered: Counter[str] = Counter()
    for span in sorted((span for span in spans if span.start < end and span.end > start), key=lambda span: span.start):
        shared = min(end, span.end) - max(start, span.start)
        if 2 * shared >= min(end - start, span.end - span.start):
            covered[span.label] += shared
    return covered
