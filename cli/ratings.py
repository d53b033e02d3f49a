"""`sctg rate`."""

from pathlib import Path
from typing import Annotated

import typer

from sctg.cli.common import group

rate = group("Have people rate a comparison's documents, not knowing which pipeline wrote them.")
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="The folder that `sctg compare` wrote.")]


@rate.command()
def export(
    run: RunArgument,
    rater: Annotated[list[str], typer.Option(metavar="NAME", help="One page per rater. May be repeated.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: RUN/rating-pages.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Rate only the first prompts.")] = None,
    blind: Annotated[
        bool, typer.Option("--blind", help="Leave the plan out, and have raters pick each sentence's role.")
    ] = False,
) -> None:
    """Write an offline rating page for each rater. The key stays in the run folder."""
    from sctg.study import export_pages

    for page in export_pages(run, rater, out, limit, blind=blind):
        typer.echo(page)


@rate.command("import")
def import_(run: RunArgument, files: Annotated[list[Path], typer.Argument(help="What the raters saved.")]) -> None:
    """Add ratings, with their means and the raters' agreement, to the report."""
    from sctg.study import import_ratings

    found = import_ratings(run, files)
    documents = "1 document" if found["documents"] == 1 else f"{found['documents']} documents"
    typer.echo(f"{documents} rated by {', '.join(found['raters']) or 'nobody'}: {run / 'report.html'}")
