"""`sctg train NAME`: one command per registered trainer, with the trainer's fields as its options."""

import inspect
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer
from typer.core import TyperGroup

from sctg.cli.common import OverwriteOption, group, registry_of
from sctg.core.errors import InputError


class _Trainers(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return registry_of(ctx).names("trainer")

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        try:
            return _command(registry_of(ctx).load("trainer", cmd_name), cmd_name)
        except InputError as error:
            return _broken(error, cmd_name)


app = group("Train weights into a schema folder. An interrupted run resumes when repeated.", cls=_Trainers)


def _single(function: Any, name: str, help: str) -> Any:
    holder = group(help)
    holder.command(name, help=help)(function)
    return typer.main.get_command(holder)


def _broken(error: InputError, name: str) -> Any:
    def refuse() -> None:
        raise error

    command = _single(refuse, name, str(error))
    command.ignore_unknown_options = command.allow_extra_args = True
    return command


def _command(trainer: type, name: str) -> Any:
    from sctg.core.authoring.describe import options, summary

    def run(
        invocation: typer.Context,
        schema: Annotated[str, typer.Option(metavar="NAME|DIR", help="The schema to add to.")],
        train: Annotated[list[Path], typer.Option(help="Training documents. May be repeated.")],
        validation: Annotated[Path | None, typer.Option(help="Documents to report figures on.")] = None,
        test: Annotated[Path | None, typer.Option(help="More documents to report figures on.")] = None,
        model: Annotated[str | None, typer.Option(help="The language model. Default: the schema's.")] = None,
        adapter: Annotated[bool | None, typer.Option(help="Default: the schema's adapter, if it has one.")] = None,
        precision: Annotated[
            str | None, typer.Option(help="At which a discriminator reads the corpus. Default: auto.")
        ] = None,
        out: Annotated[Path | None, typer.Option(metavar="DIR", help="Train into a copy of the schema, here.")] = None,
        overwrite: OverwriteOption = False,
        **own: Any,
    ) -> None:
        import sctg.core
        from sctg.core.schema.card import describe

        chosen = {key: value for key, value in own.items() if value is not None}
        language_model = {
            key: value
            for key, value in {"name": model, "adapter": adapter, "precision": precision}.items()
            if value is not None
        }
        figures = sctg.core.train(
            {**chosen, "use": name},
            schema,
            train,
            validation=validation,
            test=test,
            model=language_model,
            out=out,
            overwrite=overwrite,
            registry=registry_of(invocation),
        )
        typer.echo("\n".join(describe(figures)).rstrip())

    parameters = list(inspect.signature(run).parameters.values())[:-1]
    for option in options(trainer):
        kind = getattr(option.type, "__supertype__", option.type)
        kind = list[get_args(kind)[0]] if get_origin(kind) is tuple else kind  # type: ignore[misc]
        help = f"{option.help} Default: {option.default}." if option.default not in ("", ()) else option.help
        annotation = Annotated[kind | None, typer.Option(help=help.strip())]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return _single(run, name, summary(trainer))
