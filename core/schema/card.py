"""A schema folder's README, written from the headers of its weights."""

from collections.abc import Iterator, Mapping
from typing import Any

from sctg.core.schema.schema import Schema
from sctg.core.store.storage import write_text
from sctg.core.store.weights import read_about

_MARK = "<!-- sctg rewrites everything below this line after each training. -->"


def write_card(schema: Schema) -> None:
    """Whatever the user wrote above the mark stays."""
    path = schema.file("README.md")
    own = path.read_text(encoding="utf-8").partition(_MARK)[0].rstrip() if path.exists() else f"# {schema.name}"
    write_text(path, f"{own}\n\n{_MARK}\n\n{card(schema)}")


def card(schema: Schema) -> str:
    data = schema.data
    lines = [line for text in (data.description, data.credit) if text for line in (text, "")]
    rows = [[label.name, "yes" if label.steerable else "no", label.description] for label in data.labels]
    lines += _table(["Label", "Steerable", "Meaning"], rows)
    for path in sorted(schema.folder.rglob("*.safetensors")):
        name = path.relative_to(schema.folder).as_posix()
        lines += [f"## {name}", "", *describe(read_about(schema.file(name)).get("figures") or {})]
    return "\n".join(lines).rstrip() + "\n"


def describe(figures: Mapping[str, Any]) -> Iterator[str]:
    """A trainer's figures, as Markdown."""
    splits = {split: found for split, found in figures.items() if isinstance(found, dict) and "text alone" in found}
    for name, value in figures.items():
        if name not in splits:
            yield from (f"{name}: {round(value, 2) if isinstance(value, float) else value}", "")
    columns = {
        f"{split}, {key}": found[key]
        for split, found in splits.items()
        for key in found
        if key.endswith(("alone", "given"))
    }
    if columns:
        rows = [[kind, *(f"{found[kind]:.3f}" for found in columns.values())] for kind in ("micro", "macro")]
        labels = next(iter(columns.values()))["labels"]
        rows += [[label, *(f"{found['labels'][label]:.2f}" for found in columns.values())] for label in labels]
        yield from _table(["F1", *columns], rows)
    for split, found in splits.items():
        if "heads" in found:
            rows = [
                [offset, *(f"{pair[key]['micro']:.3f} / {pair[key]['macro']:.3f}" for key in ("head", "labels only"))]
                for offset, pair in found["heads"].items()
            ]
            yield from _table([f"Head ({split})", "micro / macro F1", "from the labels alone"], rows)


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)] + [""]
