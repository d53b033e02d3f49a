"""A new schema's labels, and what to warn about in its corpus."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from sctg.core.data.documents import ANY, Document
from sctg.core.data.tables import name_key, read_table
from sctg.core.errors import InputError, unknown
from sctg.core.schema.schema import Label
from sctg.core.store.files import parse_json, read_lines
from sctg.core.store.options import build
from sctg.core.text.clean import tidy

_COLUMNS = {"label": "name", "meaning": "description", "definition": "description", "example": "examples"} | {
    name: name for name in ("name", "description", "steerable", "aliases", "instruction", "examples", "openings")
}
_TRUTH = dict.fromkeys(("", "yes", "true", "1"), True) | dict.fromkeys(("no", "false", "0"), False)
_RARE = 50
_MOST_LABELS = 200


def choose_labels(documents: Sequence[Document], file: Path | None, unsteerable: Sequence[str]) -> tuple[Label, ...]:
    """The labels of a file, or else those of the documents, each under its commonest spelling."""
    if file is not None:
        labels = tuple(map(_tidied, _read_labels(file)))
    else:
        counts = Counter(label for document in documents for label in document.labels if label != ANY)
        spellings = {name_key(label): label for label, _ in reversed(counts.most_common())}
        names = dict.fromkeys(spellings[name_key(label)] for label in counts)
        labels = build(tuple[Label, ...], [{"name": name} for name in names], documents[0].place)
    known = {name_key(label.name): label.name for label in labels}
    for name in unsteerable:
        if name_key(name) not in known:
            raise InputError(f"--unsteerable: {unknown('label', name, known.values())}")
    dropped = set(map(name_key, unsteerable))
    labels = tuple(evolve(label, steerable=False) if name_key(label.name) in dropped else label for label in labels)
    if sum(label.steerable for label in labels) < 2 or len(labels) > _MOST_LABELS:
        where = file or documents[0].place
        raise InputError(
            f"{where}: found {len(labels)} labels; a schema takes 2 to {_MOST_LABELS}, 2 of them steerable"
        )
    return labels


def _tidied(label: Label) -> Label:
    texts: dict[str, Any] = {name: tidy(getattr(label, name)) for name in ("name", "description", "instruction")}
    return evolve(label, **texts, examples=tuple(filter(None, map(tidy, label.examples))))


def undescribed(labels: Sequence[Label]) -> list[str]:
    """The steerable labels of which a chat model could be told nothing but the name."""
    return [label.name for label in labels if label.steerable and not (label.description or label.instruction)]


def _read_labels(path: Path) -> tuple[Label, ...]:
    if path.suffix.lower() == ".json":
        return build(tuple[Label, ...], parse_json("".join(read_lines(path)), path), path)
    labels = []
    for place, row in read_table(path, _COLUMNS):
        cells: dict[str, Any] = {name: row[name] for name in set(_COLUMNS.values()).intersection(row)}
        cells["steerable"] = _TRUTH.get(row.get("steerable", "").lower(), row.get("steerable"))
        cells["aliases"] = Document(labels=row.get("aliases", "")).labels
        cells |= {name: row.get(name, "").splitlines() for name in ("examples", "openings")}
        labels.append(build(Label, cells, place))
    return tuple(labels)


def corpus_warnings(
    labels: Sequence[Label], splits: Mapping[str, Sequence[Document]], check_sizes: bool
) -> Iterator[str]:
    """Rare labels, and held-out documents that mostly repeat training ones."""
    counts = Counter(label for document in splits["training"] for label in document.labels)
    for label in labels:
        if check_sizes and counts[label.name] < _RARE:
            yield f"the label {label.name!r} has only {counts[label.name]} training sentences, so expect weak control"
    seen = {name_key(text) for document in splits["training"] for text in document.texts}
    for split, documents in splits.items():
        leaks = [
            item for item in documents if 2 * sum(name_key(text) in seen for text in item.texts) >= len(item.texts)
        ]
        if leaks and split != "training":
            yield f"{len(leaks)} {split} documents repeat training text and flatter F1, first {leaks[0].place}"
