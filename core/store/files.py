"""Reading users' text and JSON files, within the limits, with errors that name file and line."""

import io
import json
import math
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from sctg.core import limits
from sctg.core.errors import InputError, unknown

STANDARD_INPUT = Path("-")
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")  # what UTF-16, and bytes that are not UTF-8, are read as
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")


def read_lines(path: Path, longest: int = limits.LINE_CHARACTERS) -> Iterator[str]:
    """The lines of a UTF-8 file, each ending in a plain newline. A path of `-` is standard input."""
    try:
        with _opened(path) as file:
            for number, line in enumerate(iter(lambda: file.readline(longest + 1), ""), 1):
                if len(line) > longest:
                    raise InputError(f"{path}:{number}: the line passes {longest:,} characters")
                if _NOT_TEXT.search(line):
                    raise InputError(f"{path}:{number}: not UTF-8 text. Save the file as UTF-8")
                yield line
    except FileNotFoundError:
        siblings = sorted(sibling.name for sibling in path.parent.glob(f"*{path.suffix}"))[:20]
        raise InputError(f"{path}: {unknown('file', path.name, siblings) if siblings else 'no such file'}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    source = sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb")
    file = io.TextIOWrapper(source, encoding="utf-8-sig", errors="surrogateescape")
    try:
        yield file
    finally:
        if path == STANDARD_INPUT:
            file.detach()  # it is not ours to close
        else:
            file.close()


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """Strict JSON: no repeated keys, no deep nesting, and no value that could not be written again."""
    try:
        data = json.loads(text, object_pairs_hook=_without_repeats)
        _check(data, ())
    except json.JSONDecodeError as error:
        curly = " (JSON needs straight quotes)" if text[error.pos : error.pos + 1] in ("“", "”") else ""
        line = first_line + error.lineno - 1
        raise InputError(f"{path}:{line}: not valid JSON at column {error.colno}: {error.msg}{curly}") from None
    except RecursionError:
        raise InputError(f"{path}:{first_line}: nested more than {limits.JSON_DEPTH} levels deep") from None
    except ValueError as error:
        raise InputError(f"{path}:{first_line}: {error}") from None
    return data


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {repeated[:80]!r} is given twice")
    return mapping


def _check(data: Any, keys: tuple[str | int, ...]) -> None:
    """Check a value and all that it holds. `keys` lead to it from the top."""
    if isinstance(data, dict | list):
        if len(keys) == limits.JSON_DEPTH:
            raise RecursionError
        for key, child in data.items() if isinstance(data, dict) else enumerate(data):
            _check(key, keys)
            _check(child, (*keys, key))
    elif isinstance(data, float) and not math.isfinite(data):
        raise ValueError(f"{_where(keys)} is NaN or too large, which is not a JSON number")
    elif isinstance(data, str) and (half := _HALF_CHARACTER.search(data)):
        raise ValueError(f"{_where(keys)} holds a broken character, {half[0]!r}, such as half an emoji")


def _where(keys: tuple[str | int, ...]) -> str:
    return "".join(f"[{key!r}]" for key in keys) or "the value"


def read_json(path: Path) -> dict[str, Any]:
    """A file that holds one JSON object."""
    if path.is_file() and path.stat().st_size > limits.JSON_CHARACTERS:
        raise InputError(f"{path}: larger than {limits.JSON_CHARACTERS:,} bytes")
    data = parse_json("".join(read_lines(path)), path)
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected a JSON object, {{…}}")
    return data
