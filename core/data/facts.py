"""Facts as people type them: one note a line."""

import re
from pathlib import Path

from sctg.core.errors import InputError
from sctg.core.store.files import parse_json, read_lines
from sctg.core.text.clean import tidy
from sctg.core.text.lines import LIST_MARK, is_fence, is_rule

_HEADING = re.compile(r"#{1,6} ")


def parse_facts(text: str) -> tuple[str, ...]:
    """A fact per line, without its bullet or number. An indented line under a list item continues that item."""
    facts: list[str] = []
    item_indent = None  # of the list item that a deeper line would continue
    for line in text.splitlines():
        indent = len(line) - len(line.lstrip())
        if not line.strip() or is_rule(line) or is_fence(line) or _HEADING.match(line):
            item_indent = None
        elif mark := LIST_MARK.match(line):
            facts.append(line[mark.end() :])
            item_indent = indent
        elif item_indent is not None and indent > item_indent:
            facts[-1] += line
        else:
            facts.append(line)
            item_indent = None
    return tuple(filter(None, map(tidy, facts)))


def read_facts(path: Path | str) -> tuple[str, ...]:
    """The facts in a file: one a line, or a JSON list of strings."""
    path = Path(path)
    text = "".join(read_lines(path))
    if path.suffix.lower() in (".json", ".jsonl") or "".join(text[:200].split()).startswith(('["', '{"', "[]")):
        data = parse_json(text, path)
        listed = data.get("facts") if isinstance(data, dict) else data
        if not isinstance(listed, list) or not all(isinstance(fact, str) for fact in listed):
            raise InputError(f'{path}: expected a JSON list of strings, ["…", "…"]')
        facts = tuple(filter(None, map(tidy, listed)))
    else:
        facts = parse_facts(text)
    if not facts:
        raise InputError(f"{path}: holds no facts")
    return facts
