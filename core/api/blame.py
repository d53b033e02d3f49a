"""Putting a plugin's name, and the documents', on whatever it raises."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from sctg.core.api.components import Component
from sctg.core.data.documents import Document
from sctg.core.errors import InputError, PluginError, ServerError, Stopped


@contextmanager
def blaming(plugin: Component, documents: Iterable[Document]) -> Iterator[None]:
    try:
        yield
    except (InputError, PluginError, ServerError, Stopped, OSError):
        raise
    except Exception as error:
        first, *others = [document.place for document in documents] or ["no document"]
        place = f"{first} or one of the {len(others)} after it" if others else first
        raise PluginError(f"{plugin.use!r} failed on {place}: {error!r}") from error
