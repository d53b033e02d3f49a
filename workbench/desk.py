"""What the server does for the page, apart from HTTP."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve

from sctg.core import Document, InputError
from sctg.core.terminal import Update, listening
from sctg.core.text.clean import tidy
from sctg.workbench.drafts import Choices, Draft
from sctg.workbench.edits import Edit
from sctg.workbench.engines import Engines
from sctg.workbench.jobs import Worker
from sctg.workbench.reading import Readings
from sctg.workbench.shelf import Shelf
from sctg.workbench.views import draft_view, job_view
from sctg.workbench.writing import Fill, Offer, check_has_subject, with_version


class Desk:
    def __init__(self, folder: Path, engines: Engines) -> None:
        self.shelf, self.engines = Shelf(folder), engines
        self.readings, self.worker = Readings(engines), Worker()
        self._updates: dict[object, Update] = {}

    def state(self, draft_id: str, since: int | None = None) -> dict[str, Any]:
        """The draft's job, and the draft itself unless the page has revision `since` and that is the newest."""
        last = self.worker.jobs.get(draft_id)
        job = last and job_view(last)  # taken first, so that a job is never done before its sentences are there
        draft, (undo, redo) = self.shelf.get(draft_id), self.shelf.steps(draft_id)
        update = next(iter(self._updates.copy().values()), self.worker.update)
        state = {"job": job, "undo": undo, "redo": redo, "update": update and update._asdict()}
        return state | ({} if draft.revision == since else {"draft": draft_view(draft, self.engines, self.readings)})

    def new(self, schema: str, headline: str, facts: str, write: bool) -> Draft:
        draft = _checked(Draft(Choices(schema), tidy(headline), facts))
        self.engines.pipeline(draft.choices)
        if write:
            check_has_subject(draft)
        self.shelf.add(draft)
        if write:
            self.start(draft.id, Fill(draft.plans[0].id))
        return draft

    def edit(self, draft_id: str, edit: Edit) -> None:
        with self._reporting():
            self.shelf.change(draft_id, lambda draft: _checked(edit.apply(draft, self.engines)), edit.run)

    def step(self, draft_id: str, back: bool) -> None:
        self.worker.stop(draft_id)
        self.shelf.step(draft_id, back)

    def read(self, draft_id: str) -> None:
        """Have the discriminator read the draft, and give a role to each sentence that has none."""
        with self._reporting():
            self.readings.read(self.shelf.get(draft_id))
        self.shelf.change(draft_id, self.readings.labelled, undoable=False)

    def start(self, draft_id: str, task: Fill | Offer) -> None:
        draft = self.shelf.get(draft_id)
        work = partial(task.work, self.shelf, draft_id)
        self.worker.start(draft_id, task.job(draft), self.engines.pipeline(draft.choices), work)

    def dismiss(self, draft_id: str) -> None:
        self.worker.stop(draft_id)
        self.worker.jobs.pop(draft_id, None)

    def use_version(self, draft_id: str, job_id: str, number: int) -> None:
        """The text comes from the job and not from the page, so it cannot lose its mark as a model's."""
        job = self.worker.jobs.get(draft_id)
        if job is None or job.id != job_id or job.line is None or not 0 <= number < len(job.versions):
            raise InputError("Those versions are no longer on offer. Ask again.")
        line, version = job.line, job.versions[number]

        def use(draft: Draft) -> Draft:
            self.engines.schema(draft.choices).spell(Document(labels=[version.label], origin="The version"))
            return evolve(with_version(line, version, draft), spec=job.spec)

        self.shelf.change(draft_id, use)
        self.dismiss(draft_id)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Let the page see any download that this request sets off."""
        request = object()
        try:
            with listening(partial(self._updates.__setitem__, request)):
                yield
        finally:
            self._updates.pop(request, None)


def _checked(draft: Draft) -> Draft:
    """Refuse a draft that passes a document's limits."""
    for plan in draft.plans:
        draft.manuscript(plan).document()
        Document(sentences=[line.text for line in plan.aside], origin="The sentences set aside")
    return draft
