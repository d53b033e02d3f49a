"""New drafts from pasted text or an uploaded file, read just as the commands read files."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import evolve

from sctg.core import Document, InputError, Schema, read_documents
from sctg.core.pipeline import restored
from sctg.core.store.files import read_lines
from sctg.core.terminal import listening
from sctg.core.text.clean import tidy
from sctg.workbench.drafts import Choices, Draft, Plan

_MOST_DOCUMENTS = 200
_OPENING_LETTERS = 24


def opened(content: bytes, name: str, choices: Choices, schema: Schema) -> tuple[list[Draft], list[str]]:
    """A draft for each document, and the readers' notices. Of `name`, only the suffix reaches the file system."""
    suffix = re.search(r"\.[A-Za-z]{1,10}$", name)
    notices: list[str] = []
    with TemporaryDirectory() as folder, listening(lambda update: notices.append(update.message)):
        path = Path(folder) / f"article{suffix[0] if suffix else '.txt'}"
        path.write_bytes(content)
        try:
            documents = read_documents(path)
            if len(documents) > _MOST_DOCUMENTS:
                raise InputError(f"{path}: holds {len(documents):,} documents; the limit here is {_MOST_DOCUMENTS}")
            text = "".join(read_lines(path)) if documents[0].id == path.stem else ""
            drafts = [_draft(document, text, choices, schema) for document in documents]
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
    return drafts, [message.replace(str(path), name) for message in notices]


def _draft(document: Document, prose: str, choices: Choices, schema: Schema) -> Draft:
    """`prose` is the file's text, if it is one article and no record."""
    manuscript = restored(document, schema)
    plan, starts = Plan().holding(manuscript), _paragraph_starts(prose)
    lines = [evolve(line, opens_paragraph=_opens(line.text or "", starts)) for line in plan.lines]
    spec = document.extra.get("spec")
    return Draft(
        choices,
        document.headline,
        "\n".join(document.facts),
        (evolve(plan, lines=tuple(lines)),),
        record_id=None if prose else document.id,
        extra={name: value for name, value in manuscript.prompt.extra.items() if name != "original_labels"},
        spec=spec if isinstance(spec, dict) else None,
    )


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", tidy(text))[:_OPENING_LETTERS]


def _paragraph_starts(text: str) -> list[str]:
    """Empty lines part paragraphs. In a text with none below its headline, line ends do."""
    blocks = re.split(r"\n\s*\n", text.strip())
    return list(map(_letters, blocks if len(blocks) > 2 else text.splitlines()))


def _opens(sentence: str, starts: list[str]) -> bool:
    letters = _letters(sentence)
    return bool(letters) and any(start.startswith(letters) for start in starts)
