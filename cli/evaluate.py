"""`sctg evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from sctg.cli.common import (
    InputOption,
    OutputOption,
    OverwriteOption,
    SchemaOption,
    SpecOption,
    check_early,
    emit,
    output_to,
    pipeline_of,
)


def evaluate(
    context: typer.Context,
    source: InputOption,
    output: OutputOption = None,
    prompts: Annotated[
        Path | None, typer.Option(help="The prompts that another system wrote the documents for, to join by id.")
    ] = None,
    spec: SpecOption = None,
    schema: SchemaOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Measure documents from anywhere. --output gets the values per sentence and per document."""
    check_early(output, [source, spec, prompts], overwrite)
    from sctg.core import read_documents
    from sctg.core.data.alignment import align_all, describe_lengths, require_plans
    from sctg.core.terminal import notice

    documents = read_documents(source, unlabelled=prompts is not None)
    pipeline = pipeline_of(context, spec, schema)
    if prompts is not None:
        documents = align_all(pipeline.prompts(require_plans(read_documents(prompts, prompts=True))), documents)
        notice(describe_lengths(documents))
    with output_to(output, overwrite, pipeline, pipeline.metrics):
        evaluated = pipeline.evaluate(documents)
        if output is not None:
            emit(evaluated, output)
    figures = pipeline.summary(evaluated)
    noted = [(document, notes) for document in evaluated if isinstance(notes := document.extra.get("notes"), list)]
    if as_json:
        report = {"documents": len(evaluated), "metrics": figures, "notes": pipeline.notes}
        by_id = {str(document.id): notes for document, notes in noted if notes}
        typer.echo(json.dumps(report | ({"document_notes": by_id} if by_id else {})))
        return
    width = max(map(len, figures))
    for name, value in figures.items():
        typer.echo(f"{name:<{width}}  {'–' if value is None else format(value, '.3f'):>8}")
    each = [f"{document.place}: {note}" for document, notes in noted for note in notes]
    typer.echo("\n".join(["", f"{len(evaluated)} documents.", *each, *pipeline.notes]))
