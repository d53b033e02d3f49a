"""A schema folder's README, written from the headers of its weights."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from sctg.core.schema.schema import Schema
from sctg.core.store.storage import write_text
from sctg.core.store.weights import read_about

_MARK = "<!-- sctg rewrites everything below this line after each training. -->"
CORPUS_FOLDER = "corpus"
"""Where a schema keeps the training documents that a model wrote or labelled."""
_PURPOSES = {
    "adapter": "A LoRA adapter that tunes the language model to this kind of text.",
    "discriminator": "Steers `dpc`, `hsc` and `best-of`, by reading the text so far.",
    "infiller": "A LoRA adapter that rewrites masked words to suit a label, for the `mice` editor.",
    "judge": "Gives the labels that the label metrics count. It takes no part in writing.",
    "labeller": "Labels finished documents for `sctg label`, reading both ways. It never judges.",
    "prompt": "A LoRA adapter that follows labels written in the prompt, for the `prompt` generator.",
}
_CORPORA = {
    "written": "model-written documents, each sentence under the label that the model was asked for",
    "labelled": "model-labelled documents. Their text is the `--unlabelled` text, so check its licence before sharing",
}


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
    weights = [path.relative_to(schema.folder).as_posix() for path in sorted(schema.folder.rglob("*.safetensors"))]
    if not weights:
        lines += ["Nothing is trained: a chat model writes from the labels' descriptions, and there is no judge.", ""]
    for kind, what in _CORPORA.items():
        if (path := schema.file(name := f"{CORPUS_FOLDER}/{kind}.jsonl")).is_file():
            lines += [f"`{name}` holds {len(path.read_bytes().splitlines())} {what}.", ""]
    for name in weights:
        about = read_about(schema.file(name))
        lines += [f"## {name}", "", *_introduce(name, about), *describe(about.get("figures") or {})]
    return "\n".join(lines).rstrip() + "\n"


def _introduce(name: str, about: Mapping[str, Any]) -> list[str]:
    """What a file of weights is for, what it rests on, and how far to trust it."""
    kind, *variant = PurePosixPath(name).stem.split("-")
    figures, parts = about.get("figures") or {}, [_PURPOSES.get(kind, "A plugin's weights.")]
    if own := [part for part in variant if part != "adapted"]:
        parts = [f"The `{own[0]}` variant of the {kind}, which a spec or a plugin asks for by name."]
    if model := about.get("backbone") or about.get("model"):
        parts.append(f"It works on {model}{', with the adapter' * ('adapted' in variant)}.")
    if about.get("human_labels") is False:
        parts.append("It learned from no human labels.")
        if kind == "judge" and not figures.get("test"):
            parts.append("It is **unvalidated** until `--test` measures it on documents that people labelled.")
    if not figures:
        parts.append("It has no held-out score of its own.")
    return [" ".join(parts), ""]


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
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells)] + [""]
