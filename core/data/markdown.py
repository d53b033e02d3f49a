"""The prose in a Markdown document, without its markup."""

import re
import tomllib
from itertools import pairwise

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin

from sctg.core.errors import InputError

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(\s*[\w#\"-][^\n]*\n.*?)^\1[ \t]*$", re.DOTALL | re.MULTILINE)
_TICK_BOX = re.compile(r"^\[[ xX]\] ")


def markdown_prose(text: str, place: str) -> tuple[str, list[str]]:
    """The title, and each paragraph or list item. Other headings, code, tables, images and footnotes are left out."""
    title, body = _front_matter(text, place)
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"]).use(footnote_plugin)
    paragraphs: list[str] = []
    for opening, token in pairwise(parser.parse(body)):
        if opening.type == "footnote_block_open":  # these come last
            break
        if opening.type == "heading_open" and not (title or paragraphs):
            title = _words(token)
        elif opening.type == "paragraph_open" and (words := _words(token)):
            paragraphs.append(_TICK_BOX.sub("", words))
    return title, paragraphs


def _front_matter(text: str, place: str) -> tuple[str, str]:
    """The title in the YAML or TOML at the top, and the text under that."""
    match = _FRONT_MATTER.match(text)
    if match is None:
        return "", text
    try:
        fields = yaml.load(match[2], yaml.BaseLoader) if match[1] == "---" else tomllib.loads(match[2])
    except (yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError):
        raise InputError(f"{place}: the front matter is not valid. Quote a title that holds a colon") from None
    if not isinstance(fields, dict):  # prose between two rules
        return "", text
    titles = (value for key, value in fields.items() if key.lower() in ("title", "headline"))
    return next((title for title in titles if isinstance(title, str)), ""), text[match.end() :]


def _words(inline: Token) -> str:
    """The text that a reader sees, less what is struck out."""
    pieces, struck = [], 0
    for child in inline.children or ():
        if child.tag == "s":
            struck += child.nesting
        elif child.type in ("text", "code_inline") and not struck:
            pieces.append(child.content)
        elif child.tag == "br" or (child.type == "html_inline" and child.content.lower().startswith("<br")):
            pieces.append("\n")
    return "".join(pieces).strip()
