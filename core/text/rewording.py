"""Whether a sentence is another version of an old one."""

from sctg.core.text.clean import plain
from sctg.core.text.grounding import coverage, omissions
from sctg.core.text.phrasing import rough_words

_LEAST_COVERAGE = 0.4
"""Of the old sentence's words. It is low, since a version should use other ones."""
_LEAST_KEPT = 0.6
"""The share of a version's words that must be the old sentence's, or it has taken in something else."""


def rewording_flaws(sentence: str, old: str) -> list[str]:
    """How it strays from the old sentence. `departures` finds the figures and dates that it adds."""
    sentence, old = plain(sentence), plain(old)
    if missing := omissions(old, sentence):
        return [f"leaves out {', '.join(missing)}"]
    if coverage(old, sentence) < _LEAST_COVERAGE:
        return ["leaves out much of the old sentence"]
    if coverage(sentence, old) < _LEAST_KEPT:
        return ["says much that the old sentence does not"]
    return ["only repeats the old sentence"] * (rough_words(sentence) == rough_words(old))
