"""Everything that a plugin's results depend on, so that stored work is reused only while it is still true."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from sctg.core.api.components import Component
from sctg.core.api.context import Context
from sctg.core.decoding.served import ServedGenerator
from sctg.core.spec.sources import built_in_digest, code_of, library_version
from sctg.core.store.hub import model_digest
from sctg.core.store.storage import digest, file_digest


@cache
def library_versions() -> dict[str, str]:
    return {name: library_version(name) for name in ("sctg", "torch", "transformers")}


def provenance(plugins: Iterable[Component], context: Context) -> dict[str, Any]:
    """Versions and digests of the plugins' code, weights and pretrained models. It holds no path of this machine."""
    parts = [part for plugin in plugins for part in plugin.parts()]
    needs = list(dict.fromkeys(need for part in parts for need in part.needs(context)))
    is_served = any(isinstance(part, ServedGenerator) for part in parts)
    served = [context.once("served model", context.served_model.identity)] if is_served else []
    return {
        "libraries": library_versions(),
        "code": built_in_digest(),
        "plugins": _by_name((part.use, _code(type(part))) for part in parts),
        "files": _by_name((file.name, file_digest(file)) for file in needed_files(needs)),
        "models": [model_digest(need) for need in needs if isinstance(need, str)] + served,
        "labels": digest(repr(context.schema.data.labels), repr(context.schema.data.counts)),
    }


def needed_files(needs: Iterable[Path | str]) -> list[Path]:
    """The files among a plugin's needs. A folder stands for all that it holds."""
    paths = [need for need in needs if isinstance(need, Path)]
    return [file for path in paths for file in (sorted(filter(Path.is_file, path.rglob("*"))) or [path])]


def _by_name(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Things that share a name share an entry, so that none hides another."""
    found: dict[str, str] = {}
    for name, value in pairs:
        found[name] = f"{found[name]}, {value}" if name in found else value
    return found


def _code(plugin: type) -> str:
    sources = code_of(plugin)
    return digest(sorted({source.digest for source in sources})) if sources else "built in"
