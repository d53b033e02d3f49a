"""`sctg evaluate`."""

import json
from typing import Annotated

import typer

from sctg.cli.common import InputOption, OutputOption, OverwriteOption, SchemaOption, SpecOption, emit, pipeline_of


def evaluate(
    context: typer.Context,
    source: InputOption,
    output: OutputOption = None,
    spec: SpecOption = None,
    schema: SchemaOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Measure documents from anywhere. --output gets the values per sentence and per document."""
    from sctg.core import read_documents
    from sctg.core.store.outputs import check_output

    if output is not None:
        check_output(output, [source, spec], overwrite)
    documents = read_documents(source)
    pipeline = pipeline_of(context, spec, schema)
    evaluated = pipeline.evaluate(documents)
    if output is not None:
        emit(evaluated, output)
    figures = pipeline.summary(evaluated)
    if as_json:
        typer.echo(json.dumps({"documents": len(evaluated), "metrics": figures, "notes": pipeline.notes}))
        return
    width = max(map(len, figures))
    for name, value in figures.items():
        typer.echo(f"{name:<{width}}  {'–' if value is None else format(value, '.3f'):>8}")
    typer.echo("\n".join(["", f"{len(evaluated)} documents.", *pipeline.notes]))
