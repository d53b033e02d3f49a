"""Does the text stay on its headline?"""

from collections.abc import Sequence

import torch
from attrs import frozen
from torch import Tensor

from sctg.core import Context, Document, Measure, Metric, ModelName, plain
from sctg.core.models import load_model, load_tokenizer
from sctg.core.store import model_digest


@frozen
class Topicality(Metric):
    """The cosine between each sentence's embedding and the headline's. A document with no headline has no value."""

    model: ModelName = ModelName("sentence-transformers/all-MiniLM-L6-v2")

    def needs(self, context: Context) -> Sequence[str]:
        return [self.model]

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        measures = []
        for document in documents:
            if document.headline:
                vectors = self.embed([document.headline, *document.texts], context)
                measures.append(Measure.mean(torch.cosine_similarity(vectors[1:], vectors[:1]).tolist()))
            else:
                measures.append(Measure.mean([None] * len(document.sentences)))
        return measures

    def embed(self, texts: Sequence[str], context: Context) -> Tensor:
        """Mean-pooled token states, up to their scale."""
        key = "embedder", model_digest(self.model), context.device
        tokenizer, module = context.cached(
            key, lambda: (load_tokenizer(self.model), load_model("AutoModel", self.model).to(context.device))
        )
        sums = []
        for start in range(0, len(texts), 32):
            some = [plain(text) for text in texts[start : start + 32]]
            inputs = tokenizer(some, padding=True, truncation=True, max_length=256, return_tensors="pt").to(
                context.device
            )
            sums.append((module(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1))
        return torch.cat(sums)
