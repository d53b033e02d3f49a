"""From a record back to a manuscript, and on to a record again, without forgetting who wrote which sentence."""

from typing import Any

from attrs import evolve, frozen

from sctg.core.data.documents import ANY, Document
from sctg.core.pipeline.facts import fact_fields
from sctg.core.pipeline.manuscript import Manuscript, Slot
from sctg.core.pipeline.prompts import WRITTEN_FIELDS, is_sctg_record, set_aside
from sctg.core.schema.schema import Schema
from sctg.core.store.options import build


@frozen
class _Edit:
    index: int
    before: str
    after: str


@frozen
class _Flaw:
    index: int
    flaw: str


@frozen
class _LeftOver:
    sentence: str
    label: str = ANY
    machine_generated: bool = False


@frozen
class _Fields:
    stops: tuple[str, ...] = ()
    edits: tuple[_Edit, ...] = ()
    flaws: tuple[_Flaw, ...] = ()
    sources: tuple[tuple[int, ...], ...] = ()
    left_over: tuple[_LeftOver, ...] = ()


def restored(document: Document, schema: Schema, seed: int = 0) -> Manuscript:
    """The manuscript that a record holds. Its empty slots are gaps, and an unlabelled sentence has the label `*`."""
    document, extra = schema.spell(document), document.extra
    is_ours = is_sctg_record(document)
    names = ["left_over", *["stops", "edits", "flaws"] * is_ours, *["sources"] * (is_ours and "unused_facts" in extra)]
    fields = build(_Fields, {name: extra[name] for name in names if name in extra}, document.place)
    texts = document.sentences or [None] * len(document.labels)
    stops = fields.stops
    if len(stops) != len(texts):  # nothing says which sentences are a model's, so all may be
        stops = ("end" if extra.get("machine_generated") is True else "given",) * len(texts)
    slots = []
    for index, (label, text) in enumerate(zip(document.labels or [ANY] * len(texts), texts, strict=True)):
        before = next((edit.before for edit in fields.edits if edit.index == index), None)
        flaws = tuple(flaw.flaw for flaw in fields.flaws if flaw.index == index)
        stop = "given" if stops[index] == "gap" else stops[index]  # its writer has filled it since
        used = fields.sources[index] if len(fields.sources) == len(texts) and stop != "given" else ()
        source = tuple(fact for number, fact in enumerate(document.facts) if number in used)
        slots.append(Slot(label, text, stop, source, before, flaws) if text else Slot(label, stop="gap"))
    spare = Document("", [item.label for item in fields.left_over], origin=f"{document.place}: left_over")
    left_over = [
        Slot(label, item.sentence, "end" if item.machine_generated else "given")
        for item, label in zip(fields.left_over, schema.spell(spare).labels, strict=True)
        if item.sentence.strip()
    ]
    return Manuscript(_without_stale_fields(document), slots, seed, left_over)


def without_versions(document: Document) -> Document:
    """A field of that name that is the user's own stays."""
    found = document.extra.get("versions")
    is_ours = isinstance(found, list) and all(isinstance(item, dict) and "machine_generated" in item for item in found)
    return _without(document, ["versions"] * is_ours)


def _without_stale_fields(document: Document) -> Document:
    """What sctg said about each sentence by its place does not hold once the sentences move."""
    extra = document.extra
    stale = ["left_over", "moved_from"] * ("left_over" in extra)
    stale += ["confidences"] * isinstance(extra.get("confidences"), list)
    return _without(without_versions(set_aside(document, WRITTEN_FIELDS)), stale)


def _without(document: Document, names: list[str]) -> Document:
    return evolve(document, extra={name: value for name, value in document.extra.items() if name not in names})


def recorded(manuscript: Manuscript, schema: Schema, spec: dict[str, Any] | None) -> Document:
    """The manuscript's record. `spec` is the pipeline behind its generated sentences, if it has any."""
    document = manuscript.document()
    if document.extra["machine_generated"]:
        document = document.adding(**fact_fields(manuscript, schema), spec=spec if isinstance(spec, dict) else {})
    else:
        document = evolve(document, extra=manuscript.prompt.extra)
    left_over = [
        {"sentence": slot.text, "label": slot.label} | ({"machine_generated": True} if slot.is_generated else {})
        for slot in manuscript.left_over
    ]
    return document.adding(left_over=left_over)
