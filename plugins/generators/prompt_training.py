"""`sctg train prompt`."""

import random
from pathlib import Path
from typing import Any

import torch
from attrs import field, frozen
from torch.nn import functional

from sctg.core import ANY, Context, LanguageModel, Trainer, TrainingJob, attach_adapter, fit, save_adapter, within
from sctg.plugins.discriminators.examples import clear_examples, label_cues, length_batches, sentence_discriminator
from sctg.plugins.generators.prompt import PROMPT_FILE, template

_TEMPLATES = range(1), range(-3, 1), range(-3, 4)
"""The offsets of local, past and full awareness."""
_FREE_SHARE = 0.05
_BATCH = 2


@frozen
class PromptTrainer(Trainer):
    """Train one adapter on all three templates, going on from the schema's adapter if there is one."""

    examples: int = field(default=2600, validator=within(1))
    emphasis: float = field(default=3.0, validator=within(0, 100))
    """The model learns the language model's own distribution, with the label's typical words favoured this much."""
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
            unlabelled = lm.window(document.headline, document.texts[:index][-1:])
            examples.append((prompt + target, unlabelled + target, len(target), plan[index]))
        torch.manual_seed(self.seed)
        attach_adapter(lm.module, self.rank, context.adapter)
        identity = job.identity(self, context.lm.identity, examples[:100])
        batches = length_batches(examples, _BATCH, stream)
        cues = label_cues(job, lambda text: lm.sentence_tokens(text, 1), len(lm.embeddings), shrink=30)
        cues[ANY] = torch.zeros(len(lm.embeddings))

        def loss_at(step: int) -> torch.Tensor:
            # One true token says so little about its label that a short training on it ignores the labels.
            # A whole distribution says as much at every position.
            prompted, unlabelled, lasts, labels = zip(*batches[step], strict=True)
            taught = context.lm.last_logits(unlabelled, lasts)
            for logits, label in zip(taught.split(lasts), labels, strict=True):
                logits += self.emphasis * cues[label].to(lm.device)
            found = lm.last_logits(prompted, lasts).log_softmax(-1)
            return functional.kl_div(found, taught.log_softmax(-1), reduction="batchmean", log_target=True)

        fit(lm.module, loss_at, name="prompt", identity=identity, steps=len(batches), learning_rate=self.learning_rate)
        save_adapter(lm.module, self.output(context), {})
        return {"examples": len(examples)}
