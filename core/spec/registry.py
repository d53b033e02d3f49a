"""Plugin names to classes. Built-ins and third parties alike come from entry points, and load only when named."""

import sys
from collections.abc import Callable, Iterable
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs

from sctg.core.api.components import Component, default_name
from sctg.core.api.kinds import KINDS
from sctg.core.errors import InputError, unknown
from sctg.core.spec.sources import code_of, importing
from sctg.core.store.files import read_lines
from sctg.core.store.storage import digest


@attrs.frozen
class Entry:
    kind: str
    name: str
    origin: str
    """The package and its version, or the file."""
    load: Callable[[], Any]


class Registry:
    def __init__(self, files: Iterable[Path | str] = ()) -> None:
        """Know every installed plugin, and those that `files` define."""
        self.files = list(dict.fromkeys(Path(file).resolve() for file in files))
        installed = entry_points()
        self.entries = [
            Entry(
                kind, point.name, f"{point.dist.name} {point.dist.version}" if point.dist else point.value, point.load
            )
            for kind in KINDS
            for point in installed.select(group=f"sctg.{kind}s")
        ]
        for file in self.files:
            self.entries += _file_entries(file)

    def names(self, kind: str) -> list[str]:
        return sorted({entry.name for entry in self.entries if entry.kind == kind})

    def entry(self, kind: str, name: str) -> Entry:
        owners = [entry for entry in self.entries if (entry.kind, entry.name) == (kind, name)]
        if not owners:
            raise InputError(unknown(kind, name, self.names(kind)))
        if len(owners) > 1:
            raise InputError(f"the {kind} name {name!r} is claimed by {' and '.join(owner.origin for owner in owners)}")
        return owners[0]

    def load(self, kind: str, name: str) -> type[Component]:
        entry = self.entry(kind, name)
        try:
            with importing():
                plugin = entry.load()
        except Exception as error:
            raise InputError(f"the {kind} {name!r} from {entry.origin} fails to load: {error!r}") from error
        if not (isinstance(plugin, type) and issubclass(plugin, KINDS[kind]) and "__attrs_attrs__" in vars(plugin)):
            wanted = f"an @attrs.frozen subclass of sctg.core.{KINDS[kind].__name__}"
            raise InputError(f"the {kind} {name!r} from {entry.origin} must be {wanted}")
        code_of(plugin)  # noted now, since its files may be edited while it runs
        return attrs.resolve_types(plugin)


def _file_entries(file: Path) -> list[Entry]:
    """Every public plugin class that the file defines, named as `BestOf` is `best-of`."""
    source = "".join(read_lines(file))
    module = ModuleType(f"sctg_plugin_{digest(str(file), source)}")
    module.__file__ = str(file)
    if module.__name__ not in sys.modules:
        sys.modules[module.__name__] = module
        try:
            with importing(module.__name__, file, source):
                exec(compile(source, file, "exec"), vars(module))  # from source, since a .pyc can outlive a quick edit
        except Exception as error:
            del sys.modules[module.__name__]
            raise InputError(f"{file}: the plugin file fails to load: {error!r}") from error
    entries = [
        Entry(kind, default_name(plugin), str(file), lambda plugin=plugin: plugin)  # type: ignore[misc]
        for name, plugin in vars(sys.modules[module.__name__]).items()
        if isinstance(plugin, type) and plugin.__module__ == module.__name__ and not name.startswith("_")
        for kind, base in KINDS.items()
        if issubclass(plugin, base)
    ]
    if not entries:
        raise InputError(f"{file}: defines no subclass of {', '.join(base.__name__ for base in KINDS.values())}")
    return entries
