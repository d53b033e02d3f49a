"""Where English sentences end. The decode loop and the prose splitter share one rule, `is_boundary`."""

import re
from functools import cache
from importlib.resources import files

_END = re.compile(r"""([.!?])(["'”’)\]]*)$""")
_OPENING = re.compile(r"""\s+["'“‘(\[]*(\w*)""")
_NEVER_FINAL = re.compile(
    r"(?:Mr|Mrs|Ms|Dr|Prof|Sens?|Reps?|Gov|Gen|Lt|Col|Sgt|Capt|Maj|Adm|Cpl|Pfc|Cmdr|Rev|Hon|Pres|Supt|Det|Messrs"
    r"|Mt|Ft|Figs?|Eq|vs?|cf|e\.g|i\.e|approx)\."
)
_ABBREVIATION = re.compile(
    r"(?:(?:[^\W\d_]\.)*[^\W\d_]|Ph\.D|No|St|Jr|Sr|Inc|Corp|Co|Cos|Ltd|Bros|Dept|Univ|Ave|Blvd|Rd|etc|al"
    r"|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec|Ala|Ariz|Ark|Calif|Colo|Conn|Del|Fla|Ga|Ill|Ind|Kan|Ky|La"
    r"|Mass|Md|Mich|Minn|Miss|Mo|Mont|Neb|Nev|Okla|Ore|Pa|Tenn|Tex|Va|Vt|Wash|Wis|Wyo)\."
)


@cache
def openers() -> frozenset[str]:
    """Ordinary words, whose capital after an abbreviation means a new sentence rather than a name."""
    return frozenset(files(__package__).joinpath("openers.txt").read_text(encoding="utf-8").split())


def _last_word(text: str) -> str:
    return re.split(r"""[\s"“‘(\[/–—-]""", text[-40:])[-1]


def may_end(text: str) -> bool:
    """Whether the text closes with a mark that can end a sentence."""
    return _END.search(text[-8:]) is not None and not _NEVER_FINAL.fullmatch(_last_word(text))


def is_boundary(before: str, after: str) -> bool:
    """Whether a sentence ends between the two texts. `after` starts with the space, if there is one."""
    opening = _OPENING.match(after)
    if opening is None or not may_end(before):
        return False
    word = opening[1]
    if "\n" in opening[0]:
        return True
    if word[:1].islower():
        return False
    if _ABBREVIATION.fullmatch(_last_word(before)):
        is_initial = len(word) == 1 and after[opening.end() :].startswith(".")
        return word.istitle() and word.lower() in openers() and not is_initial
    return True


def split_sentences(text: str) -> list[str]:
    """Split prose. A line end inside a sentence is wrapping; an empty line always ends one."""
    sentences = []
    for paragraph in re.split(r"\n\s*\n", text):
        words = paragraph.split()
        start = 0
        for index, word in enumerate(words):
            if index + 1 == len(words) or is_boundary(word, " " + words[index + 1]):
                sentences.append(" ".join(words[start : index + 1]))
                start = index + 1
    return sentences


def is_whole(sentence: str) -> bool:
    """Whether the text is exactly one sentence, from its capital to its end mark."""
    first = sentence.lstrip("\"'“‘([")[:1]
    return first.isalnum() and not first.islower() and may_end(sentence) and len(split_sentences(sentence)) == 1
