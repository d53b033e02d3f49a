"""Metrics that only count words (the paper's appendix B)."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from sctg.core import Context, Document, Measure, Metric, words
from sctg.core.store import read_lines
from sctg.core.text import is_whole, ngrams
from sctg.plugins.metrics.vocabulary import VOCABULARY_FILE


def _ngrams(sentence: str, *sizes: int) -> list[tuple[str, ...]]:
    found = words(sentence)
    return [ngram for size in sizes for ngram in ngrams(found, size)]


def _shares(pairs: Sequence[tuple[int, int]]) -> Measure:
    """From each sentence's (part, whole)."""
    return Measure([part / whole if whole else None for part, whole in pairs], map(sum, zip(*pairs, strict=True)))


@frozen
class DiverseNgrams(Metric):
    """A sentence's 1-, 2- and 3-grams that occur nowhere else, over all those of its document (equation 6)."""

    better = "human"

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        measures = []
        for document in documents:
            sentences = [_ngrams(sentence, 1, 2, 3) for sentence in document.texts]
            counts = Counter(ngram for own in sentences for ngram in own)
            total = max(1, counts.total())
            measures.append(Measure.mean(sum(counts[ngram] == 1 for ngram in own) / total for own in sentences))
        return measures


@frozen
class Repetition(Metric):
    """The share of word trigrams that the document has used before: 1 minus the share of distinct ones."""

    better = "lower"

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        measures = []
        for document in documents:
            seen: set[tuple[str, ...]] = set()
            pairs = []
            for trigrams in (_ngrams(sentence, 3) for sentence in document.texts):
                pairs.append((len(trigrams) - len(set(trigrams) - seen), len(trigrams)))
                seen.update(trigrams)
            measures.append(_shares(pairs))
        return measures


@frozen
class SentenceLength(Metric):
    """Words per sentence."""

    better = "human"

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        return [Measure.mean(len(words(sentence)) for sentence in document.texts) for document in documents]


@frozen
class UnseenWords(Metric):
    """The share of alphabetic words that the schema's vocabulary lacks: malformed words, and rare names."""

    better = "human"

    def needs(self, context: Context) -> Sequence[Path]:
        return [context.schema.trained(context.schema.file(VOCABULARY_FILE), "vocabulary")]

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        (path,) = self.needs(context)
        known = context.cached(("vocabulary", path), lambda: frozenset(line.strip() for line in read_lines(path)))
        alphabetic = ([list(filter(str.isalpha, words(text))) for text in document.texts] for document in documents)
        return [
            _shares([(sum(word not in known for word in found), len(found)) for found in texts]) for texts in alphabetic
        ]


@frozen
class WholeSentences(Metric):
    """The share of sentences that are one whole sentence, and were not cut at the token limit."""

    better = "higher"

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        measures = []
        for document in documents:
            cut = {index for index, stop in enumerate(document.extra.get("stops") or ()) if stop == "length"}
            measures.append(
                Measure.mean(is_whole(text) and index not in cut for index, text in enumerate(document.texts))
            )
        return measures
