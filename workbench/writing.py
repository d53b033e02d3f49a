"""The two kinds of job: filling a plan's gaps, and offering versions of one sentence."""

from functools import partial

from attrs import evolve, frozen

from sctg.core import InputError, Row
from sctg.core.pipeline import Rewriter, Slot, open_gaps
from sctg.workbench.drafts import Draft, Line
from sctg.workbench.edits import unlocked
from sctg.workbench.jobs import Job
from sctg.workbench.shelf import Shelf


@frozen
class Fill:
    plan: str
    again: bool = False
    """Also replace the model's own sentences, unless they are locked or retyped."""

    def job(self, draft: Draft) -> Job:
        return Job(draft.plan(self.plan).id)

    def work(self, shelf: Shelf, draft_id: str, job: Job, rewriter: Rewriter) -> None:
        pipeline, draft = rewriter.pipeline, shelf.get(draft_id)
        pipeline.check(pipeline.writers)
        if not draft.plan(self.plan).lines:
            prompt = draft.manuscript(draft.plan(self.plan)).prompt
            check_has_subject(draft)
            labels = pipeline.prompts([prompt], draft.revision)[0].labels
            draft = shelf.change(draft_id, partial(self._planned, labels), job.id)
        plan = draft.plan(self.plan)
        manuscript = draft.manuscript(plan)
        for index, line in enumerate(plan.lines):
            if self.again and not (line.is_writers or line.locked):
                manuscript.slots[index] = line.emptied("gap")
        if not open_gaps(manuscript, pipeline):
            raise InputError("No unused fact fits an empty slot. Add a fact, change a role, or type the sentence.")
        waiting = manuscript.unwritten
        _, places = manuscript.row()
        spec = pipeline.filled_spec

        def watch(row: Row, text: str) -> None:
            job.show(plan.lines[places[row.position]].id, row, text)

        job.go_on()
        for _, index, _ in rewriter.writer.write([manuscript], watch):
            job.go_on()
            if index in waiting:
                old, new = plan.lines[index], manuscript.slots[index]
                shelf.change(draft_id, partial(_filled, old, new, spec), job.id)
                job.partial = {}

    def _planned(self, labels: tuple[str, ...], draft: Draft) -> Draft:
        plan = draft.plan(self.plan)
        return draft.with_plan(evolve(plan, lines=plan.lines or tuple(Line(label, stop="gap") for label in labels)))


def check_has_subject(draft: Draft) -> None:
    if not (draft.headline or draft.facts.strip()):
        raise InputError("The model needs a headline or some facts to write from.")


def _filled(old: Line, new: Slot, spec: dict[str, object], draft: Draft) -> Draft:
    """Whatever the writer has done to the slot meanwhile comes first."""
    line = draft.find(old.id) and draft.line(old.id)
    if not line or line.locked or (line.text, line.label) != (old.text, old.label):
        return draft
    return evolve(draft.replacing(line.id, _holding(line, new)), spec=spec)


def _holding(line: Line, slot: Slot) -> Line:
    role_by = line.role_by if slot.label == line.label else "plan"
    return evolve(Line.of(slot), id=line.id, opens_paragraph=line.opens_paragraph, role_by=role_by, retyped=False)


@frozen
class Offer:
    line: str
    label: str | None = None
    afresh: bool = False

    def job(self, draft: Draft) -> Job:
        line = unlocked(draft, self.line)
        return Job(draft.place(line.id)[0].id, line.id, self.label or line.label, self.afresh)

    def work(self, shelf: Shelf, draft_id: str, job: Job, rewriter: Rewriter) -> None:
        draft = shelf.get(draft_id)
        plan, index = draft.place(self.line)
        manuscript = draft.manuscript(plan)
        manuscript.seed = int(job.id, 16)  # asking twice changes no revision, and must still give other versions

        def watch(row: Row, text: str) -> None:
            job.show(str(row.branches[0]), row, text)

        found = rewriter.versions(manuscript, index, self.label, afresh=self.afresh, watch=watch)
        # Rewording an invented sentence gives it no support.
        job.versions = [evolve(slot, source=()) for slot in found] if plan.lines[index].is_invented else found
        job.spec = rewriter.pipeline.filled_spec
        job.go_on()


def with_version(line_id: str, version: Slot, draft: Draft) -> Draft:
    """A writer's sentence that a version replaces is set aside."""
    line, plan = unlocked(draft, line_id), draft.place(line_id)[0]
    draft = draft.with_plan(plan.setting_aside([line] * line.is_writers))
    return draft.replacing(line.id, _holding(line, version))
