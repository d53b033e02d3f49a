"""A corpus that a chat model writes from the labels' descriptions."""

import random
import re
from collections.abc import Callable, Sequence
from typing import Any

from attrs import evolve

from sctg.core.data.corpus import from_record
from sctg.core.data.documents import Document
from sctg.core.errors import InputError
from sctg.core.models.chat import Conversation
from sctg.core.pipeline.asking import ask
from sctg.core.pipeline.pipeline import BATCH_SIZE, Pipeline, batches
from sctg.core.pipeline.provenance import provenance
from sctg.core.store.storage import cache_folder, digest
from sctg.core.store.work import WorkFolder
from sctg.core.terminal import notice, progress
from sctg.core.text.clean import plain
from sctg.core.training.marks import MODEL_WRITTEN, marked

_SHORTEST, _LONGEST = 6, 8
_MOODS = ("everyday", "little-known", "traditional", "recent", "local", "foreign", "small", "ambitious")
"""Asked the same question each time, a model gives nearly the same title."""


def invent_corpus(writer: Pipeline, count: int, seed: int = 0) -> list[Document]:
    """Documents to varied plans, under invented titles. Finished batches are cached, so a repeated call resumes."""
    schema, work = writer.schema, WorkFolder(cache_folder() / "corpora")
    writer.check(writer.writers)
    spec = {key: value for key, value in writer.spec.to_json().items() if key != "schema"}
    wording = [repr(schema.label(name)) for name in schema.steerable]
    identity = digest(spec, provenance(writer.writers, writer.context)["models"], schema.genre, wording, seed)

    def cached(key: Any, make: Callable[[], Any]) -> Any:
        if (found := work.get(digest(identity, key))) is None:
            work.put(digest(identity, key), found := make())
        return found

    notice(f"{writer.spec.model.name} is writing {count} documents to learn from (--write sets how many)")
    with progress("writing", count) as advance:
        titles = cached(["titles", count], lambda: _titles(writer, count, seed))
        plans = varied_plans(schema.steerable, count, seed)
        prompts = [Document(titles[index], plan, id=f"written-{index + 1}") for index, plan in enumerate(plans)]
        records = []
        for batch in batches(prompts, BATCH_SIZE):
            key = [prompt.to_record() for prompt in batch]
            records += cached(key, lambda: [item.to_record() for item in writer.write(batch, seed)])  # noqa: B023
            advance(len(batch))
    documents = [_kept(from_record(record), writer.spec.model.name) for record in records]
    if missing := [name for name in schema.steerable if not any(name in item.labels for item in documents)]:
        raise InputError(f"{writer.spec.model.name} wrote no {missing[0]!r} sentence. Raise --write, or reword it")
    return [document for document in documents if document.sentences]


def varied_plans(labels: Sequence[str], count: int, seed: int) -> list[list[str]]:
    """Plans that use the labels about equally. Half keep the labels' order, and the rest are shuffled."""
    stream, length = random.Random(seed), min(max(len(labels), _SHORTEST), _LONGEST)
    deck = [label for _ in range(count * length // len(labels) + 1) for label in stream.sample(labels, len(labels))]
    plans = [deck[start : start + length] for start in range(0, count * length, length)]
    return [plan if number % 2 else sorted(plan, key=labels.index) for number, plan in enumerate(plans)]


def with_headlines_like(real: Sequence[Document], written: Sequence[Document]) -> list[Document]:
    """The written documents, with headlines only if real ones have them. With none to go by, half keep theirs."""
    has_headlines = any(document.headline for document in real)
    return [
        document if has_headlines or (not real and number % 4 < 2) else evolve(document, headline="")
        for number, document in enumerate(written)
    ]


def _titles(writer: Pipeline, count: int, seed: int) -> list[str]:
    requests = [
        f"Kind of text: {plain(writer.schema.genre)}. Invent one short, realistic title for such a text, "
        f"on a specific {_MOODS[number % len(_MOODS)]} subject. Reply with the title alone."
        for number in range(count)
    ]
    conversations = [Conversation([{"role": "user", "content": request}]) for request in requests]
    return [
        bare(title.rstrip("."), "title") for title in ask(writer, conversations, seed, temperature=1.1, max_tokens=24)
    ]


def _kept(document: Document, model: str) -> Document:
    """The document without its gaps and its record of the run, marked as the model's."""
    whole = document.without_gaps()
    sentences = [bare(text, label) for label, text in zip(whole.labels, whole.texts, strict=True)]
    title = whole.headline.casefold().rstrip(".")  # a first reply is sometimes only the title again
    sentences = ["" if text.casefold().rstrip(".") == title else text for text in sentences]
    kept = Document(whole.headline, whole.labels, sentences, whole.id).without_gaps()
    return marked(kept, MODEL_WRITTEN, model)


def bare(reply: str, name: str) -> str:
    """A reply without the caption that names it, as in `Result: …`, or the quotation marks around all of it.

    A tagger would learn to go by those, and real text has neither.
    """
    name = re.escape(name)
    text = re.sub(rf'^(\W*{name}\W?|[\w ]{{0,20}}"{name}"[\w ]{{0,30}}):\s*', "", reply, flags=re.IGNORECASE)
    is_wrapped = not set(text[1:-1]) & set('"“”')
    return text.strip('"“” ') if is_wrapped else text
