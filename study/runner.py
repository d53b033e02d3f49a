"""Running a comparison: write what is missing, score what is missing, then gather it all."""

import shlex
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jsonlines
from attrs import evolve, frozen

from sctg.core.data.alignment import align_all, require_plans
from sctg.core.data.corpus import from_record
from sctg.core.data.documents import Document
from sctg.core.errors import ServerError
from sctg.core.pipeline.jobs import files_read
from sctg.core.pipeline.pipeline import batches
from sctg.core.pipeline.prompts import even_prompts, prepare, set_aside
from sctg.core.pipeline.resuming import StoredBatch
from sctg.core.spec.registry import Registry
from sctg.core.store.files import read_json
from sctg.core.store.options import build
from sctg.core.store.outputs import refuse_replacing
from sctg.core.store.storage import digest, replacing
from sctg.core.store.work import WorkFolder
from sctg.core.terminal import progress
from sctg.study.exports import TABLE_FILES, write_tables
from sctg.study.folder import DOCUMENTS, MANIFEST, RESULTS, RunFolder
from sctg.study.inputs import Inputs
from sctg.study.manifest import check_same_study, describe, pin_precisions
from sctg.study.report import REPORT_FILES, write_report
from sctg.study.results import gather
from sctg.study.spec import Entrant, StudySpec, expand, naming
from sctg.study.tally import Tally
from sctg.study.tasks import Executor, Record, Scoring, Task, Writing

_REPORTED = (RESULTS, DOCUMENTS, *TABLE_FILES, *REPORT_FILES)


@frozen
class _Batch:
    pipeline: str
    seed: int | None
    """Outside documents have none, and stand beside every seed of the other pipelines."""
    documents: list[Document]
    """Prompts, or aligned outside documents."""


class Study:
    """A checked comparison spec. No model loads until `run` or `estimate`, unless facts need a plan."""

    def __init__(
        self, spec: Path | str, registry: Registry | None = None, announce: Callable[[Path], None] = lambda _: None
    ) -> None:
        """`announce` is told of each file of documents that the spec names, before it is read."""
        self.path, self.registry = Path(spec), registry or Registry()
        source = {key: value for key, value in read_json(self.path).items() if key != "$schema"}
        self.spec = build(StudySpec, source, self.path)
        self.inputs = Inputs(self.path.parent, announce)
        given = [set_aside(prompt, ["pipeline"]) for prompt in self.inputs.read(self.spec.prompts, prompts=True)]
        self._has_facts = any(prompt.facts for prompt in given[: self.spec.limit])
        self.entrants = expand(self.spec, self.path, self.registry, self._has_facts)
        self.pipelines = {name: entrant.pipeline for name, entrant in self.entrants.items()}
        self.batches = list(self._batches(given))

    def _batches(self, given: list[Document]) -> Iterator[_Batch]:
        spec = self.spec
        prepared: dict[Hashable, list[Document]] = {}
        for name, entrant in self.entrants.items():
            if entrant.documents is not None:
                aligned = self._aligned(entrant, given)
                yield from (_Batch(name, None, some) for some in batches(aligned, spec.batch_size))
                continue
            pipeline, chosen = entrant.pipeline, given[: spec.limit]
            copies = pipeline.spec.generator.copies_text
            alike = name if self._has_facts else (pipeline.schema.folder, copies)  # each plans facts in its own way
            for seed in spec.seeds:
                if (key := (alike, seed)) not in prepared:
                    plans = even_prompts(chosen, pipeline.schema) if spec.even_plans and not copies else chosen
                    with naming(self.path, name):
                        prepared[key] = pipeline.prompts(plans, seed, max_sentences=spec.max_sentences)
                yield from (_Batch(name, seed, some) for some in batches(prepared[key], spec.batch_size))

    def _aligned(self, entrant: Entrant, given: list[Document]) -> list[Document]:
        """The outside documents, on the plans that the other pipelines follow."""
        schema, chosen = entrant.pipeline.schema, given[: self.spec.limit]
        plans = even_prompts(chosen, schema) if self.spec.even_plans else require_plans(chosen)
        prompts = prepare(plans, schema, 0, max_sentences=self.spec.max_sentences)
        past_the_limit = {str(prompt.id) for prompt in given[len(chosen) :]}
        read = self.inputs.read(str(entrant.documents), unlabelled=True)
        theirs = [set_aside(document, ["pipeline", "spec", "seed", "edits", "flaws", "metrics"]) for document in read]
        return [
            document.adding(machine_generated=document.extra.get("machine_generated") is not False, edits=[], seed=None)
            for document in align_all(prompts, [item for item in theirs if str(item.id) not in past_the_limit])
        ]

    def run(self, out: Path | str, scheduler: str | None = None, overwrite: bool = False) -> dict[str, Any]:
        """Fill the folder, reusing its finished work, and return what `results.json` holds.

        A folder that holds another study is refused without `overwrite`.
        """
        folder = RunFolder(Path(out))
        self._check_folder(folder, overwrite)
        with folder.locked():
            pin_precisions(self.entrants, self._check_folder(folder, overwrite))
            manifest = describe(self.spec, self.entrants, self.inputs.digests, self._command(folder))
            with self._executor(scheduler) as execute:
                for name in _REPORTED:  # so that an interrupted run leaves nothing stale
                    folder.file(name).unlink(missing_ok=True)
                folder.write(MANIFEST, manifest)
                errors = self._write(folder.work, execute)
                self._score(folder.work, execute)
            found = self._gather(folder, errors)
            write_tables(folder, found)
            folder.write(RESULTS, found)
            write_report(folder)
        return found

    def estimate(self, out: Path | str, overwrite: bool = False) -> dict[str, tuple[int, float]]:
        """Per pipeline, the documents still to write and the seconds they should take, from a timed first sentence."""
        folder = RunFolder(Path(out))
        pin_precisions(self.entrants, self._check_folder(folder, overwrite))
        estimates = {}
        for name, pipeline in self.pipelines.items():
            own = (batch for batch in self.batches if batch.pipeline == name and batch.seed is not None)
            left = [prompts for batch in own if (prompts := self._stored(batch, folder.work).unwritten)]
            seconds = 0.0
            if left:
                sample = [evolve(item, labels=item.labels[:1], sentences=item.texts[:1]) for item in left[0]]
                start = time.perf_counter() - pipeline.context.loading_seconds
                pipeline.score(pipeline.write(sample, 0), pipeline.metrics)
                each = (time.perf_counter() - pipeline.context.loading_seconds - start) / len(sample)
                seconds = each * sum(len(prompt.labels) for prompts in left for prompt in prompts)
            estimates[name] = sum(map(len, left)), seconds
        return estimates

    def _check_folder(self, folder: RunFolder, overwrite: bool) -> Record:
        """Refuse a folder where the run would destroy something. Returns the manifest of the run that is there."""
        earlier = folder.manifest()
        read = {self.path, *self.inputs.files}
        for pipeline in self.pipelines.values():
            read.update(files_read(pipeline, [*pipeline.writers, *pipeline.metrics]))
        refuse_replacing(map(folder.file, (MANIFEST, *_REPORTED)), read)
        if not overwrite:
            check_same_study(self.spec, self.entrants, earlier, folder.path)
        return earlier

    def _command(self, folder: RunFolder) -> str:
        plugins = [word for file in self.registry.files for word in ("--plugin", str(file))]
        return shlex.join(["sctg", *plugins, "compare", str(self.path), "--out", str(folder.path)])

    def _executor(self, scheduler: str | None) -> AbstractContextManager[Executor]:
        if scheduler is None:
            return nullcontext(lambda tasks: ((task, task.perform(self.pipelines[task.pipeline])) for task in tasks))
        from sctg.study.cluster import on_cluster

        return on_cluster(scheduler, self.pipelines, self.registry)

    def _stored(self, batch: _Batch, work: WorkFolder) -> StoredBatch:
        return StoredBatch(work, self.pipelines[batch.pipeline], batch.documents, batch.seed or 0)

    def _finished(self, batch: _Batch, work: WorkFolder) -> tuple[list[Record], list[Record]]:
        """The batch's finished records, and what they cost."""
        if batch.seed is None:
            return [document.to_record() for document in batch.documents], []
        stored = self._stored(batch, work)
        return stored.records, stored.costs

    def _write(self, work: WorkFolder, execute: Executor) -> dict[int, dict[str, str]]:
        """Write what is missing. Returns why documents failed, by batch and id."""
        started = datetime.now(UTC).isoformat(timespec="milliseconds")
        errors, server_errors = {}, list[str]()
        with progress("writing", len(self.batches)) as advance:

            def tasks() -> Iterator[Task]:
                for number, batch in enumerate(self.batches):
                    if server_errors:  # start no more, but keep what is under way
                        return
                    if batch.seed is not None and (prompts := self._stored(batch, work).unwritten):
                        yield Writing(batch.pipeline, number, prompts, batch.seed)
                    else:
                        advance(1)

            for task, written in execute(tasks()):
                self._stored(self.batches[task.batch], work).keep(
                    written.documents, written.cost | {"started": started}
                )
                errors[task.batch] = written.errors
                server_errors += filter(None, [written.server_error])
                advance(1)
        if server_errors:
            raise ServerError(f"{server_errors[0]}\nFinished documents are kept. Repeat the command to go on")
        return errors

    def _score_keys(self, batch: _Batch, records: list[Record]) -> dict[str, str]:
        texts = digest([{key: value for key, value in record.items() if key != "spec"} for record in records])
        return {metric: digest(found, texts) for metric, found in self.entrants[batch.pipeline].metric_prints.items()}

    def _score(self, work: WorkFolder, execute: Executor) -> None:
        """Run the metrics that are missing. One that failed on a batch is tried again."""
        with progress("scoring", len(self.batches)) as advance:

            def is_done(entries: list[Record] | None) -> bool:
                return entries is not None and not any("error" in entry for entry in entries)

            def tasks() -> Iterator[Task]:
                for batch in self.batches:
                    records, _ = self._finished(batch, work)
                    keys = self._score_keys(batch, records)
                    if left := {metric: key for metric, key in keys.items() if not is_done(work.get(key))}:
                        yield Scoring(batch.pipeline, [from_record(record) for record in records], left)
                    else:
                        advance(1)

            for _, found in execute(tasks()):
                for key, entries in found.items():
                    work.put(key, entries)
                advance(1)

    def _gather(self, folder: RunFolder, errors: dict[int, dict[str, str]]) -> Record:
        """Write `documents.jsonl` a batch at a time, keeping only totals in memory."""
        tallies = {name: Tally(entrant) for name, entrant in self.entrants.items()}
        failures = []
        with replacing(folder.file(DOCUMENTS)) as scratch, jsonlines.open(scratch, "w") as writer:
            for number, batch in enumerate(self.batches):
                tally, place = tallies[batch.pipeline], {"pipeline": batch.pipeline, "seed": batch.seed}
                failures += [place | {"id": key, "error": error} for key, error in errors.get(number, {}).items()]
                records, costs = self._finished(batch, folder.work)
                for cost in costs:
                    tally.add_cost(cost)
                scores = {metric: folder.work.get(key) for metric, key in self._score_keys(batch, records).items()}
                for index, record in enumerate(records):
                    entries = {metric: found[index] for metric, found in scores.items()}
                    failures += [place | {"id": record["id"]} | entry for entry in entries.values() if "error" in entry]
                    record |= {
                        "pipeline": batch.pipeline,
                        "spec": tally.entrant.spec_of(record),
                        "metrics": {metric: entry for metric, entry in entries.items() if "error" not in entry},
                    }
                    writer.write(record)
                    tally.add(record)
        baseline = self.spec.baseline or next(iter(tallies))
        return gather(tallies, baseline, self.spec.ranked_by) | {"failures": failures}
