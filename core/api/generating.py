"""Calling a generator, and holding it to its contract."""

from collections.abc import Callable

from sctg.core.api.batch import Batch, Sentence
from sctg.core.api.blame import blaming
from sctg.core.api.components import Generator
from sctg.core.api.layout import Layout
from sctg.core.errors import PluginError

_MOST_EMPTY_CALLS = 10_000


def next_sentences(
    generator: Generator, batch: Batch, call: Callable[[], list[Sentence]] | None = None
) -> list[Sentence]:
    """At least one row's next sentence, checked. A generator that wraps another calls it through this."""
    waiting = {row: list(row.sentences) for row in batch.rows}
    with blaming(generator, (row.document for row in waiting)):
        for _ in range(_MOST_EMPTY_CALLS):
            if (sentences := call() if call else generator.generate_sentence(batch)) != []:
                break
        else:
            place = batch.rows[0].document.place
            raise PluginError(f"{generator.use!r} finished no sentence of {place} in {_MOST_EMPTY_CALLS:,} calls")
    if not (isinstance(sentences, list) and all(isinstance(item, Sentence) for item in sentences)):
        raise PluginError(f"{generator.use!r}: generate_sentence must return a list of Sentences")
    if batch.rows != list(waiting) or any(row.sentences != before for row, before in waiting.items()):
        raise PluginError(f"{generator.use!r} changed the batch's rows or their sentences")
    for sentence in sentences:
        place = sentence.row.document.place
        if waiting.pop(sentence.row, None) is None:
            raise PluginError(f"{generator.use!r} returned two sentences for one label of {place}")
        if not (isinstance(sentence.text, str) and sentence.text.strip()):
            raise PluginError(f"{generator.use!r} returned an empty sentence for {place}")
    return [Layout.of(batch.context).checked(sentence, batch.context) for sentence in sentences]
