"""Running a comparison: write what is missing, score what is missing, then gather it all."""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import jsonlines
from attrs import asdict, evolve, frozen

from sctg.core.data.corpus import read_documents
from sctg.core.data.documents import Document
from sctg.core.errors import InputError
from sctg.core.pipeline.pipeline import batches
from sctg.core.pipeline.prompts import even_prompts
from sctg.core.pipeline.provenance import provenance
from sctg.core.spec.registry import Registry
from sctg.core.store.files import read_json
from sctg.core.store.options import build
from sctg.core.store.storage import digest, file_digest, replacing
from sctg.core.store.work import WorkFolder
from sctg.core.terminal import progress
from sctg.study.folder import DOCUMENTS, MANIFEST, RESULTS, RunFolder
from sctg.study.report import REPORT_FILES, write_report
from sctg.study.spec import StudySpec, expand
from sctg.study.statistics import Tally, results
from sctg.study.tables import TABLE_FILES, write_tables
from sctg.study.tasks import Record, Task, is_failure, perform

Executor = Callable[[Iterable[Task]], Iterator[tuple[Task, list[Record]]]]


@frozen
class _Batch:
    pipeline: str
    seed: int
    prompts: list[Document]


class Study:
    """A checked comparison spec. Nothing loads until `run` or `estimate`."""

    def __init__(self, spec: Path | str, registry: Registry | None = None) -> None:
        path, self.registry = Path(spec), registry or Registry()
        self.spec = build(StudySpec, {key: value for key, value in read_json(path).items() if key != "$schema"}, path)
        self.source = path.parent / self.spec.prompts
        documents = read_documents(self.source)[: self.spec.limit]
        models: dict[Hashable, Any] = {}
        self.pipelines = expand(self.spec, path, self.registry, models)
        self.batches: list[_Batch] = []
        prepared: dict[Hashable, list[Document]] = {}
        for name, pipeline in self.pipelines.items():
            try:
                pipeline.check([*pipeline.writers, *pipeline.metrics])
            except InputError as error:
                raise InputError(f"{path}: pipeline {name!r}: {error}") from None
            for seed in self.spec.seeds:
                key = pipeline.schema.folder, pipeline.spec.generator.copies_text, seed
                if key not in prepared:
                    given = (
                        even_prompts(documents, pipeline.schema) if self.spec.even_plans and not key[1] else documents
                    )
                    prepared[key] = pipeline.prompts(given, seed, max_sentences=self.spec.max_sentences)
                self.batches += [_Batch(name, seed, some) for some in batches(prepared[key], self.spec.batch_size)]

    def run(self, out: Path | str, scheduler: str | None = None) -> dict[str, Any]:
        """Fill the folder, reusing its finished work, and return what `results.json` holds."""
        folder = RunFolder(Path(out))
        folder.manifest()
        with folder.locked():
            self._pin_precision(folder.manifest())
            manifest = self._manifest()
            if scheduler is not None:
                from sctg.study.cluster import on_cluster
            with (
                nullcontext(self._here)
                if scheduler is None
                else on_cluster(scheduler, self.pipelines, self.registry) as execute
            ):
                self._begin(folder, manifest)
                for description, task_of in ("writing", self._writing), ("scoring", self._scoring):
                    self._complete(description, task_of, folder.work, execute)
            found = self._gather(folder)
            write_tables(folder, found)
            folder.write(RESULTS, found)
            write_report(folder)
        return found

    def estimate(self, out: Path | str) -> dict[str, tuple[int, float]]:
        """Per pipeline, the documents still to write and the seconds they should take, from a timed first sentence."""
        folder = RunFolder(Path(out))
        self._pin_precision(folder.manifest())
        estimates = {}
        for name, pipeline in self.pipelines.items():
            left = [
                batch.prompts for batch in self.batches if batch.pipeline == name and self._writing(batch, folder.work)
            ]
            seconds = 0.0
            if left:
                sample = [
                    evolve(prompt, labels=prompt.labels[:1], sentences=prompt.sentences[:1]) for prompt in left[0]
                ]
                start = time.perf_counter() - pipeline.context.loading_seconds
                pipeline.score(pipeline.write(sample, 0), pipeline.metrics)
                each = (time.perf_counter() - pipeline.context.loading_seconds - start) / len(sample)
                seconds = each * sum(len(prompt.labels) for prompts in left for prompt in prompts)
            estimates[name] = sum(map(len, left)), seconds
        return estimates

    def _pin_precision(self, earlier: Record) -> None:
        """A resumed run keeps the precision that `auto` first resolved to."""
        for name, pipeline in self.pipelines.items():
            before = earlier.get("pipelines", {}).get(name, {})
            if pipeline.spec.model.precision == "auto" and before.get("asked") == digest(pipeline.spec.to_json()):
                pipeline.context.precision = before["spec"]["model"]["precision"]

    def _manifest(self) -> Record:
        pipelines = {
            name: {
                "spec": pipeline.filled_spec | {"metrics": [asdict(metric) for metric in pipeline.metrics]},
                "asked": digest(pipeline.spec.to_json()),
                "depends_on": provenance([*pipeline.writers, *pipeline.metrics], pipeline.context),
            }
            for name, pipeline in self.pipelines.items()
        }
        return {"study": asdict(self.spec), "prompts_sha256": file_digest(self.source), "pipelines": pipelines}

    @staticmethod
    def _begin(folder: RunFolder, manifest: Record) -> None:
        """Take down what the last run reported, so that an interrupted run leaves nothing stale. Its work stays."""
        for name in (RESULTS, DOCUMENTS, *TABLE_FILES, *REPORT_FILES):
            folder.file(name).unlink(missing_ok=True)
        folder.write(MANIFEST, manifest)

    def _here(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, list[Record]]]:
        return ((task, perform(task, self.pipelines[task.pipeline])) for task in tasks)

    def _complete(
        self,
        description: str,
        task_of: Callable[[_Batch, WorkFolder], Task | None],
        work: WorkFolder,
        execute: Executor,
    ) -> None:
        with progress(description, len(self.batches)) as advance:

            def missing() -> Iterator[Task]:
                for batch in self.batches:
                    if task := task_of(batch, work):
                        yield task
                    else:
                        advance(1)

            for task, found in execute(missing()):
                for key, result in zip(task.keys, found, strict=True):
                    work.put(key, result)
                advance(1)

    def _text_key(self, batch: _Batch) -> str:
        return digest(
            self.pipelines[batch.pipeline].fingerprint, batch.seed, [prompt.to_record() for prompt in batch.prompts]
        )

    @cached_property
    def _metric_prints(self) -> dict[str, dict[str, str]]:
        return {
            name: {
                metric.use: digest(asdict(metric), provenance([metric], pipeline.context))
                for metric in pipeline.metrics
            }
            for name, pipeline in self.pipelines.items()
        }

    def _score_keys(self, batch: _Batch, written: list[Record]) -> dict[str, str]:
        texts = digest([{key: value for key, value in record.items() if key != "spec"} for record in written])
        return {metric: digest(found, texts) for metric, found in self._metric_prints[batch.pipeline].items()}

    def _writing(self, batch: _Batch, work: WorkFolder) -> Task | None:
        key = self._text_key(batch)
        return (
            None
            if _is_done(work.get(key))
            else Task(batch.pipeline, batch.seed, [prompt.to_record() for prompt in batch.prompts], [key])
        )

    def _scoring(self, batch: _Batch, work: WorkFolder) -> Task | None:
        written = [item for item in work.get(self._text_key(batch))["items"] if not is_failure(item)]
        keys = {metric: key for metric, key in self._score_keys(batch, written).items() if not _is_done(work.get(key))}
        return Task(batch.pipeline, batch.seed, written, list(keys.values()), list(keys)) if keys else None

    def _gather(self, folder: RunFolder) -> Record:
        """Write `documents.jsonl` a batch at a time, keeping only totals in memory."""
        tallies = {name: Tally(pipeline) for name, pipeline in self.pipelines.items()}
        failures = []
        with replacing(folder.file(DOCUMENTS)) as scratch, jsonlines.open(scratch, "w") as writer:
            for batch in self.batches:
                stored, tally = folder.work.get(self._text_key(batch)), tallies[batch.pipeline]
                tally.add_cost(stored)
                written = [item for item in stored["items"] if not is_failure(item)]
                scores = {
                    metric: iter(folder.work.get(key)["items"])
                    for metric, key in self._score_keys(batch, written).items()
                }
                for prompt, item in zip(batch.prompts, stored["items"], strict=True):
                    entries = {} if is_failure(item) else {metric: next(found) for metric, found in scores.items()}
                    place = {"pipeline": batch.pipeline, "seed": batch.seed, "id": prompt.id}
                    failures += [place | part for part in (item, *entries.values()) if is_failure(part)]
                    if not is_failure(item):
                        metrics = {metric: entry for metric, entry in entries.items() if not is_failure(entry)}
                        record = item | {
                            "pipeline": batch.pipeline,
                            "spec": tally.pipeline.filled_spec,
                            "metrics": metrics,
                        }
                        writer.write(record)
                        tally.add(record)
        return results(tallies, self.spec.baseline or next(iter(tallies))) | {"failures": failures}


def _is_done(stored: Record | None) -> bool:
    """A batch with a failure is tried again on the next run."""
    return stored is not None and not any(map(is_failure, stored["items"]))
