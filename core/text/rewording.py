"""Whether a sentence is another version of an old one."""

from sctg.core.text.clean import plain
from sctg.core.text.grounding import coverage, omissions
from sctg.core.text.phrasing import rough_words

_LEAST_COVERAGE = 0.4
"""Of the old sentence's words. It is low, since a version should use other ones."""


def rewording_flaws(sentence: str, old: str) -> list[str]:
    """What it loses of the old sentence. `departures` finds what it adds."""
    sentence, old = plain(sentence), plain(old)
    if missing := omissions(old, sentence):
        return [f"leaves out {', '.join(missing)}"]
    if coverage(old, sentence) < _LEAST_COVERAGE:
        return ["leaves out much of the old sentence"]
    return ["only repeats the old sentence"] * (rough_words(sentence) == rough_words(old))
