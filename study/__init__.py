"""Comparisons from one spec file, with their reports and blind ratings."""

from sctg.study.ratings import export_pages, import_ratings
from sctg.study.runner import Study

__all__ = ["Study", "export_pages", "import_ratings"]
