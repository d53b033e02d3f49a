"""The figures, dates and quotations of a text, each in one spelling, so that two texts can be compared."""

import re

from sctg.core.text.clean import plain
from sctg.core.text.phrasing import rough_words

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_RANKS = "third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {
    **{word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())},
    **{word: value for value, word in enumerate(_RANKS.split(), 3)},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    "dozen": 12,
}
_SCALE_WORDS = {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_SCALES = _SCALE_WORDS | {"k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9}
_LONG_SCALES = "|".join(_SCALE_WORDS)
_NUMBER = re.compile(
    r"(?:(?P<digits>\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?P<mark>(?:k|m|bn?)\b)?"
    rf"|\b(?P<word>{'|'.join(_VALUES)}|a(?= (?:{_LONG_SCALES})\b))\b"
    rf"(?:-(?P<units>{'|'.join(_SMALL.split()[1:10])})\b)?)"
    rf"(?P<scales>(?:[ -](?:{_LONG_SCALES})\b)*)"
)
_AMOUNTS = {
    "%": r"%|\bper ?cent|\bpct\b",
    "$": r"\$|\bdollars?\b|\busd\b",
    "£": r"£|\bpounds?\b|\bgbp\b|\blbs?\b",
    "€": r"€|\beuros?\b|\beur\b",
    **{word: rf"\b{word}\b" for word in ("dozens", "hundreds", "thousands", "millions", "billions")},
}
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_ISO_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)\b")
_DAYS_AND_MONTHS = {form: name for name in (*_DAYS, *_MONTHS) for form in (name, name[:3])}
_DAYS_AND_MONTHS |= {"Tues": "Tuesday", "Thur": "Thursday", "Thurs": "Thursday", "Sept": "September"}
_RELATIVE_DATE = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|(?:last|this|next) (?:night|morning|weekend|week|month|year))\b"
)
_QUOTATION = re.compile(r""""([^"]+)"|(?<![\w.,])'(\w.*?)'(?!\w)""")


def _spelled_out(text: str) -> str:
    """`2024-03-05` becomes `March 5 2024`."""
    return _ISO_DATE.sub(lambda date: f"{_MONTHS[int(date[2]) - 1]} {int(date[3])} {date[1]}", text)


def figures(text: str) -> set[str]:
    """Numbers and their units. `$2m` and `two million dollars` both give `2,000,000` and `$`."""
    text = _spelled_out(plain(text)).lower()
    found = {unit for unit, pattern in _AMOUNTS.items() if re.search(pattern, text)}
    for match in _NUMBER.finditer(text):
        if match["digits"]:
            value = float(match["digits"].replace(",", ""))
        else:
            value = _VALUES.get(match["word"], 1) + _VALUES.get(match["units"], 0)
        is_metres = match["mark"] == "m" and not found & set("$£€")
        for scale in re.findall(r"\w+", f"{'' if is_metres else match['mark'] or ''} {match['scales']}"):
            value *= _SCALES[scale]
        if match[0] != "one":  # which is as often a pronoun or an article
            found.add(f"{value:{',' * (value >= 10_000)}.15g}")
    return found


def dates(text: str) -> set[str]:
    """Days, months, and the likes of `next week`. Years and days of the month are figures."""
    words = re.findall(r"[A-Z][a-z]+", _spelled_out(text))
    named = {_DAYS_AND_MONTHS[word] for word in words if word in _DAYS_AND_MONTHS}
    return named | set(_RELATIVE_DATE.findall(text.lower()))


def quotations(text: str) -> list[str]:
    return [double or single for double, single in _QUOTATION.findall(plain(text))]


def holds_words(text: str, part: str) -> bool:
    """Whether the part's words stand in the text, in a row."""
    return f" {' '.join(rough_words(plain(part)))} " in f" {' '.join(rough_words(plain(text)))} "
