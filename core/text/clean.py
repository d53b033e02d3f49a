"""Normalising text, and telling prose from captions, credits and web furniture."""

import re
import unicodedata

_STRAIGHT = str.maketrans("“”„‘’", '"""\'\'', "\u200b\ufeff\u00ad")
_DATELINE = re.compile(
    r"^(?:[A-Z][A-Z./'-]+(?:,? [A-Z][\w./'-]*| \d+){0,6},? ?)?\([A-Z][\w .]{1,30}\) ?[-–—:]+ ?"
    r"|^[A-Z][A-Z./'-]{2,}(?: [A-Z][A-Z./'-]+)*(?:, [A-Z][a-z]+\.?(?: \d+)?){0,3} ?(?:--|[–—]|- |: ) ?"
)
_OUTLET_MARKS = re.compile(r"^(?:[A-Z]{4,}(?: \d+)?-)+|\s+(?:\||-)\s+(?:[A-Z][\w.]*\s?){1,4}(?:\|.*)?$")
_JUNK = re.compile(
    r"https?:|www\.|\w@\w|pic\.twitter|[|©•►■<>{}^_*#\\]|\.\.\.|…|\bREUTERS\b|\(Reuters\)|\(AP\)|\(CNN\)|\(Xinhua\)"
    r'|[:"] \d\d?\.$'  # the start of a numbered list
    r"|\b(?:ADVERTISE|Advertisement|SPONSORED|RELATED|READ|WATCH|UPDATE|PHOTO|VIDEO|MORE)"
    r"|^(?:By [A-Z]\w+ [A-Z]|(?:Photo|Image|Video|Read|Watch|Related|Source|Update|Editor's [Nn]ote)\b[^ ]*(?: \w+)?:)"
    r"|(?i:\b(?:click here|getty images|ap photo|file photo|image (?:caption|copyright)|(?:hide|toggle) caption"
    r"|all rights reserved|sign up (?:for|to)|subscribe to|our newsletter|follow (?:\w+ ){1,2}on twitter"
    r"|(?:story )?continue[sd] below|continue reading|read more|contributed (?:reporting|to this)"
    r"|(?:reporting|editing) by|this (?:article|story|post) (?:was|has been|is|originally|first)"
    r"|media playback|enlarge this))"
)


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


def is_junk(text: str) -> bool:
    """Whether the text holds a caption, credit, link or other page furniture."""
    return _JUNK.search(text) is not None
