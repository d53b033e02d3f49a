"""The report's tables of people's ratings: their means, and how far raters agree."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from attrs import frozen

from sctg.core.data.documents import ANY
from sctg.study.folder import RunFolder
from sctg.study.sheets import SCALES, Answer, read_sheet, text_key, written
from sctg.study.tables import Table, number

_QUESTIONS = {"accuracy": "Label accuracy", "roles": "Label accuracy, blind"} | SCALES


@frozen
class Rated:
    """A text of the run, and each rater's latest marks on it."""

    labels: list[str]
    """The planned label of each sentence that the raters saw."""
    gaps: int
    answers: dict[str, Answer]
    pipelines: list[str]
    """Who wrote it, with an entry for each time."""

    def scores(self, question: str) -> list[int]:
        """Every rater's marks. A role picked blind scores 1 if it is the planned one."""
        marks = [pair for answer in self.answers.values() for pair in enumerate(answer.marks(question))]
        if question != "roles":
            return [mark for _, mark in marks if mark is not None]
        return [role == self.labels[index] for index, role in marks if role is not None and self.labels[index] != ANY]


def rated_texts(folder: RunFolder) -> list[Rated]:
    """The run's present texts that somebody has rated, over all rounds of pages."""
    answers: dict[str, dict[str, Answer]] = defaultdict(dict)
    sheets = (read_sheet(folder, file.stem) for file in folder.file("ratings").glob("*.json"))
    for sheet in sorted(sheets, key=lambda sheet: sheet.made):
        for token, answer in sheet.answers.items():
            if answer.given():
                by_rater = answers[sheet.items[token].text]
                by_rater[sheet.rater] = by_rater.get(sheet.rater, Answer()).merged(answer)
    texts: dict[str, Rated] = {}
    for record in folder.documents() if answers else ():
        if (key := text_key(record)) in answers:
            labels = [label for label, _ in written(record)]
            text = texts.setdefault(key, Rated(labels, record["sentences"].count(None), answers[key], []))
            text.pipelines.append(record["pipeline"])
    return list(texts.values())


def raters_of(texts: Iterable[Rated]) -> list[str]:
    return sorted({rater for text in texts for rater in text.answers})


def rating_tables(folder: RunFolder) -> list[Table]:
    texts = rated_texts(folder)
    if not texts:
        return []
    questions = {key: title for key, title in _QUESTIONS.items() if any(text.scores(key) for text in texts)}
    means = _means(texts, [pipeline["name"] for pipeline in folder.results()["pipelines"]], questions)
    return [means, _agreement(texts, questions)] if len(raters_of(texts)) > 1 else [means]


def _means(texts: Sequence[Rated], pipelines: Sequence[str], questions: Mapping[str, str]) -> Table:
    has_gaps = any(text.gaps for text in texts)
    rows = []
    for name in pipelines:
        if documents := [text for text in texts for writer in text.pipelines if writer == name]:
            scores = [[score for text in documents for score in text.scores(question)] for question in questions]
            means = [f"{fmean(marks):.2f}" if marks else "–" for marks in scores]
            gaps = [str(sum(text.gaps for text in documents))] if has_gaps else []
            rows.append([name, str(len(documents)), *means, *gaps])
    header = ["pipeline", "documents", *questions.values(), *(["gaps, not rated"] if has_gaps else [])]
    return Table("Ratings by people (accuracy 0 to 1, the rest 1 to 5)", header, rows)


def _agreement(texts: Sequence[Rated], questions: Mapping[str, str]) -> Table:
    rows = []
    for first, second in combinations(raters_of(texts), 2):
        shared = [(text.answers[first], text.answers[second]) for text in texts if {first, second} <= set(text.answers)]
        kappas = [number(_kappa(shared, question)) for question in questions]
        rows.append([f"{first} and {second}", str(len(shared)), *kappas])
    titles = ["Role picked, blind" if key == "roles" else title for key, title in questions.items()]
    title = "Rater agreement (Cohen's kappa, quadratically weighted on the 1 to 5 scales)"
    return Table(title, ["raters", "documents", *titles], rows)


def _kappa(shared: Sequence[tuple[Answer, Answer]], question: str) -> float | None:
    from sklearn.metrics import cohen_kappa_score

    pairs = [
        pair
        for first, second in shared
        for pair in zip(first.marks(question), second.marks(question), strict=False)
        if None not in pair
    ]
    if len({mark for pair in pairs for mark in pair}) < 2:
        return None
    weighting: dict[str, Any] = {"labels": [1, 2, 3, 4, 5], "weights": "quadratic"} if question in SCALES else {}
    return float(cohen_kappa_score(*zip(*pairs, strict=True), **weighting))
