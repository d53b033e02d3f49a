"""Comparison specs: pipelines × grids, each checked before anything runs."""

import json
import math
from collections.abc import Hashable
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any

from attrs import Factory, field, frozen, validators

from sctg.core import limits
from sctg.core.errors import InputError, unknown
from sctg.core.pipeline.pipeline import BATCH_SIZE, Pipeline
from sctg.core.spec.registry import Registry
from sctg.core.store.options import build, merge, within


@frozen
class StudySpec:
    prompts: str
    """A file of prompts or a corpus, relative to the spec."""
    pipelines: dict[str, dict[str, Any]] = field(validator=validators.min_len(1))
    """Pipeline specs by name. A `grid` in one maps dotted keys to lists of values, and multiplies it."""
    base: dict[str, Any] = Factory(dict)
    """Merged under every pipeline."""
    limit: int | None = field(default=None, validator=validators.optional(within(1)))
    """Take only the first prompts."""
    max_sentences: int | None = field(default=None, validator=validators.optional(within(1)))
    """Take only each plan's first labels."""
    even_plans: bool = False
    """Replace each plan by all the steerable labels in a random order, so that they are used equally."""
    seeds: tuple[int, ...] = field(default=(0,), validator=validators.min_len(1))
    batch_size: int = field(default=BATCH_SIZE, validator=within(1, limits.BATCH_SIZE))
    baseline: str | None = None
    """The pipeline that the others are set against. By default, the first."""

    def __attrs_post_init__(self) -> None:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("'seeds' holds a seed twice")


def expand(spec: StudySpec, path: Path, registry: Registry, models: dict[Hashable, Any]) -> dict[str, Pipeline]:
    """One pipeline for each point of each grid, named as in `dpc (awareness=past)`."""
    grids = {
        name: build(dict[str, tuple[Any, ...]], own.get("grid", {}), f"{path}: pipelines.{name}.grid")
        for name, own in spec.pipelines.items()
    }
    runs = len(spec.seeds) * sum(math.prod(map(len, grid.values())) for grid in grids.values())
    if runs > limits.STUDY_RUNS:
        raise InputError(f"{path}: pipelines × grids × seeds make {runs:,} runs; the limit is {limits.STUDY_RUNS:,}")
    pipelines = {}
    for name, grid in grids.items():
        own = merge(spec.base, {key: value for key, value in spec.pipelines[name].items() if key != "grid"})
        for key, values in grid.items():
            if not values or key.count(".") >= limits.JSON_DEPTH:
                raise InputError(f"{path}: pipelines.{name}.grid.{key[:80]}: needs a short key and at least one value")
        for point in product(*grid.values()):
            settings = dict(zip(grid, point, strict=True))
            shown = ", ".join(f"{key.rpartition('.')[2]}={_shown(value)}" for key, value in settings.items())
            full_name = f"{name} ({shown})" if shown else name
            if full_name in pipelines:
                raise InputError(f"{path}: two pipelines are named {full_name!r}")
            source = reduce(merge, (_nested(key, value) for key, value in settings.items()), own)
            pipelines[full_name] = Pipeline(
                source, registry=registry, models=models, base=path.parent, where=f"{path}: pipelines.{name}"
            )
    if spec.baseline is not None and spec.baseline not in pipelines:
        raise InputError(f"{path}: baseline: {unknown('pipeline', spec.baseline, pipelines)}")
    return pipelines


def _nested(key: str, value: Any) -> Any:
    return reduce(lambda inner, part: {part: inner}, reversed(key.split(".")), value)


def _shown(value: Any) -> str:
    return "none" if value is None else value if isinstance(value, str) else json.dumps(value)
