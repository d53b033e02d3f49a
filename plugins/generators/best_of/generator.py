"""Write several candidate sentences as one batch from a shared prefix, and keep the best."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from attrs import Factory, define, evolve, field, frozen

from sctg.core import ANY, Batch, Context, Generator, Row, Sentence, next_sentences, within
from sctg.plugins.generators.best_of.merits import staleness, topic_needs, topic_scores
from sctg.plugins.generators.dpc import DPC

_ROWS_AT_ONCE = 96
_FREE_ROWS = 8
"""Up to so many rows cost about as much as one, since a step is bound by reading the weights."""
_MOST_CANDIDATES = 128
_SURE = 0.03
"""A probability nearer to 0 or 1 than this counts for no more."""
_FRESH = 0.15
"""The most staleness of a sentence that is good enough."""


@frozen
class _Entry:
    sentence: Sentence
    merit: float
    is_enough: bool


@define
class _Contest:
    """One document's forks, and their candidates for its next sentence."""

    forks: list[Row]
    waiting: dict[Row, Sentence] = Factory(dict)
    """Finished, and not judged yet."""
    entries: list[_Entry] = Factory(list)


@define
class _Contests:
    batch: Batch
    """The wrapped generator's."""
    running: dict[Row, _Contest] = Factory(dict)


@frozen
class BestOf(Generator):
    """Choose among another generator's sentences by label, topic, fluency and novelty."""

    steers: ClassVar[bool] = True
    prefers_local: ClassVar[bool] = True  # it chooses by the current label alone, so candidates should aim at that
    chat_defaults: ClassVar[Mapping[str, Any]] = {
        "n": 4,
        "first": 1,
        "generator": {"use": "dpc", "retries": 0, "max_tokens": 64},
    }
    served_defaults: ClassVar[Mapping[str, Any]] = {"generator": {"use": "naive", "retries": 0}}

    generator: Generator = field(factory=DPC)
    n: int = field(default=6, validator=within(1, 64))
    """The most candidates per sentence."""
    first: int = field(default=2, validator=within(1, 64))
    """How many to look at first. If the best of those is good enough, the others are not finished."""
    enough: float = field(default=0.8, validator=within(0, 1))
    """The label's probability in a sentence that is good enough, if it is whole and fresh too. At 1, none is."""
    label_weight: float = field(default=1.0, validator=within(0, 1000))
    """On the log-odds of the label, under the pipeline's discriminator."""
    topic_weight: float = field(default=3.0, validator=within(0, 1000))
    """On the cosine to the headline, by the word embeddings of the discriminator's reader."""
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

    @property
    def rows_at_once(self) -> int:
        return max(1, min(_ROWS_AT_ONCE, self.generator.rows_at_once) // self.n)

    def needs(self, context: Context) -> Sequence[Path | str]:
        return topic_needs(context)

    def generate_sentence(self, batch: Batch) -> list[Sentence]:
        room = min(batch.capacity, self.rows_at_once)
        state = batch.own(_Contests, lambda: _Contests(Batch(batch.context, [], room * self.n, batch.lasting)), self)
        state.batch.watch = batch.watch
        state.running = {row: contest for row, contest in state.running.items() if not row.done}
        for row in batch.rows:  # a waiting document starts as soon as another is done
            if row not in state.running and len(state.running) < room:
                state.running[row] = _Contest([row.fork(branch) for branch in range(self.n)])
        contests = {row: contest for row, contest in state.running.items() if row in batch.rows}
        # Where rows are free, the later candidates start at once. The choice is the same either way.
        is_eager = len(contests) * self.n <= _FREE_ROWS and not batch.context.spec.model.server
        while True:
            winners = [(row, self._winner(row, contest, batch.context)) for row, contest in contests.items()]
            if chosen := [evolve(winner, row=row) for row, winner in winners if winner]:
                return chosen
            state.batch.rows = [
                fork
                for contest in contests.values()
                for fork in (contest.forks[len(contest.entries) :] if is_eager else self._round(contest))
                if fork not in contest.waiting
            ]
            for sentence in next_sentences(self.generator, state.batch):
                contests[sentence.row.parent or sentence.row].waiting[sentence.row] = sentence

    def _round(self, contest: _Contest) -> list[Row]:
        """The forks whose candidates are judged next: the first few, then the rest."""
        return contest.forks[len(contest.entries) :] if contest.entries else contest.forks[: self.first]

    def _winner(self, row: Row, contest: _Contest, context: Context) -> Sentence | None:
        """Judge each round that is complete. Once there is a winner, the contest is ready for the next sentence."""
        while all(fork in contest.waiting for fork in self._round(contest)):
            contest.entries += self.judged(row, [contest.waiting.pop(fork) for fork in self._round(contest)], context)
            best = max(contest.entries, key=lambda entry: entry.merit)
            if best.is_enough or len(contest.entries) == self.n:
                contest.entries, contest.waiting = [], {}
                return best.sentence
        return None

    def judged(self, row: Row, candidates: Sequence[Sentence], context: Context) -> list[_Entry]:
        chances = [0.5] * len(candidates)
        if row.label != ANY and not row.states_fact:
            scores = context.hooks.sentence_scores(sentences=candidates, context=context)
            chances = scores[:, context.schema.labels.index(row.label)].exp().clamp(_SURE, 1 - _SURE).tolist()
        entries = []
        topics = topic_scores(row, [candidate.text for candidate in candidates], context)
        for candidate, chance, topic in zip(candidates, chances, topics, strict=True):
            stale, faults = staleness(candidate.text, row), len(candidate.flaws or ()) + (candidate.stop != "end")
            merit = (
                self.label_weight * math.log(chance / (1 - chance))
                + self.topic_weight * topic
                + self.fluency_weight * (candidate.fluency or 0.0)
                - self.novelty_weight * stale
                - 100 * faults
            )
            fits = row.states_fact or (chance >= self.enough and stale <= _FRESH)
            entries.append(_Entry(candidate, merit, fits and not faults))
        return entries
