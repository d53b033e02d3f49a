"""`sctg generate`."""

from pathlib import Path
from typing import Annotated

import typer

from sctg.cli.common import OutputOption, OverwriteOption, SchemaOption, SpecOption, emit, pipeline_of
from sctg.core import limits
from sctg.core.errors import InputError


def generate(
    context: typer.Context,
    headline: Annotated[str | None, typer.Argument(help='May be empty: "".')] = None,
    plan: Annotated[
        str | None, typer.Option(help="Labels with commas between; * is any. Default: a likely plan.")
    ] = None,
    plan_from: Annotated[Path | None, typer.Option(help="Borrow the structure of this document.")] = None,
    spec: SpecOption = None,
    schema: SchemaOption = None,
    seed: int = 0,
    source: Annotated[Path | None, typer.Option("--input", help="Prompts: JSON Lines or CSV.")] = None,
    output: OutputOption = None,
    batch_size: Annotated[int, typer.Option(min=1, max=limits.BATCH_SIZE)] = 16,
    fill: Annotated[bool, typer.Option("--fill", help="Keep given sentences, and write only the null ones.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Take only the first prompts.")] = None,
    max_sentences: Annotated[int | None, typer.Option(min=1, help="Take only each plan's first labels.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole record instead of the sentences.")] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a document from a headline, or one for each prompt in a file."""
    if (headline is None) == (source is None):
        raise InputError('give either a "HEADLINE" or --input FILE')
    if source is not None and output is None:
        raise InputError("--input needs --output FILE")
    if fill and source is None:
        raise InputError("--fill needs --input FILE, with null for each sentence to write")
    if plan is not None and plan_from is not None:
        raise InputError("give --plan or --plan-from, not both")
    from attrs import evolve

    from sctg.core import Document, generate_file, read_documents
    from sctg.core.store.outputs import check_output
    from sctg.core.terminal import notice

    if output is not None:
        check_output(output, [source, spec, plan_from], overwrite)
    prompts = [Document(headline or "", origin="--plan")] if source is None else read_documents(source)[:limit]
    pipeline = pipeline_of(context, spec, schema)
    labels = Document(labels=plan or (), origin="--plan").labels if plan_from is None else pipeline.plan_from(plan_from)
    if labels:
        prompts = [prompt if prompt.labels else evolve(prompt, labels=labels) for prompt in prompts]
    if output is not None:
        generate_file(
            pipeline,
            prompts,
            output,
            seed=seed,
            batch_size=batch_size,
            fill=fill,
            max_sentences=max_sentences,
            overwrite=overwrite,
        )
        return
    (prompt,) = pipeline.prompts(prompts, seed, max_sentences=max_sentences)
    if as_json:
        emit(pipeline.generate_all([prompt], seed), None)
        return
    sentences = pipeline.stream(prompt.headline, prompt.labels, seed)
    if prompt.headline:
        typer.secho(f"{prompt.headline}\n", bold=True)
    for sentence in sentences:
        typer.echo(f"{typer.style(f'[{sentence.label}]', fg='cyan')} {sentence.text}")
    notice("\nMachine-generated: the events, people and quotations are invented.")
