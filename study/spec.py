"""Comparison specs: pipelines, grids and outside documents, each checked before anything runs."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial, reduce
from itertools import product
from pathlib import Path
from typing import Any

from attrs import Factory, define, evolve, field, frozen, validators

from sctg.core import limits
from sctg.core.errors import InputError, unknown
from sctg.core.pipeline.pipeline import BATCH_SIZE, Pipeline
from sctg.core.pipeline.provenance import provenance
from sctg.core.spec.registry import Registry
from sctg.core.store.options import build, merge, within
from sctg.core.store.storage import digest
from sctg.study.grids import check_axes, effect, nested, point_name, uses_model

_SCORING_KEYS = ("schema", "metrics", "model")
"""All that may stand beside `documents`. The model counts only for a metric that scores with the pipeline's own."""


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
    ranked_by: str | None = None
    """The metric that decides who leads. By default `label-accuracy`, or else the first that can rank."""

    def __attrs_post_init__(self) -> None:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("'seeds' holds a seed twice")
        if "documents" in self.base:
            raise ValueError("'documents' belongs in a pipeline of its own, not in 'base'")


@define(eq=False, slots=False)
class Entrant:
    """One row of a comparison."""

    pipeline: Pipeline
    documents: str | None = None
    """The file, as the spec names it, if the documents were written elsewhere. The pipeline then only scores them."""
    twins: list[str] = Factory(list)
    """Other points of its grid that would run exactly as it does, and are left out."""

    @property
    def only_copies(self) -> bool:
        return self.pipeline.spec.generator.copies_text and self.pipeline.spec.editor is None

    @property
    def is_human(self) -> bool:
        """Whether its documents are the prompts' own, unedited."""
        return self.only_copies and self.documents is None

    @property
    def runs_a_local_model(self) -> bool:
        return not (self.only_copies or self.pipeline.spec.model.server)

    @cached_property
    def spec(self) -> dict[str, Any]:
        """Its spec with every default filled in, and no secret."""
        filled = self.pipeline.filled_spec
        if self.documents is None:
            return filled
        keys = (key for key in _SCORING_KEYS if key != "model" or uses_model(self.pipeline))
        return {"documents": self.documents} | {key: filled[key] for key in keys}

    def spec_of(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Its spec, at the precision that this record was really written at. A worker's may be its own."""
        if self.documents is not None:
            return self.spec
        return self.spec | {"model": self.spec["model"] | {"precision": record["spec"]["model"]["precision"]}}

    @cached_property
    def metric_specs(self) -> list[dict[str, Any]]:
        """The metrics that score it, even if its spec left them to the default."""
        found: list[dict[str, Any]] = evolve(self.pipeline.spec, metrics=self.pipeline.metrics).to_json()["metrics"]
        return found

    @cached_property
    def metric_prints(self) -> dict[str, str]:
        """For each metric, a name for all that its values depend on, apart from the documents."""
        return {
            metric.use: digest(spec, provenance([metric], self.pipeline.context))
            for metric, spec in zip(self.pipeline.metrics, self.metric_specs, strict=True)
        }


@contextmanager
def naming(path: Path, pipeline: str) -> Iterator[None]:
    """Say which of the study's pipelines a refusal is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: pipeline {pipeline!r}: {error}") from None


def expand(spec: StudySpec, path: Path, registry: Registry, has_facts: bool) -> dict[str, Entrant]:
    """An entrant for each point of each grid, named as in `dpc (awareness=past)`. They share their loaded models."""
    grids = {
        name: build(dict[str, tuple[Any, ...]], own.get("grid", {}), f"{path}: pipelines.{name}.grid")
        for name, own in spec.pipelines.items()
    }
    runs = len(spec.seeds) * sum(math.prod(map(len, grid.values())) for grid in grids.values())
    if runs > limits.STUDY_RUNS:
        raise InputError(f"{path}: pipelines × grids × seeds make {runs:,} runs; the limit is {limits.STUDY_RUNS:,}")
    entrants: dict[str, Entrant] = {}
    make = partial(Pipeline, registry=registry, models={}, base=path.parent)
    for name, grid in grids.items():
        for full_name, entrant in _points(spec, name, grid, path, make, has_facts):
            if entrants.setdefault(full_name, entrant) is not entrant:
                raise InputError(f"{path}: two pipelines are named {full_name!r}")
    if spec.baseline is not None and spec.baseline not in entrants:
        raise InputError(f"{path}: baseline: {unknown('pipeline', spec.baseline, entrants)}")
    metrics = [metric for entrant in entrants.values() for metric in entrant.pipeline.metrics]
    can_rank = dict.fromkeys(metric.use for metric in metrics if metric.better in ("higher", "lower"))
    if spec.ranked_by is not None and spec.ranked_by not in can_rank:
        raise InputError(f"{path}: ranked_by: {unknown('metric that can rank', spec.ranked_by, can_rank)}")
    return entrants


def _points(
    spec: StudySpec,
    name: str,
    grid: Mapping[str, tuple[Any, ...]],
    path: Path,
    make: Callable[..., Pipeline],
    has_facts: bool,
) -> list[tuple[str, Entrant]]:
    """The points of one pipeline's grid, by name. Of those that would run alike, only one is kept."""
    where = f"{path}: pipelines.{name}"
    for key, values in grid.items():
        if not values or key.count(".") >= limits.JSON_DEPTH:
            raise InputError(f"{where}.grid.{key[:80]}: needs a short key and at least one value")
    own = {key: value for key, value in spec.pipelines[name].items() if key != "grid"}
    effects: dict[tuple[int, ...], str] = {}
    kept: dict[str, tuple[str, Entrant]] = {}
    for place in product(*(range(len(values)) for values in grid.values())):
        settings = {key: grid[key][index] for key, index in zip(grid, place, strict=True)}
        changes = [own, *(nested(key, value) for key, value in settings.items())]
        source, documents = _source(spec.base, changes, where)
        entrant = Entrant(make(source, where=where), documents)
        public = entrant.pipeline.spec.to_json() | {"documents": documents}
        full_name = point_name(name, settings, public, where)
        with naming(path, full_name):
            entrant.pipeline.check([*entrant.pipeline.writers, *entrant.pipeline.metrics])
        if documents is not None and "model" in reduce(merge, changes) and not uses_model(entrant.pipeline):
            raise InputError(f"{where}: 'model' has no effect on documents that are written already")
        effects[place] = digest(effect(entrant.pipeline, has_facts), documents)
        first_name, first = kept.setdefault(effects[place], (full_name, entrant))
        if first is not entrant:
            if full_name == spec.baseline:
                kept[effects[place]], full_name = (full_name, first), first_name
            first.twins.append(full_name)
    check_axes(grid, effects, where)
    return list(kept.values())


def _source(base: dict[str, Any], changes: list[Any], where: str) -> tuple[dict[str, Any], str | None]:
    """The spec to build a point's pipeline from, and the file of outside documents, if it names one."""
    own = reduce(merge, changes)
    if "documents" not in own:
        return reduce(merge, changes, base), None
    if idle := [key for key in own if key not in ("documents", *_SCORING_KEYS)]:
        raise InputError(f"{where}: {idle[0]!r} has no effect on documents that are written already")
    scoring = merge({key: base[key] for key in _SCORING_KEYS if key in base}, own)
    documents = build(str, scoring.pop("documents"), f"{where}.documents")
    if isinstance(model := scoring.get("model"), dict) and model.get("server") and "model" not in own:
        del scoring["model"]
    return scoring | {"layout": "plain", "generator": "reference", "editor": None}, documents
