"""`sctg compare` and `sctg rate`."""

from pathlib import Path
from typing import Annotated

import typer

from sctg.cli.common import OutOption, group, registry_of

rate = group("Have people rate a comparison's documents, blind.")
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="The folder that `sctg compare` wrote.")]


def compare(
    context: typer.Context,
    spec: Annotated[Path, typer.Argument(help="A comparison spec.")],
    out: OutOption,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check everything, and list the runs with a time estimate.")
    ] = False,
) -> None:
    """Run pipelines over the same prompts, and write tables and a report. Repeat the command to resume."""
    from sctg.core.terminal import notice
    from sctg.study import Study
    from sctg.study.tables import print_table

    study = Study(spec, registry_of(context))
    if dry_run:
        estimates = study.estimate(out)
        width = max(map(len, estimates))
        for name, (documents, seconds) in estimates.items():
            typer.echo(f"{name:<{width}}  {documents:>6} documents to write  about {seconds / 60:.1f} min")
        typer.echo(
            f"{len(estimates)} pipelines, about {sum(seconds for _, seconds in estimates.values()) / 60:.1f} min in all"
        )
        return
    results = study.run(out, scheduler)
    print_table(results)
    notice(f"Report: {out / 'report.html'}")
    if results["failures"]:
        notice(
            f"{len(results['failures'])} failures, listed in the report. The first: {results['failures'][0]['error']}"
        )
        raise typer.Exit(1)


@rate.command()
def export(
    run: RunArgument,
    rater: Annotated[list[str], typer.Option(metavar="NAME", help="One page per rater. May be repeated.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: RUN/rating-pages.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Rate only the first prompts.")] = None,
) -> None:
    """Write an offline rating page for each rater. The key stays in the run folder."""
    from sctg.study import export_pages

    for page in export_pages(run, rater, out, limit):
        typer.echo(page)


@rate.command("import")
def import_(run: RunArgument, files: Annotated[list[Path], typer.Argument(help="What the raters saved.")]) -> None:
    """Add ratings, with their means and the raters' agreement, to the report."""
    from sctg.study import import_ratings

    found = import_ratings(run, files)
    typer.echo(f"{found['documents']} documents rated by {len(found['raters'])} raters: {run / 'report.html'}")
