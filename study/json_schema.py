"""Pipeline and comparison specs as one JSON Schema, read off the attrs classes, so that editors complete them."""

from contextlib import suppress
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import attrs

from sctg.core.api.kinds import KINDS, PLUGIN_KINDS
from sctg.core.authoring.describe import options, summary
from sctg.core.errors import InputError
from sctg.core.spec.registry import Registry
from sctg.core.spec.spec import Spec
from sctg.core.store.options import Secret
from sctg.study.spec import StudySpec

_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", Secret: "string", NoneType: "null"}


def spec_schema(registry: Registry) -> dict[str, Any]:
    pipeline, study = _shape(Spec), _shape(StudySpec)
    study["required"] = ["prompts", "pipelines"]
    gridded = {key: {"$ref": f"#/$defs/pipeline/properties/{key}"} for key in pipeline["properties"]}
    gridded["grid"] = _shape(dict[str, list[Any]])
    study["properties"]["base"] = {"$ref": "#/$defs/pipeline"}
    gridded["documents"] = {"type": "string", "description": "Finished documents from elsewhere, to score as they are."}
    study["properties"]["pipelines"]["additionalProperties"] = pipeline | {"properties": gridded}
    for shape in pipeline, study:
        shape["properties"]["$schema"] = {"type": "string"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "anyOf": [{"$ref": "#/$defs/pipeline"}, {"$ref": "#/$defs/comparison"}],
        "$defs": {"pipeline": pipeline, "comparison": study}
        | {kind: _plugins(kind, registry) for kind in PLUGIN_KINDS},
    }


def _plugins(kind: str, registry: Registry) -> dict[str, Any]:
    """The registry's plugins with their options. A name that is not installed here is allowed too."""
    foreign = {"type": "string", "not": {"enum": registry.names(kind)}}
    choices: list[Any] = [foreign, {"type": "object", "properties": {"use": foreign}, "required": ["use"]}]
    for name in registry.names(kind):
        with suppress(InputError):
            plugin = registry.load(kind, name)
            shape = _shape(plugin)
            shape["properties"]["use"] = {"const": name}
            choices += [{"const": name, "description": summary(plugin)}, shape]
    return {"anyOf": choices}


def _shape(kind: Any) -> dict[str, Any]:
    kind, parts = getattr(kind, "__supertype__", kind), get_args(kind)
    for name, base in KINDS.items():
        if kind is base:
            return {"$ref": f"#/$defs/{name}"}
    if attrs.has(kind):
        properties = {
            item.name: _shape(item.type) | ({"description": item.help} if item.help else {}) for item in options(kind)
        }
        return {"type": "object", "properties": properties, "additionalProperties": False}
    if get_origin(kind) is Literal:
        return {"enum": list(parts)}
    if get_origin(kind) in (tuple, list):
        return {"type": "array", "items": _shape(parts[0])}
    if get_origin(kind) is dict:
        return {"type": "object", "additionalProperties": _shape(parts[1])}
    if parts:
        return {"anyOf": [_shape(part) for part in parts]}
    return {"type": _JSON_TYPES[kind]} if kind in _JSON_TYPES else {}
