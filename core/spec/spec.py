"""Pipeline specs: from the user's JSON to a filled-in `Spec`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import cattrs
from attrs import Factory, asdict, evolve, field, fields, frozen

from sctg.core.api.components import KINDS, Discriminator, Editor, Generator, Metric
from sctg.core.api.structure import Structure
from sctg.core.errors import InputError
from sctg.core.schema.schema import DEFAULT_SCHEMA, Schema
from sctg.core.spec.registry import Registry
from sctg.core.store.files import read_json
from sctg.core.store.hub import ModelName
from sctg.core.store.options import build, expect, merge, strict_converter

DEFAULT_MODEL = ModelName("openai-community/gpt2")
ADAPTER_FILE = "adapter.safetensors"
Precision = Literal["auto", "fp32", "bf16", "int8"]


@frozen
class ModelSpec:
    name: ModelName = DEFAULT_MODEL
    adapter: bool | None = None
    """Whether to merge in the schema's adapter for this model. By default, if it has one."""
    precision: Precision = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    primer: str = ""
    """Words that the model reads after the headline, or in place of one, to know what kind of text to write."""

    def primed(self, headline: str) -> str:
        return " ".join(filter(None, (headline, self.primer)))


@frozen
class Spec:
    generator: Generator
    discriminator: Discriminator
    schema: str = DEFAULT_SCHEMA
    model: ModelSpec = Factory(ModelSpec)
    structure: Structure = Factory(Structure)
    editor: Editor | None = None
    metrics: tuple[Metric, ...] = field(default=())

    @metrics.validator
    def _check(self, attribute: Any, metrics: tuple[Metric, ...]) -> None:
        names = [metric.use for metric in metrics]
        if len(set(names)) < len(names):
            raise ValueError(f"the metric {max(names, key=names.count)!r} is named twice")

    def to_json(self) -> dict[str, Any]:
        data = asdict(self)
        return {"schema": data.pop("schema")} | data


def plugin_converter(registry: Registry, schema: Schema, base: Path) -> cattrs.Converter:
    """A strict converter that also builds plugins by name, and finds model folders from `base`."""
    converter = strict_converter()
    kinds = {base_class: kind for kind, base_class in KINDS.items()}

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
        defaults = merge(_default_parts(chosen), schema.data.defaults.get(options["use"], {}))
        return converter.structure(merge(defaults, options), chosen)

    def model_name(value: Any, _: Any) -> str:
        folder = base / Path(expect(value, str)).expanduser()
        return str(folder.resolve()) if folder.is_dir() else str(value)

    converter.register_structure_hook_func(lambda kind: kind in kinds, plugin)
    converter.register_structure_hook_func(lambda kind: kind is ModelName, model_name)
    return converter


def _default_parts(plugin: type) -> dict[str, Any]:
    """The plugins among a plugin's default options, as specs, so that the schema's defaults reach them too."""
    made = {
        option.name: option.default.factory()
        for option in fields(plugin)
        if option.type in KINDS.values() and hasattr(option.default, "factory")
    }
    return {name: asdict(part, filter=lambda option, value: value != option.default) for name, part in made.items()}


def load_spec(
    source: Mapping[str, Any] | Path | str,
    registry: Registry,
    *,
    schema: str | Path | None = None,
    base: Path = Path(),
    where: str = "spec",
) -> tuple[Spec, Schema]:
    """Check a spec or spec file, and fill it in from its schema. `schema` overrides the spec's own."""
    if not isinstance(source, Mapping):
        base, where = Path(source).parent, str(source)
        source = read_json(Path(source))
    source = {key: value for key, value in source.items() if key != "$schema"}
    if schema is not None:
        loaded = Schema.load(schema)
    else:
        name = build(str, source.get("schema", DEFAULT_SCHEMA), f"{where}: schema")
        try:
            loaded = Schema.load(name, base)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
    recommended = merge({"generator": "dpc", "discriminator": "sequential"}, loaded.data.pipeline)
    generator = source.get("generator")
    if generator is not None and (not isinstance(generator, Mapping) or "use" in generator):
        recommended = {key: value for key, value in recommended.items() if key not in ("generator", "editor")}
    data = merge(recommended, {**source, "schema": loaded.reference})
    spec = build(Spec, data, where, plugin_converter(registry, loaded, base))
    is_asked = "awareness" in source.get("structure", {})
    if not is_asked and (spec.discriminator.local_only or spec.generator.prefers_local):
        spec = evolve(spec, structure=evolve(spec.structure, awareness="local"))
    if spec.discriminator.local_only and spec.structure.offsets != (0,):
        raise InputError(f"{where}: structure.awareness must be 'local' with {spec.discriminator.use!r}")
    if spec.model.adapter is None:
        has_adapter = loaded.file(ADAPTER_FILE, spec.model.name).is_file()
        spec = evolve(spec, model=evolve(spec.model, adapter=has_adapter))
    return spec, loaded
