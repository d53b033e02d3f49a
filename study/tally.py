"""One pipeline's running totals, so that a study of any size is gathered without holding its documents."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from sctg.core.data.documents import Document
from sctg.core.pipeline.evaluation import notes_on
from sctg.core.schema.counts import POSITION_BINS, position_bin
from sctg.core.store.storage import digest
from sctg.study.spec import Entrant
from sctg.study.statistics import Sample, verdicts


class Tally:
    def __init__(self, entrant: Entrant) -> None:
        self.entrant, self.schema = entrant, entrant.pipeline.schema
        self._totals: dict[str, dict[Any, Any]] = defaultdict(dict)
        self._prompts: set[str] = set()
        self._documents = self._edits = self._peak_bytes = 0
        self._lengths = Counter(dict.fromkeys(("planned", "written", "missing", "surplus"), 0))
        self._spent: Counter[str] = Counter()
        self._timed: set[tuple[str, str]] = set()
        self._precisions: set[str] = set()
        labels = len(self.schema.labels)
        self._confusion, self._transitions = np.zeros((2, labels, labels), int)
        self._positions = np.zeros((POSITION_BINS, labels), int)
        self._missing = np.zeros(labels, int)
        self.unread = 0
        """The documents that no metric could read."""
        self.text = ""
        """A digest of every sentence, which shows when two pipelines wrote the same."""

    def add_cost(self, cost: Mapping[str, Any]) -> None:
        self._spent.update(cost["spent"])
        self._peak_bytes = max(self._peak_bytes, cost["peak_bytes"])
        self._timed.add((cost["started"], cost["machine"]))

    def add(self, record: Mapping[str, Any]) -> None:
        prompt, sentences = str(record["id"]), record["sentences"]
        self._prompts.add(prompt)
        self._documents += 1
        self._edits += len(record["edits"])
        self.unread += bool(notes_on(Document(sentences=sentences)))
        self.text = digest(self.text, sentences)
        self._lengths.update(planned=len(sentences), written=len(sentences) - sentences.count(None))
        if self.entrant.documents:
            self._lengths.update(missing=len(record["missing"]), surplus=len(record["surplus"]))
        elif self.entrant.runs_a_local_model:
            self._precisions.add(record["spec"]["model"]["precision"])
        for name, entry in record["metrics"].items():
            if entry["totals"]:
                self._totals[name][prompt, record["seed"]] = np.array(entry["totals"], float)
        self._count_verdicts(record)

    def _count_verdicts(self, record: Mapping[str, Any]) -> None:
        plan = self.schema.codes(record["labels"])
        judged = {slot: self.schema.labels.index(label) for slot, label in enumerate(verdicts(record)) if label}
        for slot, code in judged.items():
            self._positions[position_bin(slot, len(plan)), code] += 1
            if plan[slot] >= 0:
                self._confusion[plan[slot], code] += 1
            if slot - 1 in judged:
                self._transitions[judged[slot - 1], code] += 1
        for slot in record["missing"] if self.entrant.documents else ():
            if plan[slot] >= 0:
                self._missing[plan[slot]] += 1

    @property
    def samples(self) -> dict[str, Sample]:
        return {metric.use: Sample(metric, self._totals[metric.use]) for metric in self.entrant.pipeline.metrics}

    def summary(self) -> dict[str, Any]:
        """The pipeline's part of `results.json`, but for its name and metrics."""
        labels, human = self.schema.labels, self.schema.data.counts
        asked = self._confusion.sum(1) + self._missing * self._positions.any()
        hits = {
            label: [int(self._confusion[code, code]), int(asked[code])]
            for code, label in enumerate(labels)
            if asked[code]
        }
        usage = {key: count for key, count in self._spent.items() if key != "seconds"}
        seconds, tokens = self._spent["seconds"], usage.get("kept tokens")
        return {
            "spec": self.entrant.spec,
            "human": self.entrant.is_human,
            "prompts": len(self._prompts),
            "documents": self._documents,
            "sentences": dict(self._lengths),
            "edits": self._edits,
            "label_accuracy": {label: right / planned for label, (right, planned) in hits.items()},
            "label_counts": hits,
            "seconds": seconds if seconds and not self.entrant.is_human else None,
            "usage": usage,
            "tokens_per_second": tokens / seconds if tokens and seconds else None,
            "peak_megabytes": self._peak_bytes / 1e6 if self._peak_bytes else None,
            "precisions": sorted(self._precisions),
            "timed": [{"started": started, "machine": machine} for started, machine in sorted(self._timed)],
            "labels": labels,
            "meanings": {label.name: label.description for label in self.schema.data.labels},
            "counts": {
                "confusion": self._confusion.tolist(),
                "missing": self._missing.tolist(),
                "transitions": self._transitions.tolist(),
                "positions": self._positions.tolist(),
            },
            "human_counts": {"transitions": human.transitions, "positions": human.positions},
        }
