"""What a pipeline's plugins share: the spec, the schema, the hooks, and loaded models."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeVar

import pluggy
from attrs import Factory, define

from sctg.core.api.components import Component, Editor, Generator, Metric
from sctg.core.api.hookspecs import Hooks
from sctg.core.errors import InputError
from sctg.core.schema.schema import Schema
from sctg.core.spec.spec import ADAPTER_FILE, DEFAULT_MODEL, Spec
from sctg.core.store.hub import model_digest

if TYPE_CHECKING:
    from sctg.core.models.model import LanguageModel
    from sctg.core.models.state import DecodeState

T = TypeVar("T")
hookimpl = pluggy.HookimplMarker("sctg")


@define(eq=False, slots=False)
class Context:
    spec: Spec
    schema: Schema
    models: dict[Hashable, Any] = Factory(dict)
    """Loaded weights. The pipelines of a comparison share one such cache."""
    loading_seconds: float = 0.0

    def cached(self, key: Hashable, load: Callable[[], T]) -> T:
        """Call `load` once per key. A `Path` in a tuple key stands for that file as it is now."""
        if isinstance(key, tuple):
            key = tuple((part, part.stat().st_mtime_ns) if isinstance(part, Path) else part for part in key)
        if key not in self.models:
            start = time.perf_counter() - self.loading_seconds  # loads may nest
            self.models[key] = load()
            self.loading_seconds = time.perf_counter() - start
        loaded: T = self.models[key]
        return loaded

    @cached_property
    def device(self) -> str:
        import torch

        wanted, present = self.spec.model.device, torch.cuda.is_available()
        if wanted == "cuda" and not present:
            raise InputError("model.device is 'cuda', but torch sees no GPU. Use 'auto'")
        return "cuda" if present and wanted != "cpu" else "cpu"

    @property
    def model_options(self) -> list[str]:
        """How `sctg train` is told this pipeline's language model."""
        name = self.spec.model.name
        return [] if name == DEFAULT_MODEL else ["--model", name]

    @cached_property
    def adapter(self) -> Path | None:
        path = self.schema.file(ADAPTER_FILE, self.spec.model.name)
        return self.schema.trained(path, "lm", *self.model_options) if self.spec.model.adapter else None

    @property
    def lm_needs(self) -> list[Path | str]:
        """What a plugin that uses `lm` lists in its `needs`."""
        return [self.spec.model.name, *filter(None, [self.adapter])]

    @cached_property
    def lm(self) -> LanguageModel:
        """The pipeline's language model."""
        from sctg.core.models.support import check_support

        lm = self.language_model(self.spec.model.name, self.adapter)
        if lm.name != DEFAULT_MODEL:  # which the tests vouch for
            self.cached(("supported", lm), lambda: check_support(lm))
        return lm

    @cached_property
    def precision(self) -> str:
        """The precision of decode steps, resolved once."""
        from sctg.core.models.precision import resolve_precision

        wanted = self.spec.model.precision
        if wanted == "fp32" or (self.spec.generator.copies_text and self.spec.editor is None):
            return "fp32"
        return resolve_precision(self.lm, wanted)

    def decode_state(self, lm: LanguageModel, rows: int, layers: Sequence[int] = ()) -> DecodeState:
        """A cache for so many rows, at this pipeline's precision."""
        from sctg.core.models.precision import at_precision
        from sctg.core.models.state import DecodeState

        self.cached(("stepper", lm, self.precision), lambda: at_precision(lm, self.precision))
        return DecodeState(lm, rows, self.precision, layers)

    def language_model(self, name: str, adapter: Path | None = None) -> LanguageModel:
        """Any causal model, loaded once."""
        from sctg.core.models.model import LanguageModel

        key = ("lm", model_digest(name), adapter, self.device)
        return self.cached(key, lambda: LanguageModel(name, adapter, self.device))

    @cached_property
    def hooks(self) -> Any:
        """The hooks of this pipeline's generator, discriminator and editor."""
        spec = self.spec
        return hooks_of(generate_sentence=spec.generator, score_codes=spec.discriminator, edit_sentence=spec.editor)


def hooks_of(**slots: Component | None) -> Any:
    """A plugin manager of its own, in which each component answers the one hook that it is given for."""
    manager = pluggy.PluginManager("sctg")
    manager.add_hookspecs(Hooks)
    for hook, component in slots.items():
        if component is None:
            continue
        method = getattr(component, hook)
        if getattr(method, "__func__", None) in (Generator.generate_sentence, Editor.edit_sentence, Metric.evaluate):
            raise InputError(f"the plugin {component.use!r} has no {hook}{inspect.signature(method)} method")
        hookimpl(method.__func__)
        try:
            manager.register(SimpleNamespace(**{hook: method}), f"{component.use} ({hook})")
        except pluggy.PluginValidationError as error:
            raise InputError(str(error)) from None
    return manager.hook
