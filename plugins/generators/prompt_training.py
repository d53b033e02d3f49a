"""`sctg train prompt`."""

import random
from pathlib import Path
from typing import Any

import torch
from attrs import field, frozen

from sctg.core import ANY, Context, LanguageModel, Trainer, TrainingJob, attach_adapter, save_adapter, within
from sctg.plugins.discriminators.examples import clear_examples, length_batches, sentence_discriminator
from sctg.plugins.generators.lm_training import fit_adapter
from sctg.plugins.generators.prompt import PROMPT_FILE, template

_TEMPLATES = range(1), range(-3, 1), range(-3, 4)
"""The offsets of local, past and full awareness."""
_FREE_SHARE = 0.05
_BATCH = 4


@frozen
class PromptTrainer(Trainer):
    """Train one adapter on all three templates, going on from the schema's adapter if there is one."""

    examples: int = field(default=3000, validator=within(1))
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
            examples.append((prompt + target, len(target)))
        torch.manual_seed(self.seed)
        attach_adapter(lm.module, self.rank, context.adapter)
        identity = job.identity(self, context.lm.identity, examples[:100])
        fit_adapter(lm, length_batches(examples, _BATCH, stream), "prompt", identity, self.learning_rate)
        save_adapter(lm.module, self.output(context), {})
        return {"examples": len(examples)}
