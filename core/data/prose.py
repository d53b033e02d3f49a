"""One document from plain text or Markdown, or a list of headlines."""

import re
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from sctg.core.data.documents import Document
from sctg.core.errors import InputError
from sctg.core.terminal import notice
from sctg.core.text.lines import LIST_MARK, is_full, is_rule, leads_on
from sctg.core.text.sentences import ends_sentence, may_end, opens_sentence, split_sentences

MARKDOWN_SUFFIXES = (".md", ".markdown")
_LONGEST_HEADLINE = 300
_WIDEST_WRAP = 100
_TABLE_ROW = re.compile(r"\t.*\t|\S[,;|][^\W\d][\w /-]{0,30}$")  # two tabs, or a last cell with no space before it
_MARKDOWN_OPENING = re.compile(r"\s*(?:#{1,6} |(?:---|\+\+\+)\s*\n\w+ ?[:=])")


def parse_prose(text: str, markdown: bool = False, *, origin: str = "") -> Document:
    """A document from prose. Its headline is Markdown's title, or else a first line that is no sentence."""
    headline, text = "", "\n".join(text.removeprefix("\ufeff").splitlines())
    if markdown:
        from sctg.core.data.markdown import markdown_prose  # its libraries are slow to import

        headline, paragraphs = markdown_prose(text, origin or "the text")
        text = "\n\n".join(paragraphs)
    if not headline:
        end = headline_end(text)
        headline, text = text[:end], text[end:]
    return Document(headline, sentences=split_sentences(text), origin=origin)


def headline_end(text: str) -> int:
    """Where the headline at the top of plain text ends, or 0 if the text opens with a sentence."""
    top = re.match(r"\s*(\S.*(?:\n[^\S\n]*[a-z].*)?)\n(.*)", text)  # a long headline may be wrapped once
    if top is None or not text[top.end(1) :].strip():
        return 0
    first, following = top[1].strip(), top[2].strip()
    if _has_full_stop(first) or first.endswith((":", ",", ";")) or len(first) > _LONGEST_HEADLINE:
        return 0
    if LIST_MARK.match(first) and LIST_MARK.match(text[top.end(1) :]):
        return 0
    stands_apart = not following or is_rule(following)
    below = [line.rstrip() for line in text[top.start(2) :].splitlines()]
    return top.end(1) if stands_apart or not _runs_on(first, below) else 0


def _has_full_stop(line: str) -> bool:
    """A short line that ends in initials, such as `Storm hits U.S.`, has none."""
    return ends_sentence(line) and not (re.search(r"(?:\b[A-Z]\.){2}$", line) and len(line.split()) <= 12)


def _runs_on(first: str, below: Sequence[str]) -> bool:
    """Whether a first line with text right under it is the start of a wrapped paragraph."""
    following, width = below[0].strip(), max(map(len, [first, *below]))
    if following[0].islower() or leads_on(first) or "\n" in first or any(map(_has_full_stop, split_sentences(first))):
        return True
    is_title_case = all(word[0].isupper() for word in re.findall(r"[^\W\d_]{4,}", first))
    if is_title_case or width > _WIDEST_WRAP or not is_full(first, following, width):
        return False
    wrapped = [line for line in below if not may_end(line) and len(line) > 0.7 * width]
    if len(wrapped) >= 5 and len(first) > max(map(len, below)) + 2:  # it passes the margin
        return False
    is_name = bool(wrapped) and re.match(r"(?!The |An? )\w+ [A-Z]", following) is not None  # `Captain Venn`
    return is_name or not opens_sentence(following)


def read_prose(lines: Sequence[str], path: Path, name: str, prompts: bool) -> list[Document]:
    """The file's one document. Given as prompts, it may be a list of headlines instead."""
    text = "".join(lines)
    has_title = _MARKDOWN_OPENING.match(text) is not None
    markdown = has_title or path.suffix.lower() in MARKDOWN_SUFFIXES
    article = evolve(parse_prose(text, markdown, origin=str(path)), id=name)
    if not markdown:
        _check_plain_text(lines, path, article, prompts)
    if not prompts:
        return [article]
    if has_title:
        if article.texts and not any(map(_has_full_stop, article.texts)):
            raise InputError(f"{path}: is this a list of headlines, or one article? Take the title off a list")
        return [article]
    by_line = {number: found for number, line in enumerate(lines, 1) if (found := split_sentences(line))}
    if not any(_has_full_stop(found[-1]) for found in by_line.values()):
        return [Document(" ".join(found), origin=f"{path}:{number}") for number, found in by_line.items()]
    if _is_article(article, list(by_line.values())):
        return [article]
    raise InputError(
        f"{path}: is this a headline on each line, or one article? Take the full stops off headlines, "
        "or give an article a headline with an empty line under it"
    )


def _check_plain_text(lines: Sequence[str], path: Path, article: Document, prompts: bool) -> None:
    """Refuse a table, and say so when a first line could have been meant as the headline."""
    filled = [line.strip() for line in lines if line.strip()]
    rows = [line for line in filled if _TABLE_ROW.search(line) and not LIST_MARK.match(line)]
    if len(rows) > 1 and 2 * len(rows) > len(filled):
        raise InputError(f"{path}: looks like a table with no header. Add a header row, such as id,sentence,label")
    is_open = len(filled) > 1 and filled[0][-1].isalnum() and not leads_on(filled[0]) and not filled[1][0].islower()
    if is_open and not article.headline and not prompts:
        notice(f"{path}: the first line is read as part of the text. If it is a headline, put an empty line under it")


def _is_article(article: Document, lines: Sequence[Sequence[str]]) -> bool:
    """Whether lines, each split into sentences, cannot be headlines of which some were given a full stop."""
    has_paragraphs = any(len(sentences) > 1 or sentences[0][0].islower() for sentences in lines)
    below = [may_end(sentences[-1]) for sentences in lines[1:]]
    return has_paragraphs or (bool(article.headline) and 2 * sum(below) > len(below))
