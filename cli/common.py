"""Options and output that several commands share."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sctg.core.errors import InputError

if TYPE_CHECKING:
    from sctg.core import Document, Pipeline, Registry
    from sctg.core.api.components import Component

SpecOption = Annotated[
    Path | None, typer.Option("--spec", help="A pipeline spec. Default: what the schema recommends.")
]
SchemaOption = Annotated[str | None, typer.Option("--schema", metavar="NAME|DIR", help="Overrides the spec's schema.")]
InputOption = Annotated[
    Path, typer.Option("--input", help="JSON Lines, CSV, TSV, the PubMed RCT layout, or prose. - is standard input.")
]
OutputOption = Annotated[Path | None, typer.Option("--output", help="A JSON Lines file to write.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace output that exists.")]
OutOption = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")]


def group(help: str, **options: Any) -> typer.Typer:
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        rich_markup_mode=None,
        add_completion=False,
        pretty_exceptions_enable=False,
        **options,
    )


def registry_of(context: Any) -> Registry:
    from sctg.core import Registry

    return Registry(context.find_root().params.get("plugin") or ())


def pipeline_of(context: typer.Context, spec: Path | None, schema: str | None) -> Pipeline:
    from sctg.core import Pipeline

    return Pipeline(spec, schema=schema, registry=registry_of(context))


def check_early(output: Path | None, inputs: Iterable[Path | None], overwrite: bool) -> None:
    """Refuse an output that will not do, before anything is read."""
    from sctg.core.store.outputs import check_output

    if output is not None:
        check_output(output, inputs, overwrite)
    elif overwrite:
        raise InputError("--overwrite needs --output FILE")


def output_to(
    output: Path | None, overwrite: bool, pipeline: Pipeline, plugins: Iterable[Component]
) -> AbstractContextManager[object]:
    """Hold the output, if there is one, while these plugins run. It may be none of the files behind them."""
    from sctg.core.pipeline.jobs import files_read
    from sctg.core.store.outputs import claiming

    return nullcontext() if output is None else claiming(output, files_read(pipeline, plugins), overwrite)


def emit(documents: Iterable[Document], output: Path | None) -> None:
    """JSON Lines, to a file or to standard output."""
    from sctg.core import write_documents

    if output is not None:
        write_documents(output, documents)
        return
    for document in documents:
        typer.echo(json.dumps(document.to_record(), ensure_ascii=False))


def json_option(text: str | None, option: str) -> dict[str, Any]:
    from sctg.core.store.files import parse_json
    from sctg.core.store.options import build

    return build(dict[str, Any], parse_json(text or "{}", Path(option)), option)
