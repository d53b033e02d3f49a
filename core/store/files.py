"""Reading users' text and JSON files, within the limits, with errors that name file and line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sctg.core import limits
from sctg.core.errors import InputError, unknown


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, each ending in a plain newline."""
    if not path.exists():
        siblings = sorted(sibling.name for sibling in path.parent.glob(f"*{path.suffix}"))[:20]
        raise InputError(f"{path}: {unknown('file', path.name, siblings) if siblings else 'no such file'}")
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(limits.LINE_CHARACTERS + 1), ""), 1):
                if len(line) > limits.LINE_CHARACTERS:
                    raise InputError(f"{path}:{number}: the line passes {limits.LINE_CHARACTERS:,} characters")
                yield line
    except UnicodeDecodeError:
        raise InputError(f"{path}:{_first_bad_line(path)}: not UTF-8 text. Save the file as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _first_bad_line(path: Path) -> int:
    with path.open(encoding="utf-8", errors="replace") as file:
        return next((number for number, line in enumerate(file, 1) if "\ufffd" in line), 1)


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """Strict JSON: no repeated keys, no NaN, no deep nesting."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            keys = [key for key, _ in pairs]
            raise ValueError(f"the key {max(mapping, key=keys.count)!r} is given twice")
        return mapping

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not a JSON number")

    try:
        data = json.loads(text, object_pairs_hook=unique, parse_constant=refuse)
        _check_depth(data, limits.JSON_DEPTH)
    except json.JSONDecodeError as error:
        curly = " (JSON needs straight quotes)" if text[error.pos : error.pos + 1] in ("“", "”") else ""
        line = first_line + error.lineno - 1
        raise InputError(f"{path}:{line}: not valid JSON at column {error.colno}: {error.msg}{curly}") from None
    except RecursionError:
        raise InputError(f"{path}:{first_line}: nested more than {limits.JSON_DEPTH} levels deep") from None
    except ValueError as error:
        raise InputError(f"{path}:{first_line}: {error}") from None
    return data


def _check_depth(data: Any, allowed: int) -> None:
    if isinstance(data, dict | list):
        if allowed == 0:
            raise RecursionError
        for child in data.values() if isinstance(data, dict) else data:
            _check_depth(child, allowed - 1)


def read_json(path: Path) -> dict[str, Any]:
    """A file that holds one JSON object."""
    if path.is_file() and path.stat().st_size > limits.JSON_CHARACTERS:
        raise InputError(f"{path}: larger than {limits.JSON_CHARACTERS:,} bytes")
    data = parse_json("".join(read_lines(path)), path)
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected a JSON object, {{…}}")
    return data
