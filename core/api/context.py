"""What a pipeline's plugins share: the spec, the schema, the hooks, and loaded models."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path
from threading import Lock, RLock
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

from attrs import Factory, define, field

from sctg.core.api.settings import ADAPTER_FILE, DEFAULT_MODEL, Settings
from sctg.core.errors import InputError
from sctg.core.models.address import Address
from sctg.core.schema.schema import Schema
from sctg.core.store.backbones import check_backbone
from sctg.core.store.hub import model_digest

if TYPE_CHECKING:
    from sctg.core.models.model import LanguageModel
    from sctg.core.models.served import ServedModel
    from sctg.core.models.state import DecodeState

T = TypeVar("T")
_LOADING: WeakValueDictionary[Hashable, RLock] = WeakValueDictionary()
"""A lock for each thing being loaded, so that two threads load it once, and neither waits for anything else."""
_LOADING_GUARD = Lock()


@define(eq=False, slots=False)
class Context:
    spec: Settings
    schema: Schema
    models: dict[Hashable, Any] = Factory(dict)
    """Loaded weights. The pipelines of a comparison share one such cache."""
    hooks: Any = None
    """Calls the spec's plugins: see `hookspecs`."""
    loading_seconds: float = 0.0
    usage: Counter[str] = Factory(Counter)
    """Running totals: `kept tokens`, and a server's `requests`, `prompt tokens` and `completion tokens`."""
    _found: dict[Hashable, Any] = field(factory=dict, init=False)

    def cached(self, key: Hashable, load: Callable[[], T]) -> T:
        """Call `load` once per key. A `Path` in a tuple key stands for that file as it is now."""
        if isinstance(key, tuple):
            key = tuple((part, part.stat().st_mtime_ns) if isinstance(part, Path) else part for part in key)
        if key not in self.models:
            with _LOADING_GUARD:
                lock = _LOADING.setdefault(key, RLock())
            with lock:
                if key not in self.models:
                    start = time.perf_counter() - self.loading_seconds  # loads may nest
                    self.models[key] = load()
                    self.loading_seconds = time.perf_counter() - start
        loaded: T = self.models[key]
        return loaded

    def once(self, key: Hashable, find: Callable[[], T]) -> T:
        """Like `cached`, for what holds of this pipeline alone."""
        if key not in self._found:
            self._found[key] = find()
        found: T = self._found[key]
        return found

    @cached_property
    def device(self) -> str:
        import torch

        present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        wanted = self.spec.model.device
        if wanted == "auto":
            return next(device for device, is_present in present.items() if is_present)
        if not present[wanted]:
            raise InputError(f"model.device is {wanted!r}, but torch sees no such GPU. Use 'auto'")
        return wanted

    @property
    def model_options(self) -> list[str]:
        """How `sctg train` is told this pipeline's language model."""
        name = self.spec.model.name
        return [] if name == DEFAULT_MODEL else ["--model", name]

    @cached_property
    def adapter(self) -> Path | None:
        if not self.spec.model.adapter:
            return None
        return self.schema.trained(self.schema.file(ADAPTER_FILE, self.spec.model.name), "lm", *self.model_options)

    @property
    def lm_needs(self) -> list[Path | str]:
        """What a plugin that uses `lm` lists in its `needs`. A served model is refused here."""
        model = self.spec.model
        if model.server:
            raise InputError(
                f"a plugin needs the model's logits, which the server {model.server!r} does not give. "
                "If it has a 'model' option, as 'perplexity' does, name a local model there"
            )
        return [model.name, *filter(None, [self.adapter])]

    @cached_property
    def lm(self) -> LanguageModel:
        """The pipeline's language model, if it is a local one."""
        from sctg.core.models.support import check_support

        lm = self._local_model(str(self.lm_needs[0]), self.adapter)
        if lm.name != DEFAULT_MODEL:  # which the tests vouch for
            self.cached(("supported", lm), lambda: check_support(lm))
        return lm

    @cached_property
    def served_model(self) -> ServedModel:
        """The pipeline's language model, if its spec names a server."""

        def connect() -> ServedModel:
            from sctg.core.models.served import ServedModel

            return ServedModel(address, name)

        address, name = Address.of(self.spec.model.server or ""), self.spec.model.name
        return self.cached(("served", address, name), connect)

    def language_model(self, name: str, adapter: Path | None = None) -> LanguageModel:
        """Any causal model, by hub name or folder, loaded once."""
        is_settled = name in (self.spec.model.name, DEFAULT_MODEL)
        return self._local_model(name if is_settled or not Path(name).is_dir() else str(Path(name).resolve()), adapter)

    def _local_model(self, name: str, adapter: Path | None) -> LanguageModel:
        from sctg.core.models.model import LanguageModel

        key = ("lm", self.once(("digest", name), lambda: model_digest(name)), adapter, self.device)

        def load() -> LanguageModel:
            if adapter is not None:
                check_backbone(adapter, name)
            return LanguageModel(name, adapter, self.device)

        return self.cached(key, load)

    @cached_property
    def precision(self) -> str:
        """The precision of the pipeline's model, resolved once. It is `fp32` if no plugin runs that model here."""
        model = self.spec.model
        needs = (need for plugin in self.spec.writers for part in plugin.parts() for need in part.needs(self))
        if model.precision == "fp32" or model.server or model.name not in needs:
            return "fp32"
        return self._resolved(self.lm, model.precision)

    def precision_of(self, lm: LanguageModel) -> str:
        """A helper model, such as a reader, is exact if the pipeline's is, and otherwise passes a gate of its own."""
        if self.spec.model.server or self.precision == "fp32":
            return "fp32"
        return self.precision if lm.name == self.spec.model.name else self._resolved(lm, "auto")

    def _resolved(self, lm: LanguageModel, wanted: str) -> str:
        from sctg.core.models.precision import resolve_precision

        return self.cached(("precision", lm, wanted), lambda: resolve_precision(lm, wanted))

    def decode_state(
        self, lm: LanguageModel, rows: int, layers: Sequence[int] = (), logits: bool = True
    ) -> DecodeState:
        """A cache for so many rows. Without `logits`, the model runs only as far as the last of `layers`."""
        from sctg.core.models.state import DecodeState
        from sctg.core.models.twins import at_precision

        precision = self.precision_of(lm)
        self.cached(("stepper", lm, precision), lambda: at_precision(lm, precision))
        return DecodeState(lm, rows, precision, layers, logits=logits)
