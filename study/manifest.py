"""What `run.json` holds: all that is needed to repeat a run, and to tell whether a later study continues it."""

import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import asdict

from sctg.core.errors import InputError
from sctg.core.pipeline.provenance import provenance
from sctg.core.store.hub import model_digest
from sctg.core.store.storage import digest
from sctg.study.spec import Entrant, StudySpec

Manifest = Mapping[str, Any]


def describe(
    spec: StudySpec, entrants: Mapping[str, Entrant], inputs: Mapping[str, str], command: str
) -> dict[str, Any]:
    """The pipelines are given as filled-in specs and never as the user wrote them, since that may hold secrets."""
    pipelines, models = {}, dict[str, str]()
    for name, entrant in entrants.items():
        pipeline = entrant.pipeline
        plugins = [*pipeline.writers, *pipeline.metrics]
        pipelines[name] = {
            "spec": entrant.spec | {"metrics": entrant.metric_specs},
            "asked": _asked(entrant),
            "depends_on": provenance(plugins, pipeline.context),
        }
        needs = (need for plugin in plugins for part in plugin.parts() for need in part.needs(pipeline.context))
        models |= {need: model_digest(need) for need in needs if isinstance(need, str)}
    return {
        "command": command,
        "python": platform.python_version(),
        "study": _settings(asdict(spec)),
        "names": list(spec.pipelines),
        "inputs": dict(inputs),
        "prompts_sha256": inputs[spec.prompts],
        "models": models,
        "pipelines": pipelines,
    }


def pinned_study(manifest: Manifest) -> dict[str, Any]:
    """A comparison spec that repeats the run, with every default filled in."""
    pipelines = {name: item["spec"] for name, item in manifest["pipelines"].items()}
    return _settings(manifest["study"]) | {"pipelines": pipelines}


def check_same_study(spec: StudySpec, entrants: Mapping[str, Entrant], earlier: Manifest, out: Path) -> None:
    """A study continues the one in its folder if they share a pipeline, by name or by spec."""
    before = earlier.get("pipelines", {})
    names = {*before, *earlier.get("names", earlier.get("study", {}).get("pipelines", ()))}
    asked = {item["asked"] for item in before.values()}
    if before and names.isdisjoint([*entrants, *spec.pipelines]) and asked.isdisjoint(map(_asked, entrants.values())):
        raise InputError(
            f"{out} holds another study, of {', '.join(map(repr, list(before)[:5]))}. "
            "Choose another --out, or give --overwrite to replace it"
        )


def pin_precisions(entrants: Mapping[str, Entrant], earlier: Manifest) -> None:
    """A resumed run keeps the precision that `auto` first resolved to."""
    before = {item["asked"]: item["spec"] for item in earlier.get("pipelines", {}).values()}
    for entrant in entrants.values():
        pipeline = entrant.pipeline
        is_open = entrant.runs_a_local_model and pipeline.spec.model.precision == "auto"
        if is_open and (spec := before.get(_asked(entrant))):
            pipeline.context.precision = spec["model"]["precision"]


def _asked(entrant: Entrant) -> str:
    """Names the spec before `auto` is resolved. Metrics and observers change no text, so they are no part of it."""
    return digest(entrant.pipeline.spec.to_json() | {"metrics": None, "observers": None}, entrant.documents)


def _settings(study: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in study.items() if key not in ("pipelines", "base")}
