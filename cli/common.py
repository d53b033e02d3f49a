"""Options and output that several commands share."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from sctg.core import Document, Pipeline, Registry

SpecOption = Annotated[
    Path | None, typer.Option("--spec", help="A pipeline spec. Default: what the schema recommends.")
]
SchemaOption = Annotated[str | None, typer.Option("--schema", metavar="NAME|DIR", help="Overrides the spec's schema.")]
InputOption = Annotated[Path, typer.Option("--input", help="JSON Lines, CSV, TSV, the PubMed RCT layout, or prose.")]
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
