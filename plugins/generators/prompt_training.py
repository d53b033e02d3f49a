"""`sctg train prompt`."""

import random
from pathlib import Path
from typing import Any

import torch
from attrs import field, frozen

from sctg.core import ANY, Context, LanguageModel, Trainer, TrainingJob, attach_adapter, fit, save_adapter, within
from sctg.plugins.discriminators.examples import clear_examples, label_cues, length_batches, sentence_discriminator
from sctg.plugins.generators.prompt import PROMPT_FILE, template

_TEMPLATES = range(1), range(-3, 1), range(-3, 4)
"""The offsets of local, past and full awareness."""
_FREE_SHARE = 0.05
_BATCH = 4


@frozen
class PromptTrainer(Trainer):
    """Train one adapter on all three templates, going on from the schema's adapter if there is one."""

    examples: int = field(default=1400, validator=within(1))
    emphasis: float = field(default=3.0, validator=within(0, 100))
    """Each label's typical words are handicapped this much in training, so the model learns to favour them by as much.

    At 0 the labels explain so little of the loss that a short training ignores them.
    """
    rank: int = field(default=8, validator=within(1, 256))
    """When going on from an adapter, that one's rank holds."""
    learning_rate: float = field(default=1.5e-3, validator=within(0, 1))
    seed: int = 0

    def output(self, context: Context) -> Path:
        return context.schema.file(PROMPT_FILE, context.spec.model.name)

    def train(self, job: TrainingJob) -> dict[str, Any]:
        context, stream = job.context, random.Random(self.seed)
        lm = LanguageModel(context.spec.model.name, device=context.device)
        examples = []
        for document, index in clear_examples(job, sentence_discriminator(job), self.examples, stream):
            plan = [ANY if stream.random() < _FREE_SHARE else label for label in document.labels]
            prompt = template(lm, document.headline, plan, document.texts[:index], stream.choice(_TEMPLATES))
            target = lm.sentence_tokens(document.texts[index], index)[: lm.sentence_room]
            examples.append((prompt + target, len(target), plan[index]))
        torch.manual_seed(self.seed)
        attach_adapter(lm.module, self.rank, context.adapter)
        identity = job.identity(self, context.lm.identity, examples[:100])
        batches = length_batches(examples, _BATCH, stream)
        cues = label_cues(job, lambda text: lm.sentence_tokens(text, 1), len(lm.embeddings), shrink=30)
        cues[ANY] = torch.zeros(len(lm.embeddings))

        def loss_at(step: int) -> torch.Tensor:
            sequences, lasts, labels = zip(*batches[step], strict=True)
            handicaps = -self.emphasis * torch.stack([cues[label] for label in labels]).to(lm.device)
            return torch.cat(lm.surprisals(sequences, lasts, handicaps)).mean()

        fit(lm.module, loss_at, name="prompt", identity=identity, steps=len(batches), learning_rate=self.learning_rate)
        save_adapter(lm.module, self.output(context), {})
        return {"examples": len(examples)}
