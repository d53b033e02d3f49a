"""JSON into attrs classes, strictly: nothing is coerced, and each error names its path."""

import math
from collections.abc import Callable, Mapping
from types import GenericAlias
from typing import Any, Literal, TypeVar, get_args, get_origin

import attrs
import cattrs
from cattrs.errors import ForbiddenExtraKeysError

from sctg.core.errors import InputError, unknown

T = TypeVar("T")
_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}
_WANTED_CONTAINER = {dict: "an object, {…}", list: "a list, […]"}


class Secret:
    """The type for a plugin's option that holds a key or password. It is never stored, shown or hashed."""

    def __init__(self, value: str = "") -> None:
        self._value = value

    def reveal(self) -> str:
        return self._value

    def __repr__(self) -> str:
        return "Secret(…)"


def as_json(options: Any, reveal: bool = False) -> dict[str, Any]:
    """An attrs instance as plain data, without its secrets unless `reveal`."""

    def plain(_: Any, __: Any, value: Any) -> Any:
        return (value.reveal() if reveal else "") if isinstance(value, Secret) else value

    return attrs.asdict(
        options, filter=lambda _, value: reveal or not isinstance(value, Secret), value_serializer=plain
    )


def _secret(value: Any, _: Any) -> Secret:
    if not isinstance(value, str | Secret):
        raise ValueError("expected a string")
    return Secret(value) if isinstance(value, str) else value


def within(low: float, high: float = math.inf) -> Callable[[Any, Any, Any], None]:
    """An attrs validator for a number in a closed range."""

    def check(instance: Any, attribute: Any, value: float) -> None:
        if not low <= value <= high:
            bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise ValueError(f"{attribute.name!r} must be {bounds}, not {value}")

    return check


def expect(value: Any, kind: type) -> Any:
    """The value, if it is of this JSON kind. A whole number will do for a float."""
    accepted = {float: (int, float), list: (list, tuple)}.get(kind, (kind,))
    if type(value) not in accepted or (kind is float and not abs(value) < 1e300):
        raise ValueError(f"expected {(_WANTED | _WANTED_CONTAINER)[kind]}, not {repr(value)[:60]}")
    if kind is str and "\0" in value:
        raise ValueError("the text holds a NUL character")
    return kind(value)


def _literal(value: Any, kind: Any) -> Any:
    if value not in get_args(kind):
        raise ValueError(unknown("value", str(value), map(str, get_args(kind))))
    return value


def strict_converter() -> cattrs.Converter:
    converter = cattrs.Converter(forbid_extra_keys=True)

    def guarded(kind: type, make: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def factory(target: Any) -> Any:
            hook = make(target)
            return lambda value, _: hook(expect(value, kind), target)

        return factory

    def generic(origin: Any) -> Callable[[Any], bool]:
        return lambda kind: get_origin(kind) is origin

    def tuple_hook(kind: Any) -> Any:
        as_list: Any = GenericAlias(list, get_args(kind)[:1])
        return lambda items, _: tuple(converter.structure(items, as_list))

    for kind in _WANTED:
        converter.register_structure_hook(kind, expect)
    converter.register_structure_hook(Secret, _secret)
    converter.register_structure_hook_func(generic(Literal), _literal)
    converter.register_structure_hook_factory(attrs.has, guarded(dict, converter.gen_structure_attrs_fromdict))
    converter.register_structure_hook_factory(generic(dict), guarded(dict, converter.gen_structure_mapping))
    converter.register_structure_hook_factory(generic(tuple), guarded(list, tuple_hook))
    return converter


def build(kind: type[T], data: Any, where: object, converter: cattrs.Converter | None = None) -> T:
    """Structure `data`, or raise one `InputError` that lists every fault."""
    try:
        return (converter or strict_converter()).structure(data, kind)
    except (cattrs.BaseValidationError, ValueError) as error:
        faults = [fault.rpartition(" @ $") for fault in cattrs.transform_error(error, "$", _describe)]
        lines = [": ".join(filter(None, (str(where), path.lstrip("."), cause))) for cause, _, path in faults]
        raise InputError("\n".join(lines)) from None


def _describe(error: BaseException, kind: type | None) -> str:
    if isinstance(error, ForbiddenExtraKeysError):
        keys = [field.name for field in attrs.fields(error.cl)]
        return "; ".join(unknown("key", key, keys) for key in sorted(error.extra_fields))
    return "this key is required" if isinstance(error, KeyError) else str(error.args[0] if error.args else error)


def merge(base: Any, over: Any) -> Any:
    """`over` laid on `base`. Objects merge key by key, but options never pass from one plugin to another."""
    if isinstance(base, str) and isinstance(over, Mapping) and "use" not in over:
        base = {"use": base}
    if isinstance(base, Mapping) and isinstance(over, str) and base.get("use") == over:
        return base
    if not (isinstance(base, Mapping) and isinstance(over, Mapping)):
        return over
    if "use" in base and over.get("use", base["use"]) != base["use"]:
        return over
    return {**base, **{key: merge(base.get(key), value) for key, value in over.items()}}
