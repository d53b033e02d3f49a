"""Any Hugging Face sequence classifier as a discriminator. It reads text, so its tokenizer need not match."""

from collections.abc import Sequence
from typing import Any

import torch
from attrs import Factory, frozen
from torch import Tensor

from sctg.core import Context, Discriminator, Document, InputError, ModelName, Sentence, plain
from sctg.core.models import load_model, load_tokenizer
from sctg.core.store import model_config, model_digest

_BATCH = 64


@frozen
class Classifier(Discriminator):
    """Classify each sentence on its own. Steering costs a pass per candidate, so lower `top_k`."""

    name: ModelName
    """A hub name or a folder."""
    labels: dict[str, str] = Factory(dict)
    """The schema's label for each class, where their names differ."""

    def needs(self, context: Context) -> Sequence[str]:
        self._codes(context)
        return [self.name]

    def _codes(self, context: Context) -> list[int]:
        """The schema's index for each class."""
        config = model_config(self.name)
        classes = [name for _, name in sorted(config.get("id2label", {}).items(), key=lambda pair: int(pair[0]))]
        if not classes:
            raise InputError(f"{self.name} is not a sequence classifier: its config.json has no id2label")
        named = Document(
            labels=[self.labels.get(name, name) for name in classes],
            origin=f"the classes of {self.name} (map them with the option 'labels')",
        )
        return context.schema.codes(context.schema.spell(named).labels)

    def label_scores(self, documents: Sequence[Document], context: Context) -> list[Tensor]:
        scores = self._classify([text for document in documents for text in document.texts], context)
        return list(scores.split([len(document.texts) for document in documents]))

    def sentence_scores(self, sentences: Sequence[Sentence], context: Context) -> Tensor:
        return self._classify([sentence.text for sentence in sentences], context)

    def saliency(self, text: str, label: str, context: Context) -> list[tuple[int, int, float]]:
        tokenizer, module = self._model(context)
        inputs = tokenizer(plain(text), truncation=True, max_length=256, return_offsets_mapping=True)
        with torch.enable_grad():
            embeddings = module.get_input_embeddings()(
                torch.tensor([inputs["input_ids"]], device=context.device)
            ).requires_grad_()
            scores = self._by_label(module(inputs_embeds=embeddings).logits, context)
            (gradient,) = torch.autograd.grad(scores[0, context.schema.labels.index(label)], embeddings)
        return [
            (*span, size)
            for span, size in zip(inputs["offset_mapping"], gradient[0].norm(dim=-1).tolist(), strict=True)
        ]

    def _model(self, context: Context) -> tuple[Any, Any]:
        def load() -> tuple[Any, Any]:
            tokenizer, module = load_tokenizer(self.name), load_model("AutoModelForSequenceClassification", self.name)
            if tokenizer.pad_token is None:  # classifiers over causal models often have none
                tokenizer.pad_token = tokenizer.eos_token
            module.config.pad_token_id = tokenizer.pad_token_id
            return tokenizer, module.to(context.device)

        return context.cached(("classifier", model_digest(self.name), context.device), load)

    def _classify(self, texts: Sequence[str], context: Context) -> Tensor:
        tokenizer, module = self._model(context)
        logits = []
        for start in range(0, len(texts), _BATCH):
            some = [plain(text) for text in texts[start : start + _BATCH]]
            inputs = tokenizer(
                some, padding=True, padding_side="right", truncation=True, max_length=256, return_tensors="pt"
            )
            logits.append(module(**inputs.to(context.device)).logits)
        return self._by_label(torch.cat(logits), context)

    def _by_label(self, logits: Tensor, context: Context) -> Tensor:
        membership = torch.eye(len(context.schema.labels), device=logits.device)[self._codes(context)]
        return (logits.softmax(-1) @ membership).clamp(min=1e-13).log()
