"""The paper's human evaluation: blind, shuffled pages out, and raters' files back in."""

import random
import re
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, frozen

from sctg.core.errors import InputError
from sctg.core.store.files import read_json
from sctg.core.store.options import build
from sctg.core.store.storage import FORMAT, check_format, write_text
from sctg.study.agreement import SCALES, Answer, Item, Sheet, current_ratings, read_sheet, text_key
from sctg.study.folder import RunFolder
from sctg.study.pages import render
from sctg.study.report import write_report


@frozen
class _Saved:
    """What a rating page saves."""

    format: int
    sheet: str
    answers: dict[str, Answer]


def export_pages(
    run: Path | str, raters: Sequence[str], out: Path | str | None = None, limit: int | None = None
) -> list[Path]:
    """Write a page per rater, over the documents of the first `limit` prompts. Equal documents are rated once."""
    folder = RunFolder(Path(run))
    results = folder.results()
    pages = {rater: (Path(out) if out else folder.file("rating-pages")) / f"{rater}.html" for rater in raters}
    for rater, page in pages.items():
        if not re.fullmatch(r"\w[\w .-]{0,60}", rater):
            raise InputError(f"--rater {rater!r}: a name takes letters, digits, spaces, dots and hyphens")
        if page.exists():
            raise InputError(f"{page} exists. Give another --out for a second round")
    meanings = {label: meaning for pipeline in results["pipelines"] for label, meaning in pipeline["meanings"].items()}
    with folder.locked():
        prompts: set[str] = set()
        records = {}
        for record in folder.documents():
            if record["sentences"] and (limit is None or len(prompts) < limit or str(record["id"]) in prompts):
                prompts.add(str(record["id"]))
                records[text_key(record)] = {key: record[key] for key in ("headline", "labels", "sentences")}
        if not records:
            raise InputError(f"{folder.path} has no documents to rate")
        for rater, page in pages.items():
            order = {secrets.token_hex(8): key for key in random.SystemRandom().sample(list(records), len(records))}
            name = secrets.token_hex(8)
            items = {token: Item(key, len(records[key]["sentences"])) for token, key in order.items()}
            folder.write(f"ratings/{name}.json", asdict(Sheet(rater, items, made=time.time())))
            documents = [{"token": token, **records[key]} for token, key in order.items()]
            data = {
                "format": FORMAT,
                "sheet": name,
                "rater": rater,
                "scales": list(SCALES.items()),
                "meanings": meanings,
                "documents": documents,
            }
            write_text(page, render("rating.html.jinja", data=data))
    return list(pages.values())


def import_ratings(run: Path | str, files: Sequence[Path | str]) -> dict[str, Any]:
    """Store the answers and rebuild the report. A later answer replaces an earlier one; a blank never does."""
    folder = RunFolder(Path(run))
    folder.results()
    with folder.locked():
        sheets: dict[str, Sheet] = {}
        for path in map(Path, files):
            raw = read_json(path)
            check_format(raw.get("format"), path)
            saved = build(_Saved, raw, path)
            if not (saved.sheet.isalnum() and folder.file(f"ratings/{saved.sheet}.json").exists()):
                raise InputError(f"{path}: its page was not exported from {folder.path}")
            sheet = sheets.get(saved.sheet) or read_sheet(folder, saved.sheet)
            answers = dict(sheet.answers)
            for token, answer in saved.answers.items():
                if token not in sheet.items or len(answer.accuracy) != sheet.items[token].sentences:
                    raise InputError(f"{path}: answers.{token}: does not match a document on that page")
                answers[token] = _laid_over(answers.get(token, answer), answer)
            sheets[saved.sheet] = evolve(sheet, answers=answers)
        for name, sheet in sheets.items():
            folder.write(f"ratings/{name}.json", asdict(sheet))
        write_report(folder)
        found, _ = current_ratings(folder)
    return {"documents": len(found), "raters": sorted({rater for by_rater in found.values() for rater in by_rater})}


def _laid_over(old: Answer, new: Answer) -> Answer:
    accuracy = tuple(before if now is None else now for before, now in zip(old.accuracy, new.accuracy, strict=True))
    return Answer(accuracy, **{scale: getattr(new, scale) or getattr(old, scale) for scale in SCALES})
