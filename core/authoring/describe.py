"""Plugins' options in words, read off their attrs classes."""

import ast
import inspect
import textwrap
from itertools import pairwise
from typing import Any

import attrs


@attrs.frozen
class Option:
    name: str
    type: Any
    default: Any
    """`attrs.NOTHING` if the option is required."""
    help: str


def summary(plugin: type) -> str:
    return (plugin.__doc__ or "").strip().partition("\n")[0]


def options(plugin: type) -> list[Option]:
    """The class's fields, each with the string that follows it in the source."""
    helps: dict[str, str] = {}
    for owner in reversed(plugin.__mro__[:-1]):
        try:
            body = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0].body  # type: ignore[attr-defined]
        except (OSError, TypeError):
            continue
        for field, text in pairwise(body):
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr) and isinstance(text.value, ast.Constant):
                helps[ast.unparse(field.target)] = " ".join(str(text.value.value).split())
    return [
        Option(
            field.name,
            field.type,
            field.default.factory() if hasattr(field.default, "factory") else field.default,
            helps.get(field.name, ""),
        )
        for field in attrs.fields(plugin)
        if field.name != "use"
    ]
