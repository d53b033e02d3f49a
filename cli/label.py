"""`sctg label`."""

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


def label(
    context: typer.Context,
    source: InputOption,
    output: OutputOption = None,
    spec: SpecOption = None,
    schema: SchemaOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Predict each sentence's label from the text alone. A terminal shows a table; a pipe gets JSON Lines."""
    check_early(output, [source, spec], overwrite)
    from sctg.cli.tables import show_labels, wants_table
    from sctg.core import read_documents

    documents = read_documents(source)
    pipeline = pipeline_of(context, spec, schema)
    with output_to(output, overwrite, pipeline, [pipeline.spec.discriminator]):
        labelled = pipeline.label(documents)
        if wants_table(output):
            for document in labelled:
                show_labels(document, pipeline.schema)
        else:
            emit(labelled, output)
