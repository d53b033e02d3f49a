"""Building plugins from JSON: by name, over their defaults, and with model folders found."""

from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Any

import cattrs
from attrs import NOTHING, asdict, fields, fields_dict

from sctg.core.api.components import Component
from sctg.core.api.kinds import KINDS
from sctg.core.api.settings import ModelSpec
from sctg.core.errors import InputError
from sctg.core.schema.schema import Schema, strings_in
from sctg.core.spec.registry import Registry
from sctg.core.store.hub import ModelName, is_hub_name
from sctg.core.store.options import expect, merge, strict_converter


def plugin_converter(
    registry: Registry, schema: Schema, base: Path, own: Container[str] = (), chat: bool = False, served: bool = False
) -> cattrs.Converter:
    """A strict converter that also builds plugins. `own` holds the user's own strings, and `base` their folder."""
    converter = strict_converter()
    kinds = {base_class: kind for kind, base_class in KINDS.items()}
    data = schema.data
    schemas_strings = set(strings_in([data.pipeline, data.defaults, data.chat_defaults]))

    def defaults_of(chosen: type[Component], name: str) -> Any:
        for_chat = merge(chosen.chat_defaults, data.chat_defaults.get(name, {})) if chat else {}
        tuned = merge(_default_parts(chosen), for_chat or data.defaults.get(name, {}))
        return merge(tuned, chosen.served_defaults if served else {})

    def plugin(value: Any, base_class: Any) -> Any:
        if isinstance(value, base_class):
            return value
        options = {"use": value} if isinstance(value, str) else expect(value, dict)
        if "use" not in options:
            raise ValueError(f'name the {kinds[base_class]} with "use": {", ".join(registry.names(kinds[base_class]))}')
        try:
            chosen = registry.load(kinds[base_class], expect(options["use"], str))
        except InputError as error:
            raise ValueError(str(error)) from error
        filled = merge(defaults_of(chosen, options["use"]), options)
        return converter.structure(*(_when_served(chosen, filled, options) if served else (filled, chosen)))

    def model_name(value: Any, _: Any) -> str:
        name = expect(value, str)
        if name in schemas_strings and name not in own:
            if not is_hub_name(name):
                raise ValueError(f"the schema names the model {name!r}, but a schema may name only models on the hub")
            return str(name)
        folder = base / Path(name).expanduser()
        return str(folder.resolve() if folder.is_dir() else name)

    def model(value: Any, _: Any) -> ModelSpec:
        """A served model's name means something only to its server, so it is never looked for on disk."""
        if not (isinstance(value, dict) and value.get("server") is not None):
            return local_model(value, ModelSpec)
        literal = strict_converter().structure(value, ModelSpec)
        if not value.get("name"):
            raise ValueError("a served model needs its 'name' on the server")
        return literal

    converter.register_structure_hook_func(lambda kind: kind in kinds, plugin)
    converter.register_structure_hook_func(lambda kind: kind is ModelName, model_name)
    local_model: Callable[[Any, Any], ModelSpec] = converter.get_structure_hook(ModelSpec)
    converter.register_structure_hook_func(lambda kind: kind is ModelSpec, model)
    return converter


def _when_served(plugin: type[Component], filled: Mapping[str, Any], given: Mapping[str, Any]) -> tuple[Any, Any]:
    """The options and the class for a served model. Defaults that it lacks are dropped, and `given` ones refused."""
    if (stand_in := plugin.when_served()) is None:
        raise ValueError(
            f"{given['use']!r} needs the model's logits, which a server does not give. "
            "Use 'naive', 'best-of' over 'naive', or a local model"
        )
    lacking = fields_dict(plugin).keys() - fields_dict(stand_in).keys()
    if refused := [key for key in given if key in lacking]:
        kept = ", ".join(key for key in fields_dict(stand_in) if key != "use")
        raise ValueError(f"{refused[0]!r} needs a local model. With a server, {given['use']!r} takes only {kept}")
    return {key: value for key, value in filled.items() if key not in lacking}, stand_in


def _default_parts(plugin: type) -> dict[str, Any]:
    """The plugins among a plugin's default options, as specs, so that the schema's defaults reach them too."""
    parts = {}
    for option in fields(plugin):
        if option.type in KINDS.values() and option.default is not NOTHING:
            part = option.default.factory() if hasattr(option.default, "factory") else option.default
            is_made = isinstance(part, Component)
            parts[option.name] = asdict(part, filter=lambda own, value: value != own.default) if is_made else part
    return parts
