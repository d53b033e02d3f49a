"""Work for the model that writes. One thread does it, a job at a time, whether or not a tab is open."""

import traceback
from collections.abc import Callable
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, Literal

from attrs import Factory, define

from sctg.core import InputError, Pipeline, PluginError, Row
from sctg.core.errors import ServerError, Stopped
from sctg.core.pipeline import Rewriter, Slot
from sctg.core.terminal import Update, listening
from sctg.workbench.drafts import new_id

_PATIENCE_SECONDS = 10


@define
class Job:
    plan: str
    line: str | None = None
    """The sentence that it offers versions of. Without one, it fills the plan's gaps."""
    label: str | None = None
    afresh: bool = False
    id: str = Factory(new_id)
    stage: Literal["waiting", "starting", "writing", "done", "failed"] = "waiting"
    """Only the worker sets this."""
    is_stopped: bool = False
    message: str = ""
    versions: list[Slot] = Factory(list)
    spec: dict[str, Any] | None = None
    """The pipeline behind the versions."""
    partial: dict[str, tuple[tuple[int, ...], str]] = Factory(dict)
    """Unfinished text, by line id or number of the version, with the branch that is writing it."""

    @property
    def is_running(self) -> bool:
        return not self.is_stopped and self.stage not in ("done", "failed")

    def stop(self) -> None:
        if self.is_running:
            self.is_stopped = True

    def go_on(self) -> None:
        if self.is_stopped:
            raise Stopped

    def show(self, key: str, row: Row, text: str) -> None:
        """Of several candidates for one sentence, the page follows the first."""
        self.go_on()
        self.stage = "writing"
        if key not in self.partial or row.branches <= self.partial[key][0]:
            self.partial = self.partial | {key: (row.branches, text)}


Work = Callable[[Job, Rewriter], None]


class Worker:
    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        """The last one of each draft."""
        self.update: Update | None = None
        """The running job's last notice, or how far its download has come."""
        self._queue: SimpleQueue[tuple[Job, Pipeline, Work] | None] = SimpleQueue()
        self._lock = Lock()
        self._thread = Thread(target=self._serve, name="writer", daemon=True)
        self._thread.start()

    def start(self, draft_id: str, job: Job, pipeline: Pipeline, work: Work) -> None:
        """It takes the place of the draft's earlier job."""
        with self._lock:
            self.stop(draft_id)
            self.jobs[draft_id] = job
            self._queue.put((job, pipeline, work))

    def stop(self, draft_id: str) -> None:
        if job := self.jobs.get(draft_id):
            job.stop()

    def close(self) -> None:
        for draft_id in list(self.jobs):
            self.stop(draft_id)
        self._queue.put(None)
        self._thread.join(_PATIENCE_SECONDS)

    def _serve(self) -> None:
        rewriter = None  # only the last pipeline keeps its cache, which may be large
        for job, pipeline, work in iter(self._queue.get, None):
            if rewriter is None or rewriter.pipeline is not pipeline:
                rewriter = Rewriter(pipeline)
            self._run(job, rewriter, work)

    def _run(self, job: Job, rewriter: Rewriter, work: Work) -> None:
        try:
            job.go_on()
            job.stage = "starting"
            with listening(lambda update: setattr(self, "update", update)):
                work(job, rewriter)
            job.stage = "done"
        except Exception as error:
            if not job.is_stopped:
                is_for_users = isinstance(error, InputError | PluginError | ServerError | OSError)
                if not isinstance(error, InputError):
                    traceback.print_exc()  # for a plugin's author
                job.message, job.stage = str(error) if is_for_users else repr(error), "failed"
        finally:
            self.update = None
