"""Does a draft keep to its facts? These read only the facts and the text, so any system's documents will do.

A document with no facts has no value.
"""

from collections.abc import Sequence
from typing import ClassVar, Literal

from attrs import field, frozen

from sctg.core import Context, Document, Measure, Metric, plain, within
from sctg.core.text import coverage, english, figures, holds_words
from sctg.plugins.metrics.entailment.base import EntailmentMetric

_NEAREST = 8
"""The most texts in one premise, so that it fits the model."""
_NAME_KINDS = {"PERSON", "ORG", "GPE", "LOC", "FAC", "NORP", "EVENT", "PRODUCT", "WORK_OF_ART", "LAW"}


@frozen
class _Claim:
    text: str
    headline: str
    evidence: Sequence[str]

    def pair(self, count: int) -> tuple[str, str]:
        """With so many pieces of evidence as its premise: those that share most with it, in their own order."""
        ranked = sorted(self.evidence, key=lambda piece: -coverage(self.text, piece))[:count]
        pieces = [self.headline, *(piece for piece in self.evidence if piece in ranked)]
        return " ".join(map(_stopped, filter(None, pieces))), _stopped(self.text)


def _stopped(text: str) -> str:
    return text if plain(text).rstrip('"').endswith((".", "!", "?")) else f"{text}."


def _no_value(document: Document) -> Measure:
    return Measure.mean([None] * len(document.texts))


@frozen(kw_only=True)
class _Support(EntailmentMetric):
    better: ClassVar[Literal["higher"]] = "higher"

    threshold: float = field(default=0.5, validator=within(0, 1))
    """The probability of entailment past which a text counts as supported."""

    def supported(self, claims: Sequence[Sequence[_Claim]], context: Context) -> list[list[bool]]:
        """Whether each claim follows from its nearest piece of evidence or, failing that, from several together."""
        waiting, held = [claim for listed in claims for claim in listed], set()
        for count in (1, _NEAREST):
            pairs = {claim: claim.pair(count) for claim in waiting}
            found = self.holding("entailment", list(pairs.values()), self.threshold, context)
            held |= {claim for claim in waiting if pairs[claim] in found}
            waiting = [claim for claim in waiting if claim not in held]
        return [[claim in held for claim in listed] for listed in claims]


@frozen(kw_only=True)
class Faithfulness(_Support):
    """The share of sentences that follow from the facts and the headline."""

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        claims = [[_Claim(text, item.headline, item.facts) for text in item.texts if item.facts] for item in documents]
        return [
            Measure.mean(verdicts) if document.facts else _no_value(document)
            for document, verdicts in zip(documents, self.supported(claims, context), strict=True)
        ]


@frozen(kw_only=True)
class FactsUsed(_Support):
    """The share of the facts that follow from the text."""

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        claims = [[_Claim(fact, "", tuple(item.texts)) for fact in item.facts] for item in documents]
        return [
            Measure([None] * len(document.texts), (sum(verdicts), len(verdicts)))
            for document, verdicts in zip(documents, self.supported(claims, context), strict=True)
        ]


@frozen
class Invented(Metric):
    """The share of sentences with a name or figure that is in neither the facts nor the headline."""

    better = "lower"

    def needs(self, context: Context) -> Sequence[str]:
        english(trained=True)
        return ()

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        return [self._measure(document) if document.facts else _no_value(document) for document in documents]

    def _measure(self, document: Document) -> Measure:
        """Names are found by spaCy's tagger, and not by the capitals that the pipeline's own check goes by."""
        nlp, known = english(trained=True), plain(" . ".join([document.headline, *document.facts]))
        known_words, known_figures = {token.lower_.strip(".") for token in nlp.tokenizer(known)}, figures(known)
        verdicts = []
        for parsed in nlp.pipe(map(plain, document.texts)):
            names = [token for token in parsed if token.pos_ == "PROPN" and token.ent_type_ in _NAME_KINDS]
            has_new_name = any(token.lower_.strip(".") not in known_words for token in names)
            verdicts.append(has_new_name or not figures(parsed.text) <= known_figures)
        return Measure.mean(verdicts)


@frozen
class Copied(Metric):
    """The share of sentences that are a fact, or part of one, word for word."""

    better = "lower"

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        return [
            Measure.mean(any(holds_words(fact, text) for fact in item.facts) for text in item.texts)
            if item.facts
            else _no_value(item)
            for item in documents
        ]
