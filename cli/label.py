"""`sctg label`."""

import typer

from sctg.cli.common import InputOption, OutputOption, OverwriteOption, SchemaOption, SpecOption, emit, pipeline_of


def label(
    context: typer.Context,
    source: InputOption,
    output: OutputOption = None,
    spec: SpecOption = None,
    schema: SchemaOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Predict each sentence's label from the text alone."""
    from sctg.core import read_documents
    from sctg.core.store.outputs import check_output

    if output is not None:
        check_output(output, [source, spec], overwrite)
    documents = read_documents(source)
    emit(pipeline_of(context, spec, schema).label(documents), output)
