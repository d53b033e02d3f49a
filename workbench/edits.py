"""What the page can do to a draft. An edit names sentences by id, so it still holds after another tab's edits."""

from collections.abc import Hashable
from typing import ClassVar

from attrs import evolve, frozen

from sctg.core import ANY, Document, InputError
from sctg.core.api.components import default_name
from sctg.core.pipeline import rearrange
from sctg.core.text import split_sentences
from sctg.core.text.clean import tidy
from sctg.workbench.drafts import Choices, Draft, Line, Plan, new_id
from sctg.workbench.engines import Engines

EDITS: dict[str, type["Edit"]] = {}


class Edit:
    """Its fields are the request's, and its class gives its name: `SetRole` is `set-role`."""

    __slots__: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        EDITS[default_name(cls)] = cls

    @property
    def run(self) -> Hashable:
        """Edits in a row that have the same one are undone together."""
        return None

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        raise NotImplementedError


def unlocked(draft: Draft, line_id: str) -> Line:
    if (line := draft.line(line_id)).locked:
        raise InputError("That sentence is locked. Unlock it first.")
    return line


def _role(label: str, draft: Draft, engines: Engines) -> str:
    return engines.schema(draft.choices).spell(Document(labels=[label], origin="The role")).labels[0]


@frozen
class SetHeadline(Edit):
    text: str
    was: str = ""

    @property
    def run(self) -> Hashable:
        return "headline"

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        return evolve(draft, headline=tidy(self.text))


@frozen
class SetFacts(Edit):
    text: str
    was: str = ""

    @property
    def run(self) -> Hashable:
        return "facts"

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        seen = {*self.was.splitlines(), *self.text.splitlines()}
        from_another_tab = [line for line in draft.facts.splitlines() if line not in seen]
        return evolve(draft, facts="\n".join([self.text, *from_another_tab]))


@frozen
class SetText(Edit):
    """Typing. If the sentence is no longer what the typist saw, the typed text is set aside and both survive."""

    line: str
    text: str
    was: str = ""

    @property
    def run(self) -> Hashable:
        return self.line

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        text, found = tidy(self.text), draft.find(self.line)
        line = found and draft.line(self.line)
        if line and (line.text or "") == text:
            return draft
        if not line or line.locked or (line.text or "") != tidy(self.was):
            plan = found[0] if found else draft.plans[0]
            if not text or any(other.text == text for other in plan.aside):
                return draft
            return draft.with_plan(plan.setting_aside([_retyped(line or Line(ANY), text)]))
        return draft.replacing(line.id, _retyped(line, text))


def _retyped(line: Line, text: str) -> Line:
    if not text:
        return evolve(line.emptied("gap"), source=(), retyped=False)
    if line.is_generated:
        return evolve(line, text=text, source=(), flaws=(), retyped=True)
    return evolve(line, text=text, stop="given", source=())


@frozen
class FinishTyping(Edit):
    """Give each typed sentence a slot of its own, and have any role that the model guessed read again."""

    line: str

    @property
    def run(self) -> Hashable:
        return self.line

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        if not draft.find(self.line) or not (line := draft.line(self.line)).text or line.locked:
            return draft
        first, *others = split_sentences(line.text) or [line.text]
        if " ".join([first, *others]) != line.text:  # the splitter drops list marks, and typed text must stay whole
            first, others = line.text, []
        rest = [
            evolve(line, id=new_id(), text=text, label=ANY, role_by="plan", opens_paragraph=False) for text in others
        ]
        label = ANY if line.role_by == "model" else line.label
        return draft.replacing(line.id, evolve(line, text=first, label=label), *rest)


@frozen
class SetRole(Edit):
    line: str
    label: str

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        line = evolve(draft.line(self.line), label=_role(self.label, draft, engines), role_by="writer")
        return draft.replacing(line.id, line)


@frozen
class SetLock(Edit):
    line: str
    on: bool

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        return draft.replacing(self.line, evolve(draft.line(self.line), locked=self.on))


@frozen
class SetParagraph(Edit):
    line: str
    on: bool

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        return draft.replacing(self.line, evolve(draft.line(self.line), opens_paragraph=self.on))


@frozen
class Move(Edit):
    line: str
    to: int

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        unlocked(draft, self.line)
        plan, index = draft.place(self.line)
        manuscript = draft.manuscript(plan)
        manuscript.move(index, max(0, self.to))
        return draft.with_plan(plan.holding(manuscript))


@frozen
class AddSlot(Edit):
    plan: str
    after: str | None = None
    """By default, it goes last."""
    label: str = ANY

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        slot = Line(_role(self.label, draft, engines), stop="gap")
        if self.after is not None:
            return draft.replacing(self.after, draft.line(self.after), slot)
        plan = draft.plan(self.plan)
        return draft.with_plan(evolve(plan, lines=(*plan.lines, slot)))


@frozen
class SetAside(Edit):
    line: str

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        line, (plan, index) = unlocked(draft, self.line), draft.place(self.line)
        for heir in plan.lines[index + 1 : index + 2] if line.opens_paragraph else ():
            draft = draft.replacing(heir.id, evolve(heir, opens_paragraph=True))
        draft = draft.replacing(line.id)
        return draft.with_plan(draft.plan(plan.id).setting_aside([line] if line.text else []))


@frozen
class TakeFromAside(Edit):
    """Put a sentence into the first gap that has its role, or else last. With `discard`, throw it away."""

    plan: str
    line: str
    discard: bool = False

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        plan = draft.plan(self.plan)
        if (line := next((line for line in plan.aside if line.id == self.line), None)) is None:
            return draft
        plan = evolve(plan, aside=tuple(other for other in plan.aside if other is not line))
        gaps = [gap for gap in plan.lines if not (gap.text or gap.locked) and gap.label == line.label]
        if self.discard:
            return draft.with_plan(plan)
        if gaps:
            return draft.with_plan(plan).replacing(gaps[0].id, line)
        return draft.with_plan(evolve(plan, lines=(*plan.lines, line)))


@frozen
class Rearrange(Edit):
    plan: str
    labels: tuple[str, ...]
    beside: bool = False
    """Leave the plan as it is, and show the result next to it."""

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        plan = draft.plan(self.plan)
        manuscript = draft.manuscript(plan)
        rearrange(manuscript, self.labels, engines.pipeline(draft.choices))
        result = plan.holding(manuscript)
        if not self.beside:
            return draft.with_plan(result)
        if len(draft.plans) > 1:
            raise InputError("Two plans are open already. Keep one of them first.")
        lines, aside = (tuple(evolve(line, id=new_id()) for line in part) for part in (result.lines, result.aside))
        return evolve(draft, plans=(plan, Plan(lines, aside)))


@frozen
class KeepPlan(Edit):
    """Close the other plan. What the writer typed there alone is set aside."""

    plan: str

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        plan = draft.plan(self.plan)
        held = {line.text for line in (*plan.lines, *plan.aside)}
        lines = [line for other in draft.plans for line in (*other.lines, *other.aside)]
        return evolve(draft, plans=(plan.setting_aside(x for x in lines if x.is_writers and x.text not in held),))


@frozen
class Choose(Edit):
    """Another pipeline or schema. Under another schema, every role is read again."""

    choices: Choices

    def apply(self, draft: Draft, engines: Engines) -> Draft:
        pipeline = engines.pipeline(self.choices)
        if self.choices.schema == draft.choices.schema:
            pipeline.check(pipeline.writers)
            return evolve(draft, choices=self.choices)

        def unlabelled(lines: tuple[Line, ...]) -> tuple[Line, ...]:
            return tuple(evolve(line, label=ANY, role_by="plan") for line in lines)

        plans = tuple(evolve(plan, lines=unlabelled(plan.lines), aside=unlabelled(plan.aside)) for plan in draft.plans)
        return evolve(draft, choices=self.choices, plans=plans)
