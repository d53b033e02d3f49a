"""Write several candidate sentences as one batch from a shared prefix, and keep the best."""

import math
import re
from collections.abc import Sequence
from typing import ClassVar

import torch
from attrs import Factory, define, evolve, field, frozen
from torch import Tensor

from sctg.core import ANY, Batch, Context, Generator, LanguageModel, Row, Sentence, within
from sctg.plugins.generators.dpc import DPC

_ROWS_AT_ONCE = 24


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

    generator: Generator = field(factory=DPC)
    n: int = field(default=6, validator=within(1, 64))
    """Candidates per sentence."""
    label_weight: float = field(default=1.0, validator=within(0, 1000))
    """On the log-probability of the label, under the pipeline's discriminator."""
    topic_weight: float = field(default=3.0, validator=within(0, 1000))
    """On the cosine to the headline, by the generator's own word embeddings."""
    fluency_weight: float = field(default=0.5, validator=within(0, 1000))
    """On the mean log-probability per token."""
    novelty_weight: float = field(default=4.0, validator=within(0, 1000))
    """Against words and phrases shared with an earlier sentence."""

    @generator.validator
    def _check(self, attribute: object, generator: Generator) -> None:
        if generator.copies_text:
            raise ValueError(f"{generator.use!r} has only one sentence to offer")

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
            labels = scores[:, context.schema.labels.index(row.label)].tolist()
        subject = row.document.headline or " ".join(row.sentences[:1])
        topics = torch.cosine_similarity(_gists(context, texts), _gists(context, [subject])).tolist()
        return [
            self.label_weight * label
            + self.topic_weight * topic
            + self.fluency_weight * (candidate.fluency or 0.0)
            - self.novelty_weight * _restating(candidate.text, row.sentences)
            - 100 * (candidate.stop != "end")
            for candidate, label, topic in zip(candidates, labels, topics, strict=True)
        ]


def _gists(context: Context, texts: Sequence[str]) -> Tensor:
    """`[texts, width]`: sums of centred word embeddings. Low token ids are frequent, and count less."""
    lm: LanguageModel = context.lm
    centre = context.cached(("embedding centre", lm.identity, context.device), lambda: lm.embeddings.mean(0))
    gists = []
    for text in texts:
        tokens = sorted(set(lm.sentence_tokens(text, 1)))
        weights = centre.new_tensor([max(0.0, math.log((token + 1) / 500)) for token in tokens])
        gists.append(weights @ torch.nn.functional.normalize(lm.embeddings[tokens] - centre))
    return torch.stack(gists)


def _restating(text: str, earlier: Sequence[str]) -> float:
    """The largest share of its long words that one earlier sentence has, plus its share of used trigrams."""

    def parts(sentence: str) -> tuple[set[str], set[tuple[str, ...]]]:
        found = re.findall(r"\w+", sentence.lower())
        return {word[:6] for word in found if len(word) > 3}, set(zip(found, found[1:], found[2:], strict=False))

    words, trigrams = parts(text)
    others = [parts(sentence) for sentence in earlier[-24:]]
    overlap = max((len(words & theirs) for theirs, _ in others), default=0) / max(1, len(words))
    reused = sum(any(trigram in theirs for _, theirs in others) for trigram in trigrams) / max(1, len(trigrams))
    return max(0.0, overlap - 0.25) + 2 * reused
