"""`sctg serve`."""

import sys
import webbrowser
from importlib.util import find_spec
from pathlib import Path
from threading import Thread
from typing import Annotated

import typer

from sctg.cli.common import SchemaOption, SpecOption, registry_of
from sctg.core.errors import InputError


def serve(
    context: typer.Context,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 8765. 0 takes a free one.")] = None,
    spec: SpecOption = None,
    schema: SchemaOption = None,
    drafts: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where drafts are saved. Default: your user data folder.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page, when run from a terminal.")] = True,
) -> None:
    """Open the workbench: a local page for labelling, rearranging and filling in drafts."""
    if not all(map(find_spec, ["fastapi", "uvicorn"])):
        raise InputError("the workbench needs an extra. Use `python3 run.py serve`, or `pip install '.[serve]'`")
    from sctg.workbench import server

    on_ready = _open if browser and sys.stdout.isatty() else None
    server.serve(spec, schema=schema, port=port, drafts=drafts, registry=registry_of(context), on_ready=on_ready)


def _open(address: str) -> None:
    Thread(target=webbrowser.open, args=[address], daemon=True).start()  # some browsers hold the call until they exit
