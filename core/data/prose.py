"""One document from plain text or Markdown, or a list of headlines."""

from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from sctg.core.data.documents import Document
from sctg.core.data.markdown import markdown_prose
from sctg.core.text.sentences import may_end, split_sentences


def parse_prose(text: str, markdown: bool = False, *, origin: str = "") -> Document:
    """A document from prose. Its headline is Markdown's title, or else a first line that is no sentence."""
    headline, text = "", "\n".join(text.removeprefix("\ufeff").splitlines())
    if markdown:
        headline, paragraphs = markdown_prose(text, origin or "the text")
        text = "\n\n".join(paragraphs)
    first, _, rest = text.strip().partition("\n")
    if not headline and rest.strip() and not may_end(first.strip()) and not rest.strip()[0].islower():
        headline, text = first, rest
    return Document(headline, sentences=split_sentences(text), origin=origin)


def read_prose(lines: Sequence[str], path: Path, prompts: bool) -> list[Document]:
    if prompts and not any(line.strip().endswith(".") for line in lines):
        return [Document(line, origin=f"{path}:{number}") for number, line in enumerate(lines, 1) if line.strip()]
    document = parse_prose("".join(lines), path.suffix.lower() in (".md", ".markdown"), origin=str(path))
    return [evolve(document, id=path.stem)]
