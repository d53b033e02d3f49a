"""A new plugin, as a package that installs and passes its test."""

import keyword
import re
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from sctg.core.api.kinds import PLUGIN_KINDS
from sctg.core.errors import InputError, unknown
from sctg.core.spec.registry import Registry
from sctg.core.store.storage import new_folder, write_text


def new_plugin(kind: str, name: str, out: Path | str) -> None:
    if kind not in PLUGIN_KINDS:
        raise InputError(unknown("kind", kind, PLUGIN_KINDS))
    class_name = name.title().replace("-", "")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or keyword.iskeyword(class_name):
        raise InputError(f"{name!r}: a plugin's name is lower-case words with hyphens between, such as 'my-{kind}'")
    if name in Registry().names(kind):
        raise InputError(f"a {kind} named {name!r} is installed already")
    module = f"sctg_{name.replace('-', '_')}"
    templates = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined, keep_trailing_newline=True)
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}.py": f"{kind}.py",
        f"test_{module}.py": "test.py",
    }
    with new_folder(Path(out)) as folder:
        for file, template in files.items():
            text = templates.get_template(f"{template}.jinja").render(
                kind=kind, name=name, module=module, cls=class_name
            )
            write_text(folder / file, text)
