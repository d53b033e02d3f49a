"""A plan as a file. Every format says which sentences a model wrote."""

import json
import re
from collections.abc import Callable, Iterable

from attrs import evolve

from sctg.core import ANY, Document, InputError, Schema
from sctg.core.pipeline import recorded
from sctg.core.training.marks import MODEL_LABELLED, MODEL_WRITTEN, mark_of, marked
from sctg.workbench.drafts import Draft, Line, Plan

_NOTES = {
    "†": "† Written by a language model.",
    "‡": "‡ Written by a language model, and flagged as unsupported or flawed.",
}


def as_text(draft: Draft, plan: Plan) -> str:
    return _prose(draft.headline, plan, str)


def as_markdown(draft: Draft, plan: Plan) -> str:
    return _prose(draft.headline and f"# {_escaped(draft.headline)}", plan, _escaped)


def as_record(draft: Draft, plan: Plan, schema: Schema) -> str:
    return _json_lines([recorded(draft.manuscript(plan), schema, draft.spec)])


def as_corpus(draft: Draft, plan: Plan, others: Iterable[Draft]) -> str:
    """This plan, and every other draft of its schema in which the writer has set a role. Gaps are left out."""
    chosen = [(draft, plan)] + [
        (other, other.plans[0])
        for other in others
        if other.id != draft.id and other.choices.schema == draft.choices.schema
        if any(line.role_by == "writer" and line.text for line in other.plans[0].lines)
    ]
    documents = [document for pair in chosen if (document := _labelled(*pair)).sentences]
    if not documents:
        raise InputError("No sentence has a role yet.")
    return _json_lines(documents)


def _labelled(draft: Draft, plan: Plan) -> Document:
    lines = [line for line in plan.lines if line.text and line.label != ANY]
    document = Document(draft.headline, [line.label for line in lines], [line.text for line in lines], draft.id)
    roles_by = [line.role_by for line in lines]
    document = document.adding(roles_by=roles_by)
    earlier = mark_of(Document(extra=draft.extra))  # it may have been opened from a model's corpus
    if earlier == MODEL_WRITTEN or any(line.is_generated for line in lines):
        return marked(document, MODEL_WRITTEN, "in the workbench").adding(machine_generated=True)
    if "writer" not in roles_by and ("model" in roles_by or earlier):
        return marked(document, MODEL_LABELLED, "in the workbench")
    return document


def _json_lines(documents: Iterable[Document]) -> str:
    return "".join(json.dumps(document.to_record(), ensure_ascii=False) + "\n" for document in documents)


def _prose(title: str, plan: Plan, escape: Callable[[str], str]) -> str:
    lines = [line for line in plan.lines if line.text]
    if not any(line.opens_paragraph for line in lines):  # then each change of role starts one
        before = [None, *(line.label for line in lines)]
        lines = [evolve(line, opens_paragraph=line.label != label) for line, label in zip(lines, before, strict=False)]
    paragraphs: list[list[str]] = []
    for line in lines:
        if line.opens_paragraph or not paragraphs:
            paragraphs.append([])
        paragraphs[-1].append(escape(line.text or "") + _mark(line))
    notes = [note for mark, note in _NOTES.items() if mark in map(_mark, lines)]
    return "\n\n".join(filter(None, [title, *map(" ".join, paragraphs), *notes])) + "\n"


def _mark(line: Line) -> str:
    return "‡" if line.warnings else "†" * line.is_generated


def _escaped(text: str) -> str:
    """So that Markdown shows the text as it is."""
    text = re.sub(r"[\\`*_\[\]<>#|~]|&(?=#?\w+;)|^[-+]", r"\\\g<0>", text)
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", text)
