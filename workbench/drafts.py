"""A writer's draft. Every part is frozen, so an earlier state of it is all that undo needs."""

import secrets
from collections.abc import Iterable
from typing import Any, Literal, Self

from attrs import Factory, asdict, evolve, frozen

from sctg.core import Document, InputError
from sctg.core.data.facts import parse_facts
from sctg.core.pipeline import Manuscript, Slot


def new_id() -> str:
    return secrets.token_hex(6)


@frozen
class Line(Slot):
    """A slot, with what the page knows besides."""

    id: str = Factory(new_id)
    role_by: Literal["plan", "model", "writer"] = "plan"
    retyped: bool = False
    """Whether the writer has changed a model's sentence."""
    opens_paragraph: bool = False

    @classmethod
    def of(cls, slot: Slot) -> "Line":
        return slot if isinstance(slot, Line) else cls(**asdict(slot, recurse=False))

    @property
    def is_writers(self) -> bool:
        """Whether it holds any of the writer's work, which is never thrown away."""
        return self.text is not None and (self.retyped or not self.is_generated)

    @property
    def is_invented(self) -> bool:
        """Whether a model wrote it from none of the writer's facts or sentences."""
        return self.is_generated and not (self.retyped or self.source or self.stop == "given")

    @property
    def warnings(self) -> list[str]:
        """Why a model's sentence needs checking."""
        if not self.is_generated or self.retyped:
            return []
        found = [f"It {flaw}." for flaw in self.flaws] + ["It was cut short."] * (self.stop == "length")
        return ["Nothing that you gave supports it."] * self.is_invented + found


@frozen
class Plan:
    """One arrangement of the draft."""

    lines: tuple[Line, ...] = ()
    aside: tuple[Line, ...] = ()
    id: str = Factory(new_id)

    def holding(self, manuscript: Manuscript) -> Self:
        lines, aside = (tuple(map(Line.of, slots)) for slots in (manuscript.slots, manuscript.left_over))
        return evolve(self, lines=lines, aside=aside)

    def setting_aside(self, lines: Iterable[Line]) -> Self:
        return evolve(self, aside=(*self.aside, *(evolve(line, id=new_id(), locked=False) for line in lines)))


@frozen
class Choices:
    """Names from the lists that the server offers. An empty one leaves the choice to the spec or the schema."""

    schema: str = ""
    model: str = ""
    generator: str = ""
    layout: str = ""
    discriminator: str = ""
    editor: str = ""


@frozen
class Draft:
    choices: Choices
    headline: str = ""
    facts: str = ""
    """As they were typed."""
    plans: tuple[Plan, ...] = Factory(lambda: (Plan(),))
    id: str = Factory(new_id)
    record_id: str | int | None = None
    extra: dict[str, Any] = Factory(dict)
    """The other fields of the record that it was opened from."""
    spec: dict[str, Any] | None = None
    """The pipeline that last wrote in it."""
    revision: int = 0
    saved: float = 0.0

    def plan(self, plan_id: str) -> Plan:
        for plan in self.plans:
            if plan.id == plan_id:
                return plan
        raise InputError("That plan is no longer in the draft.")

    def find(self, line_id: str) -> tuple[Plan, int] | None:
        places = ((plan, index) for plan in self.plans for index, line in enumerate(plan.lines) if line.id == line_id)
        return next(places, None)

    def place(self, line_id: str) -> tuple[Plan, int]:
        if (found := self.find(line_id)) is None:
            raise InputError("That sentence is no longer in the draft.")
        return found

    def line(self, line_id: str) -> Line:
        plan, index = self.place(line_id)
        return plan.lines[index]

    def with_plan(self, plan: Plan) -> Self:
        return evolve(self, plans=tuple(plan if other.id == plan.id else other for other in self.plans))

    def replacing(self, line_id: str, *lines: Line) -> Self:
        plan, index = self.place(line_id)
        return self.with_plan(evolve(plan, lines=(*plan.lines[:index], *lines, *plan.lines[index + 1 :])))

    def manuscript(self, plan: Plan) -> Manuscript:
        """A plan as the engine takes it. The revision is its seed, so asking again gives other text."""
        name = self.id if self.record_id is None else self.record_id
        prompt = Document(self.headline, id=name, extra=self.extra, origin="This draft", facts=parse_facts(self.facts))
        return Manuscript(prompt, list(plan.lines), self.revision, list(plan.aside))
