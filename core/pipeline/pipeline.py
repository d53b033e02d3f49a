"""The Python interface: everything that `sctg generate`, `label` and `evaluate` do."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve

from sctg.core.api.batch import Written
from sctg.core.api.blame import blaming
from sctg.core.api.components import Component, Metric
from sctg.core.api.context import Context
from sctg.core.api.hooks import hooks_of
from sctg.core.data.corpus import read_documents
from sctg.core.data.documents import ANY, Document
from sctg.core.errors import InputError, ServerError
from sctg.core.pipeline.evaluation import STANDARD_METRICS, figure, measure, notes_on
from sctg.core.pipeline.facts import FactPlanner, fact_fields
from sctg.core.pipeline.manuscript import Manuscript, Slot
from sctg.core.pipeline.prompts import WRITTEN_FIELDS, prepare, set_aside
from sctg.core.pipeline.provenance import provenance
from sctg.core.pipeline.records import restored
from sctg.core.pipeline.writing import Writer
from sctg.core.spec.converter import plugin_converter
from sctg.core.spec.registry import Registry
from sctg.core.spec.spec import load_spec
from sctg.core.store.options import build
from sctg.core.store.storage import digest, file_digest
from sctg.core.terminal import notice, progress

if TYPE_CHECKING:
    from torch import Tensor

BATCH_SIZE = 16


def batches(documents: Iterable[Document], size: int) -> list[list[Document]]:
    if size < 1:
        raise InputError(f"the batch size must be at least 1, not {size}")
    listed = list(documents)
    return [listed[start : start + size] for start in range(0, len(listed), size)]


def _counted(documents: list[Document], description: str) -> Iterator[list[Document]]:
    with progress(description, len(documents)) as advance:
        for batch in batches(documents, BATCH_SIZE):
            yield batch
            advance(len(batch))


class Pipeline:
    """A checked spec. Models load when they are first needed."""

    def __init__(
        self,
        spec: Mapping[str, Any] | Path | str | None = None,
        *,
        schema: str | Path | None = None,
        registry: Registry | None = None,
        models: dict[Hashable, Any] | None = None,
        base: Path = Path(),
        where: str = "spec",
    ) -> None:
        """`spec` is a mapping or a JSON file. Pipelines that are given the same `models` dict share their weights."""
        self.registry = registry or Registry()
        self.spec, self.schema = load_spec(spec or {}, self.registry, schema=schema, base=base, where=where)
        self.spec_file = Path(spec).resolve() if isinstance(spec, Path | str) else None
        plugins = [self.spec.layout, self.spec.generator, self.spec.discriminator, self.spec.editor]
        hooks = hooks_of([*filter(None, plugins), *self.spec.observers])
        self.context = Context(self.spec, self.schema, {} if models is None else models, hooks)

    @property
    def writers(self) -> list[Component]:
        """The plugins that take part in writing."""
        return self.spec.writers

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        """The spec's metrics, or else the standard ones."""
        converter = plugin_converter(self.registry, self.schema, Path())
        return self.spec.metrics or build(tuple[Metric, ...], STANDARD_METRICS, "metrics", converter)

    def check(self, plugins: Iterable[Component]) -> None:
        """Refuse now, before any model loads, if one of these cannot run."""
        for plugin in plugins:
            for part in plugin.parts():
                with blaming(part, ()):
                    part.needs(self.context)

    @cached_property
    def filled_spec(self) -> dict[str, Any]:
        """The spec with every default filled in, precision included. It pins this pipeline."""
        self.check(self.writers)
        model: Any = self.spec.model
        return evolve(
            self.spec, model=model if model.server else evolve(model, precision=self.context.precision)
        ).to_json()

    @cached_property
    def fingerprint(self) -> str:
        """Names all that the written text depends on, apart from the prompts and the seed."""
        spec = {key: value for key, value in self.filled_spec.items() if key not in ("metrics", "observers", "schema")}
        return digest(spec, self.schema.genre, self.schema.junk.key, provenance(self.writers, self.context))

    def fingerprint_for(self, prompts: Iterable[Document]) -> str:
        """The fingerprint, with the discriminator's weights in it if they are to place these prompts' facts."""
        if not (any(map(self._has_facts_to_write, prompts)) and self._fact_planner.scorer):
            return self.fingerprint
        weights = [file_digest(path) for path in sorted(self.schema.folder.glob("*.safetensors"))]  # a labeller's too
        return digest(self.fingerprint, provenance([self.spec.discriminator], self.context), weights)

    @cached_property
    def _fact_planner(self) -> FactPlanner:
        try:
            self.check([self.spec.discriminator])
        except InputError as error:
            if self.spec.generator.steers:
                raise
            notice(f"Facts fill the plan in the order given, since no discriminator can tell their roles: {error}")
            return FactPlanner(self.schema, None)
        return FactPlanner(self.schema, self.label_scores)

    def _has_facts_to_write(self, prompt: Document) -> bool:
        return bool(prompt.facts) and not self.spec.generator.copies_text

    def _check_layout(self, prompt: Document) -> None:
        if self._has_facts_to_write(prompt) and not self.spec.layout.shows_sources:
            raise InputError(
                f"{prompt.place}: it has facts, and the layout {self.spec.layout.use!r} cannot show them to the model. "
                "Use a chat model with the layout 'instruct', as the recommended pipeline does"
            )

    def prompts(
        self, documents: Iterable[Document], seed: int = 0, fill: bool = False, max_sentences: int | None = None
    ) -> list[Document]:
        """The documents as checked prompts, each with an id and a plan."""
        listed = list(documents)
        for document in listed:
            self._check_layout(document)
        return prepare(
            listed,
            self.schema,
            seed,
            fill=fill,
            keep_text=self.spec.generator.copies_text,
            max_sentences=max_sentences,
            plan_from_facts=lambda document: self._fact_planner.plan(document),
        )

    def stream(
        self, headline: str = "", plan: Sequence[str] | str = (), seed: int = 0, facts: Sequence[str] = ()
    ) -> Iterator[Written]:
        """Each sentence as soon as it is finished, with its `label`, `text` and `flaws`. Gaps are passed over."""
        (prompt,) = self.prompts([Document(headline, plan, facts=facts)], seed)
        self.check(self.writers)
        return (written for _, _, written in Writer(self.context).write([self.manuscript(prompt, seed)]))

    def generate(
        self, headline: str = "", plan: Sequence[str] | str = (), seed: int = 0, facts: Sequence[str] = ()
    ) -> Document:
        """One document. With no plan, one is derived from the facts, or else a likely one is sampled."""
        return self.generate_all([Document(headline, plan, facts=facts)], seed)[0]

    def generate_all(
        self, documents: Iterable[Document], seed: int = 0, batch_size: int = BATCH_SIZE, fill: bool = False
    ) -> list[Document]:
        """A document for each prompt, in order, scored by any metrics that the spec names.

        With `fill`, given sentences are kept and only the `None` ones are written.
        """
        prompts = self.prompts(documents, seed, fill)
        self.check([*self.writers, *self.spec.metrics])
        return [
            document
            for batch in batches(prompts, batch_size)
            for document in self.score(self.write(batch, seed, fill), self.spec.metrics)
        ]

    def manuscript(self, prompt: Document, seed: int = 0, fill: bool = False) -> Manuscript:
        """A document in progress, from one of `prompts()`. With `fill`, its given sentences stay.

        If the prompt has facts, each other slot gets one to keep to, or else is a gap.
        """
        manuscript = Manuscript.of(set_aside(prompt, WRITTEN_FIELDS), seed, keep_text=fill)
        if fill:
            earlier = restored(prompt, self.schema).slots
            manuscript.slots = [old if old.text else new for old, new in zip(earlier, manuscript.slots, strict=True)]
        if self.spec.generator.copies_text:  # it has nothing to copy into a gap
            for index in (index for index, text in enumerate(prompt.sentences) if text is None):
                manuscript.slots[index] = Slot(prompt.labels[index], stop="gap")
        self.place_facts(manuscript)
        return manuscript

    def place_facts(self, manuscript: Manuscript) -> None:
        """Give a fact to each slot that is still to write and has no source. One that no fact fits becomes a gap."""
        if self._has_facts_to_write(manuscript.prompt) and manuscript.unwritten:
            self._check_layout(manuscript.prompt)
            self._fact_planner.place(manuscript)

    def record(self, manuscript: Manuscript) -> Document:
        """The manuscript as it is saved: with the spec and, if it has facts, what became of them."""
        return manuscript.document().adding(**fact_fields(manuscript, self.schema), spec=self.filled_spec)

    def write(self, prompts: Sequence[Document], seed: int, fill: bool = False) -> list[Document]:
        """One batch, from `prompts()`."""
        self.check(self.writers)
        manuscripts = [self.manuscript(prompt, seed, fill) for prompt in prompts]
        try:
            for _ in Writer(self.context).write(manuscripts):
                pass
        except ServerError as error:
            error.finished = [self.record(item) for item in manuscripts if not item.unwritten]
            raise
        return [self.record(item) for item in manuscripts]

    def label_scores(self, documents: Sequence[Document]) -> list[Tensor]:
        """log p(label) from the text alone, `[sentences, labels]` per document. Gaps have no row."""
        discriminator = self.spec.discriminator
        with blaming(discriminator, documents):
            texts = [Document(document.headline, sentences=document.texts) for document in documents]
            return discriminator.document_scores(texts, self.context)

    def label(self, documents: Iterable[Document]) -> list[Document]:
        """The documents with labels predicted from their text alone, and each one's probability in `confidences`.

        Labels that they had become `original_labels`. A gap keeps its label.
        """
        listed, labelled = list(documents), []
        for document in listed:
            document.require_text()
        self.check([self.spec.discriminator])
        for batch in _counted(listed, "labelling"):
            for document, scores in zip(batch, self.label_scores(batch), strict=True):
                labelled.append(self._labelled(document, scores))
        return labelled

    def _labelled(self, document: Document, scores: Tensor) -> Document:
        if document.labels and "original_labels" not in document.extra:
            document = document.adding(original_labels=list(document.labels))
        labels = list(document.labels or [ANY] * len(document.sentences))
        confidences: list[float | None] = [None] * len(labels)
        written = [index for index, text in enumerate(document.sentences) if text is not None]
        for index, row in zip(written, scores.exp(), strict=True):
            labels[index], confidences[index] = self.schema.labels[int(row.argmax())], round(float(row.max()), 3)
        return evolve(document, labels=labels).adding(confidences=confidences)

    def plan_from(self, path: Path | str) -> tuple[str, ...]:
        """The structure of the one document in a file: its own labels, or else predicted ones."""
        documents = read_documents(path)
        if len(documents) > 1:
            raise InputError(f"{path}: holds {len(documents)} documents, and a plan comes from one")
        document = self.schema.spell(documents[0]) if documents[0].labels else self.label(documents)[0]
        if not (plan := self.schema.only_steerable(document).labels):
            raise InputError(f"{path}: none of its sentences has a steerable label")
        return plan

    def evaluate(self, documents: Iterable[Document]) -> list[Document]:
        """The documents with a `metrics` field, per sentence and per document."""
        listed = [set_aside(self.schema.spell(document), ["metrics"]) for document in documents]
        for document in listed:
            if "missing" not in document.extra:  # an outside system may have written nothing
                document.require_text()
        self.check(self.metrics)
        return [document for batch in _counted(listed, "measuring") for document in self.score(batch, self.metrics)]

    def score(self, batch: Sequence[Document], metrics: Sequence[Metric]) -> list[Document]:
        found = {metric.use: measure(metric, batch, self.context) for metric in metrics}
        scored = []
        for index, document in enumerate(batch if found else ()):
            if (notes := notes_on(document)) and notes != document.extra.get("notes"):
                document = set_aside(document, ["notes"]).adding(notes=notes)
            scored.append(document.adding(metrics={name: entries[index] for name, entries in found.items()}))
        return scored or list(batch)

    @property
    def notes(self) -> list[str]:
        """The metrics' caveats, such as how good the judge is."""
        return list(dict.fromkeys(filter(None, (metric.note(self.context) for metric in self.metrics))))

    def summary(self, evaluated: Sequence[Document]) -> dict[str, float | None]:
        """Each metric over all these documents."""
        return {
            metric.use: figure(metric, (document.extra["metrics"][metric.use]["totals"] for document in evaluated))
            for metric in self.metrics
        }
