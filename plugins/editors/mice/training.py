"""`sctg train infiller`."""

import random
from pathlib import Path
from typing import Any, ClassVar

import torch
from attrs import field, frozen

from sctg.core import Context, ModelName, Trainer, fit, within
from sctg.core.models import attach_adapter, save_adapter
from sctg.core.store import model_digest, record_backbone
from sctg.core.training import TrainingJob
from sctg.plugins.discriminators.sequential.examples import (
    clear_examples,
    label_cues,
    length_batches,
    sentence_discriminator,
)
from sctg.plugins.editors.mice.infiller import INFILLER_FILE, Infiller
from sctg.plugins.editors.mice.masking import by_saliency, merged, widened
from sctg.plugins.editors.mice.protection import editable_words

_BATCH = 8


@frozen
class InfillerTrainer(Trainer):
    """Train T5 to restore, given the label, the words that the sentence-only discriminator leans on most."""

    ignores: ClassVar[tuple[str, ...]] = ("validation", "test")

    backbone: ModelName = ModelName("google-t5/t5-small")
    examples: int = field(default=7000, validator=within(1))
    rank: int = field(default=8, validator=within(1, 256))
    learning_rate: float = field(default=2e-3, validator=within(0, 1))
    seed: int = 0

    def output(self, context: Context) -> Path:
        return context.schema.file(INFILLER_FILE)

    def train(self, job: TrainingJob) -> dict[str, Any]:
        discriminator, stream = sentence_discriminator(job), random.Random(self.seed)
        infiller = Infiller(self.backbone, device=job.context.device)
        examples = []
        for document, index in clear_examples(job, discriminator, self.examples, stream):
            text, label = document.texts[index], document.labels[index]
            words = by_saliency(editable_words(text), discriminator.saliency(text, label, job.context))
            chosen = words[: stream.randint(1, 4)]
            if spans := widened(text, chosen, words) if stream.random() < 0.7 else merged(text, chosen):
                examples.append((infiller.source(label, text, spans), infiller.target(text, spans)))
        batches = length_batches(examples, _BATCH, stream)
        torch.manual_seed(self.seed)
        attach_adapter(infiller.module, self.rank)

        def loss_at(step: int) -> torch.Tensor:
            sources, targets = zip(*batches[step], strict=True)
            inputs, labels = infiller.padded(sources), infiller.padded(targets, -100)
            loss: torch.Tensor = infiller.module(
                input_ids=inputs, attention_mask=inputs != 0, labels=labels, use_cache=False
            ).loss
            return loss

        identity = job.identity(self, model_digest(self.backbone), examples[:100])
        fit(
            infiller.module,
            loss_at,
            name="infiller",
            identity=identity,
            steps=len(batches),
            learning_rate=self.learning_rate,
        )
        cues = label_cues(job, infiller.encode, infiller.module.config.vocab_size, shrink=10)
        more = {f"cues.{label}": row for label, row in cues.items()}
        save_adapter(infiller.module, self.output(job.context), record_backbone(self.backbone), more)
        return {"examples": len(examples)}
