"""The plugin contract, as checks that run."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import torch
from attrs import evolve

from sctg.core.api.kinds import PLUGIN_KINDS
from sctg.core.api.layout import ChatLayout
from sctg.core.data.documents import Document
from sctg.core.decoding.generator import TokenGenerator
from sctg.core.errors import InputError, PluginError, unknown
from sctg.core.models.model import LanguageModel
from sctg.core.pipeline.pipeline import Pipeline
from sctg.core.spec.registry import Registry
from sctg.core.store.files import read_json
from sctg.core.store.options import merge

_SMALL_CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_TEXTS = {
    "Storm hits coast": [
        "A storm struck the coast on Monday, flooding several towns.",
        "Crews worked through the night to clear the roads.",
    ],
    "Council votes to close the old library after a long and bitter campaign by residents": [
        "The council voted to close the library.",
        '"It is a sad day for all of us," one reader said.',
        "The building opened many years ago and will now be sold.",
    ],
    "": ["The results show a clear gain on both tasks."],
}


_Outcome = tuple[Sequence[str | None], list[float]]
"""One document's sentences, which must be equal between runs, and numbers, which must be close."""


def check_plugin(
    name: str,
    *,
    kind: str | None = None,
    options: Mapping[str, Any] | None = None,
    spec: Mapping[str, Any] | Path | None = None,
    registry: Registry | None = None,
) -> list[str]:
    """Return the checks that the plugin passed, or raise `PluginError` at the first that it fails.

    `spec` may set the schema, the model and the other plugins.
    """
    registry = registry or Registry()
    kinds = [found for found in PLUGIN_KINDS if name in registry.names(found) and kind in (None, found)]
    if not kinds:
        raise InputError(unknown("plugin", name, [known for found in PLUGIN_KINDS for known in registry.names(found)]))
    if len(kinds) > 1:
        raise InputError(f"{name!r} is both a {kinds[0]} and a {kinds[1]}. Say which with --kind")
    choice = {**(options or {}), "use": name}
    slots: dict[str, dict[str, Any]] = {
        "layout": {"generator": {"use": "naive", "max_tokens": 12}, "layout": choice},
        "observer": {"generator": "reference", "observers": [choice]},
        "generator": {"generator": choice},
        "discriminator": {
            "generator": {"use": "dpc", "top_k": 4, "max_tokens": 12, "retries": 0},
            "discriminator": choice,
        },
        "editor": {"generator": "reference", "editor": choice},
        "metric": {"generator": "reference", "metrics": [choice]},
    }
    given, base = (read_json(spec), spec.parent) if isinstance(spec, Path) else (spec or {}, Path())
    model = {"precision": "fp32"}
    if kinds[0] == "layout" and issubclass(registry.load("layout", name), ChatLayout):
        given = merge({"model": {"name": _SMALL_CHAT_MODEL}}, given)
    pipeline = Pipeline(merge(given, {**slots[kinds[0]], "model": model}), registry=registry, base=base)
    labels = pipeline.schema.steerable
    documents = [
        Document(
            headline, [labels[(number + index) % len(labels)] for index in range(len(texts))], texts, f"check-{number}"
        )
        for number, (headline, texts) in enumerate(_TEXTS.items())
    ]
    checker = _Checker(name, pipeline, documents)
    checker.consistent(
        "the text", lambda some: [(item.sentences, _values(item)) for item in pipeline.generate_all(some)]
    )
    checker.passed.insert(0, "one sentence per label, and finite scores")
    if kinds[0] == "discriminator":
        checker.discriminator()
    return checker.passed


def _values(document: Document) -> list[float]:
    entries = document.extra.get("metrics", {}).values()
    return [value or 0.0 for entry in entries for value in (*entry["sentences"], *entry["totals"])]


class _Checker:
    def __init__(self, name: str, pipeline: Pipeline, documents: list[Document]) -> None:
        self.name, self.pipeline, self.documents = name, pipeline, documents
        self.passed: list[str] = []

    def require(self, holds: bool, rule: str) -> None:
        if not holds:
            raise PluginError(f"{self.name!r} breaks the contract: {rule}")
        self.passed.append(rule)

    def consistent(self, what: str, run: Callable[[Sequence[Document]], list[_Outcome]]) -> None:
        before = copy.deepcopy(self.documents)
        first = run(self.documents)
        state = self._state()
        second = run(self.documents)
        self.require(
            self._state() == state and self.documents == before,
            f"{what}: weights, options and prompts are left untouched",
        )
        self.require_same(first, second, f"{what}: the same seed gives the same result")
        self.require_same(first, [run([item])[0] for item in self.documents], f"{what}: batched equals alone, in fp32")

    def require_same(self, one: Sequence[_Outcome], other: Sequence[_Outcome], rule: str) -> None:
        for document, ours, theirs in zip(self.documents, one, other, strict=True):
            if parting := self._parting(ours, theirs):
                raise PluginError(f"{self.name!r} breaks the contract: {rule}. In {document.place}, {parting}")
        self.passed.append(rule)

    def _parting(self, ours: _Outcome, theirs: _Outcome) -> str:
        """Where two runs first differ, if they do."""
        for number, texts in enumerate(zip(ours[0], theirs[0], strict=True), 1):
            if texts[0] != texts[1]:
                pieces = zip_longest(*(self._tokens(str(text)) for text in texts), fillvalue="")
                place, (one, other) = next((at, pair) for at, pair in enumerate(pieces, 1) if pair[0] != pair[1])
                return f"the runs part at token {place} of sentence {number}, {one!r} against {other!r}: {texts}"
        for number, (value, again) in enumerate(zip_longest(ours[1], theirs[1], fillvalue=math.nan), 1):
            if not math.isclose(value, again, rel_tol=1e-3, abs_tol=1e-3):
                return f"value {number} is {value:.4g} in one run and {again:.4g} in the other"
        return ""

    def _tokens(self, text: str) -> list[str]:
        """The text in the generator's tokens, or in words if it has none."""
        if not isinstance(self.pipeline.spec.generator, TokenGenerator) or self.pipeline.spec.model.server:
            return text.split()
        lm = self.pipeline.context.lm
        return [lm.tokenizer.convert_ids_to_tokens(token) for token in lm.encode(text)]

    def _state(self) -> Any:
        models = [model for model in self.pipeline.context.models.values() if isinstance(model, LanguageModel)]
        sums = [[float(weight.sum()) for weight in (model.embeddings, *model.module.parameters())] for model in models]
        return sums, self.pipeline.spec.to_json()

    def discriminator(self) -> None:
        pipeline = self.pipeline

        def scores(some: Sequence[Document]) -> list[torch.Tensor]:
            return pipeline.spec.discriminator.label_scores(some, pipeline.context)

        found, labels = scores(self.documents), pipeline.schema.labels
        shapes = [(len(document.sentences), len(labels)) for document in self.documents]
        self.require(
            [tuple(item.shape) for item in found] == shapes, "label_scores gives [sentences, labels] per document"
        )
        joined = torch.cat(found)
        self.require(
            bool(joined.isfinite().all() and joined.logsumexp(-1).abs().max() < 1e-2),
            "label_scores gives finite log-probabilities",
        )
        swapped = [
            evolve(item, labels=[*item.labels[:-1], labels[labels.index(item.labels[-1]) - 1]])
            for item in self.documents
        ]
        self.require(
            torch.allclose(joined, torch.cat(scores(swapped)), atol=1e-4),
            "no sentence's score depends on its own label",
        )
        self.consistent("label_scores", lambda some: [((), item.flatten().tolist()) for item in scores(some)])
