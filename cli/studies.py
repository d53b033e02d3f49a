"""`sctg compare`."""

from pathlib import Path
from typing import Annotated

import typer

from sctg.cli.common import OutOption, registry_of
from sctg.cli.ratings import rate as rate


def compare(
    context: typer.Context,
    spec: Annotated[Path, typer.Argument(help="A comparison spec.")],
    out: OutOption,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check everything, and list the runs with a time estimate.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another study that the folder holds.")
    ] = False,
) -> None:
    """Run pipelines over the same prompts, and write tables and a report. Repeat the command to resume."""
    from sctg.core.terminal import notice
    from sctg.study import Study
    from sctg.study.exports import print_results

    study = Study(spec, registry_of(context), announce=lambda path: notice(f"Reading {path}"))
    if dry_run:
        estimates = study.estimate(out, overwrite)
        width = max(map(len, estimates))
        for name, (documents, seconds) in estimates.items():
            typer.echo(f"{name:<{width}}  {documents:>6} documents to write  about {seconds / 60:.1f} min")
        typer.echo(
            f"{len(estimates)} pipelines, about {sum(seconds for _, seconds in estimates.values()) / 60:.1f} min in all"
        )
        return
    results = study.run(out, scheduler, overwrite)
    print_results(results)
    notice(f"Report: {out / 'report.html'}")
    if results["failures"]:
        notice(
            f"{len(results['failures'])} failures, listed in the report. The first: {results['failures'][0]['error']}"
        )
        raise typer.Exit(1)
