"""From a writer's facts to the slots of a plan, and from the finished slots back to the facts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from sctg.core.data.documents import ANY, Document
from sctg.core.pipeline.assignment import assign, usual_order
from sctg.core.pipeline.manuscript import Manuscript, Slot
from sctg.core.schema.schema import Schema
from sctg.core.text.flaws import finished
from sctg.core.text.grounding import covers

_LEAST = 1.2
"""A fact fits a slot if the slot's label is its likeliest, or has so many times an even chance."""
_EXAMPLE_WEIGHT = 0.3
"""How much each of the schema's examples counts beside a fact, in a label's mean probability."""
_SMOOTHING = 0.01

Scorer = Callable[[Sequence[Document]], Sequence[Any]]
"""log p(label), `[sentences, labels]` per document."""


@frozen
class FactPlanner:
    schema: Schema
    scorer: Scorer | None
    """With none, nothing tells the facts' roles apart, and they are taken in the writer's order."""

    def scores(self, headline: str, facts: Sequence[str]) -> NDArray[np.float64]:
        """log p(label), `[facts, labels]`.

        Each fact is read alone, so that their order does not matter. A lone sentence looks like an opening one, so
        each label's probability is taken relative to its mean over the facts and the schema's examples.
        """
        steerable = np.isin(self.schema.labels, self.schema.steerable)
        if self.scorer is None:
            return np.zeros((len(facts), len(steerable)))
        examples = [text for label in self.schema.data.labels for text in label.examples[:1]]
        texts = [finished(text[:1].upper() + text[1:]) for text in [*facts, *examples]]
        found = self.scorer([Document(headline, sentences=[text]) for text in texts])
        chances = np.exp([scores[0].tolist() for scores in found])
        usual = np.average(chances, 0, [1.0] * len(facts) + [_EXAMPLE_WEIGHT] * len(examples))
        relative = chances[: len(facts)] / (usual + _SMOOTHING) * steerable + 1e-12
        return np.asarray(np.log(relative / relative.sum(1, keepdims=True)))

    def plan(self, prompt: Document) -> list[str]:
        """A slot for each fact, with its likeliest label, in the schema's usual order."""
        if self.scorer is None:
            return [ANY] * len(prompt.facts)
        labels = [self.schema.labels[code] for code in self.scores(prompt.headline, prompt.facts).argmax(1)]
        return [labels[index] for index in usual_order(labels, self.schema)]

    def place(self, manuscript: Manuscript) -> None:
        """Give each unwritten slot its fact, or make it a gap. Facts that given sentences state are left out."""
        prompt, slots = manuscript.prompt, manuscript.slots
        waiting = [index for index in manuscript.unwritten if not slots[index].source]
        used = {fact for slot in slots for fact in _facts_of(slot, prompt.facts)}
        facts = [fact for fact in dict.fromkeys(prompt.facts) if fact not in used]
        plan = [slots[index].label for index in waiting]
        chosen: list[int | None]
        if self.scorer is None or set(plan) <= {ANY} or not facts:
            chosen = [number if number < len(facts) else None for number in range(len(plan))]
        else:
            scores = self.scores(prompt.headline, prompt.facts)[[prompt.facts.index(fact) for fact in facts]]
            least, best = _LEAST / len(self.schema.steerable), (range(len(facts)), scores.argmax(1))
            scores[best] = scores[best].clip(min=np.log(least) + 0.01)
            chosen = assign(scores, plan, self.schema, least)
        for index, number in zip(waiting, chosen, strict=True):
            slot = slots[index]
            slots[index] = evolve(slot, stop="gap") if number is None else evolve(slot, source=(facts[number],))


def _facts_of(slot: Slot, facts: Sequence[str]) -> list[str]:
    """The facts that the slot's sentence is written from, or else those that it seems to state."""
    if slot.stop == "gap":
        return []
    text = slot.text or " ".join(slot.source)
    return [fact for fact in facts if fact in slot.source] or [fact for fact in facts if covers(text, fact)]


def wanted_fact(label: str, schema: Schema) -> str:
    """The kind of fact that a gap needs."""
    return "Any further fact." if label == ANY else schema.label(label).description or f"A fact for {label}."


def fact_fields(manuscript: Manuscript, schema: Schema) -> dict[str, Any]:
    """What the record of a draft from facts says about them. Facts and slots are counted from 0."""
    facts, slots = manuscript.prompt.facts, manuscript.slots
    if not facts:
        return {}
    found = [_facts_of(slot, facts) for slot in slots]
    used = {fact for listed in found for fact in listed}
    return {
        "sources": [[index for index, fact in enumerate(facts) if fact in listed] for listed in found],
        "unused_facts": [fact for fact in facts if fact not in used],
        "gaps": [
            {"index": index, "wants": wanted_fact(slot.label, schema)}
            for index, slot in enumerate(slots)
            if slot.text is None
        ],
    }
