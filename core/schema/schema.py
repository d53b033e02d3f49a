"""A schema: a folder with labels, label counts, a recommended pipeline and small weights."""

import shlex
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.resources import files
from pathlib import Path, PureWindowsPath
from typing import Any

from attrs import Factory, asdict, evolve, field, frozen

from sctg.core.data.documents import ANY, Document
from sctg.core.data.tables import name_key
from sctg.core.errors import InputError, unknown
from sctg.core.schema.counts import POSITION_BINS, LabelCounts
from sctg.core.store.files import read_json
from sctg.core.store.hub import model_key
from sctg.core.store.options import build
from sctg.core.store.storage import FORMAT, check_format, inside, write_json
from sctg.core.text.flaws import Junk

DEFAULT_SCHEMA = "van-dijk"
SCHEMA_FILE = "schema.json"


@frozen
class Label:
    name: str = field()
    description: str = ""
    aliases: tuple[str, ...] = ()
    steerable: bool = True
    instruction: str = ""
    """What the `instruct` layout asks for, as an order. By default it gives the description."""
    examples: tuple[str, ...] = ()
    """Sentences that play this role."""
    example_headline: str = ""
    """What the first example is about. Give each label another topic, or a small model takes it up."""
    openings: tuple[str, ...] = ()
    """Words that such sentences start with, for `instruct` to start them with. An empty one leaves the model free."""

    @name.validator
    def _check(self, attribute: Any, name: str) -> None:
        if name_key(name) in ("", ANY) or set(name) & set(",;|\n"):
            raise ValueError(f"the label {name!r} cannot stand in a plan: it is empty, is '*' or holds one of , ; |")


def _counts_from_order(labels: tuple[Label, ...]) -> LabelCounts:
    order = [index for index, label in enumerate(labels) if label.steerable]
    if not order:
        raise ValueError("a schema needs a steerable label")
    return LabelCounts.in_order(order, len(labels))


@frozen
class SchemaData:
    """The contents of `schema.json`."""

    name: str
    labels: tuple[Label, ...]
    counts: LabelCounts = Factory(lambda self: _counts_from_order(self.labels), takes_self=True)
    """By default, the order of the labels is taken for the usual one."""
    description: str = ""
    credit: str = ""
    pipeline: dict[str, Any] = field(factory=dict)
    """The spec that `{}` stands for."""
    defaults: dict[str, dict[str, Any]] = field(factory=dict)
    """Options by plugin name, as tuned for this schema."""
    chat_defaults: dict[str, dict[str, Any]] = field(factory=dict)
    """The same under a chat layout."""
    genre: str = ""
    """What a chat model is asked to write, such as `news article`. By default, the schema's name."""
    banned: str = "|©•►■<>{}^_*#\\@~=[]…"
    """Characters that no generated sentence holds."""
    junk: tuple[str, ...] = ("...", "click here", "all rights reserved", "Advertisement", "ADVERTISEMENT")
    """Phrases that mark a sentence as something other than prose: see `Junk`."""
    format: int = FORMAT

    def __attrs_post_init__(self) -> None:
        keys = [key for label in self.labels for key in {name_key(name) for name in (label.name, *label.aliases)}]
        if len(set(keys)) < len(keys):
            raise ValueError(f"two labels share the name or alias {max(keys, key=keys.count)!r}")
        rows = [self.counts.starts, *self.counts.transitions, *self.counts.positions]
        if [len(row) for row in rows] != [len(self.labels)] * (1 + len(self.labels) + POSITION_BINS):
            raise ValueError("the counts do not fit the labels. Changing the labels takes a new schema")
        model = self.pipeline.get("model")
        if isinstance(model, dict) and model.get("server") is not None:
            raise ValueError("a schema cannot choose a server. Name it in your own spec")
        without_primer = {**model, "primer": None} if isinstance(model, dict) else model
        for text in strings_in([{**self.pipeline, "model": without_primer}, self.defaults, self.chat_defaults]):
            if PureWindowsPath(text).anchor or ".." in PureWindowsPath(text).parts or text.startswith("~"):
                raise ValueError(f"{text!r} points outside the schema folder")


def strings_in(data: Any) -> Iterator[str]:
    """Every string among the values of JSON data."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping | list | tuple):
        for child in data.values() if isinstance(data, Mapping) else data:
            yield from strings_in(child)


def built_in_schemas() -> dict[str, Path]:
    root = Path(str(files("sctg.schemas")))
    return {file.parent.name: file.parent for file in sorted(root.glob(f"*/{SCHEMA_FILE}"))}


@frozen(slots=False)
class Schema:
    folder: Path
    reference: str
    """What a spec says to name it: a built-in's name, or the folder."""
    data: SchemaData

    @classmethod
    def load(cls, name: str | Path = DEFAULT_SCHEMA, base: Path = Path()) -> "Schema":
        """A built-in schema by name, or a folder relative to `base`."""
        built_in, folder = built_in_schemas(), (base / name).resolve()
        is_folder = (folder / SCHEMA_FILE).is_file()
        if name in built_in:
            if is_folder and folder != built_in[name].resolve():
                raise InputError(f"schema {name!r} is both built in and a folder here. For the folder, say ./{name}")
            folder = built_in[name]
        elif not is_folder:
            raise InputError(f"{unknown('schema', str(name), built_in)}, or a folder that holds {SCHEMA_FILE}")
        path = inside(folder, SCHEMA_FILE)
        raw = read_json(path)
        check_format(raw.get("format", FORMAT), path)
        return cls(folder, str(name if name in built_in else folder), build(SchemaData, raw, path))

    def save(self) -> None:
        write_json(self.file(SCHEMA_FILE), {"format": FORMAT} | asdict(self.data))

    @property
    def name(self) -> str:
        return self.data.name

    @property
    def genre(self) -> str:
        return self.data.genre or self.name.replace("-", " ")

    @cached_property
    def junk(self) -> Junk:
        return Junk(self.data.banned, self.data.junk)

    @cached_property
    def labels(self) -> list[str]:
        return [label.name for label in self.data.labels]

    @cached_property
    def steerable(self) -> list[str]:
        return [label.name for label in self.data.labels if label.steerable]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {name_key(name): label.name for label in self.data.labels for name in (label.name, *label.aliases)}

    def label(self, name: str) -> Label:
        return self.data.labels[self.labels.index(name)]

    def codes(self, labels: tuple[str, ...] | list[str]) -> list[int]:
        """Each label's index, and −1 for `*`."""
        return [-1 if label == ANY else self.labels.index(label) for label in labels]

    def spell(self, document: Document) -> Document:
        """The document with its labels as the schema spells them."""
        labels = []
        for number, label in enumerate(document.labels, 1):
            if label != ANY and name_key(label) not in self._spellings:
                raise InputError(f"{document.place}: label {number}: {unknown('label', label, self.labels)}")
            labels.append(self._spellings.get(name_key(label), ANY))
        return evolve(document, labels=labels)

    def only_steerable(self, document: Document, limit: int | None = None) -> Document:
        """Leave out each unsteerable label together with its sentence, then keep the first `limit`."""
        if not document.labels:
            return evolve(document, sentences=document.sentences[:limit])
        kept = [index for index, label in enumerate(document.labels) if label in (ANY, *self.steerable)][:limit]
        sentences = [document.sentences[index] for index in kept] if document.sentences else []
        return evolve(document, labels=[document.labels[index] for index in kept], sentences=sentences)

    def file(self, name: str, model: str | None = None) -> Path:
        """Where the folder keeps a file, or the file of that name for one language model."""
        return inside(self.folder, name if model is None else f"models/{model_key(model)}/{name}")

    def trained(self, path: Path, trainer: str, *options: str) -> Path:
        """`path`, or else an error with the command that trains it."""
        if not path.is_file():
            is_copy = self.reference in built_in_schemas()
            command = ["sctg", "train", trainer, "--schema", self.reference, *options, "--train", "TRAIN.jsonl"]
            command += ["--out", f"my-{self.name}"] * is_copy
            then = f", then use the schema ./my-{self.name}" if is_copy else ""
            missing = path.relative_to(self.folder)
            others = [other.parent.name.replace("--", "/") for other in self.folder.glob(f"models/*/{path.name}")]
            then += f". It has one for {', '.join(sorted(others))}" if others else ""
            raise InputError(f"schema {self.name!r} has no {missing}. Train it with `{shlex.join(command)}`{then}")
        return path
