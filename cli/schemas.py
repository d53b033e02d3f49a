"""`sctg schema` and `sctg data`."""

from pathlib import Path
from typing import Annotated

import typer

from sctg.cli.common import OutOption, group, json_option, registry_of

app = group("List, show and make schemas.")
data = group("Fetch public corpora.")


@app.command("list")
def list_schemas() -> None:
    """List the built-in schemas."""
    from sctg.core.schema.schema import Schema, built_in_schemas

    for name, folder in built_in_schemas().items():
        typer.echo(f"{name:<10}  {Schema.load(folder).data.description}")


@app.command()
def show(name: Annotated[str, typer.Argument(metavar="NAME|DIR")]) -> None:
    """Show a schema's labels, recommended pipeline, weights and their scores."""
    import json

    from sctg.core.schema.card import card
    from sctg.core.schema.schema import Schema

    schema = Schema.load(name)
    typer.echo(f"# {schema.name}\n\nRecommended: {json.dumps(schema.data.pipeline)}\n\n{card(schema)}", nl=False)


@app.command()
def new(
    context: typer.Context,
    name: str,
    out: OutOption,
    labels: Annotated[
        Path | None, typer.Option(help="A CSV or JSON file of labels and descriptions. Default: those in --train.")
    ] = None,
    train: Annotated[
        Path | None, typer.Option(help="Labelled documents: a file, a folder or an annotation tool's export.")
    ] = None,
    validation: Annotated[
        Path | None, typer.Option(help="Default: a tenth of the training documents, unless a model writes more.")
    ] = None,
    test: Annotated[Path | None, typer.Option(help="Only to report F1 on.")] = None,
    unlabelled: Annotated[Path | None, typer.Option(help="Real text, which a model labels to train on too.")] = None,
    no_training: Annotated[
        bool, typer.Option("--no-training", help="Train nothing: a chat model writes from the descriptions.")
    ] = False,
    write: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Documents for a chat model to write and learn from. "
            "Default: 32 if every label is described and under 50 documents are labelled.",
        ),
    ] = None,
    writer: Annotated[str | None, typer.Option(help="The chat model. Default: SmolLM2-1.7B-Instruct.")] = None,
    server: Annotated[str | None, typer.Option(help="The server of --writer, such as ollama.")] = None,
    unsteerable: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Predicted, but never written.")
    ] = None,
    description: Annotated[str, typer.Option(help="A line about the schema, for lists and the model card.")] = "",
    genre: Annotated[str, typer.Option(help='What a chat model is asked for: "news article". Default: NAME.')] = "",
    credit: Annotated[str, typer.Option(help="The data's source and licence, for the model card.")] = "",
    model: Annotated[
        str | None, typer.Option(help="The model that the discriminator reads with. Default: GPT-2.")
    ] = None,
    primer: Annotated[
        str | None, typer.Option(help="Tells the model the kind of text. Default: NAME, if there are no headlines.")
    ] = None,
    judge: Annotated[str | None, typer.Option(metavar="JSON", help="Options of `sctg train judge`.")] = None,
    discriminator: Annotated[
        str | None, typer.Option(metavar="JSON", help="Options of `sctg train discriminator`.")
    ] = None,
    labeller: Annotated[str | None, typer.Option(metavar="JSON", help="Options of `sctg train labeller`.")] = None,
    example: Annotated[
        str | None, typer.Option(metavar="HEADLINE", help="Then write a document under this headline.")
    ] = None,
) -> None:
    """Make a schema folder from descriptions of its labels, from labelled documents, or from both."""
    from sctg.cli.generate import generate
    from sctg.core import new_schema
    from sctg.core.schema.card import card

    schema = new_schema(
        name,
        train,
        out,
        labels=labels,
        validation=validation,
        test=test,
        unlabelled=unlabelled,
        training=not no_training,
        write=write,
        writer=writer,
        server=server,
        unsteerable=unsteerable or (),
        description=description,
        genre=genre,
        credit=credit,
        model=model,
        primer=primer,
        judge=json_option(judge, "--judge"),
        discriminator=json_option(discriminator, "--discriminator"),
        labeller=json_option(labeller, "--labeller"),
        registry=registry_of(context),
    )
    typer.echo(card(schema), nl=example is not None)
    if example is not None:
        generate(context, example, plan=", ".join(schema.steerable), schema=schema.reference)


@data.command()
def get(
    name: Annotated[str, typer.Argument(help="news-discourse, csabstruct or lfqa-discourse.")],
    out: OutOption,
    source: Annotated[
        str | None, typer.Option("--from", metavar="DIR|URL", help="The publisher's files, from here instead.")
    ] = None,
) -> None:
    """Download a corpus, check it, and write train, validation and test as JSON Lines."""
    from sctg.schemas.corpora import get_corpus

    for path in get_corpus(name, out, source):
        typer.echo(path)
