"""What the entailment metrics share: the model, and running it on pairs of texts."""

from collections.abc import Sequence
from typing import Literal

import torch
from attrs import frozen

from sctg.core import Context, InputError, Metric, ModelName, plain
from sctg.core.models import load_model, load_tokenizer
from sctg.core.store import model_config, model_digest

Pair = tuple[str, str]
"""A premise and a hypothesis."""
Relation = Literal["entailment", "contradiction"]

_BATCH = 8
_MOST_TOKENS = 512
_DOUBT = 0.04
"""A bf16 probability this near to the threshold is worked out again in fp32."""


class _Model:
    def __init__(self, name: str, device: str, dtype: str) -> None:
        self.tokenizer, self.device = load_tokenizer(name), device
        self.module = load_model("AutoModelForSequenceClassification", name, dtype=dtype).to(device)
        config = self.module.config
        self.classes = [label.lower() for _, label in sorted(config.id2label.items())]
        self.limit = min(_MOST_TOKENS, self.tokenizer.model_max_length, config.max_position_embeddings)

    @torch.no_grad()
    def chances(self, pairs: Sequence[Pair], relation: Relation) -> dict[Pair, float]:
        """Pairs of like length go in one batch, so that little of it is padding."""
        encoded = {pair: self.tokenizer(*map(plain, pair), truncation=True, max_length=self.limit) for pair in pairs}
        ordered, found = sorted(encoded, key=lambda pair: len(encoded[pair]["input_ids"])), []
        for start in range(0, len(ordered), _BATCH):
            inputs = self.tokenizer.pad(
                [encoded[pair] for pair in ordered[start : start + _BATCH]], return_tensors="pt"
            )
            logits = self.module(**inputs.to(self.device)).logits.float()
            found += logits.softmax(-1)[:, self.classes.index(relation)].tolist()
        return dict(zip(ordered, found, strict=True))


@frozen(kw_only=True)
class EntailmentMetric(Metric):
    model: ModelName = ModelName("facebook/bart-large-mnli")
    """A classifier of sentence pairs, with the classes `entailment` and `contradiction`."""

    def needs(self, context: Context) -> Sequence[str]:
        classes = [label.lower() for label in model_config(self.model).get("id2label", {}).values()]
        if not {"entailment", "contradiction"} <= set(classes):
            raise InputError(f"{self.use}: the model {self.model} has no classes 'entailment' and 'contradiction'")
        return [self.model]

    def holding(self, relation: Relation, pairs: Sequence[Pair], threshold: float, context: Context) -> set[Pair]:
        """The pairs for which the relation's probability is over the threshold."""
        is_quick = context.device == "cpu" and torch.cpu._is_avx512_bf16_supported()
        chances = self._chances(pairs, relation, "bfloat16", context) if is_quick else {}
        doubtful = [pair for pair in pairs if abs(chances.get(pair, threshold) - threshold) < _DOUBT]
        chances |= self._chances(doubtful, relation, "float32", context)
        return {pair for pair, chance in chances.items() if chance > threshold}

    def _chances(self, pairs: Sequence[Pair], relation: Relation, dtype: str, context: Context) -> dict[Pair, float]:
        if not pairs:
            return {}
        key = "entailment", model_digest(self.model), context.device, dtype
        return context.cached(key, lambda: _Model(self.model, context.device, dtype)).chances(pairs, relation)
