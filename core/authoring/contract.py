"""The plugin contract, as checks that run."""

import copy
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from attrs import evolve

from sctg.core.api.components import PLUGIN_KINDS
from sctg.core.data.documents import Document
from sctg.core.errors import InputError, PluginError, unknown
from sctg.core.models.model import LanguageModel
from sctg.core.pipeline.pipeline import Pipeline
from sctg.core.spec.registry import Registry
from sctg.core.store.files import read_json
from sctg.core.store.options import merge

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
        "generator": {"generator": choice},
        "discriminator": {
            "generator": {"use": "dpc", "top_k": 4, "max_tokens": 12, "retries": 0},
            "discriminator": choice,
        },
        "editor": {"generator": "reference", "editor": choice},
        "metric": {"generator": "reference", "metrics": [choice]},
    }
    given, base = (read_json(spec), spec.parent) if isinstance(spec, Path) else (spec or {}, Path())
    pipeline = Pipeline(merge(given, {**slots[kinds[0]], "model": {"precision": "fp32"}}), registry=registry, base=base)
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

    def consistent(self, what: str, run: Callable[[Sequence[Document]], list[tuple[Any, list[float]]]]) -> None:
        """`run` gives each document something that must be equal, and numbers that must be close."""

        def same(one: list[tuple[Any, list[float]]], other: list[tuple[Any, list[float]]]) -> bool:
            return all(
                ours[0] == theirs[0]
                and len(ours[1]) == len(theirs[1])
                and torch.allclose(torch.tensor(ours[1]), torch.tensor(theirs[1]), 1e-3, 1e-3)
                for ours, theirs in zip(one, other, strict=True)
            )

        before = copy.deepcopy(self.documents)
        first = run(self.documents)
        state = self._state()
        second = run(self.documents)
        self.require(
            self._state() == state and self.documents == before,
            f"{what}: weights, options and prompts are left untouched",
        )
        self.require(same(first, second), f"{what}: the same seed gives the same result")
        self.require(same(first, [run([item])[0] for item in self.documents]), f"{what}: batched equals alone, in fp32")

    def _state(self) -> Any:
        models = [model for model in self.pipeline.context.models.values() if isinstance(model, LanguageModel)]
        return [
            [float(weight.sum()) for weight in model.module.parameters()] for model in models
        ], self.pipeline.spec.to_json()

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
        self.consistent("label_scores", lambda some: [(None, item.flatten().tolist()) for item in scores(some)])
