"""`sctg revise`."""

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
from sctg.core.errors import InputError


def revise(
    context: typer.Context,
    source: InputOption,
    output: OutputOption = None,
    plan: Annotated[
        str | None, typer.Option(help="Move the sentences to fit these labels, with commas between; * is any.")
    ] = None,
    fill: Annotated[bool, typer.Option("--fill", help="With --plan: write the slots that no sentence fits.")] = False,
    sentence: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Offer other versions of sentence N, counted from 1.")
    ] = None,
    label: Annotated[str | None, typer.Option(help="With --sentence: the versions' role. Default: its own.")] = None,
    count: Annotated[int | None, typer.Option(min=1, help="With --sentence: how many versions. Default: 3.")] = None,
    afresh: Annotated[bool, typer.Option("--afresh", help="With --sentence: do not keep its facts.")] = False,
    spec: SpecOption = None,
    schema: SchemaOption = None,
    seed: Annotated[int | None, typer.Option(help="For what the model writes. Default: 0.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Move a draft's sentences to fit a new plan, or offer other versions of one."""
    misuses = {
        'give either --plan "LABEL, LABEL" or --sentence N': (plan is None) == (sentence is None),
        "--fill needs --plan": fill and plan is None,
        "--label, --count and --afresh need --sentence N": (label is not None or count or afresh) and not sentence,
        "--label names no label": label is not None and not label.strip(),
        "--seed needs --fill or --sentence N: moving sentences is not random": seed is not None
        and not (fill or sentence),
    }
    for message in filter(misuses.get, misuses):
        raise InputError(message)
    check_early(output, [source, spec], overwrite)
    from sctg.cli.tables import show_rearranged, show_versions, wants_table
    from sctg.core import read_documents
    from sctg.core.pipeline.revising import Reviser
    from sctg.core.pipeline.versions import VERSIONS
    from sctg.core.terminal import notice

    documents = read_documents(source)
    pipeline = pipeline_of(context, spec, schema)
    reviser = Reviser(pipeline)
    with output_to(output, overwrite, pipeline, pipeline.writers if fill or sentence else []):
        revised = []
        for document in documents:
            if sentence is None:
                revised.append(reviser.rearrange(document, plan or "", fill, seed or 0))
            else:
                revised.append(
                    reviser.versions(document, sentence, label, count or VERSIONS, afresh=afresh, seed=seed or 0)
                )
                if not revised[-1].extra["versions"]:
                    notice(f"{document.place}: no other version was found. Try another --seed or --label, or --afresh")
        if wants_table(output):
            for document in revised:
                show_rearranged(document) if sentence is None else show_versions(document, sentence)
            return
        emit(revised, output)
    if sentence is None and (left := sum(len(document.extra["left_over"]) for document in revised)):
        notice(f'Sentences that the plan has no place for: {left}. They are kept in "left_over".')
