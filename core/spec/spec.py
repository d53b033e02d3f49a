"""Pipeline specs: from the user's JSON to a filled-in `Spec`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import Factory, evolve, field, frozen

from sctg.core.api.components import Component, Discriminator, Editor, Generator, Metric, Observer
from sctg.core.api.layout import ChatLayout, Layout
from sctg.core.api.settings import ADAPTER_FILE, CHAT_MODEL, DEFAULT_MODEL, ModelSpec
from sctg.core.api.structure import Structure
from sctg.core.errors import InputError
from sctg.core.models.chat import has_chat_template
from sctg.core.schema.schema import DEFAULT_SCHEMA, Schema, strings_in
from sctg.core.spec.converter import plugin_converter
from sctg.core.spec.registry import Registry
from sctg.core.store.files import read_json
from sctg.core.store.options import as_json, build, merge

_PLAIN_PIPELINE = {"generator": "dpc", "discriminator": "sequential"}
_UNTRAINED_PIPELINE = {"model": {"name": CHAT_MODEL}, "layout": "instruct", "generator": "naive"}
_FILLED_MODEL = {"name", "adapter", "precision", "device"}


@frozen
class Spec:
    generator: Generator
    discriminator: Discriminator
    layout: Layout
    schema: str = DEFAULT_SCHEMA
    model: ModelSpec = Factory(ModelSpec)
    structure: Structure = Factory(Structure)
    editor: Editor | None = None
    metrics: tuple[Metric, ...] = field(default=())
    observers: tuple[Observer, ...] = ()

    @metrics.validator
    def _check(self, attribute: Any, metrics: tuple[Metric, ...]) -> None:
        names = [metric.use for metric in metrics]
        if len(set(names)) < len(names):
            raise ValueError(f"the metric {max(names, key=names.count)!r} is named twice")

    @property
    def writers(self) -> list[Component]:
        """The plugins that take part in writing."""
        steering = [self.discriminator] * self.generator.steers
        return [self.layout, self.generator, *steering, *filter(None, [self.editor])]

    def to_json(self, reveal: bool = False) -> dict[str, Any]:
        """Plugins' secrets are left out, unless `reveal`."""
        data = as_json(self, reveal)
        return {"schema": data.pop("schema")} | data


@frozen
class _Model:
    model: ModelSpec


@frozen
class _Layout:
    layout: Layout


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
    recommended, own = _recommended(source, loaded), set(strings_in(source))
    data = merge(recommended, {**source, "schema": loaded.reference})
    # The model decides the layout, and the two decide the other plugins' defaults.
    converter = plugin_converter(registry, loaded, base, own)
    model = build(_Model, {"model": data.get("model", {})}, where, converter).model
    try:
        data["layout"] = _layout(source, recommended, model)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    layout = build(_Layout, {"layout": data["layout"]}, where, converter).layout
    is_chat, is_served = isinstance(layout, ChatLayout), model.server is not None
    if is_served and "generator" not in source and data["generator"] == "dpc":
        data["generator"] = "best-of"  # the same discriminator, where there are no logits to steer
    spec = build(Spec, data, where, plugin_converter(registry, loaded, base, own, is_chat, is_served))
    is_asked = "awareness" in source.get("structure", {})
    if not is_asked and (spec.discriminator.local_only or spec.generator.prefers_local):
        spec = evolve(spec, structure=evolve(spec.structure, awareness="local"))
    if spec.discriminator.local_only and spec.structure.offsets != (0,):
        raise InputError(f"{where}: structure.awareness must be 'local' with {spec.discriminator.use!r}")
    if spec.model.adapter is None:
        has_adapter = not is_served and loaded.file(ADAPTER_FILE, spec.model.name).is_file()
        spec = evolve(spec, model=evolve(spec.model, adapter=has_adapter))
    return spec, loaded


def _names(choice: Any) -> bool:
    """Whether a spec's value chooses a plugin, rather than only setting options of the recommended one."""
    return choice is not None and (not isinstance(choice, Mapping) or "use" in choice)


def _recommended(source: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """What the spec is laid over. A named generator runs alone, on GPT-2 or the model that the schema knows."""
    is_untrained = not (schema.data.pipeline or schema.file("models").exists())
    recommended: dict[str, Any] = merge(_PLAIN_PIPELINE, _UNTRAINED_PIPELINE if is_untrained else schema.data.pipeline)
    if _names(source.get("generator")):
        recommended = {key: value for key, value in recommended.items() if key not in ("generator", "editor", "layout")}
        model = recommended.get("model")
        if isinstance(model, dict) and not schema.file("", str(model.get("name"))).exists():
            recommended["model"] = model | {"name": DEFAULT_MODEL}
    own, model = source.get("model"), recommended.get("model")
    if isinstance(own, Mapping) and own.get("server") and isinstance(model, dict):  # the rest is about a local model
        recommended["model"] = {key: value for key, value in model.items() if key in ("primer", "device")}
    return recommended


def _layout(source: Mapping[str, Any], recommended: Mapping[str, Any], model: ModelSpec) -> Any:
    """The spec's own layout, or else the one that its model can take."""
    own, suggested = source.get("layout"), recommended.get("layout")
    if _names(own):
        return merge(suggested, own)
    # Specs that 0.2.0 filled in have no layout, since there was only `plain`.
    is_filled_in = {"generator", "structure", "editor", "metrics"} <= set(source) and set(
        source.get("model", ())
    ) >= _FILLED_MODEL
    is_suggested = suggested is not None and model.name == recommended.get("model", {}).get("name", DEFAULT_MODEL)
    if is_filled_in and not model.server:
        chosen: Any = "plain"
    elif is_suggested:
        chosen = suggested
    elif model.server or (model.name != DEFAULT_MODEL and has_chat_template(model.name)):
        chosen = "chat" if _names(source.get("generator")) else suggested or "instruct"
    else:
        shared = {key: suggested[key] for key in ["new_names"] if isinstance(suggested, Mapping) and key in suggested}
        chosen = {"use": "plain", **shared}
    return chosen if own is None else merge(chosen, own)
