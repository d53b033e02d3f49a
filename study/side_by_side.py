"""Each prompt's documents, lined up sentence by sentence for the report."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from attrs import Factory, define, frozen

from sctg.core.data.documents import ANY
from sctg.study.statistics import verdicts

PROMPTS_SHOWN = 20
"""With more, the page would grow with the study. `documents.jsonl` has them all."""


@frozen
class Slot:
    """One position of one document."""

    label: str
    verdict: str | None
    parts: list[tuple[str, str]]
    """Runs of words, each marked `same`, or `del` or `ins` for an editor's changes. A gap has none."""
    flags: list[str]
    """That it was cut, and any flaws that it was kept in spite of."""
    facts: list[int]
    """Those that it was written from, counted from 1."""
    is_missing: bool

    @property
    def is_miss(self) -> bool:
        return self.label != ANY and (self.is_missing or self.verdict not in (None, self.label))


@define
class Prompt:
    headline: str
    facts: Sequence[str]
    slots: dict[str, list[Slot]] = Factory(dict)
    """By pipeline. One whose document failed is absent."""
    leftovers: list[tuple[str, str, Sequence[str]]] = Factory(list)
    """A title, a pipeline, and the sentences or facts that have no position in its document."""

    @property
    def plan(self) -> list[str | None]:
        """Each position's label, or `None` where the pipelines were given different ones."""
        plans = [[slot.label for slot in slots] for slots in self.slots.values()]
        columns = ({plan[index] for plan in plans if index < len(plan)} for index in range(max(map(len, plans))))
        return [labels.pop() if len(labels) == 1 else None for labels in columns]


def line_up(records: Iterable[Mapping[str, Any]], seed: int) -> list[Prompt]:
    """The first prompts, with the documents of this seed and those from outside, which have none."""
    prompts: dict[str, Prompt] = {}
    for record in records:
        key = str(record["id"])
        if record["seed"] in (seed, None) and (key in prompts or len(prompts) < PROMPTS_SHOWN):
            prompt = prompts.setdefault(key, Prompt(record["headline"] or key, record.get("facts", ())))
            prompt.slots[record["pipeline"]] = _slots(record)
            if record["seed"] is None and record["surplus"]:
                prompt.leftovers.append(("Past the plan's end, and not scored", record["pipeline"], record["surplus"]))
            if _is_from_facts(record) and record["unused_facts"]:
                prompt.leftovers.append(("Facts left unused", record["pipeline"], record["unused_facts"]))
    return list(prompts.values())


def _is_from_facts(record: Mapping[str, Any]) -> bool:
    return record["seed"] is not None and bool(record.get("facts")) and "unused_facts" in record


def _slots(record: Mapping[str, Any]) -> list[Slot]:
    before = {edit["index"]: edit["before"] for edit in record["edits"]}
    flags: dict[int, list[str]] = defaultdict(list)
    for index, stop in enumerate(record["stops"] if isinstance(record.get("stops"), list) else ()):
        flags[index] += ["cut at the token limit"] * (stop == "length")
    for flaw in record.get("flaws", ()):
        flags[flaw["index"]].append(flaw["flaw"])
    slots = zip(record["labels"], verdicts(record), record["sentences"], strict=True)
    return [
        Slot(
            label,
            verdict,
            _changes(before.get(index, text), text) if text else [],
            flags[index],
            [fact + 1 for fact in record["sources"][index]] if _is_from_facts(record) else [],
            is_missing=text is None and record["seed"] is None,
        )
        for index, (label, verdict, text) in enumerate(slots)
    ]


def _changes(before: str, after: str) -> list[tuple[str, str]]:
    old, new = before.split(), after.split()
    parts = []
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        gone, come = " ".join(old[old_start:old_end]), " ".join(new[new_start:new_end])
        parts += [("same", come)] if change == "equal" else [("del", gone), ("ins", come)]
    return [part for part in parts if part[1]]
