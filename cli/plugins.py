"""`sctg plugins`."""

import json
from typing import Annotated

import typer

from sctg.cli.common import OutOption, SpecOption, group, json_option, registry_of
from sctg.core.errors import InputError

app = group("List, start and check plugins.")


@app.command("list")
def list_plugins(context: typer.Context) -> None:
    """Show every plugin with its origin and options."""
    from attrs import NOTHING

    from sctg.core.authoring.describe import options, summary

    registry = registry_of(context)
    for entry in registry.entries:
        typer.secho(f"{entry.kind} {entry.name}", bold=True, nl=False)
        typer.echo(f"  ({entry.origin})")
        try:
            plugin = registry.load(entry.kind, entry.name)
        except InputError as error:
            typer.echo(f"  BROKEN: {error}\n")
            continue
        typer.echo(f"  {summary(plugin)}")
        for option in options(plugin):
            default = (
                "(required)"
                if option.default is NOTHING
                else json.dumps(option.default, default=lambda value: getattr(value, "use", repr(value)))
            )
            typer.echo(f"    {f'{option.name} = {default}':<28}  {option.help}".rstrip())
        typer.echo()


@app.command()
def new(
    kind: Annotated[str, typer.Argument(help="layout, generator, discriminator, editor, metric or observer.")],
    name: str,
    out: OutOption,
) -> None:
    """Write a working plugin package, with a test."""
    from sctg.core import new_plugin

    new_plugin(kind, name, out)
    typer.echo(f"Wrote {out}. Next: pip install -e {out.resolve()} && sctg plugins check {name}")


@app.command()
def check(
    context: typer.Context,
    name: str,
    kind: Annotated[str | None, typer.Option(help="Needed only if two kinds share the name.")] = None,
    options: Annotated[str | None, typer.Option(metavar="JSON", help="The plugin's options.")] = None,
    spec: SpecOption = None,
) -> None:
    """Check that a plugin keeps the contract."""
    from sctg.core import check_plugin

    for rule in check_plugin(
        name, kind=kind, options=json_option(options, "--options"), spec=spec, registry=registry_of(context)
    ):
        typer.echo(f"ok  {rule}")


@app.command("json-schema")
def json_schema(context: typer.Context) -> None:
    """Print a JSON Schema for pipeline and comparison specs, with the plugins installed here."""
    from sctg.study.json_schema import spec_schema

    typer.echo(json.dumps(spec_schema(registry_of(context)), indent=1))
