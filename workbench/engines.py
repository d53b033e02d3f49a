"""The schemas and pipelines that the page may choose. It gives names from these lists, and never a path."""

from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

from attrs import asdict

from sctg.core import InputError, Pipeline, Registry, Schema
from sctg.core.api import CHAT_MODEL, DEFAULT_MODEL
from sctg.core.errors import unknown
from sctg.core.schema.schema import built_in_schemas
from sctg.core.store.files import read_json
from sctg.core.store.options import merge
from sctg.workbench.drafts import Choices

_MODELS = (CHAT_MODEL, "HuggingFaceTB/SmolLM2-360M-Instruct", DEFAULT_MODEL)
_KINDS = ("generator", "layout", "discriminator", "editor")


class Engines:
    def __init__(self, spec: Path | None, schema: str | None, registry: Registry) -> None:
        self.registry, self._spec_file = registry, spec
        self._spec = read_json(spec) if spec else {}
        self._models: dict[Hashable, Any] = {}
        first = Pipeline(spec, schema=schema, registry=registry, models=self._models)
        self.schemas = {name: Schema.load(folder) for name, folder in built_in_schemas().items()}
        self._references = {name: name for name in self.schemas}
        name = first.schema.reference
        if name not in self.schemas:
            name = first.schema.name + " (yours)" * (first.schema.name in self.schemas)
            self.schemas[name], self._references[name] = first.schema, first.schema.reference
        self.default = Choices(name)
        self._pipelines = {self.default: first}
        self.options = {"schema": list(self.schemas), "model": list(_MODELS)}
        self.options |= {kind: list(self._usable(kind)) for kind in _KINDS}

    def _usable(self, kind: str) -> Iterable[str]:
        """A plugin that fails to load is listed, so that choosing it shows its author why."""
        return (name for name in self.registry.names(kind) if (kind, name) != ("generator", "reference"))

    def schema(self, choices: Choices) -> Schema:
        if choices.schema not in self.schemas:
            raise InputError(
                f"This draft's schema, {choices.schema[:80]!r}, is not loaded. Start sctg serve with --schema DIR."
            )
        return self.schemas[choices.schema]

    def pipeline(self, choices: Choices) -> Pipeline:
        """The server's spec with these choices laid over it. All such pipelines share their loaded models."""
        if choices not in self._pipelines:
            self.schema(choices)
            chosen = {kind: name for kind, name in asdict(choices).items() if name and kind != "schema"}
            for kind, name in chosen.items():
                if name not in self.options[kind]:
                    raise InputError(unknown(kind, name, self.options[kind]))
            spec = merge(self._spec, chosen) | ({"model": {"name": choices.model}} if choices.model else {})
            self._pipelines[choices] = Pipeline(
                spec,
                schema=self._references[choices.schema],
                registry=self.registry,
                models=self._models,
                base=self._spec_file.parent if self._spec_file else Path(),
                where="The pipeline",
            )
        return self._pipelines[choices]

    def summary(self, choices: Choices) -> dict[str, str]:
        """What each choice comes to, once the defaults are filled in."""
        spec = self.pipeline(choices).spec
        plugins = {kind: plugin.use if (plugin := getattr(spec, kind)) else "none" for kind in _KINDS}
        return {"model": Path(spec.model.name).name, **plugins}
