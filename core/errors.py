"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Something the user gave is wrong. The message names the place and the cause; commands exit 2."""


class PluginError(Exception):
    """A plugin broke its contract. The message names the plugin; commands exit 1."""


def unknown(what: str, given: str, choices: Iterable[str]) -> str:
    """Say that `given` is not a known `what`, with the nearest valid choice and all the others."""
    known = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(given.casefold(), known, n=1, cutoff=0.5)
    hint = f" Did you mean {known[nearest[0]]!r}?" if nearest else ""
    return f"unknown {what} {given[:80]!r}.{hint} Choices: {', '.join(known.values()) or 'none'}"
