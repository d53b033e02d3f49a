"""`sctg generate`."""

from __future__ import annotations

from itertools import takewhile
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
    fact: Annotated[list[str] | None, typer.Option(help="A note to write from. Give it once for each.")] = None,
    facts: Annotated[Path | None, typer.Option(help="A file of notes to write from, one a line.")] = None,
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
    """Write a document from a headline and any facts, or one for each prompt in a file."""
    misuses = {
        'give either a "HEADLINE" or --input FILE': (headline is None) == (source is None),
        "--input needs --output FILE": source and not output,
        "--fill needs --input FILE, with null for each sentence to write": fill and not source,
        "--limit needs --input FILE. For a shorter document, give --max-sentences": limit and not source,
        "--batch-size needs --input FILE": batch_size and not source,
        "--json prints the record, and --output writes it to a file. Give one of them": as_json and output,
        "give --plan or --plan-from, not both": plan is not None and plan_from,
        'with --input, each prompt has its own "facts". Leave out --fact and --facts': source and (fact or facts),
        "--fact is empty": not all(note.strip() for note in fact or ()),
    }
    for message in filter(misuses.get, misuses):
        raise InputError(message)
    check_early(output, [source, spec, plan_from, facts], overwrite)
    from sctg.core import Document, generate_file, read_documents, read_facts
    from sctg.core.pipeline.pipeline import BATCH_SIZE

    if source is None:
        notes = [*(read_facts(facts) if facts else ()), *(fact or ())]
        prompts = [Document(headline or "", origin="the command line" if notes else "--plan", facts=notes)]
    else:
        prompts = read_documents(source, prompts=True)[:limit]
    pipeline = pipeline_of(context, spec, schema)
    if plan is not None or plan_from is not None:
        labels = _plan(pipeline, plan or "") if plan_from is None else pipeline.plan_from(plan_from)
        prompts = _planned(prompts, labels, keep_text=fill or pipeline.spec.generator.copies_text)
    if output is not None:
        written = generate_file(
            pipeline,
            prompts,
            output,
            seed=seed,
            batch_size=batch_size or BATCH_SIZE,
            fill=fill,
            max_sentences=max_sentences,
            overwrite=overwrite,
        )
        _count_faults(written)
        return
    (prompt,) = pipeline.prompts(prompts, seed, max_sentences=max_sentences)
    if as_json:
        written = pipeline.generate_all([prompt], seed)
        emit(written, None)
        _count_faults(written)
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
    """Print each sentence as it is finished, with its flags. The gaps between them are printed in their places."""
    from sctg.core.pipeline.facts import wanted_fact
    from sctg.core.pipeline.writing import Writer
    from sctg.core.terminal import notice

    pipeline.check(pipeline.writers)
    manuscript = pipeline.manuscript(prompt, seed)

    def show(label: str, text: str) -> None:
        typer.echo(f"{typer.style(f'[{label}]', fg='cyan')} {text}")

    def show_gaps(start: int) -> None:
        for slot in takewhile(lambda slot: slot.stop == "gap", manuscript.slots[start:]):
            show(
                slot.label, typer.style(f"(No fact fits. Wanted: {wanted_fact(slot.label, pipeline.schema)})", dim=True)
            )

    if prompt.headline:
        typer.secho(f"{prompt.headline}\n", bold=True)
    show_gaps(0)
    for _, index, sentence in Writer(pipeline.context).write([manuscript]):
        show(sentence.label, sentence.text)
        if sentence.flaws:
            notice(f"  Check this sentence: it {'; it '.join(sentence.flaws)}.")
        show_gaps(index + 1)
    if not prompt.facts:
        notice("\nMachine-generated: the events, people and quotations are invented.")
        return
    if unused := pipeline.record(manuscript).extra["unused_facts"]:
        notice("\nFacts that the plan has no place for:" + "".join(f"\n  {fact}" for fact in unused))
    notice("\nMachine-written from your facts. The checks miss some changes of meaning, so read it against them.")


def _count_faults(documents: list[Document]) -> None:
    """Say what the records of drafts from facts have to tell."""
    from sctg.core.terminal import notice

    drafts = [document.extra for document in documents if "unused_facts" in document.extra]
    counts = {name: sum(len(draft[name]) for draft in drafts) for name in ("gaps", "unused_facts", "flaws")}
    if found := [f'{count} in "{name}"' for name, count in counts.items() if count]:
        notice(f"Written from facts, with entries to look at: {', '.join(found)}.")
