"""Corpus documents as a language model should learn them."""

from attrs import evolve

from sctg.core.data.documents import Document
from sctg.core.schema.schema import Schema
from sctg.core.text.clean import plain, without_dateline, without_outlet
from sctg.core.text.sentences import is_whole


def cleaned(document: Document, schema: Schema) -> Document:
    """The document without captions, credits, fragments, datelines or the outlet's marks on its headline."""
    document = schema.only_steerable(document)
    texts = [without_dateline(plain(text)) for text in document.texts]
    kept = [index for index, text in enumerate(texts) if is_whole(text) and not schema.junk.is_in(text) and " " in text]
    return evolve(
        document,
        headline=without_outlet(document.headline),
        labels=[document.labels[index] for index in kept] if document.labels else (),
        sentences=[texts[index] for index in kept],
    )
