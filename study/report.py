"""`report.html`: one offline file, rebuilt from what the run folder holds."""

import base64
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from sctg.core.store.storage import write_text
from sctg.study.agreement import rating_tables
from sctg.study.folder import RunFolder
from sctg.study.pages import render
from sctg.study.statistics import verdicts
from sctg.study.tables import tables

_FIGURES = (
    "accuracy-perplexity",
    "effect-awareness",
    "effect-discount",
    "effect-editing",
    "positions",
    "transitions",
    "confusion",
)
REPORT_FILES = ("report.html", *(f"figures/{stem}.svg" for stem in _FIGURES))
_PROMPTS_SHOWN = 20
"""With more, the page would grow with the study. `documents.jsonl` has them all."""


def write_report(folder: RunFolder) -> None:
    from sctg.study.figures import colour, draw

    results = folder.results()
    figures = []
    for stem, caption, svg in draw(results["pipelines"]):
        write_text(folder.file(f"figures/{stem}.svg"), svg)
        figures.append({"caption": caption, "data": base64.b64encode(svg.encode()).decode()})
    prompts: dict[str, dict[str, Any]] = {}
    for record in folder.documents():
        if len(prompts) < _PROMPTS_SHOWN or str(record["id"]) in prompts:
            prompt = prompts.setdefault(str(record["id"]), {"headline": record["headline"], "documents": {}})
            prompt["documents"].setdefault(record["pipeline"], list(_sentences(record)))
    labels = dict.fromkeys(label for pipeline in results["pipelines"] for label in pipeline["labels"])
    page = render(
        "report.html.jinja",
        results=results,
        tables=tables(results) + rating_tables(folder),
        figures=figures,
        prompts=prompts,
        colours={label: colour(index) for index, label in enumerate(labels)},
    )
    write_text(folder.file("report.html"), page)


def _sentences(record: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    before = {edit["index"]: edit["before"] for edit in record["edits"]}
    judged = verdicts(record)
    for index, (label, text) in enumerate(zip(record["labels"], record["sentences"], strict=True)):
        yield {
            "label": label,
            "verdict": judged[index] if judged else None,
            "parts": _changes(before.get(index, text), text),
        }


def _changes(before: str, after: str) -> list[tuple[str, str]]:
    """Runs of words, each marked `same`, `del` or `ins`."""
    old, new = before.split(), after.split()
    parts = []
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        gone, come = " ".join(old[old_start:old_end]), " ".join(new[new_start:new_end])
        parts += [("same", come)] if change == "equal" else [("del", gone), ("ins", come)]
    return [part for part in parts if part[1]]
