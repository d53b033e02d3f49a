"""The pipeline loop: generate a sentence, edit it, move to the next label."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from sctg.core.api.batch import Batch, Row, Sentence
from sctg.core.api.blame import blaming
from sctg.core.api.context import Context
from sctg.core.errors import PluginError
from sctg.core.text.clean import tidy


@frozen
class Written:
    """A sentence as it went into its document."""

    row: Row
    index: int
    text: str
    stop: str
    before: str | None = None
    """The generator's text, if the editor changed it."""

    @property
    def label(self) -> str:
        return self.row.plan[self.index]


def write(rows: Sequence[Row], context: Context, fill: bool) -> Iterator[Written]:
    """Write every row to the end of its plan, yielding sentences as they are finished."""
    batch = Batch(context, list(rows))
    while True:
        for row in batch.rows if fill else ():
            given = row.document.sentences
            while given and not row.done and (text := given[row.position]) is not None:
                row.sentences.append(text)
                yield Written(row, row.position - 1, text, "given")
        batch.rows = [row for row in batch.rows if not row.done]
        if not batch.rows:
            return
        sentences = _generated(batch)
        for sentence, text in zip(sentences, _edited(sentences, context), strict=True):
            row, before = sentence.row, tidy(sentence.text)
            row.sentences.append(text)
            yield Written(row, row.position - 1, text, sentence.stop, None if text == before else before)


def _generated(batch: Batch) -> list[Sentence]:
    generator = batch.context.spec.generator
    waiting = {row: list(row.sentences) for row in batch.rows}
    with blaming(generator, (row.document for row in waiting)):
        sentences: list[Sentence] = batch.context.hooks.generate_sentence(batch=batch)
    if not (isinstance(sentences, list) and sentences and all(isinstance(item, Sentence) for item in sentences)):
        raise PluginError(f"{generator.use!r}: generate_sentence must return a list of at least one Sentence")
    if batch.rows != list(waiting) or any(row.sentences != before for row, before in waiting.items()):
        raise PluginError(f"{generator.use!r} changed the batch's rows or their sentences")
    for sentence in sentences:
        if waiting.pop(sentence.row, None) is None:
            raise PluginError(
                f"{generator.use!r} returned two sentences for one label of {sentence.row.document.place}"
            )
        if not (isinstance(sentence.text, str) and sentence.text.strip()):
            raise PluginError(f"{generator.use!r} returned an empty sentence for {sentence.row.document.place}")
    return sentences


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
