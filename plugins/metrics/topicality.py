"""Does the text stay on its headline?"""

from collections.abc import Sequence
from itertools import chain

import torch
from attrs import frozen
from torch import Tensor

from sctg.core import Context, Document, Measure, Metric, ModelName, plain
from sctg.core.models import load_model, load_tokenizer
from sctg.core.store import model_digest
from sctg.core.text import token_windows

_BATCH = 32
_WINDOW = 256


@frozen
class Topicality(Metric):
    """The cosine between each sentence's embedding and the headline's. A document with no headline has no value."""

    better = "higher"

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
        by_text = token_windows(tokenizer, list(map(plain, texts)), _WINDOW)
        windows, sums = list(chain(*by_text)), []
        for start in range(0, len(windows), _BATCH):
            inputs = tokenizer.pad(windows[start : start + _BATCH], return_tensors="pt").to(context.device)
            sums.append((module(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1))
        return torch.stack([parts.sum(0) for parts in torch.cat(sums).split(list(map(len, by_text)))])
