"""A folder as a corpus."""

import re
from pathlib import Path

from sctg.core.terminal import notice

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".md", ".markdown", ".ann")
_ABOUT_THE_FOLDER = ("readme", "license", "licence", "changelog")


def corpus_files(folder: Path) -> list[Path]:
    """The files to read, at any depth, with `2` before `10`. A notice names those that are left out."""
    files, left_out = [], []
    for file in sorted(folder.rglob("*"), key=_natural_order):
        is_hidden = any(part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts)
        is_brat_text = file.suffix == ".txt" and file.with_suffix(".ann").exists()  # read along with its .ann
        if is_hidden or is_brat_text or (file.is_dir() and not file.is_symlink()):
            continue
        is_corpus = file.suffix.lower() in _SUFFIXES and file.stem.lower() not in _ABOUT_THE_FOLDER
        if is_corpus and file.is_file() and (file.stat().st_size or file.suffix == ".ann"):
            files.append(file)
        else:
            left_out.append(str(file.relative_to(folder)))
    if left_out:
        more = f" and {len(left_out) - 5:,} more" if len(left_out) > 5 else ""
        notice(f"{folder}: not read, as they are empty or not documents: {', '.join(left_out[:5])}{more}")
    return files


def _natural_order(file: Path) -> tuple[str, str]:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), file.as_posix().casefold()), file.as_posix()
