"""The paper's discriminator, over the hidden states of a small language model: its reader."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from attrs import field, frozen
from torch import Tensor

from sctg.core import Context, Discriminator, Document, InputError, ModelName, Sentence, Step, plain
from sctg.core.api import ADAPTER_FILE, DEFAULT_MODEL
from sctg.core.store import check_backbone, is_hub_name, read_about
from sctg.core.tagging import Tagger
from sctg.plugins.discriminators.labeller.labeller import LABELLER_FILE, labeller_scores
from sctg.plugins.discriminators.sequential.incremental import CandidateScorer, steered_passage
from sctg.plugins.discriminators.sequential.passages import PassageReader
from sctg.plugins.discriminators.sequential.reader import LanguageModelReader
from sctg.plugins.layouts.plain import Plain, PlainText


def trained_on(name: str, adapter: Path | None, context: Context) -> dict[str, Any]:
    """What a discriminator's header records about its reader."""
    model = context.schema.file("", name).name.replace("--", "/")
    return {"model": model, "adapter": adapter and read_about(adapter)["checksum"]}


@frozen
class _Weights:
    """A trained discriminator, and the model that reads for it."""

    path: Path
    model: str
    adapter: Path | None
    about: dict[str, Any]

    @property
    def reads_states(self) -> bool:
        return bool(self.about["shape"]["context"]) and self.about["layers"] != [0]


@frozen
class Sequential(Discriminator):
    """Predict the labels around a sentence from its words so far, the sentences before and the earlier labels."""

    local_only: ClassVar[bool] = False

    variant: str = field(default="")
    """Which of the schema's discriminators: the `--variant` that it was trained with."""
    reader: ModelName | None = None
    """The model that reads the document. By default the generator's, if the schema was trained on it, or else GPT-2."""

    @variant.validator
    def _check(self, attribute: Any, variant: str) -> None:
        if not re.fullmatch(r"\w*", variant):
            raise ValueError(f"'variant' takes letters, digits and underscores, not {variant!r}")

    def file(self, model: str, adapted: bool, context: Context) -> Path:
        parts = ["discriminator", self.variant, "adapted" if adapted else ""]
        return context.schema.file("-".join(filter(None, parts)) + ".safetensors", model)

    def reader_name(self, context: Context) -> str:
        """The first model that the schema has this discriminator for: the generator's, GPT-2, or any on the hub."""
        model, main = context.spec.model, context.spec.discriminator
        if chosen := self.reader or (main.reader if isinstance(main, Sequential) else None):
            return str(chosen)
        hub_names = [folder.name.replace("--", "/") for folder in sorted(context.schema.file("models").glob("*"))]
        names = [model.name] * (not model.server) + [DEFAULT_MODEL]
        for name in names + [name for name in hub_names if is_hub_name(name) and not name.startswith("local-")]:
            if any(self.file(name, adapted, context).exists() for adapted in (False, True)):
                return name
        return names[0] if Path(names[0]).is_absolute() else DEFAULT_MODEL

    def weights(self, context: Context) -> _Weights:
        return context.once((self, "weights"), lambda: self._find_weights(context))

    def _find_weights(self, context: Context) -> _Weights:
        name, model = self.reader_name(context), context.spec.model
        if name == model.name and not model.server:
            adapter = context.adapter
        else:
            adapter = context.schema.file(ADAPTER_FILE, name) if self.file(name, True, context).exists() else None
        path, other = (self.file(name, adapted, context) for adapted in (bool(adapter), not adapter))
        if not path.exists() and other.exists() and read_about(other)["layers"] == [0]:
            path = other  # it reads only embeddings, which no adapter changes
        options = ["--model", name] * (name != DEFAULT_MODEL) + ["--no-adapter"] * (not adapter)
        options += ["--variant", self.variant] * bool(self.variant)
        options += ["--no-context", "--layers", "0"] * (self.variant == "sentence")
        about, ours = (
            read_about(context.schema.trained(path, "discriminator", *options)),
            trained_on(name, adapter, context),
        )
        if about["model"] != ours["model"]:
            raise InputError(f"{path} was trained on {about['model']}, but its reader is {name}")
        if about["adapter"] != ours["adapter"] and about["layers"] != [0]:
            raise InputError(f"{path} was trained on another adapter. Run `sctg train discriminator` with --overwrite")
        return _Weights(path, name, adapter, about)

    def needs(self, context: Context) -> Sequence[Path | str]:
        found, reach = self.weights(context), max(map(abs, context.spec.structure.offsets))
        if self is context.spec.discriminator and reach > (window := found.about["shape"]["window"]):
            raise InputError(f"structure.window is {reach}, but {found.path} has heads for only {window}")
        return [found.path, found.model, *filter(None, [found.adapter])]

    def layers(self, context: Context) -> Sequence[int]:
        """It shares the generator's pass when the two would read the same tokens with the same model."""
        found, model = self.weights(context), context.spec.model
        is_same_text = type(context.spec.layout) is Plain and found.about.get("primer", "") == model.primer
        return found.about["layers"] if found.reads_states and found.model == model.name and is_same_text else ()

    def passage_reader(self, context: Context) -> PassageReader:
        found = self.weights(context)
        text = PlainText(context.language_model(found.model, found.adapter), found.about.get("primer", ""))

        def load() -> PassageReader:
            check_backbone(found.path, found.model)
            reader = LanguageModelReader(text, found.about["layers"], found.about["shape"]["context"])
            return PassageReader(Tagger.load(found.path, reader, context.schema.labels), text, reader.layers)

        return context.cached(("sequential", found.path, text.lm), load)

    def tagger(self, context: Context) -> Tagger:
        return self.passage_reader(context).tagger

    def label_scores(self, documents: Sequence[Document], context: Context) -> list[Tensor]:
        tagger = self.tagger(context)
        plans = [context.schema.codes(document.labels) for document in documents]
        return [tagger(read, plan)[:, 0, 0] for read, plan in zip(tagger.reader.read(documents), plans, strict=True)]

    def _has_labeller(self, context: Context) -> bool:
        return not (self.variant or self.reader) and context.schema.file(LABELLER_FILE).exists()

    def document_scores(self, documents: Sequence[Document], context: Context) -> list[Tensor]:
        """The schema's labeller answers if there is one, unless the spec chose a variant or a reader."""
        return (labeller_scores if self._has_labeller(context) else self.label_scores)(documents, context)

    @torch.no_grad()
    def sentence_scores(self, sentences: Sequence[Sentence], context: Context) -> Tensor:
        reader = self.passage_reader(context)
        if not reader.tagger.shape.context:
            return self.label_scores([Document(sentences=[sentence.text for sentence in sentences])], context)[0]
        if not self.weights(context).reads_states:
            return Discriminator.sentence_scores(self, sentences, context)
        passages = [steered_passage(reader, item) or reader.next_passage(item, context) for item in sentences]
        return reader.scores([sentence.row for sentence in sentences], passages, context)

    def score_codes(self, step: Step, candidates: Tensor, offsets: Sequence[int]) -> Tensor:
        if not self.weights(step.context).reads_states:
            if tuple(offsets) != (0,):
                raise InputError("a discriminator that reads no hidden states needs structure.awareness 'local'")
            return Discriminator.score_codes(self, step, candidates, offsets)

        def start() -> CandidateScorer:
            return CandidateScorer(self.passage_reader(step.context), offsets, step, shares=bool(step.state.layers))

        return step.batch.own(CandidateScorer, start, step.state).score(step, candidates)

    def forecast(self, step: Step) -> tuple[Tensor, Tensor] | None:
        scorer = step.batch.kept(CandidateScorer, step.state)
        return scorer.forecast(step) if scorer else None

    def saliency(self, text: str, label: str, context: Context) -> list[tuple[int, int, float]]:
        reader = self.passage_reader(context)
        tagger, lm = reader.tagger, reader.text.lm
        (read,) = tagger.reader.read([Document(sentences=[text])])
        with torch.enable_grad():
            embeddings = lm.embeddings[read.ids].requires_grad_()
            score = tagger(read, embeddings=embeddings)[0, 0, 0, context.schema.labels.index(label)]
            (gradient,) = torch.autograd.grad(score, embeddings)
        sizes = (gradient.norm(dim=-1) * embeddings.detach().std(-1)).tolist()
        lead = "" if tagger.shape.context else " "
        found = lm.tokenizer(lead + plain(text), add_special_tokens=False, return_offsets_mapping=True)
        spans = [(max(0, start - len(lead)), end - len(lead)) for start, end in found["offset_mapping"]]
        return [(start, end, size) for (start, end), size in zip(spans, sizes[-int(read.lengths[1]) :], strict=False)]


def small_model(context: Context) -> tuple[str, Path | None]:
    """A local model that is cheap to consult, and its adapter: the discriminator's reader, or else the pipeline's."""
    main, model = context.spec.discriminator, context.spec.model
    if isinstance(main, Sequential):
        return main.weights(context).model, main.weights(context).adapter
    return (DEFAULT_MODEL, None) if model.server else (model.name, context.adapter)
