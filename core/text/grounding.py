"""Whether a sentence keeps to its source. The checks go by words alone, so they cost nothing and miss some things."""

import re
from collections.abc import Sequence
from functools import lru_cache

from sctg.core.text.clean import plain
from sctg.core.text.names import new_names
from sctg.core.text.particulars import dates, figures, holds_words, quotations
from sctg.core.text.phrasing import rough_words
from sctg.core.text.sentences import is_whole

_LEAST_COVERAGE = 0.7
_MOST_NEW_WORDS = 2
_STEM_LETTERS = 4
_GLUE = frozenset(
    re.findall(
        r"\w+",
        """a an the this that these those there it its he him his she her they them their we us our you your i my who
        whom whose which what when where while and but or so as if than then of in on at to for from by with into onto
        over about around after before since until during is are was were be been being has have had having do does did
        will would not no also now currently still just both some approximately roughly result due because percent per
        said says say saying stated according one set expected scheduled""",
    )
)
"""Words that turn a note into a sentence, and add no fact of their own."""
_NEGATION = re.compile(r"\b(?:not|no|never|none|nobody|nothing|neither|without|cannot)\b|n't\b")
_VEILED_NEGATION = re.compile(r"\b(?:un(?!der|i[otv]|til)\w{4,}|\w{3,}less|lack\w*|fail\w*|yet to|zero|nor|free of)\b")
_DOUBT = re.compile(
    r"\b(?:may|might|could|(?:un)?likely|expect\w*|anticipat\w*|forecast\w*|predict\w*|projected|estimated"
    r"|possibl\w*|probabl\w*|perhaps|potential\w*|alleg\w*|reportedly)\b"
)
_FUTURE = re.compile(r"\b(?:will|won't|shall|(?:is|are) (?:\w+ )?(?:to|going to))\b|'ll\b")
_PLANNED = re.compile(r"\b(?:would|plan(?:s|ned|ning)|scheduled|slated|due(?! to)|next|upcoming|tomorrow|soon)\b")
_INFINITIVE = re.compile(r"\bto (?!(?:the|an?|his|her|its|their)\b)([a-z]{2,})")
_PRESENT = re.compile(r"\b(?:is|are|has|have|now|currently|still)\b")
_PAST = re.compile(r"\b(?:was|were|had)\b")
_RISE = re.compile(r"\b(?:up(?! to)|rose|ris(?:e[sn]?|ing)|increas\w+|gr[eo]w\w*|higher|(?:more than|over) [$£€]?\d)")
_FALL = re.compile(r"\b(?:down|f[ae]ll\w*|drop\w*|decreas\w+|declin\w+|lower|(?:less than|fewer than|under) [$£€]?\d)")
_CREDIT = re.compile(r"\b(?:according to|said|says?|stated|told|announced|(?<!were )(?<!was )reported|confirmed)\b")
_SPEECH = re.compile(
    r"""[:"]|\b(?:think|thought|believ|call|blam|doubt|worr|warn|claim|argu|fear|report|forecast|per\b)"""
)


def departures(sentence: str, source: Sequence[str], headline: str = "") -> list[str]:
    """Where the sentence says what its source does not: in a figure, date, quotation, negation or tense."""
    sentence, source = plain(sentence), [plain(text) for text in source]
    told = " ".join(source)
    known = f"{told} . {headline}"
    known_figures = figures(known) | ({"1"} if "one" in rough_words(known) else set())
    return [
        *(f"brings in the figure {figure}" for figure in sorted(figures(sentence) - known_figures)),
        *(f"brings in the date {date!r}" for date in sorted(dates(sentence) - dates(known.title()))),
        *(f"misquotes: {words!r}" for words in quotations(sentence) if not _is_quoted(words, [*source, headline])),
        *_changes_of_sense(_lowered(sentence), _lowered(told)),
        *_changes_of_tense(_lowered(sentence), _lowered(told)),
    ]


def _lowered(text: str) -> str:
    """In lower case, without the month of May, which would read as a doubt."""
    return re.sub(r"\bMay\b", "", text).lower()


def _is_quoted(words: str, texts: Sequence[str]) -> bool:
    """Speech must be in quotation marks in the source too. A title need not be."""
    allowed = texts if words.istitle() else [quotation for text in texts for quotation in quotations(text)]
    return any(holds_words(text, words) for text in allowed)


def _negates_more(text: str, other: str) -> bool:
    veiled = set(_VEILED_NEGATION.findall(other)) - set(_VEILED_NEGATION.findall(text))
    return len(_NEGATION.findall(text)) > len(_NEGATION.findall(other)) + len(veiled)


def _swaps(source: str, sentence: str, one: re.Pattern[str], other: re.Pattern[str]) -> bool:
    """Whether the source has only the one, and the sentence only the other."""
    return bool(one.search(source) and other.search(sentence) and not (other.search(source) or one.search(sentence)))


def _changes_of_sense(sentence: str, source: str) -> list[str]:
    found = {
        "adds a negation": _negates_more(sentence, source),
        "drops a negation": _negates_more(source, sentence),
        "reverses a rise or a fall": _swaps(source, sentence, _RISE, _FALL) or _swaps(source, sentence, _FALL, _RISE),
        "states as certain what is not": _DOUBT.search(source) and not _DOUBT.search(sentence),
        "credits someone with saying it": _CREDIT.search(sentence)
        and not (_CREDIT.search(source) or _SPEECH.search(source)),
    }
    return [flaw for flaw, holds in found.items() if holds]


def _looks_ahead(text: str) -> bool:
    return any(pattern.search(text) for pattern in (_FUTURE, _PLANNED, _DOUBT))


def _changes_of_tense(sentence: str, source: str) -> list[str]:
    # A note puts the future as "talks to resume", which must not become "resumed".
    verbs = "|".join(verb.removesuffix("e") for verb in _INFINITIVE.findall(source))
    is_done = verbs and any(word not in source for word in re.findall(rf"(?<!be )\b(?:{verbs})\w?ed\b", sentence))
    drops_future = (_FUTURE.search(source) or _PLANNED.search(source)) and not _INFINITIVE.search(sentence)
    adds_future = re.search(r"\b(?:will|expected to|set to)\b", sentence) and not (_looks_ahead(source) or verbs)
    goes_on = any(f"{stem}ed" in source for stem in re.findall(r"\b(?:is|are) (\w+)ing\b", sentence))
    found = {
        "puts the future in the past": (is_done or drops_future) and not _looks_ahead(sentence),
        "puts the past or present in the future": adds_future,
        "puts the past in the present": goes_on or _swaps(source, sentence, _PAST, _PRESENT),
        "puts the present in the past": _swaps(source, sentence, _PRESENT, _PAST) and not _CREDIT.search(sentence),
    }
    return [flaw for flaw, holds in found.items() if holds]


def _content(text: str) -> dict[str, str]:
    """The words that carry meaning, by their first letters. Figures, days and months are not among them."""
    words = re.findall(r"(?<!\d)[^\W\d_]{2,}", plain(text).lower().replace(".", ""))
    return {
        word.removeprefix("un")[:_STEM_LETTERS].removesuffix("s"): word
        for word in words
        if word not in _GLUE and not figures(word) and not dates(word.title())
    }


@lru_cache(4096)
def _gist(text: str) -> frozenset[str]:
    return frozenset({*_content(text), *figures(text)} - {"1"})


def coverage(note: str, text: str) -> float:
    """The share of the note's words and figures that the text has."""
    return len(_gist(note) & _gist(text)) / len(_gist(note)) if _gist(note) else float(holds_words(text, note))


def omissions(note: str, text: str) -> list[str]:
    """The note's figures, dates, quotations and names that the text lacks."""
    missing = (figures(note) - figures(text) - {"1"}) | (dates(note) - dates(text))
    missing |= {f'"{words}"' for words in quotations(note) if not holds_words(text, words)}
    rest = re.sub(r"^\W*\w+|(?<=\d)[A-Z]\b", " and", note)  # its first word, and the B of $4B, need be no names
    return [*sorted(missing), *new_names(rest, [text], places=True)]


def covers(text: str, note: str) -> bool:
    """Whether the text seems to say what the note does, in whatever words a person chose."""
    return coverage(note, text) > 0.5 and not omissions(note, text)


def borrowed_words(sentence: str, examples: Sequence[str], known: Sequence[str]) -> list[str]:
    """The sentence's words that come from the examples that a model was shown, and not from the `known` texts."""
    foreign = set(_content(" ".join(examples)).values())
    allowed = _content(" ".join(known))
    return [word for stem, word in _content(sentence).items() if word in foreign and stem not in allowed]


def note_flaws(sentence: str, notes: Sequence[str], known: Sequence[str]) -> list[str]:
    """What keeps the sentence from being its notes in prose, no more and no less. `known` texts may lend words."""
    found = []
    for note in notes:
        if missing := omissions(note, sentence):
            found.append(f"leaves out {', '.join(missing)}")
        elif coverage(note, sentence) < _LEAST_COVERAGE:
            found.append("leaves out much of its fact")
        if rough_words(plain(note)) == rough_words(plain(sentence)) and not is_whole(note):
            found.append("is only its note with a full stop")
    allowed = _content(" ".join([*notes, *known]))
    if len(added := [word for stem, word in _content(sentence).items() if stem not in allowed]) > _MOST_NEW_WORDS:
        found.append(f"adds to its fact: {', '.join(added)}")
    return found
