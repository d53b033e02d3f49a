"""The paper's discriminator, over the generator's own hidden states."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from attrs import field, frozen
from torch import Tensor

from sctg.core import Context, Discriminator, Document, InputError, Sentence, Step, plain
from sctg.core.store import read_about
from sctg.core.tagging import Tagger
from sctg.plugins.discriminators.sequential.incremental import CandidateScorer, score_passages
from sctg.plugins.discriminators.sequential.reader import LanguageModelReader


def trained_on(context: Context) -> dict[str, Any]:
    """What a discriminator's header records about the language model beneath it."""
    name = context.spec.model.name
    adapter = context.adapter and read_about(context.adapter)["checksum"]
    return {"model": context.schema.file("", name).name.replace("--", "/"), "adapter": adapter}


@frozen
class Sequential(Discriminator):
    """Predict the labels around a sentence from its words so far, the sentences before and the earlier labels."""

    local_only: ClassVar[bool] = False

    variant: str = field(default="")
    """Which of the schema's discriminators: the `--variant` that it was trained with."""

    @variant.validator
    def _check(self, attribute: Any, variant: str) -> None:
        if not re.fullmatch(r"\w*", variant):
            raise ValueError(f"'variant' takes letters, digits and underscores, not {variant!r}")

    def file(self, context: Context) -> Path:
        parts = ["discriminator", self.variant, "adapted" if context.spec.model.adapter else ""]
        return context.schema.file("-".join(filter(None, parts)) + ".safetensors", context.spec.model.name)

    def _found(self, context: Context) -> Path:
        """One that reads only embeddings, which no adapter changes, serves with or without the adapter."""
        path = self.file(context)
        for other in path.with_stem(path.stem + "-adapted"), path.with_stem(path.stem.removesuffix("-adapted")):
            if not path.exists() and other.exists() and read_about(other)["layers"] == [0]:
                return context.schema.file(other.name, context.spec.model.name)
        return path

    def needs(self, context: Context) -> Sequence[Path | str]:
        options = context.model_options + ["--no-adapter"] * (not context.spec.model.adapter)
        options += ["--variant", self.variant] * bool(self.variant)
        options += ["--no-context", "--layers", "0"] * (self.variant == "sentence")
        path = context.schema.trained(self._found(context), "discriminator", *options)
        about, ours = read_about(path), trained_on(context)
        if about["model"] != ours["model"]:
            raise InputError(f"{path} was trained on {about['model']}, but the generator is {context.spec.model.name}")
        if about["adapter"] != ours["adapter"] and about["layers"] != [0]:
            raise InputError(f"{path} was trained on another adapter. Run `sctg train discriminator` with --overwrite")
        reach = max(map(abs, context.spec.structure.offsets))
        if self is context.spec.discriminator and reach > about["shape"]["window"]:
            raise InputError(f"structure.window is {reach}, but {path} has heads for only {about['shape']['window']}")
        return [path, *context.lm_needs]

    def layers(self, context: Context) -> Sequence[int]:
        about = read_about(Path(self.needs(context)[0]))
        return about["layers"] if about["shape"]["context"] and about["layers"] != [0] else ()

    def tagger(self, context: Context) -> Tagger:
        path = self._found(context)

        def load() -> Tagger:
            self.needs(context)
            about = read_about(path)
            reader = LanguageModelReader(context.lm, about["layers"], about["shape"]["context"])
            return Tagger.load(path, reader, context.schema.labels)

        return context.cached(("sequential", path, context.lm.identity, context.device), load)

    def label_scores(self, documents: Sequence[Document], context: Context) -> list[Tensor]:
        tagger = self.tagger(context)
        plans = [context.schema.codes(document.labels) for document in documents]
        return [tagger(read, plan)[:, 0, 0] for read, plan in zip(tagger.reader.read(documents), plans, strict=True)]

    def sentence_scores(self, sentences: Sequence[Sentence], context: Context) -> Tensor:
        tagger = self.tagger(context)
        if not tagger.shape.context:
            return self.label_scores([Document(sentences=[sentence.text for sentence in sentences])], context)[0]
        if self is context.spec.discriminator and all(sentence.passages for sentence in sentences):
            return score_passages(tagger, [sentence.passages for sentence in sentences])
        return Discriminator.sentence_scores(self, sentences, context)

    def score_codes(self, step: Step, candidates: Tensor, offsets: Sequence[int]) -> Tensor:
        if not step.state.layers:
            if tuple(offsets) != (0,):
                raise InputError("a discriminator that reads no hidden states needs structure.awareness 'local'")
            return Discriminator.score_codes(self, step, candidates, offsets)
        if self not in step.batch.memory:
            tagger = self.tagger(step.context)
            table = step.context.cached(("tokens", tagger), tagger.embed_all)
            step.batch.memory[self] = CandidateScorer(tagger, table, offsets)
        scorer: CandidateScorer = step.batch.memory[self]
        return scorer.score(step, candidates)

    def saliency(self, text: str, label: str, context: Context) -> list[tuple[int, int, float]]:
        tagger, lm = self.tagger(context), context.lm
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
