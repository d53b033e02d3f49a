"""Everything that a plugin's results depend on, so that stored work is reused only while it is still true."""

import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

from sctg.core.api.components import Component
from sctg.core.api.context import Context
from sctg.core.store.hub import model_digest
from sctg.core.store.storage import digest, file_digest


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("sctg", "torch", "transformers")}


def provenance(plugins: Iterable[Component], context: Context) -> dict[str, Any]:
    """Versions and digests of the plugins' code, weights and pretrained models. It holds no path of this machine."""
    parts = [part for plugin in plugins for part in plugin.parts()]
    needs = [need for part in parts for need in part.needs(context)]
    return {
        "libraries": library_versions(),
        "plugins": {part.use: _code(type(part)) for part in parts},
        "files": {need.name: file_digest(need) for need in needs if isinstance(need, Path)},
        "models": sorted({model_digest(need) for need in needs if isinstance(need, str)}),
        "labels": digest(repr(context.schema.data.labels), repr(context.schema.data.counts)),
    }


def _code(plugin: type) -> str:
    """A built-in goes by sctg's version. Anything else by its source, since it may be edited between runs."""
    package = plugin.__module__.partition(".")[0]
    if package == "sctg":
        return f"sctg {library_versions()['sctg']}"
    module = sys.modules[package]
    files = [file for folder in getattr(module, "__path__", ()) for file in sorted(Path(folder).rglob("*.py"))]
    source = getattr(module, "__file__", None)
    found = digest([file_digest(file) for file in files or ([Path(source)] if source else [])])
    return " ".join([*_distribution(package), found])


@cache
def _distribution(package: str) -> list[str]:
    is_local_file = package.startswith("sctg_plugin_")
    return (
        [] if is_local_file else [f"{name} {version(name)}" for name in packages_distributions().get(package, [])[:1]]
    )
