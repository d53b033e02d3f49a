"""Drafts and jobs as the page shows them."""

from contextlib import suppress
from typing import Any

from attrs import asdict, evolve

from sctg.core import InputError, Schema
from sctg.core.pipeline import differences, fact_fields
from sctg.workbench.drafts import Draft, Line, Plan
from sctg.workbench.engines import Engines
from sctg.workbench.jobs import Job
from sctg.workbench.reading import Chances, Readings

_DOUBTFUL = 0.5


def setup_view(engines: Engines) -> dict[str, Any]:
    schemas = {
        name: {
            "description": schema.data.description,
            "labels": [
                {"name": label.name, "description": label.description, "steerable": label.steerable}
                for label in schema.data.labels
            ],
        }
        for name, schema in engines.schemas.items()
    }
    return {"schemas": schemas, "options": engines.options, "choices": asdict(engines.default)}


def card_view(draft: Draft) -> dict[str, Any]:
    lines = [line for line in draft.plans[0].lines if line.text]
    return {
        "id": draft.id,
        "title": draft.headline or (lines[0].text if lines else ""),
        "saved": draft.saved,
        "schema": draft.choices.schema,
        "labels": [line.label for line in lines],
    }


def draft_view(draft: Draft, engines: Engines, readings: Readings) -> dict[str, Any]:
    """A draft still opens if its schema or a plugin is missing."""
    schema, pipeline, keeps_facts = engines.schemas.get(draft.choices.schema), None, False
    with suppress(InputError):
        keeps_facts = engines.pipeline(draft.choices).spec.layout.shows_sources
        pipeline = engines.summary(draft.choices)
    return {
        "id": draft.id,
        "revision": draft.revision,
        "headline": draft.headline,
        "facts": draft.facts,
        "choices": asdict(draft.choices),
        "pipeline": pipeline,
        "keepsFacts": keeps_facts,
        "plans": [_plan_view(draft, plan, schema, readings.known(draft, plan)) for plan in draft.plans],
    }


def _plan_view(draft: Draft, plan: Plan, schema: Schema | None, found: dict[str, Chances] | None) -> dict[str, Any]:
    manuscript, notes, unused = draft.manuscript(plan), [], []
    with suppress(InputError):  # the schema has lost a label since
        if schema is not None:
            notes = [asdict(item) for item in differences(manuscript.document(), schema)]
            unused = fact_fields(manuscript, schema).get("unused_facts", [])
    return {
        "id": plan.id,
        "unread": found is None,
        "lines": [_line_view(line) | _reading_view(line, (found or {}).get(line.id)) for line in plan.lines],
        "aside": list(map(_line_view, plan.aside)),
        "notes": notes,
        "unusedFacts": unused,
    }


def _line_view(line: Line) -> dict[str, Any]:
    return {
        "id": line.id,
        "label": line.label,
        "text": line.text or "",
        "generated": line.is_generated,
        "retyped": line.retyped,
        "locked": line.locked,
        "paragraph": line.opens_paragraph,
        "confirmed": line.role_by == "writer",
        "source": line.source,
        "warnings": line.warnings,
    }


def _reading_view(line: Line, chances: Chances | None) -> dict[str, Any]:
    """The role's probability and, if the discriminator doubts it, the likeliest other role."""
    if chances is None or line.label not in chances:
        return {"reading": None}
    others = [{"label": label, "chance": chance} for label, chance in chances.items() if label != line.label]
    rival = others[0] if others and chances[line.label] < _DOUBTFUL else None
    return {"reading": {"chance": chances[line.label], "rival": rival}}


def job_view(job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "plan": job.plan,
        "line": job.line,
        "label": job.label,
        "afresh": job.afresh,
        "status": "stopped" if job.is_stopped else job.stage,
        "running": job.is_running,
        "message": job.message,
        "partial": {key: text for key, (_, text) in job.partial.items()} if job.is_running else {},
        "versions": [
            _line_view(evolve(Line.of(slot), retyped=False)) | {"id": str(number)}
            for number, slot in enumerate(job.versions)
        ],
    }
