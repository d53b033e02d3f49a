"""The errors that users are meant to read."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any


class InputError(Exception):
    """Something the user gave is wrong. The message names the place and the cause; commands exit 2."""


class PluginError(Exception):
    """A plugin broke its contract. The message names the plugin; commands exit 1."""


class ServerError(Exception):
    """A model's server failed, even after retries; commands exit 1."""

    finished: Sequence[Any] = ()
    """The documents of the batch that were complete by then."""


class Stopped(Exception):
    """Raised by whoever watches a batch, to stop the writing."""


def unknown(what: str, given: str, choices: Iterable[str]) -> str:
    """Say that `given` is not a known `what`, with the nearest valid choice and all the others."""
    known = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(given.casefold(), known, n=1, cutoff=0.5)
    hint = f" Did you mean {known[nearest[0]]!r}?" if nearest else ""
    return f"unknown {what} {given[:80]!r}.{hint} Choices: {', '.join(known.values()) or 'none'}"
