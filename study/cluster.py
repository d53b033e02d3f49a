"""The same tasks on Dask distributed, with no shared disk: local schemas and plugin files travel to the workers."""

import tempfile
import threading
import uuid
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from sctg.core.errors import InputError
from sctg.core.pipeline.pipeline import Pipeline
from sctg.core.pipeline.provenance import provenance
from sctg.core.schema.schema import built_in_schemas
from sctg.core.spec.registry import Registry
from sctg.core.store.options import merge
from sctg.core.store.storage import digest, inside
from sctg.study.tasks import Executor, Task

try:
    import distributed
except ImportError:
    raise InputError("--scheduler needs Dask: install sctg with its `dask` extra") from None

_ONE_AT_A_TIME = threading.Lock()
"""A worker's threads share its models, and torch already spreads one batch over the cores."""
_TASKS_PER_WORKER = 2


def _identity(pipeline: Pipeline) -> str:
    """Names the code, libraries and weights, which must be the same on every worker."""
    return digest(provenance([*pipeline.writers, *pipeline.metrics], pipeline.context))


class _Kit(distributed.WorkerPlugin):
    """All that a worker needs to build the study's pipelines. Dask also hands it to those that join later."""

    def __init__(self, pipelines: Mapping[str, Pipeline], registry: Registry) -> None:
        self.name = f"sctg-{uuid.uuid4().hex}"
        self.plugins = [f"plugin-{number}/{file.name}" for number, file in enumerate(registry.files)]
        self.files = {name: file.read_bytes() for name, file in zip(self.plugins, registry.files, strict=True)}
        self.specs = {}
        for name, pipeline in pipelines.items():
            schema, spec = pipeline.schema, pipeline.spec.to_json(reveal=True)  # workers keep it in memory only
            if schema.reference not in built_in_schemas():
                spec = spec | {"schema": f"schema-{digest(schema.reference)}"}
                for file in filter(Path.is_file, schema.folder.rglob("*")):
                    relative = file.relative_to(schema.folder).as_posix()
                    if (target := f"{spec['schema']}/{relative}") not in self.files:
                        self.files[target] = schema.file(relative).read_bytes()
            self.specs[name] = spec, pipeline.context.precision, _identity(pipeline)

    def setup(self, worker: distributed.Worker) -> None:
        self._folder = tempfile.TemporaryDirectory(dir=worker.local_directory)
        self._models: dict[Hashable, Any] = {}
        self._pipelines: dict[str, Pipeline] = {}
        for name, content in self.files.items():
            path = inside(Path(self._folder.name), name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def teardown(self, worker: distributed.Worker) -> None:
        self._folder.cleanup()

    def pipeline(self, name: str) -> Pipeline:
        if name not in self._pipelines:
            folder, (spec, precision, identity) = Path(self._folder.name), self.specs[name]
            registry = Registry(folder / plugin for plugin in self.plugins)
            build = partial(Pipeline, registry=registry, models=self._models, base=folder, where=f"on a worker, {name}")
            pipeline = build(spec)
            if _identity(pipeline) != identity:
                raise InputError(f"a worker's libraries, plugins or models for {name!r} differ from this machine's")
            if spec["model"]["precision"] == "auto" and not spec["model"]["server"]:
                pinned = build(merge(spec, {"model": {"precision": precision}}))
                with suppress(InputError):  # a worker that cannot run the client's choice makes its own
                    _ = pinned.context.precision
                    pipeline = pinned
            self._pipelines[name] = pipeline
        return self._pipelines[name]


def _perform(kit: str, task: Task) -> Any:
    with _ONE_AT_A_TIME:
        found: Any = distributed.get_worker().plugins[kit]
        return task.perform(found.pipeline(task.pipeline))


@contextmanager
def on_cluster(address: str, pipelines: Mapping[str, Pipeline], registry: Registry) -> Iterator[Executor]:
    """Yield a function that performs tasks on the scheduler's workers, in the order that they finish."""
    try:
        client = distributed.Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise InputError(f"--scheduler {address}: cannot connect ({error})") from None
    with client:
        kit = _Kit(pipelines, registry)
        client.register_plugin(kit)

        def execute(waiting: Iterator[Task]) -> Iterator[tuple[Task, Any]]:
            running: dict[Any, Task] = {}
            while True:
                room = _TASKS_PER_WORKER * max(2, len(client.nthreads())) - len(running)
                running |= {
                    client.submit(_perform, kit.name, task, pure=False): task for task in islice(waiting, max(0, room))
                }
                if not running:
                    return
                future = next(distributed.as_completed(running, loop=client.loop))
                task = running.pop(future)
                try:
                    yield task, future.result()
                except distributed.KilledWorker:
                    yield task, task.lost("the batch killed every worker that ran it")

        try:
            yield execute
        finally:
            if client.status == "running":
                client.unregister_worker_plugin(kit.name)
