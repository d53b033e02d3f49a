"""Write several candidate sentences as one batch from a shared prefix, and keep the best."""

import math
import re
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import torch
from attrs import Factory, define, evolve, field, frozen
from torch import Tensor

from sctg.core import ANY, Batch, Context, Generator, Row, Sentence, within
from sctg.core.models import LanguageModel, PlainText
from sctg.core.text import without_outlet
from sctg.plugins.generators.dpc import DPC

_ROWS_AT_ONCE = 24
_MOST_CANDIDATES = 128
_SURE = 0.03
"""A probability nearer to 0 or 1 than this counts for no more."""


@define
class _Contest:
    """The wrapped generator's batch, with each running document's forks and their finished candidates."""

    batch: Batch
    forks: dict[Row, list[Row]] = Factory(dict)
    entries: dict[Row, dict[Row, Sentence]] = Factory(dict)


@frozen
class BestOf(Generator):
    """Choose among another generator's sentences by label, topic, fluency and novelty."""

    steers: ClassVar[bool] = True
    prefers_local: ClassVar[bool] = True  # it chooses by the current label alone, so candidates should aim at that

    generator: Generator = field(factory=DPC)
    n: int = field(default=6, validator=within(1, 64))
    """Candidates per sentence."""
    label_weight: float = field(default=1.0, validator=within(0, 1000))
    """On the log-odds of the label, under the pipeline's discriminator."""
    topic_weight: float = field(default=3.0, validator=within(0, 1000))
    """On the cosine to the headline, by the generator's own word embeddings."""
    fluency_weight: float = field(default=0.5, validator=within(0, 1000))
    """On the mean log-probability per token."""
    novelty_weight: float = field(default=4.0, validator=within(0, 1000))
    """Against words, phrases and openings that the sentence or the document has used already."""

    @generator.validator
    def _check(self, attribute: object, generator: Generator) -> None:
        if generator.copies_text:
            raise ValueError(f"{generator.use!r} has only one sentence to offer")
        if (total := math.prod(part.n for part in self.parts() if isinstance(part, BestOf))) > _MOST_CANDIDATES:
            raise ValueError(f"nested, these write {total:,} candidates a sentence; the limit is {_MOST_CANDIDATES}")

    def generate_sentence(self, batch: Batch) -> list[Sentence]:
        room = min(batch.capacity, max(1, _ROWS_AT_ONCE // self.n))
        contest = batch.memory.setdefault(id(self), _Contest(Batch(batch.context, [], room * self.n, scored=True)))
        contest.forks = {row: forks for row, forks in contest.forks.items() if not row.done}
        for row in batch.rows:  # a waiting document starts as soon as another is done
            if row not in contest.forks and len(contest.forks) < room:
                contest.forks[row] = [row.fork(branch) for branch in range(self.n)]
        running = [row for row in contest.forks if row in batch.rows]
        while not (ready := [row for row in running if len(contest.entries.setdefault(row, {})) == self.n]):
            contest.batch.rows = [
                fork for row in running for fork in contest.forks[row] if fork not in contest.entries[row]
            ]
            for sentence in self.generator.generate_sentence(contest.batch):
                contest.entries[sentence.row.parent][sentence.row] = sentence
        chosen = []
        for row in ready:
            entries = contest.entries.pop(row)
            candidates = [entries[fork] for fork in contest.forks[row]]
            merits = self.merits(row, candidates, batch.context)
            chosen.append(evolve(candidates[merits.index(max(merits))], row=row))
        return chosen

    def merits(self, row: Row, candidates: Sequence[Sentence], context: Context) -> list[float]:
        texts = [candidate.text for candidate in candidates]
        labels = [0.0] * len(texts)
        if row.label != ANY:
            scores = context.spec.discriminator.sentence_scores(candidates, context)
            labels = scores[:, context.schema.labels.index(row.label)].exp().logit(_SURE).tolist()
        subject = without_outlet(row.document.headline) or " ".join(row.sentences[:1])
        topics = torch.cosine_similarity(_gists(context, texts), _gists(context, [subject])).tolist()
        return [
            self.label_weight * label
            + self.topic_weight * topic
            + self.fluency_weight * (candidate.fluency or 0.0)
            - self.novelty_weight * _staleness(candidate.text, row)
            - 100 * (candidate.stop != "end")
            for candidate, label, topic in zip(candidates, labels, topics, strict=True)
        ]


def _gists(context: Context, texts: Sequence[str]) -> Tensor:
    """`[texts, width]`: sums of centred word embeddings. Low token ids are frequent, and count less."""
    lm: LanguageModel = context.lm
    centre = context.cached(("embedding centre", lm.identity, context.device), lambda: lm.embeddings.mean(0))
    gists = []
    for text in texts:
        tokens = sorted(set(PlainText(lm).sentence_tokens(text, 1)))
        weights = centre.new_tensor([max(0.0, math.log((token + 1) / 500)) for token in tokens])
        gists.append(weights @ torch.nn.functional.normalize(lm.embeddings[tokens] - centre))
    return torch.stack(gists)


class _Wording(NamedTuple):
    stems: list[str]
    """Of the long words."""
    trigrams: set[tuple[str, ...]]
    opening: list[str]
    """The first word, and the second after a short one."""

    @classmethod
    def of(cls, text: str) -> "_Wording":
        words = re.findall(r"\w+", text.lower())
        trigrams: set[tuple[str, ...]] = set(zip(words, words[1:], words[2:], strict=False))
        return cls([word[:6] for word in words if len(word) > 3], trigrams, words[: 1 + (len("".join(words[:1])) < 4)])


def _staleness(text: str, row: Row) -> float:
    """How much it repeats itself, restates an earlier sentence, reuses phrases, and opens as recent sentences do."""
    own, others = _Wording.of(text), [_Wording.of(sentence) for sentence in row.sentences[-24:]]
    stems = set(own.stems)
    stutter = 1 - len(stems) / len(own.stems) if stems else 0.0
    overlap = max((len(stems.intersection(other.stems)) for other in others), default=0) / max(1, len(stems))
    used = _Wording.of(row.document.headline).trigrams.union(*(other.trigrams for other in others))
    reused = len(own.trigrams & used) / max(1, len(own.trigrams))
    echoes = sum(own.opening == other.opening for other in others[-6:])
    doubled = bool(re.search(r"(?<![\w.])([A-Za-z.-]{3,}) \1(?!\w)", text, re.IGNORECASE))
    return doubled + stutter + max(0.0, overlap - 0.25) + 2 * reused + 0.15 * echoes
