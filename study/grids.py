"""The points of a grid: what each is called, and whether it differs from the others in anything that has an effect."""

import json
from collections.abc import Mapping
from functools import reduce
from itertools import combinations
from pathlib import Path
from typing import Any

from sctg.core.api.components import Generator
from sctg.core.errors import InputError
from sctg.core.pipeline.pipeline import Pipeline


def nested(key: str, value: Any) -> Any:
    """`"a.b"` and 1 make `{"a": {"b": 1}}`."""
    return reduce(lambda inner, part: {part: inner}, reversed(key.split(".")), value)


def point_name(name: str, settings: Mapping[str, Any], public: Mapping[str, Any], where: str) -> str:
    """As in `dpc (awareness=past)`. It shows only what `public`, the point's spec without secrets, holds."""
    parts = []
    for key, value in settings.items():
        try:
            kept = _only_public(value, reduce(lambda inner, part: inner[part], key.split("."), public))
        except (KeyError, TypeError):
            raise InputError(f"{where}.grid.{key}: a secret or overridden option cannot be a grid's key") from None
        parts.append(f"{key.rpartition('.')[2]}={_shown(kept)}")
    return f"{name} ({', '.join(parts)})" if parts else name


def _only_public(value: Any, public: Any) -> Any:
    if isinstance(value, Mapping) and isinstance(public, Mapping):
        return {key: _only_public(inner, public[key]) for key, inner in value.items() if key in public}
    if isinstance(value, list) and isinstance(public, list | tuple):
        return [_only_public(*pair) for pair in zip(value, public, strict=False)]
    return value


def _shown(value: Any) -> str:
    return "none" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def effect(pipeline: Pipeline, has_facts: bool) -> dict[str, Any]:
    """The pipeline's spec, without the parts that none of its plugins reads.

    Only the built-in plugins are known well enough for this. Anyone else's may read any part.
    """
    spec, found = pipeline.spec, pipeline.spec.to_json()
    parts = [part for plugin in pipeline.writers for part in plugin.parts()]
    offsets = spec.structure.offsets
    found["structure"] = {"offsets": offsets, "discount": spec.structure.discount if len(offsets) > 1 else None}
    if not all(type(part).__module__.startswith("sctg.") for part in parts):
        return found
    *_, writer = (part for part in spec.generator.parts() if isinstance(part, Generator))  # inside any `best-of`
    from sctg.core.decoding.controller import Controller  # here, so that commands on ratings never import torch

    has_own_prompt = isinstance(writer, Controller) and writer.overrides("prompt")
    if not writer.steers:
        found["structure"] = offsets if has_own_prompt else None
    if not (spec.generator.steers or spec.editor or has_facts):  # it also places facts
        found["discriminator"] = None
    if has_own_prompt and pipeline.context.adapter not in _needs(pipeline):
        found["model"]["adapter"] = None
    if writer.copies_text and not spec.editor:
        found["layout"] = None
        found["model"] = found["model"] | {"precision": None} if uses_model(pipeline) else None
    return found


def uses_model(pipeline: Pipeline) -> bool:
    """Whether any of the pipeline's plugins loads the model that its spec names."""
    return pipeline.spec.model.name in _needs(pipeline)


def _needs(pipeline: Pipeline) -> list[Path | str]:
    parts = (part for plugin in (*pipeline.writers, *pipeline.metrics) for part in plugin.parts())
    return [need for part in parts for need in part.needs(pipeline.context)]


def check_axes(grid: Mapping[str, tuple[Any, ...]], effects: Mapping[tuple[int, ...], str], where: str) -> None:
    """Refuse a key if two of its values come to the same thing, whatever the other keys' values are.

    `effects` names the effect of each point, which goes by the index of its value for each key.
    """
    for axis, (key, values) in enumerate(grid.items()):
        slices = [[found for place, found in effects.items() if place[axis] == index] for index in range(len(values))]
        for first, second in combinations(range(len(values)), 2):
            if slices[first] == slices[second]:
                raise InputError(
                    f"{where}.grid.{key}: values {first + 1} and {second + 1} would give identical runs. {_hint(key)}"
                )


def _hint(key: str) -> str:
    if key.startswith("structure"):
        return (
            "The structure counts only for a generator that steers tokens or has labels in its prompt, and its window "
            "and discount only when the awareness is 'past' or 'full'"
        )
    return "They are the same, or this pipeline does not use the option"
