"""Progress bars and notices, always on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def notice(message: str) -> None:
    console.print(message)


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show a bar in a terminal, and yield the function that advances it."""
    columns = (TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:])
    quiet = not console.is_terminal
    with Progress(*columns, MofNCompleteColumn(), console=console, redirect_stdout=False, disable=quiet) as bar:
        task = bar.add_task(description, total=total, completed=done)
        yield lambda amount: bar.advance(task, amount)
