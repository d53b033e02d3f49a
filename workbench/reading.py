"""The discriminator's view of each plan. It runs beside the writing, and never waits for it."""

from collections.abc import Hashable
from threading import Lock

from attrs import evolve

from sctg.core import ANY, Document
from sctg.workbench.drafts import Draft, Line, Plan
from sctg.workbench.engines import Engines

Chances = dict[str, float]
"""Each label's probability, the likeliest first."""
_REMEMBERED = 64


class Readings:
    def __init__(self, engines: Engines) -> None:
        self._engines, self._lock = engines, Lock()
        self._found: dict[Hashable, list[Chances]] = {}

    def known(self, draft: Draft, plan: Plan) -> dict[str, Chances] | None:
        """By line id, or `None` if this text has not been read yet."""
        ids = [line.id for line in plan.lines if line.text]
        found = self._found.get(_key(draft, plan)) if ids else []
        return None if found is None else dict(zip(ids, found, strict=True))

    def read(self, draft: Draft) -> None:
        with self._lock:
            for plan in (plan for plan in draft.plans if self.known(draft, plan) is None):
                pipeline = self._engines.pipeline(draft.choices)
                pipeline.check([pipeline.spec.discriminator])
                document = Document(draft.headline, sentences=[line.text for line in plan.lines])
                (scores,) = pipeline.label_scores([document])
                rows = (zip(pipeline.schema.labels, row, strict=True) for row in scores.exp().tolist())
                self._found[_key(draft, plan)] = [dict(sorted(row, key=lambda item: -item[1])) for row in rows]
                if len(self._found) > _REMEMBERED:
                    del self._found[next(iter(self._found))]

    def labelled(self, draft: Draft) -> Draft:
        """The draft with the likeliest role for each sentence that has none."""
        for plan in draft.plans:
            found = self.known(draft, plan) or {}
            draft = draft.with_plan(evolve(plan, lines=tuple(_guessed(line, found) for line in plan.lines)))
        return draft


def _guessed(line: Line, found: dict[str, Chances]) -> Line:
    if line.label != ANY or line.id not in found:
        return line
    return evolve(line, label=next(iter(found[line.id])), role_by="model")


def _key(draft: Draft, plan: Plan) -> Hashable:
    return draft.choices, draft.headline, tuple(line.text for line in plan.lines if line.text)
