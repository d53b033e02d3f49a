"""The command tree, and exit statuses: 2 for bad input, 1 for other failures, 130 for Ctrl-C."""

import gc
import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from sctg.cli import evaluate, generate, label, plugins, revise, schemas, serve, studies, train
from sctg.cli.common import group
from sctg.core.errors import InputError, PluginError, ServerError

app = group("Make a language model follow a document structure, one label per sentence.")
for command in (generate.generate, label.label, revise.revise, serve.serve, evaluate.evaluate, studies.compare):
    app.command()(command)
app.add_typer(studies.rate, name="rate")
app.add_typer(train.app, name="train")
app.add_typer(schemas.app, name="schema")
app.add_typer(plugins.app, name="plugins")
app.add_typer(schemas.data, name="data")


@app.callback()
def options(
    plugin: Annotated[
        list[Path] | None, typer.Option(metavar="FILE.py", help="Load a local plugin for this command.")
    ] = None,
) -> None:
    """Commands read `plugin` from the root context."""


def main(arguments: list[str] | None = None) -> None:
    # Importing torch and transformers makes many lasting objects, and searching them for cycles is slow.
    gc.set_threshold(500_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON Lines are UTF-8, whatever the locale
    try:
        app(arguments, prog_name="sctg")
    except (InputError, PluginError, ServerError, OSError) as error:
        if os.environ.get("SCTG_DEBUG"):
            raise
        print(f"sctg: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
