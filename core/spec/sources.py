"""Digests of code as this process loaded it, which is not always as it now stands on disk."""

import ast
import hashlib
import sys
import sysconfig
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, entry_points, packages_distributions, version
from importlib.resources import files
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from attrs import frozen

from sctg.core.store.storage import digest

_COVERED = {"sctg", "torch", "transformers", "attr", "attrs", *sys.stdlib_module_names}
"""Imports that need no entry of their own."""
_THIS_PROCESS = uuid.uuid4().hex


@frozen
class Source:
    """One module's code."""

    digest: str
    file: Path | None = None
    imports: tuple[str, ...] = ()
    spec: Any = None
    """Python's record of the import, which a reload replaces."""
    held: tuple["Source", ...] = ()
    """The code behind its globals, which it may have loaded with no import statement."""


_sources: dict[str, Source] = {}


def library_version(name: str) -> str:
    """Without the build, so that torch 2.13.0+cpu and 2.13.0+cu130 are one version."""
    return version(name).partition("+")[0]


@cache
def built_in_digest() -> str:
    """All of sctg's code that results depend on."""
    folders = [Path(str(files(package))) for package in ("sctg.core", "sctg.plugins")]
    found = [file for folder in folders for file in folder.rglob("*") if file.suffix in (".py", ".txt")]
    return digest(sorted(_text_digest(file.read_bytes()) for file in found))


def code_of(plugin: type) -> list[Source]:
    """The modules of a third party's plugin and its base classes, and all that they import, however late."""
    reached = _reached([base.__module__ for base in plugin.__mro__]).values()
    return [each for source in reached for each in (source, *source.held)]


@contextmanager
def importing(module: str | None = None, file: Path | None = None, text: str = "") -> Iterator[None]:
    """Note the code of the user's modules that the block imports. `module` is one that it makes from `text`."""
    built_in_digest()
    before = set(sys.modules)
    yield
    imported = {name: found for name, found in sys.modules.copy().items() if name not in before}
    new = [name for name, found in imported.items() if _is_users(getattr(found, "__dict__", {}))]
    for name in new:
        _source(name, is_fresh=True)
    if module is not None:
        _sources[module] = Source(_text_digest(text.encode()), file, _imports(text, ""), None, _held(module))
        new.append(module)
    _reached(new)


def _held(module: str) -> tuple[Source, ...]:
    """The user's files that define a module's global modules and functions, such as a helper loaded by its path."""
    values = list(vars(sys.modules[module]).values())
    scopes = [vars(value) for value in values if isinstance(value, ModuleType)]
    scopes += [value.__globals__ for value in values if isinstance(value, FunctionType)]
    paths = {Path(scope["__file__"]) for scope in scopes if _is_users(scope) and scope["__name__"] != module}
    return tuple(Source(_text_digest(path.read_bytes()), path) for path in paths)


def _reached(names: list[str]) -> dict[str, Source]:
    found: dict[str, Source] = {}
    while names:
        name = names.pop()
        if name not in found and name.partition(".")[0] not in _COVERED and (source := _source(name)):
            found[name] = source
            names += source.imports
    return found


def _source(name: str, is_fresh: bool = False) -> Source | None:
    known, module = _sources.get(name), sys.modules.get(name)
    spec = getattr(module, "__spec__", None)
    if known and module and known.spec is spec:
        return known
    if name == "__main__" and not hasattr(module, "__file__"):
        return Source(uuid.uuid4().hex)  # a notebook's cells can be run again unseen
    if (library := _library(name)) is not None:
        return Source(library)
    if (file := _file_of(name)) is None:
        return None
    text = file.read_bytes()
    found = _text_digest(text)
    is_as_seen = known is not None and known.spec is None and known.digest == found
    if module and not (is_fresh or is_as_seen) and _changed_since_start(file):
        found = digest(found, _THIS_PROCESS)  # which version was imported is unknown, so no other run may share work
    package = name if file.stem == "__init__" else name.rpartition(".")[0]
    _sources[name] = Source(found, file, (*filter(None, [package]), *_imports(text, package)), spec)
    return _sources[name]


def _file_of(name: str) -> Path | None:
    """A module's Python file, found without importing anything."""
    top, *rest = name.split(".")
    candidates = [Path(file)] if (file := getattr(sys.modules.get(name), "__file__", None)) else []
    with suppress(ImportError, ValueError):
        if spec := find_spec(top):
            stems = [Path(folder, *rest) for folder in spec.submodule_search_locations or ()]
            candidates += [stem / "__init__.py" for stem in stems]
            candidates += [stem.with_suffix(".py") for stem in stems] if rest else [Path(spec.origin or "")]
    return next((file for file in candidates if file.suffix == ".py" and file.is_file()), None)


def _is_installed(file: Path) -> bool:
    is_standard = file.is_relative_to(sysconfig.get_path("stdlib"))
    return is_standard or not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def _is_users(scope: Mapping[str, Any]) -> bool:
    """Whether these are the globals of a module in the user's own files."""
    name, file = scope.get("__name__"), scope.get("__file__")
    if not (isinstance(name, str) and isinstance(file, str)) or name.partition(".")[0] in _COVERED:
        return False
    return not _is_installed(Path(file)) and Path(file).is_file()


def _library(name: str) -> str | None:
    """The name and version of the installed library that has this module. One that holds plugins is read instead."""
    top = name.partition(".")[0]
    file = _file_of(top)
    if file is None or not _is_installed(file) or top in _plugin_packages():
        return None
    with suppress(PackageNotFoundError):
        return f"{top} {library_version(top)}"
    return next((f"{top} {library_version(owner)}" for owner in _owners().get(top, ())), None)


@cache
def _plugin_packages() -> set[str]:
    installed = entry_points()
    groups = [group for group in installed.groups if group.startswith("sctg.")]
    return {point.module.partition(".")[0] for group in groups for point in installed.select(group=group)}


_owners = cache(packages_distributions)


def _imports(text: str | bytes, package: str) -> tuple[str, ...]:
    """Every name in an import that could be a module."""
    names = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
                names += [str(name.value) for name in node.args[:1] if isinstance(name, ast.Constant)]
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                with suppress(ImportError):
                    module = resolve_name("." * node.level + (node.module or ""), package)
                    names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return tuple(names)


def _changed_since_start(file: Path) -> bool:
    import psutil

    return file.stat().st_mtime > psutil.Process().create_time()


def _text_digest(text: bytes) -> str:
    return hashlib.sha256(text.replace(b"\r\n", b"\n")).hexdigest()
