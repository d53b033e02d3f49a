"""Where English sentences end. The decode loop and the prose splitter share one rule, `is_boundary`."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from sctg.core.text.lines import LIST_MARK, is_full, is_rule, leads_on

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
_BEFORE_NUMBER = re.compile(r"(?:figs?|vols?|pp|nos?|nr|ch|chap|sec|sect|eqs?|eqn|art|para|refs?|tab|ca|est)\.", re.I)
_WORD = re.compile(r"\S+(?:(?<=[.!?\]]) \[\d{1,3}\](?!\S))*")  # with any citations that stand after its full stop
_CITATIONS = re.compile(
    r"""(?:(?: ?\[[\w ,–-]{1,20}\])+|[⁰¹²³⁴-⁹]+|(?<=[a-z]{2}[.!?])\d{1,3}(?:[,–-]\d{1,3})*|(?<=[.!?]["”])\d{1,3})$"""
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
        return word.istitle() and word.lower() in openers() and not is_initial and "(" not in opening[0]
    return not (word[:1].isdigit() and _BEFORE_NUMBER.fullmatch(_last_word(before)))


def ends_sentence(text: str) -> bool:
    """Whether the text closes with a full stop, perhaps followed by closing quotes or citations."""
    text = _CITATIONS.sub("", text.rstrip()[-80:])
    return may_end(text) and text.rstrip("\"'”’)]").endswith(".")


def opens_sentence(line: str) -> bool:
    """Whether the line starts with an ordinary word that has a capital, and so with no name."""
    first = re.match(r"\W*(\w*)", line)
    word = first[1] if first else ""
    return word.istitle() and word.lower() in openers() and word not in ("I", "Mr", "Mrs", "Ms")


def split_sentences(text: str) -> list[str]:
    """Split prose. A line end inside a sentence is wrapping; an empty line or a list item always ends one.

    Nothing is dropped but spaces, ruled lines, and the bullets or numbers of list items.
    """
    return [" ".join(text[start:end].split()) for start, end in sentence_spans(text)]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each sentence starts and ends in the text."""
    for block in _blocks(text):
        words = list(_WORD.finditer(text, *block))
        start = 0
        for index, word in enumerate(words):
            if index + 1 == len(words) or _ends_before(word[0], words[index + 1][0]):
                yield words[start].start(), word.end()
                start = index + 1


def _ends_before(word: str, following: str) -> bool:
    if word.isalnum():  # most words, and much quicker to tell
        return False
    bare = _CITATIONS.sub("", word[-80:])
    if bare != word[-80:] and (_ABBREVIATION.fullmatch(_last_word(bare)) or _BEFORE_NUMBER.fullmatch(bare)):
        return False  # `Sept.9` or `al.[3]`
    return is_boundary(bare, " " + following)


def _blocks(text: str) -> list[tuple[int, int]]:
    """The stretches that no sentence crosses: paragraphs, headings, and list items less their marks."""
    lines = text.splitlines(keepends=True)
    width = max((len(line.rstrip()) for line in lines), default=0)
    blocks: list[tuple[int, int]] = []
    above, in_list, end = "", False, 0  # `above` is the line before, if it is in the same paragraph
    for line in lines:
        start, end = end, end + len(line)
        if not line.strip() or is_rule(line):
            above, in_list = "", False
            continue
        mark = LIST_MARK.match(line)
        if mark and mark.end() < len(line) and (in_list or not above or _opens_list(above, line, width)):
            blocks.append((start + mark.end(), end))
            in_list = True
        elif not above or (opens_sentence(line) and _is_heading(above, line, width)):
            blocks.append((start, end))
        else:
            blocks[-1] = (blocks[-1][0], end)
        above = line
    return blocks


def _opens_list(above: str, line: str, width: int) -> bool:
    """Whether a mark in mid-paragraph opens a list. Wrapping can also put a dash, or the `9.` of `Feb. 9.`, there."""
    if re.match(r"\s*\(?(?!1\b)\d", line):
        return False
    return above.rstrip().endswith(":") or may_end(above.rstrip()) or _is_heading(above, line, width)


def _is_heading(line: str, following: str, width: int) -> bool:
    """Whether the line was ended on purpose though it has no full stop."""
    return not (line.rstrip().endswith(".") or leads_on(line) or is_full(line, following, width))


def is_whole(sentence: str) -> bool:
    """Whether the text is exactly one sentence, from its capital to its end mark."""
    first = sentence.lstrip("\"'“‘([")[:1]
    is_one = split_sentences(sentence) == [" ".join(sentence.split())]
    return first.isalnum() and not first.islower() and may_end(sentence) and is_one
