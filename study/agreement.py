"""People's ratings as stored in a run folder, their means, and how far raters agree."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
from statistics import fmean
from typing import Any

from attrs import Factory, field, frozen, validators

from sctg.core.store.options import build, within
from sctg.core.store.storage import digest
from sctg.study.folder import RunFolder
from sctg.study.tables import Table, number

SCALES = {"grammar": "Grammar", "flow": "Logical flow", "topicality": "Topicality"}
_ON_SCALE = validators.optional(within(1, 5))


@frozen
class Answer:
    """One rater on one document. What they skipped is `None`."""

    accuracy: tuple[int | None, ...] = field(
        default=(), validator=validators.deep_iterable(validators.optional(within(0, 1)))
    )
    grammar: int | None = field(default=None, validator=_ON_SCALE)
    flow: int | None = field(default=None, validator=_ON_SCALE)
    topicality: int | None = field(default=None, validator=_ON_SCALE)

    def marks(self, question: str) -> tuple[int | None, ...]:
        return self.accuracy if question == "accuracy" else (getattr(self, question),)


@frozen
class Item:
    text: str
    """The digest of the document that the page showed."""
    sentences: int


@frozen
class Sheet:
    """One exported page: its key, and the answers imported so far. Both go by the page's meaningless tokens."""

    rater: str
    items: dict[str, Item]
    answers: dict[str, Answer] = Factory(dict)
    made: float = 0.0
    format: int = 1


def text_key(record: Mapping[str, Any]) -> str:
    """Ratings belong to a text, so they follow it through reruns and never pass to one that has changed."""
    return digest(record["headline"], record["labels"], record["sentences"])


def read_sheet(folder: RunFolder, sheet: str) -> Sheet:
    name = f"ratings/{sheet}.json"
    return build(Sheet, folder.read(name), folder.file(name))


def current_ratings(folder: RunFolder) -> tuple[dict[str, dict[str, Answer]], dict[str, list[str]]]:
    """The answers on the run's present documents, by text and rater, and each pipeline's rated texts."""
    answers: dict[str, dict[str, Answer]] = defaultdict(dict)
    sheets = (read_sheet(folder, file.stem) for file in folder.file("ratings").glob("*.json"))
    for sheet in sorted(sheets, key=lambda sheet: sheet.made):
        for token, answer in sheet.answers.items():
            answers[sheet.items[token].text][sheet.rater] = answer
    rated: dict[str, list[str]] = defaultdict(list)
    for record in folder.documents() if answers else ():
        if (key := text_key(record)) in answers:
            rated[record["pipeline"]].append(key)
    return {key: answers[key] for keys in rated.values() for key in keys}, rated


def rating_tables(folder: RunFolder) -> list[Table]:
    answers, rated = current_ratings(folder)
    if not answers:
        return []
    questions = {"accuracy": "Label accuracy"} | SCALES

    def mean(keys: list[str], question: str) -> str:
        marks = [
            mark
            for key in keys
            for answer in answers[key].values()
            for mark in answer.marks(question)
            if mark is not None
        ]
        return f"{fmean(marks):.2f}" if marks else "–"

    rows = [[name, str(len(keys)), *(mean(keys, question) for question in questions)] for name, keys in rated.items()]
    found = [
        Table(
            "Ratings by people (accuracy 0 to 1, the rest 1 to 5)", ["pipeline", "documents", *questions.values()], rows
        )
    ]
    pairs = list(combinations(sorted({rater for by_rater in answers.values() for rater in by_rater}), 2))
    rows = [
        [" and ".join(pair), *(number(_kappa(answers, pair, question)) for question in questions)] for pair in pairs
    ]
    return found + [
        Table("Rater agreement (Cohen's kappa, quadratically weighted)", ["raters", *questions.values()], rows)
    ] * bool(pairs)


def _kappa(answers: Mapping[str, Mapping[str, Answer]], raters: tuple[str, str], question: str) -> float | None:
    from sklearn.metrics import cohen_kappa_score

    shared = [
        [by_rater[rater].marks(question) for rater in raters]
        for by_rater in answers.values()
        if set(raters) <= set(by_rater)
    ]
    marks = [pair for both in shared for pair in zip(*both, strict=False) if None not in pair]
    if len({mark for pair in marks for mark in pair}) < 2:
        return None
    return float(cohen_kappa_score(*zip(*marks, strict=True), labels=list(range(6)), weights="quadratic"))
