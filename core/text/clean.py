"""Normalising text, and removing publishers' marks from it.

A mark goes only if it names a known outlet or place. Shape alone cannot tell `PARIS — ` from `NATO — `.
"""

import re
import unicodedata

_STRAIGHT = str.maketrans("“”„‘’", '"""\'\'', "\u200b\ufeff\u00ad")
_OUTLETS = (
    "(?:Thomson )?Reuters(?: Foundation| Breakingviews| Health)?|Xinhua|AP|AFP|UPI|dpa|PTI|IANS|ANI|Yonhap|Kyodo|TASS"
    "|(?:The )?(?:Associated Press|Canadian Press|New York Times|Washington Post|Wall Street Journal|Guardian)"
    "|(?:ABC|BBC|CBC|CBS|NBC|Fox|Sky) (?:News|Sport)|CNN|CNBC|NPR|Bloomberg|Politico|POLITICO|Al Jazeera|USA Today"
)
_PLACES = (
    "Amsterdam|Ankara|Athens|Atlanta|Austin|Baghdad|Baltimore|Bangkok|Beijing|Beirut|Berlin|Boston|Brussels"
    "|Buenos Aires|Cairo|Calgary|Caracas|Chicago|Cincinnati|Cleveland|Dallas|Damascus|Denver|Detroit|Dubai|Dublin"
    "|Edmonton|Geneva|Halifax|Hanoi|Havana|Hong Kong|Honolulu|Houston|Indianapolis|Islamabad|Istanbul|Jakarta"
    "|Jerusalem|Johannesburg|Kabul|Kiev|Kyiv|Lagos|Las Vegas|Lisbon|London|Los Angeles|Madrid|Manila|Melbourne"
    "|Mexico City|Miami|Milan|Milwaukee|Minneapolis|Montreal|Moscow|Mumbai|Nairobi|New Delhi|New Orleans|New York"
    "|Oakland|Oklahoma City|Ottawa|Paris|Philadelphia|Phoenix|Pittsburgh|Portland|Rio de Janeiro|Rome|Sacramento"
    "|Salt Lake City|San Antonio|San Diego|San Francisco|Seattle|Seoul|Shanghai|Singapore|St. Louis|Stockholm|Sydney"
    "|Tallahassee|Tehran|Tokyo|Toronto|Vancouver|Vatican City|Vienna|Warsaw|Washington|Winnipeg"
).upper()
_CAPITALS = r"[A-Z][A-Z./'-]+(?: [A-Z][A-Z./'-]+){0,4}"
_REGION_OR_DATE = r"(?:, [A-Z][\w./'-]*(?: [A-Z][\w./'-]*| \d+){0,2})"
_SOURCE = rf"\((?:{_OUTLETS}|[KW][A-Z]{{3}}|(?:ABC|CBS|CNN|FOX|NBC)\w*|[\w ]{{0,24}}(?:Agency|News|Press|[Ww]ire))\)"
_CREDITED_DATELINE = re.compile(rf"(?:{_CAPITALS}{_REGION_OR_DATE}{{0,3}},? ?)?{_SOURCE} ?[-–—:]+ ?(?=[^a-z])")
_BARE_DATELINE = re.compile(
    rf"(?:(?:{_PLACES}){_REGION_OR_DATE}{{0,3}}(?: \([A-Z]\w+\))?|{_CAPITALS}, [A-Z][a-z]{{1,4}}\.)"
    r"(?: ?(?:--|—) ?| [-–] |: )(?=[\"']?[A-Z])"
)
_DASH = re.compile(r"—|--| [-–] ")
_OUTLET_MARKS = re.compile(
    r"^(?:(?:(?:UPDATE|WRAPUP) \d+|RPT|REFILE|CORRECTED|EXCLUSIVE|BRIEF|FACTBOX|ANALYSIS)-(?=[A-Z]))+"
    rf"| [-|–—] (?:{_OUTLETS})(?: \|.*)?$"
)


def tidy(text: str) -> str:
    """Composed accents, single spaces and no outer space. The words are untouched."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain(text: str) -> str:
    """Text as models read it: tidy, with straight quotes."""
    return tidy(text.translate(_STRAIGHT))


def without_dateline(text: str) -> str:
    """Drop an opening such as `PARIS (Agency) - `, which would credit invented text to a real source."""
    if credited := _CREDITED_DATELINE.match(text):
        return text[credited.end() :]
    bare = _BARE_DATELINE.match(text)
    if bare is None or len(_DASH.findall(text, bare.end())) % 2:  # the dash opens an aside: `PARIS — Our home — is`
        return text
    return text[bare.end() :]


def without_outlet(headline: str) -> str:
    """Drop the marks of a headline's publisher, such as `UPDATE 1-` and ` - Reuters`."""
    return _OUTLET_MARKS.sub("", headline)
