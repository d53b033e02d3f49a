"""The pipeline loop: generate a sentence, check it, edit it, move to the next label."""

from collections.abc import Callable, Iterator, Sequence

from attrs import define

from sctg.core.api.batch import Batch, Row, Sentence, Written
from sctg.core.api.blame import blaming
from sctg.core.api.context import Context
from sctg.core.api.generating import next_sentences
from sctg.core.errors import PluginError
from sctg.core.pipeline.manuscript import Manuscript
from sctg.core.text.clean import tidy


@define
class Writer:
    """Writes manuscripts' unwritten slots. One thread may use it at a time."""

    context: Context
    capacity: int | None = None
    """If given, the most manuscripts in one `write`. The models' caches then last from one `write` to the next."""
    _batch: Batch | None = None

    def write(
        self, manuscripts: Sequence[Manuscript], watch: Callable[[Row, str], None] | None = None
    ) -> Iterator[tuple[Manuscript, int, Written]]:
        """Yield each sentence, the given ones too, with its manuscript and slot, as it goes in.

        `watch` gets the unfinished text after each token, and may raise `Stopped`.
        """
        homes = {row: (manuscript, places) for manuscript in manuscripts for row, places in [manuscript.row()]}
        batch = self._batch or Batch(self.context, [], self.capacity or len(homes), lasting=self.capacity is not None)
        batch.watch, self._batch = watch, None  # if the writing breaks off, its half-done rows go with the batch
        for row, (manuscript, _) in homes.items():
            if row.done:
                self._observe("document_done", row, document=manuscript.document())
        for written in _write(list(homes), batch):
            manuscript, places = homes[written.row]
            manuscript.accept(places[written.index], written)
            self._observe("sentence_written", written.row, written=written)
            if written.row.done:
                self._observe("document_done", written.row, document=manuscript.document())
            yield manuscript, places[written.index], written
        self._batch = batch if batch.lasting else None

    def _observe(self, hook: str, row: Row, **arguments: object) -> None:
        try:
            getattr(self.context.hooks, hook)(context=self.context, **arguments)
        except Exception as error:
            raise PluginError(f"an observer's {hook} failed on {row.document.place}: {error!r}") from error


def _write(rows: list[Row], batch: Batch) -> Iterator[Written]:
    spec = batch.context.spec
    while True:
        for row in rows:
            while not row.done and (text := row.given[row.position]) is not None:
                row.sentences.append(text)
                yield Written(row, row.position - 1, text, "given")
        if not (rows := [row for row in rows if not row.done]):
            return
        # An editor is far quicker on a whole batch, so for one, each row waits until all have a sentence.
        wanted = min(len(rows), spec.generator.rows_at_once) if spec.editor else 1
        sentences: dict[Row, Sentence] = {}
        while len(sentences) < wanted:
            batch.rows = [row for row in rows if row not in sentences]
            found = next_sentences(spec.generator, batch, lambda: batch.context.hooks.generate_sentence(batch=batch))
            sentences |= {sentence.row: sentence for sentence in found}
        for sentence, text in zip(sentences.values(), _edited(list(sentences.values()), batch.context), strict=True):
            row, before = sentence.row, tidy(sentence.text)
            row.sentences.append(text)
            batch.context.usage["kept tokens"] += sentence.tokens
            edited = None if text == before else before
            yield Written(row, row.position - 1, text, sentence.stop, edited, sentence.flaws or ())


def _edited(sentences: list[Sentence], context: Context) -> list[str]:
    editor, texts = context.spec.editor, [sentence.text for sentence in sentences]
    if editor is not None:
        before = [list(sentence.row.sentences) for sentence in sentences]
        with blaming(editor, (sentence.row.document for sentence in sentences)):
            texts = context.hooks.edit_sentence(sentences=sentences, context=context)
        if not (
            isinstance(texts, list)
            and [isinstance(text, str) and bool(text.strip()) for text in texts] == [True] * len(sentences)
        ):
            raise PluginError(f"{editor.use!r}: edit_sentence must return a list with one text per sentence")
        if before != [sentence.row.sentences for sentence in sentences]:
            raise PluginError(f"{editor.use!r} changed earlier sentences")
    return [tidy(text) for text in texts]
