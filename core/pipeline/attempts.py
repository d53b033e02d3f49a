"""Asking the generator for sentences: one for each row, several for one row, or the one that best fits a gap."""

from collections.abc import Sequence

from attrs import evolve

from sctg.core.api.batch import Batch, Row, Sentence
from sctg.core.api.context import Context
from sctg.core.api.generating import next_sentences
from sctg.core.api.layout import ChatLayout
from sctg.core.text.clean import plain

_BRIDGES = 4
"""How many candidates compete for a gap, when the model cannot be shown the sentence after it."""
_GAPS_AT_ONCE = 8


def generated(rows: Sequence[Row], wanted: int, batch: Batch) -> list[Sentence]:
    """The next sentence of at least `wanted` of these rows."""
    context, sentences = batch.context, dict[Row, Sentence]()
    while len(sentences) < wanted:
        batch.rows = [row for row in rows if row not in sentences]
        found = next_sentences(context.spec.generator, batch, lambda: context.hooks.generate_sentence(batch=batch))
        sentences |= {sentence.row: sentence for sentence in found}
    return list(sentences.values())


def attempted(rows: Sequence[Row], branches: Sequence[int], batch: Batch) -> dict[Row, list[Sentence]]:
    """For each row, its next sentence from each of these random streams. They share the cache of the text before."""
    forks = {row: [evolve(row.fork(branch), sentences=list(row.sentences)) for branch in branches] for row in rows}
    waiting, found = [fork for row in rows for fork in forks[row]], {}
    while waiting:
        for sentence in generated(waiting, 1, batch):
            fork = sentence.row
            found[fork] = sentence
            waiting.remove(fork)
            fork.sentences += [sentence.text] * (len(fork.plan) - fork.position)  # only a done row gives up its place
    return {row: [evolve(found[fork], row=row) for fork in forks[row]] for row in rows}


def needs_bridge(row: Row, context: Context) -> bool:
    """Whether a given sentence comes next, which the pipeline's language model would write up to unseen."""
    if isinstance(context.spec.layout, ChatLayout) or not any(row.given[row.position + 1 : row.position + 2]):
        return False
    model, parts = context.spec.model, context.spec.generator.parts()
    return not model.server and any(model.name in part.needs(context) for part in parts)


def bridged(rows: Sequence[Row], batch: Batch) -> list[Sentence]:
    """For each of the first few rows, the candidate after which the following sentence is likeliest."""
    from sctg.core.models.state import DecodeState  # here, so that commands that run no model never import torch

    context, room = batch.context, min(batch.capacity, _GAPS_AT_ONCE)
    trials = batch.own(Batch, lambda: Batch(context, [], room * _BRIDGES, lasting=True), bridged)
    trials.watch = batch.watch
    state = batch.own(DecodeState, lambda: context.decode_state(context.lm, 1), bridged)

    def cost(sentence: Sentence) -> tuple[bool, float]:
        row, lm = sentence.row, state.lm
        after = evolve(row.fork(0), sentences=[*row.sentences, sentence.text])
        before = context.hooks.lay_out(row=after, lm=lm, context=context)
        following = lm.encode(f" {plain(row.following[0])}")[: lm.sentence_room]
        return sentence.stop != "end", float(state.surprisals(0, before + following, len(following)).sum())

    return [min(found, key=cost) for found in attempted(rows[:room], range(_BRIDGES), trials).values()]
