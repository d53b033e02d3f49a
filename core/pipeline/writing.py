"""The pipeline loop: generate a sentence, check it, edit it, move to the next label."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from attrs import define

from sctg.core.api.batch import Batch, Row, Sentence, Written
from sctg.core.api.blame import blaming
from sctg.core.api.context import Context
from sctg.core.api.layout import Layout
from sctg.core.errors import PluginError
from sctg.core.pipeline.attempts import attempted, bridged, generated, needs_bridge
from sctg.core.pipeline.manuscript import Manuscript
from sctg.core.text.clean import tidy

Watch = Callable[[Row, str], None]


@define
class Writer:
    """Writes manuscripts' unwritten slots. One thread may use it at a time."""

    context: Context
    capacity: int | None = None
    """If given, the most manuscripts or attempts in one call. The models' caches then last from call to call."""
    _batch: Batch | None = None

    def write(
        self, manuscripts: Sequence[Manuscript], watch: Watch | None = None
    ) -> Iterator[tuple[Manuscript, int, Written]]:
        """Yield each sentence, the given ones too, with its manuscript and slot, as it goes in.

        `watch` gets the unfinished text after each token, and may raise `Stopped`.
        """
        homes = {row: (manuscript, places) for manuscript in manuscripts for row, places in [manuscript.row()]}
        for row, (manuscript, _) in homes.items():
            if row.done:
                self._observe("document_done", row, document=manuscript.document())
        with self._batch_for(len(homes), watch) as batch:
            for written in _write(list(homes), batch):
                manuscript, places = homes[written.row]
                manuscript.accept(places[written.index], written)
                self._observe("sentence_written", written.row, written=written)
                if written.row.done:
                    self._observe("document_done", written.row, document=manuscript.document())
                yield manuscript, places[written.index], written

    def attempts(self, row: Row, branches: Sequence[int], watch: Watch | None = None) -> list[Written]:
        """The row's next sentence, once from each of these random streams. None goes into the row."""
        with self._batch_for(len(branches), watch) as batch:
            if needs_bridge(row, self.context):
                sentences = [bridged([row.fork(branch)], batch)[0] for branch in branches]
            else:
                sentences = attempted([row], branches, batch)[row]
        return edited(sentences, self.context)

    @contextmanager
    def _batch_for(self, rows: int, watch: Watch | None) -> Iterator[Batch]:
        batch = self._batch or Batch(self.context, [], self.capacity or rows, lasting=self.capacity is not None)
        batch.watch, self._batch = watch, None  # if the writing breaks off, its half-done rows go with the batch
        yield batch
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
        if before_given := [row for row in rows if needs_bridge(row, batch.context)]:
            sentences = bridged(before_given, batch)
        else:
            # An editor is far quicker on a whole batch, so for one, each row waits until all have a sentence.
            sentences = generated(rows, min(len(rows), spec.generator.rows_at_once) if spec.editor else 1, batch)
        for sentence, written in zip(sentences, edited(sentences, batch.context), strict=True):
            sentence.row.sentences.append(written.text)
            batch.context.usage["kept tokens"] += sentence.tokens
            yield written


def edited(sentences: list[Sentence], context: Context) -> list[Written]:
    """Each sentence as it would go into its row, after the pipeline's editor if there is one."""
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
    written = []
    for sentence, text in zip(sentences, map(tidy, texts), strict=True):
        kept = Layout.of(context).after_edit(sentence, text, context)
        original = None if kept.text == tidy(sentence.text) else tidy(sentence.text)
        written.append(Written(kept.row, kept.row.position, kept.text, kept.stop, original, kept.flaws or ()))
    return written
