"""Normalising text, and removing publishers' marks from it."""

import re
import unicodedata

_STRAIGHT = str.maketrans("“”„‘’", '"""\'\'', "\u200b\ufeff\u00ad")
_DATELINE = re.compile(
    r"^(?:[A-Z][A-Z./'-]+(?:,? [A-Z][\w./'-]*| \d+){0,6},? ?)?\([A-Z][\w .]{1,30}\) ?[-–—:]+ ?"
    r"|^[A-Z][A-Z./'-]{2,}(?: [A-Z][A-Z./'-]+)*(?:, [A-Z][a-z]+\.?(?: \d+)?){0,3} ?(?:--|[–—]|- |: ) ?"
)
_OUTLET_MARKS = re.compile(r"^(?:[A-Z]{4,}(?: \d+)?-)+|\s+(?:\||-)\s+(?:[A-Z][\w.]*\s?){1,4}(?:\|.*)?$")


def tidy(text: str) -> str:
    """Composed accents, single spaces and no outer space. The words are untouched."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain(text: str) -> str:
    """Text as models read it: tidy, with straight quotes."""
    return tidy(text.translate(_STRAIGHT))


def without_dateline(text: str) -> str:
    """Drop an opening such as `PARIS (Agency) - `, which would credit invented text to a real source."""
    return _DATELINE.sub("", text, count=1)


def without_outlet(headline: str) -> str:
    """Drop the marks of a headline's publisher, such as `UPDATE 1-` and ` - Agency`."""
    return _OUTLET_MARKS.sub("", headline)
