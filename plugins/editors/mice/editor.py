"""The paper's editor (section 3.3, after MiCE): mask the salient words, fill them in for the label, keep the best."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch
from attrs import Factory, evolve, field, frozen

from sctg.core import ANY, Context, DecodeState, Discriminator, Editor, Sentence, plain, within
from sctg.core.store import backbone_of
from sctg.core.text import english, is_whole
from sctg.plugins.discriminators.sequential.discriminator import Sequential, small_model
from sctg.plugins.editors.mice.infiller import INFILLER_FILE, Infiller
from sctg.plugins.editors.mice.masking import Span, by_saliency, closing_gap, splice, widened
from sctg.plugins.editors.mice.protection import editable_words, kept_words
from sctg.plugins.layouts.plain import PlainText

_LONGEST = 600
"""A sentence of more characters is left alone."""


def _in_context(sentence: Sentence, context: Context) -> float:
    """p(label) under the discriminator that steered the sentence, or 0 if none did."""
    if not context.spec.generator.steers:
        return 0.0
    scores = context.hooks.sentence_scores(sentences=[sentence], context=context)
    return math.exp(scores[0, context.schema.labels.index(sentence.row.label)])


@frozen
class Mice(Editor):
    """Rewrite a few words so that the sentence shows its label. Names, amounts and negation never change."""

    discriminator: Discriminator = Factory(lambda: Sequential("sentence"))
    """It should read the sentence alone, so that gradients and gains are this sentence's."""
    candidates: int = field(default=10, validator=within(1, 1000))
    guidance: float = field(default=6.0, validator=within(0, 100))
    """How hard the infiller is pushed towards words that are typical of the label."""
    finalists: int = field(default=2, validator=within(1, 1000))
    """How many of the candidates, best for the label first, have their perplexity measured."""
    enough: float = field(default=0.5, validator=within(0, 1))
    """A sentence whose label is already this probable, alone or to the discriminator that steered it, is left alone."""
    min_gain: float = field(default=0.05, validator=within(0, 1))
    """How much the label's probability must rise."""
    fluency_weight: float = field(default=0.06, validator=within(0, 1000))
    """The gain in log p(label) that one more nat of surprise in the document must pay for."""
    protect: Literal["spelling", "en_core_web_sm"] = "spelling"
    """`en_core_web_sm` adds the paper's rule by part of speech and entity, and must be installed."""

    def needs(self, context: Context) -> Sequence[Path | str]:
        path = context.schema.trained(
            context.schema.file(INFILLER_FILE),
            "infiller",
            *context.model_options * Path(context.spec.model.name).is_absolute(),
        )
        english(trained=self.protect != "spelling")
        name, adapter = self._fluency_model(context)
        return [path, backbone_of(path), name, *filter(None, [adapter])]

    def _fluency_model(self, context: Context) -> tuple[str, Path | None]:
        """The reader of the sentence discriminator, which is small and local whatever model writes."""
        if isinstance(self.discriminator, Sequential):
            found = self.discriminator.weights(context)
            return found.model, found.adapter
        return small_model(context)

    def edit_sentence(self, sentences: Sequence[Sentence], context: Context) -> list[str]:
        open_ones = [item for item in sentences if item.row.label != ANY and len(item.text) <= _LONGEST]
        scores = dict(zip(open_ones, self._scores(open_ones, context), strict=True))
        weak_alone = [item for item in open_ones if math.exp(scores[item]) < self.enough]
        weak = [item for item in weak_alone if _in_context(item, context) < self.enough]
        proposals = self._proposals(weak, context)
        return [
            self._best(item, scores[item], proposals[item], context) if proposals.get(item) else item.text
            for item in sentences
        ]

    def _scores(self, sentences: Sequence[Sentence], context: Context) -> list[float]:
        """log p(each sentence's own label)."""
        if not sentences:
            return []
        codes = context.schema.codes([item.row.label for item in sentences])
        return self.discriminator.sentence_scores(sentences, context)[range(len(codes)), codes].tolist()

    def _masks(self, sentence: Sentence, context: Context) -> list[list[Span]]:
        """One set of masks per candidate, from few salient words to more."""
        text = sentence.text
        saliency = (
            self.discriminator.saliency(text, sentence.row.label, context) if len(plain(text)) == len(text) else []
        )
        words = by_saliency(editable_words(text, self.protect != "spelling"), saliency)
        choices = [widened(text, words[:count], words) for count in (1, 3)]
        choices.append(widened(text, words[1:2], words) + closing_gap(text))
        choices = list(filter(None, choices))
        return [choices[index % len(choices)] for index in range(self.candidates)] if choices else []

    def _proposals(self, sentences: Sequence[Sentence], context: Context) -> dict[Sentence, list[str]]:
        """For each sentence, the distinct, whole rewrites that keep its names, amounts and negation."""
        tasks = [
            (item, spans, item.row.stream(f"edit {index}"))
            for item in sentences
            for index, spans in enumerate(self._masks(item, context))
        ]
        if not tasks:
            return {}
        path, precision = context.schema.file(INFILLER_FILE), context.precision
        infiller = context.cached(
            ("infiller", path, precision, context.device),
            lambda: Infiller(backbone_of(path), path, context.device).quicken(precision),
        )
        sources = [infiller.source(item.row.label, item.text, spans) for item, spans, _ in tasks]
        biases = self.guidance * torch.stack([infiller.cues[item.row.label] for item, _, _ in tasks])
        proposals: dict[Sentence, list[str]] = {item: [] for item in sentences}
        for (item, spans, _), fills in zip(
            tasks, infiller.sample(sources, [task[2] for task in tasks], biases), strict=True
        ):
            text = item.text if fills is None else splice(item.text, spans, fills)
            if (
                text not in (item.text, *proposals[item])
                and kept_words(text) == kept_words(item.text)
                and is_whole(text) >= is_whole(item.text)
            ):
                proposals[item].append(text)
        return proposals

    def _best(self, sentence: Sentence, score: float, texts: Sequence[str], context: Context) -> str:
        scores = self._scores([evolve(sentence, text=text) for text in texts], context)
        ranked = sorted(zip(scores, texts, strict=True), reverse=True)[: self.finalists]
        finalists = [(found, text) for found, text in ranked if math.exp(found) - math.exp(score) > self.min_gain]
        if not finalists:
            return sentence.text
        options = [(score, sentence.text), *finalists]
        surprises = self._surprises(sentence, [text for _, text in options], context)
        merits = [
            found - self.fluency_weight * surprise for (found, _), surprise in zip(options, surprises, strict=True)
        ]
        return options[merits.index(max(merits))][1]

    def _surprises(self, sentence: Sentence, texts: Sequence[str], context: Context) -> list[float]:
        """−log p of the document so far with each text next, but for the tokens that all have in common."""
        row, lm = sentence.row, context.language_model(*self._fluency_model(context))
        state = row.own(DecodeState, lambda: context.decode_state(lm, 1), self)
        before = PlainText(lm, context.spec.model.primer).window(row.document.headline, row.sentences)
        documents = [(before + PlainText(lm).sentence_tokens(text, row.position))[: lm.context] for text in texts]
        common = next(
            (index for index, column in enumerate(zip(*documents, strict=False)) if len(set(column)) > 1),
            min(map(len, documents)) - 1,
        )
        return [float(state.surprisals(0, tokens, len(tokens) - common).sum()) for tokens in documents]
