"""People's ratings as a run folder stores them: one sheet for each exported page."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from attrs import Factory, evolve, field, frozen, validators

from sctg.core.store.options import build, within
from sctg.core.store.storage import digest
from sctg.study.folder import RunFolder

SCALES = {"grammar": "Grammar", "flow": "Logical flow", "topicality": "Topicality"}
NO_ROLE = ""
"""What a rater picks for a sentence that plays none of the schema's roles."""

_PER_SENTENCE = ("accuracy", "roles")
_ON_SCALE = validators.optional(within(1, 5))


@frozen
class Answer:
    """One rater on one document. What they skipped is `None`."""

    accuracy: tuple[int | None, ...] = field(
        default=(), validator=validators.deep_iterable(validators.optional(within(0, 1)))
    )
    """Whether each sentence plays the planned role, which the page showed."""
    roles: tuple[str | None, ...] = ()
    """The role picked for each sentence on a blind page."""
    grammar: int | None = field(default=None, validator=_ON_SCALE)
    flow: int | None = field(default=None, validator=_ON_SCALE)
    topicality: int | None = field(default=None, validator=_ON_SCALE)
    times: dict[str, float] = Factory(dict)
    """When each mark was given, in Unix seconds, under keys such as "flow" and "accuracy.0"."""

    def marks(self, question: str) -> tuple[Any, ...]:
        return tuple(getattr(self, question)) if question in _PER_SENTENCE else (getattr(self, question),)

    def given(self) -> dict[str, Any]:
        """The marks that are not blank, under the same keys as `times`."""
        marks = {f"{name}.{index}": mark for name in _PER_SENTENCE for index, mark in enumerate(self.marks(name))}
        marks |= {scale: getattr(self, scale) for scale in SCALES}
        return {key: mark for key, mark in marks.items() if mark is not None}

    def dated(self, time: float) -> "Answer":
        """This answer, with `time` on each mark that has none."""
        return evolve(self, times={key: self.times.get(key, time) for key in self.given()})

    def merged(self, other: "Answer") -> "Answer":
        """The later of each mark of two dated answers. A blank replaces nothing, and `other` wins a tie."""
        later = {key: time for key, time in other.times.items() if time >= self.times.get(key, time)}

        def per_sentence(name: str) -> tuple[Any, ...]:
            pairs = enumerate(zip_longest(self.marks(name), other.marks(name)))
            return tuple(theirs if f"{name}.{index}" in later else mine for index, (mine, theirs) in pairs)

        scales = {scale: getattr(other if scale in later else self, scale) for scale in SCALES}
        return Answer(per_sentence("accuracy"), per_sentence("roles"), **scales, times=self.times | later)


@frozen
class Item:
    text: str
    """The digest of the document that the page showed."""
    sentences: int
    """How many it showed."""


@frozen
class Sheet:
    """One exported page: its key, and the answers imported so far. Both go by the page's meaningless tokens."""

    rater: str
    items: dict[str, Item]
    answers: dict[str, Answer] = Factory(dict)
    roles: tuple[str, ...] = ()
    """What a blind page offers. Empty if the page shows the plan."""
    made: float = 0.0
    format: int = 1


def text_key(record: Mapping[str, Any]) -> str:
    """Ratings belong to a text, so they follow it through reruns and never pass to one that has changed."""
    return digest(record["headline"], record["labels"], record["sentences"])


def written(record: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The label and text of each sentence that a page shows: all but the gaps."""
    slots = zip(record["labels"], record["sentences"] or (), strict=False)
    return [(label, text) for label, text in slots if text is not None]


def read_sheet(folder: RunFolder, name: str) -> Sheet:
    """Marks stored without a time count as old as their page."""
    file = f"ratings/{name}.json"
    sheet = build(Sheet, folder.read(file), folder.file(file))
    return evolve(sheet, answers={token: answer.dated(sheet.made) for token, answer in sheet.answers.items()})
