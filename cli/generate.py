"""`sctg generate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sctg.cli.common import OutputOption, OverwriteOption, SchemaOption, SpecOption, check_early, emit, pipeline_of
from sctg.core import limits
from sctg.core.errors import InputError

if TYPE_CHECKING:
    from sctg.core import Document, Pipeline


def generate(
    context: typer.Context,
    headline: Annotated[str | None, typer.Argument(help='May be empty: "".')] = None,
    plan: Annotated[
        str | None,
        typer.Option(help="Labels with commas between; * is any. Default: each prompt's own, or a likely plan."),
    ] = None,
    plan_from: Annotated[Path | None, typer.Option(help="Borrow the structure of this document.")] = None,
    spec: SpecOption = None,
    schema: SchemaOption = None,
    seed: int = 0,
    source: Annotated[
        Path | None, typer.Option("--input", help="Prompts: JSON Lines or CSV. - is standard input.")
    ] = None,
    output: OutputOption = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, max=limits.BATCH_SIZE, help="Prompts to write at once. Default: 16.")
    ] = None,
    fill: Annotated[bool, typer.Option("--fill", help="Keep given sentences, and write only the null ones.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Take only the first prompts.")] = None,
    max_sentences: Annotated[int | None, typer.Option(min=1, help="Take only each plan's first labels.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole record instead of the sentences.")] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a document from a headline, or one for each prompt in a file."""
    misuses = {
        'give either a "HEADLINE" or --input FILE': (headline is None) == (source is None),
        "--input needs --output FILE": source and not output,
        "--fill needs --input FILE, with null for each sentence to write": fill and not source,
        "--limit needs --input FILE. For a shorter document, give --max-sentences": limit and not source,
        "--batch-size needs --input FILE": batch_size and not source,
        "--json prints the record, and --output writes it to a file. Give one of them": as_json and output,
        "give --plan or --plan-from, not both": plan is not None and plan_from,
    }
    for message in filter(misuses.get, misuses):
        raise InputError(message)
    check_early(output, [source, spec, plan_from], overwrite)
    from sctg.core import Document, generate_file, read_documents
    from sctg.core.pipeline.pipeline import BATCH_SIZE

    if source is None:
        prompts = [Document(headline or "", origin="--plan")]
    else:
        prompts = read_documents(source, prompts=True)[:limit]
    pipeline = pipeline_of(context, spec, schema)
    if plan is not None or plan_from is not None:
        labels = _plan(pipeline, plan or "") if plan_from is None else pipeline.plan_from(plan_from)
        prompts = _planned(prompts, labels, keep_text=fill or pipeline.spec.generator.copies_text)
    if output is not None:
        generate_file(
            pipeline,
            prompts,
            output,
            seed=seed,
            batch_size=batch_size or BATCH_SIZE,
            fill=fill,
            max_sentences=max_sentences,
            overwrite=overwrite,
        )
        return
    (prompt,) = pipeline.prompts(prompts, seed, max_sentences=max_sentences)
    if as_json:
        emit(pipeline.generate_all([prompt], seed), None)
    else:
        _stream(pipeline, prompt, seed)


def _plan(pipeline: Pipeline, text: str) -> tuple[str, ...]:
    from sctg.core import Document

    if not (labels := pipeline.schema.spell(Document(labels=text, origin="--plan")).labels):
        raise InputError("--plan names no label. Leave it out for a likely plan")
    return labels


def _planned(prompts: list[Document], labels: tuple[str, ...], keep_text: bool) -> list[Document]:
    """The prompts, all with this plan. Sentences that are to be kept must be as many as its labels."""
    from attrs import evolve

    from sctg.core.terminal import notice

    planned = [evolve(prompt, labels=labels, sentences=prompt.sentences if keep_text else ()) for prompt in prompts]
    if replaced := sum(bool(prompt.labels) for prompt in prompts):
        notice(f"The plan takes the place of the labels in {replaced} of {len(prompts)} prompts.")
    return planned


def _stream(pipeline: Pipeline, prompt: Document, seed: int) -> None:
    from sctg.core.terminal import notice

    sentences = pipeline.stream(prompt.headline, prompt.labels, seed)
    if prompt.headline:
        typer.secho(f"{prompt.headline}\n", bold=True)
    for sentence in sentences:
        typer.echo(f"{typer.style(f'[{sentence.label}]', fg='cyan')} {sentence.text}")
    notice("\nMachine-generated: the events, people and quotations are invented.")
