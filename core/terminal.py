"""Progress bars and notices: on standard error, and to whoever listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Update(NamedTuple):
    """A notice, or how far a piece of work has come. A notice has no `total`."""

    message: str
    done: int = 0
    total: int | None = None


_listeners: ContextVar[tuple[Callable[[Update], object], ...]] = ContextVar("listeners", default=())


@contextmanager
def listening(listener: Callable[[Update], object]) -> Iterator[None]:
    """Also pass `listener` the notices and progress of what this thread does within the block."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


def notice(message: str) -> None:
    console.print(message)
    for listener in _listeners.get():
        listener(Update(message))


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show a bar in a terminal, and yield the function that advances it."""
    columns = (TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:])
    quiet, listeners = not console.is_terminal, _listeners.get()
    with Progress(*columns, MofNCompleteColumn(), console=console, redirect_stdout=False, disable=quiet) as bar:
        task = bar.add_task(description, total=total, completed=done)

        def advance(amount: int) -> None:
            bar.advance(task, amount)
            for listener in listeners:
                listener(Update(description, int(bar.tasks[0].completed), total))

        advance(0)
        yield advance
