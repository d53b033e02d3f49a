"""From the tasks of any annotation tool to documents, with a notice of each choice made on the way."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import field, frozen
from attrs.validators import deep_iterable, instance_of

from sctg.core.data.documents import ANY, Document
from sctg.core.data.records import DOCUMENT_KEYS, FIELDS, from_record
from sctg.core.data.spans import Span, coverage, located, sentence_bounds
from sctg.core.data.tables import name_key
from sctg.core.errors import InputError
from sctg.core.terminal import notice

_REJECTED = "rejected or skipped annotations, left out"
_SEVERAL = "texts with several annotations, which vote on each sentence"
_DISPUTED = "sentences on which annotators differ, given the commonest label (in a tie, the first annotator's)"
_OVERLAPS = "sentences with several labels, given the one that covers most (in a tie, the first)"
_UNLABELLED = f"sentences with no label, kept as {ANY!r}"
_UNTOUCHED = "documents with no label at all"
_UNUSED = "labels on whole texts, unused as there are spans"


@frozen
class Task:
    """One annotator's work on one text."""

    place: str
    text: str = field(validator=instance_of(str))
    fields: Mapping[str, Any]
    """The id, and what the user imported along with the text."""
    spans: Sequence[Span] = ()
    choices: Sequence[str] = field(default=(), validator=deep_iterable(instance_of(str)))
    """Labels on the text as a whole, where each task is one sentence."""
    rejected: bool = False

    @property
    def document(self) -> Any:
        """The document that this sentence belongs to."""
        return next((value for key, value in self.fields.items() if name_key(key) in DOCUMENT_KEYS), None)


def task_documents(tasks: Sequence[Task], source: Path, annotated_only: bool) -> list[Document]:
    """Join the annotations of each text, and label its sentences."""
    tally: Counter[str] = Counter({_REJECTED: sum(task.rejected for task in tasks)})
    texts: defaultdict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        if not task.rejected:
            texts[repr((task.fields.get("id"), task.document, task.text))].append(task)
    tally[_SEVERAL] = sum(sum(bool(task.spans or task.choices) for task in group) > 1 for group in texts.values())
    if any(task.choices for task in tasks) and not any(task.spans for task in tasks):
        documents = _from_choices(list(texts.values()), tally)
    else:
        tally[_UNUSED] = sum(len(task.choices) for task in tasks)
        documents = [_from_spans(group, tally) for group in texts.values()]
    annotated = [document for document in documents if document.labels]
    if annotated_only and annotated:
        tally[f"{_UNTOUCHED}, left out"] = len(documents) - len(annotated)
        documents = annotated
    else:
        tally[f"{_UNTOUCHED}, kept"] = len(documents) - len(annotated)
    for what, count in tally.items():
        if count:
            notice(f"{source}: {what}: {count:,}")
    return documents


def _from_spans(annotations: Sequence[Task], tally: Counter[str]) -> Document:
    first = annotations[0]
    layers = [[located(span, task.text, task.place) for span in task.spans] for task in annotations]
    bounds = sentence_bounds(first.text, [span for layer in layers for span in layer])
    labels = [_vote([coverage(start, end, layer) for layer in layers], tally) for start, end in bounds]
    return _document(first.fields, [first.text[start:end] for start, end in bounds], labels, first.place, tally)


def _from_choices(texts: Sequence[Sequence[Task]], tally: Counter[str]) -> list[Document]:
    """Each text is a sentence. They stand in the order of their ids, which tools give out as they import."""
    if all(isinstance(annotations[0].fields.get("id"), int) for annotations in texts):
        texts = sorted(texts, key=lambda annotations: annotations[0].fields["id"])
    grouped: defaultdict[str, list[Sequence[Task]]] = defaultdict(list)
    for annotations in texts:
        if annotations[0].document in (None, ""):
            raise InputError(
                f"{annotations[0].place}: the labels are on whole texts. Label spans, or else import a sentence per "
                'task with a "doc_id" field that tells documents apart'
            )
        grouped[str(annotations[0].document)].append(annotations)
    documents = []
    for sentences in grouped.values():
        first = sentences[0][0]
        fields = {key: value for key, value in first.fields.items() if name_key(key) not in DOCUMENT_KEYS}
        labels = [_vote([Counter(task.choices) for task in annotations], tally) for annotations in sentences]
        written = [annotations[0].text for annotations in sentences]
        documents.append(_document(fields | {"id": first.document}, written, labels, first.place, tally))
    return documents


def _vote(annotations: Sequence[Counter[str]], tally: Counter[str]) -> str:
    """A sentence's label, from how much of it each annotator gave to each label."""
    votes = Counter(covered.most_common(1)[0][0] for covered in annotations if covered)
    tally[_OVERLAPS] += any(len(covered) > 1 for covered in annotations)
    tally[_DISPUTED] += len(votes) > 1
    return votes.most_common(1)[0][0] if votes else ANY


def _document(
    fields: Mapping[str, Any], sentences: list[str], labels: list[str], place: str, tally: Counter[str]
) -> Document:
    if set(labels) <= {ANY}:
        labels = []
    tally[_UNLABELLED] += labels.count(ANY)
    record = {key: value for key, value in fields.items() if FIELDS.get(name_key(key)) not in ("labels", "sentences")}
    keys = {name_key(key): key for key in record}
    if "title" in keys and "headline" not in keys:
        record["headline"] = record.pop(keys["title"])
    return from_record(record | {"sentences": sentences, "labels": labels}, place)
