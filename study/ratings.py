"""The paper's human evaluation: shuffled pages that name no pipeline go out, and raters' files come back in."""

import random
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, frozen

from sctg.core.errors import InputError, unknown
from sctg.core.store.files import read_json
from sctg.core.store.options import build
from sctg.core.store.storage import FORMAT, check_format, write_text
from sctg.study.agreement import rated_texts, raters_of
from sctg.study.folder import RunFolder
from sctg.study.pages import render
from sctg.study.report import write_report
from sctg.study.sheets import NO_ROLE, SCALES, Answer, Item, Sheet, read_sheet, text_key, written


@frozen
class _Saved:
    """What a rating page saves."""

    format: int
    sheet: str
    answers: dict[str, Answer]


def export_pages(
    run: Path | str,
    raters: Sequence[str],
    out: Path | str | None = None,
    limit: int | None = None,
    *,
    blind: bool = False,
) -> list[Path]:
    """Write a page per rater, over the documents of the first `limit` prompts. Equal documents are rated once.

    A page shows each sentence's planned role and asks whether the sentence plays it. A `blind` page does not hold the
    plan, and has the rater pick each role from the schema's list.
    """
    folder = RunFolder(Path(run))
    schema_of = {pipeline["name"]: tuple(pipeline["meanings"].items()) for pipeline in folder.results()["pipelines"]}
    schemas = list(dict.fromkeys(schema_of.values()))
    roles = tuple(dict.fromkeys(name for schema in schemas for name, _ in schema)) if blind else ()
    pages = _page_paths(raters, Path(out) if out else folder.file("rating-pages"))
    with folder.locked():
        documents: dict[str, dict[str, Any]] = {
            text_key(record): _shown(record, blind) | {"schema": schemas.index(schema_of[record["pipeline"]])}
            for record in _records_to_rate(folder, limit)
        }
        for rater, page in pages.items():
            name = secrets.token_hex(8)
            order = {secrets.token_hex(8): key for key in random.SystemRandom().sample(list(documents), len(documents))}
            items = {token: Item(key, len(documents[key]["sentences"])) for token, key in order.items()}
            folder.write(f"ratings/{name}.json", asdict(Sheet(rater, items, roles=roles, made=time.time())))
            data = {
                "format": FORMAT,
                "sheet": name,
                "rater": rater,
                "blind": blind,
                "noRole": NO_ROLE,
                "scales": list(SCALES.items()),
                "schemas": schemas,
                "documents": [{"token": token, **documents[key]} for token, key in order.items()],
            }
            write_text(page, render("rating.html.jinja", data=data))
    return list(pages.values())


def _page_paths(raters: Sequence[str], out: Path) -> dict[str, Path]:
    pages = {rater: out / f"{rater}.html" for rater in raters}
    if len({rater.casefold() for rater in pages}) < len(pages):
        raise InputError("--rater: two names differ only in case, so on some systems they would share one page")
    for rater, page in pages.items():
        if not re.fullmatch(r"\w[\w .-]{0,60}", rater):
            raise InputError(f"--rater {rater!r}: a name takes letters, digits, spaces, dots and hyphens")
        if page.exists() or page.is_symlink():
            raise InputError(f"{page} exists. Give another --out for a second round")
    return pages


def _records_to_rate(folder: RunFolder, limit: int | None) -> list[dict[str, Any]]:
    prompts: set[str] = set()
    records = []
    for record in folder.documents():
        if written(record) and (limit is None or len(prompts) < limit or str(record["id"]) in prompts):
            prompts.add(str(record["id"]))
            records.append({key: record[key] for key in ("pipeline", "headline", "labels", "sentences")})
    if not records:
        raise InputError(f"{folder.path} has no documents to rate")
    return records


def _shown(record: Mapping[str, Any], blind: bool) -> dict[str, Any]:
    """All of a document's text that a page holds."""
    labels, sentences = zip(*written(record), strict=True)
    return {"headline": record["headline"], "sentences": sentences} | ({} if blind else {"labels": labels})


def import_ratings(run: Path | str, files: Sequence[Path | str]) -> dict[str, Any]:
    """Store the answers and rebuild the report.

    An answer that the rater gave later replaces an earlier one, in whatever order the files come. A blank never does.
    If any file is refused, nothing is stored.
    """
    folder = RunFolder(Path(run))
    folder.results()
    with folder.locked():
        sheets: dict[str, Sheet] = {}
        for path in map(Path, files):
            saved = _read_saved(folder, path)
            sheet = sheets.get(saved.sheet) or read_sheet(folder, saved.sheet)
            undated = max(path.stat().st_mtime, sheet.made)  # the pages of sctg 0.2.0 and earlier save no times
            answers = dict(sheet.answers)
            for token, answer in saved.answers.items():
                _check_answer(sheet, token, answer, f"{path}: answers.{token}")
                answers[token] = answers.get(token, Answer()).merged(answer.dated(undated))
            sheets[saved.sheet] = evolve(sheet, answers=answers)
        for name, sheet in sheets.items():
            folder.write(f"ratings/{name}.json", asdict(sheet))
        write_report(folder)
        texts = rated_texts(folder)
    return {"documents": len(texts), "raters": raters_of(texts)}


def _read_saved(folder: RunFolder, path: Path) -> _Saved:
    raw = read_json(path)
    check_format(raw.get("format"), path)
    saved = build(_Saved, raw, path)
    if not (saved.sheet.isalnum() and folder.file(f"ratings/{saved.sheet}.json").exists()):
        raise InputError(f"{path}: its page was not exported from {folder.path}")
    return saved


def _check_answer(sheet: Sheet, token: str, answer: Answer, where: str) -> None:
    asked, not_asked = (answer.roles, answer.accuracy) if sheet.roles else (answer.accuracy, answer.roles)
    if token not in sheet.items or len(asked) != sheet.items[token].sentences or not_asked:
        raise InputError(f"{where}: does not match a document on that page")
    for role in answer.roles:
        if role is not None and role not in (NO_ROLE, *sheet.roles):
            raise InputError(f"{where}: {unknown('role', role, sheet.roles)}")
