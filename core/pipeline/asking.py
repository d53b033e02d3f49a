"""Short questions to a pipeline's chat model, local or served."""

from collections.abc import Sequence
from typing import ClassVar

from attrs import field, frozen

from sctg.core.api.batch import Row
from sctg.core.api.context import Context
from sctg.core.api.layout import ChatLayout
from sctg.core.data.documents import ANY, Document
from sctg.core.models.chat import Conversation
from sctg.core.pipeline.pipeline import BATCH_SIZE, Pipeline, batches
from sctg.core.store.options import as_json


@frozen
class _Questions(ChatLayout):
    """Each document stands for the conversation that its `question` field numbers."""

    wants_sentences: ClassVar[bool] = False
    conversations: Sequence[Conversation] = field(repr=False)

    def conversation(self, row: Row, context: Context, first: int = 0) -> Conversation:
        return self.conversations[int(row.document.extra["question"])]


def ask(
    pipeline: Pipeline,
    conversations: Sequence[Conversation],
    seed: int = 0,
    temperature: float = 0.8,
    max_tokens: int = 48,
) -> list[str]:
    """The first line of the model's reply to each conversation. It opens with a capital or a digit."""
    generator = {"use": "naive", "temperature": temperature, "max_tokens": max_tokens, "retries": 0}
    spec = {"model": as_json(pipeline.spec.model), "layout": _Questions(conversations), "generator": generator}
    asker = Pipeline(spec, schema=pipeline.schema.reference, registry=pipeline.registry, models=pipeline.context.models)
    prompts = [Document("", [ANY], id=number, extra={"question": number}) for number in range(len(conversations))]
    return [document.texts[0] for batch in batches(prompts, BATCH_SIZE) for document in asker.write(batch, seed)]
