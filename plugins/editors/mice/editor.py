"""The paper's editor (section 3.3, after MiCE): mask the salient words, fill them in for the label, keep the best."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal

from attrs import Factory, evolve, field, frozen
from torch import Tensor

from sctg.core import ANY, Context, Discriminator, Editor, Sentence, plain, within
from sctg.core.store import backbone_of
from sctg.core.text import common_start, english, is_whole
from sctg.plugins.discriminators.sequential.discriminator import Sequential, small_model
from sctg.plugins.editors.mice.infiller import INFILLER_FILE, Infiller
from sctg.plugins.editors.mice.masking import Span, by_saliency, closing_gap, splice, widened
from sctg.plugins.editors.mice.protection import editable_words, kept_words
from sctg.plugins.layouts.plain import PlainText

_LONGEST = 600
"""A sentence of more characters is left alone."""
_LEAD_IN, _TAIL = 8, 4
"""Fluency is measured with this many tokens before the sentence, and up to this many after the last change."""
_SCORED_TOGETHER = 8


def _margins(original: list[int], rewrite: list[int]) -> tuple[int, int]:
    """How many tokens at the start of both versions, and at the end, need no scoring."""
    shortest = min(len(original), len(rewrite))
    start = min(common_start(original, rewrite), shortest - 1)
    return start, max(0, min(common_start(original[::-1], rewrite[::-1]), shortest - start) - _TAIL)


def _own_labels(scores: Tensor, sentences: Sequence[Sentence], context: Context) -> list[float]:
    codes = context.schema.codes([item.row.label for item in sentences])
    return scores[range(len(codes)), codes].tolist()


def _in_context(sentences: Sequence[Sentence], context: Context) -> list[float]:
    """log p(each sentence's own label) under the discriminator that steered it, or −∞ if none did."""
    if not (sentences and context.spec.generator.steers):
        return [-math.inf] * len(sentences)
    return _own_labels(context.hooks.sentence_scores(sentences=sentences, context=context), sentences, context)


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
    """The gain in log p(label) that one more nat of surprise must pay for."""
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
        steered = zip(weak_alone, _in_context(weak_alone, context), strict=True)
        proposals = self._proposals([item for item, score in steered if math.exp(score) < self.enough], context)
        options = self._finalists(proposals, scores, context)
        texts = {item: [text for _, text in found] for item, found in options.items()}
        edited = {}
        for item, surprises in self._surprises(texts, context).items():
            pairs = zip(options[item], surprises, strict=True)
            merits = [score - self.fluency_weight * surprise for (score, _), surprise in pairs]
            edited[item] = texts[item][merits.index(max(merits))]
        return [edited.get(item, item.text) for item in sentences]

    def _scores(self, sentences: Sequence[Sentence], context: Context) -> list[float]:
        """log p(each sentence's own label)."""
        if not sentences:
            return []
        return _own_labels(self.discriminator.sentence_scores(sentences, context), sentences, context)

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
        """For each sentence, its distinct rewrites."""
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
        source = cache(infiller.source)
        sources = [source(item.row.label, item.text, tuple(spans)) for item, spans, _ in tasks]
        fills = infiller.sample(
            sources, [task[2] for task in tasks], [task[0].row.label for task in tasks], self.guidance
        )
        rewrites: dict[Sentence, list[str]] = {item: [] for item in sentences}
        for (item, spans, _), found in zip(tasks, fills, strict=True):
            if found is not None and (text := splice(item.text, spans, found)) not in (item.text, *rewrites[item]):
                rewrites[item].append(text)
        return rewrites

    def _finalists(
        self, proposals: Mapping[Sentence, list[str]], scores: Mapping[Sentence, float], context: Context
    ) -> dict[Sentence, list[tuple[float, str]]]:
        """Each sentence that has a good rewrite, with the scores and texts of itself and then of the best ones.

        A good rewrite shows the label better, is whole, and keeps the names, amounts and negation.
        """
        rewrites = [evolve(item, text=text) for item, texts in proposals.items() for text in texts]
        found, options = iter(self._scores(rewrites, context)), {}
        for item, texts in proposals.items():
            kept, was_whole = kept_words(item.text), is_whole(item.text)
            good = (
                (score, text)
                for score, text in sorted([(next(found), text) for text in texts], reverse=True)
                if math.exp(score) - math.exp(scores[item]) > self.min_gain
                and kept_words(text) == kept
                and is_whole(text) >= was_whole
            )
            if best := list(islice(good, self.finalists)):
                options[item] = [(scores[item], item.text), *best]
        return options

    def _surprises(self, texts: Mapping[Sentence, list[str]], context: Context) -> dict[Sentence, list[float]]:
        """How far each text's −log p in its sentence's place is above the first text's, where the two differ."""
        items = list(texts)
        parts = (items[start : start + _SCORED_TOGETHER] for start in range(0, len(items), _SCORED_TOGETHER))
        return dict(pair for part in parts for pair in self._compare({item: texts[item] for item in part}, context))

    def _compare(self, texts: Mapping[Sentence, list[str]], context: Context) -> Iterator[tuple[Sentence, list[float]]]:
        lm = context.language_model(*self._fluency_model(context))
        layout, stretches, margins = PlainText(lm, context.spec.model.primer), {}, {}
        for item, own in texts.items():
            first, *before = layout.window(item.row.document.headline, item.row.sentences)
            versions = [layout.sentence_tokens(text, item.row.position) for text in own]
            found = [_margins(versions[0], rewrite) for rewrite in versions[1:]]
            # The original is scored wherever any rewrite is.
            margins[item] = [(min(start for start, _ in found), min(end for _, end in found)), *found]
            for number, (tokens, (start, end)) in enumerate(zip(versions, margins[item], strict=True)):
                tokens = tokens[: len(tokens) - end]
                stretches[item, number] = [first, *before[-_LEAD_IN:], *tokens], len(tokens) - start
        scored = (row.tolist() for row in context.decode_state(lm, len(stretches)).all_surprisals(stretches))
        for item, ((first, last), *others) in margins.items():
            original = next(scored)
            beside = [sum(original[start - first : len(original) - (end - last)]) for start, end in others]
            yield item, [0.0, *(sum(next(scored)) - total for total in beside)]
