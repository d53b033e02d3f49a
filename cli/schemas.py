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
    train: Annotated[Path, typer.Option(help="Labelled documents: JSON Lines, CSV, TSV or the PubMed RCT layout.")],
    out: OutOption,
    validation: Annotated[Path | None, typer.Option(help="Default: a tenth of the training documents.")] = None,
    test: Annotated[Path | None, typer.Option(help="Only to report F1 on.")] = None,
    labels: Annotated[
        Path | None, typer.Option(help="A CSV or JSON file of labels. Default: those in the data.")
    ] = None,
    unsteerable: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Predicted, but never written.")
    ] = None,
    description: str = "",
    credit: Annotated[str, typer.Option(help="The data's source and licence, for the model card.")] = "",
    model: Annotated[str, typer.Option(help="The language model.")] = "openai-community/gpt2",
    primer: Annotated[
        str | None, typer.Option(help="Tells the model the kind of text. Default: NAME, if there are no headlines.")
    ] = None,
    judge: Annotated[str | None, typer.Option(metavar="JSON", help="Options of `sctg train judge`.")] = None,
    discriminator: Annotated[
        str | None, typer.Option(metavar="JSON", help="Options of `sctg train discriminator`.")
    ] = None,
) -> None:
    """Make a schema folder from labelled documents."""
    from sctg.core import new_schema
    from sctg.core.schema.card import card

    schema = new_schema(
        name,
        train,
        out,
        validation=validation,
        test=test,
        labels=labels,
        unsteerable=unsteerable or (),
        description=description,
        credit=credit,
        model=model,
        primer=primer,
        judge=json_option(judge, "--judge"),
        discriminator=json_option(discriminator, "--discriminator"),
        registry=registry_of(context),
    )
    typer.echo(card(schema), nl=False)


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
