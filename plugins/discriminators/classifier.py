"""Any Hugging Face sequence classifier as a discriminator. It reads text, so its tokenizer need not match."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch
from attrs import Factory, frozen
from torch import Tensor

from sctg.core import Context, Discriminator, Document, InputError, ModelName, Sentence, plain
from sctg.core.models import load_model, load_tokenizer
from sctg.core.store import model_config, model_digest
from sctg.core.text import token_windows

_BATCH = 64
_WINDOW = 256
_DEFAULT_CLASSES = ["LABEL_0", "LABEL_1"]
"""transformers leaves these out of config.json."""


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
        if not classes and any(kind.endswith("SequenceClassification") for kind in config.get("architectures") or ()):
            classes = _DEFAULT_CLASSES
        if not classes:
            raise InputError(f"{self.name} is not a sequence classifier: its config.json has no id2label")
        if strays := [name for name in self.labels if name not in classes]:
            raise InputError(f"'labels' maps {strays[0]!r}, but the classes of {self.name} are {', '.join(classes)}")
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
        found: list[tuple[int, int, float]] = []
        for window in token_windows(tokenizer, [plain(text)], _WINDOW, return_offsets_mapping=True)[0]:
            with torch.enable_grad():
                ids = torch.tensor([window["input_ids"]], device=context.device)
                embeddings = module.get_input_embeddings()(ids).requires_grad_()
                scores = self._by_label(module(inputs_embeds=embeddings).logits.softmax(-1), context)
                (gradient,) = torch.autograd.grad(scores[0, context.schema.labels.index(label)], embeddings)
            sizes = gradient[0].norm(dim=-1).tolist()
            found += [(*span, size) for span, size in zip(window["offset_mapping"], sizes, strict=True)]
        return found

    def _model(self, context: Context) -> tuple[Any, Any]:
        def load() -> tuple[Any, Any]:
            tokenizer, module = load_tokenizer(self.name), load_model("AutoModelForSequenceClassification", self.name)
            if tokenizer.pad_token is None:  # classifiers over causal models often have none
                tokenizer.pad_token = tokenizer.eos_token
            module.config.pad_token_id = tokenizer.pad_token_id
            return tokenizer, module.to(context.device)

        return context.cached(("classifier", model_digest(self.name), context.device), load)

    def _classify(self, texts: Sequence[str], context: Context) -> Tensor:
        """A long text gets the mean of its windows' probabilities."""
        tokenizer, module = self._model(context)
        by_text = token_windows(tokenizer, list(map(plain, texts)), _WINDOW)
        windows, logits = list(chain(*by_text)), []
        for start in range(0, len(windows), _BATCH):
            inputs = tokenizer.pad(windows[start : start + _BATCH], padding_side="right", return_tensors="pt")
            logits.append(module(**inputs.to(context.device)).logits)
        probabilities = torch.cat(logits).softmax(-1).split(list(map(len, by_text)))
        return self._by_label(torch.stack([parts.mean(0) for parts in probabilities]), context)

    def _by_label(self, probabilities: Tensor, context: Context) -> Tensor:
        membership = torch.eye(len(context.schema.labels), device=probabilities.device)[self._codes(context)]
        return (probabilities @ membership).clamp(min=1e-13).log()
