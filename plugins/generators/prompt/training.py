"""`sctg train prompt`."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from attrs import field, frozen
from torch import Tensor, nn
from torch.nn import functional

from sctg.core import ANY, Context, Trainer, fit, within
from sctg.core.models import LanguageModel, attach_adapter, save_adapter
from sctg.core.store import weights_digest
from sctg.core.training import TrainingJob
from sctg.plugins.discriminators.sequential.examples import (
    clear_examples,
    label_cues,
    length_batches,
    sentence_discriminator,
)
from sctg.plugins.generators.prompt.generator import PROMPT_FILE
from sctg.plugins.layouts.labelled import template
from sctg.plugins.layouts.plain import PlainText

_TEMPLATES = range(1), range(-3, 1), range(-3, 4)
"""The offsets of local, past and full awareness."""
_FREE_SHARE = 0.05
_BATCH = 2
_TRUE_WEIGHT = 0.1
_PROBE_WEIGHT = 0.3


class _Example(NamedTuple):
    """One sentence of `length` tokens, after a prompt with labels and after one without."""

    prompted: list[int]
    unlabelled: list[int]
    length: int
    label: str


@frozen
class PromptTrainer(Trainer):
    """Train one adapter on all three templates, going on from the schema's adapter if there is one."""

    ignores: ClassVar[tuple[str, ...]] = ("validation", "test")

    examples: int = field(default=2000, validator=within(1))
    emphasis: float = field(default=4.0, validator=within(0, 100))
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
        examples = self._examples(job, lm, stream)
        torch.manual_seed(self.seed)
        attach_adapter(lm.module, self.rank, context.adapter)
        cues = label_cues(job, lambda text: PlainText(lm).sentence_tokens(text, 1), len(lm.embeddings), shrink=30)
        cues[ANY] = torch.zeros(len(lm.embeddings))
        biases = {label: self.emphasis * row.to(lm.device) for label, row in cues.items()}
        probe = nn.Linear(lm.embeddings.shape[1], len(biases), device=lm.device)
        batches = length_batches(examples, _BATCH, stream)
        fit(
            nn.ModuleList([lm.module, probe]),
            lambda step: _loss(batches[step], lm, context.lm, biases, probe),
            name="prompt",
            identity=job.identity(self, context.lm.identity, examples[:100]),
            steps=len(batches),
            learning_rate=self.learning_rate,
        )
        save_adapter(lm.module, self.output(context), {"backbone_digest": weights_digest(lm.name)})
        return {"examples": len(examples)}

    def _examples(self, job: TrainingJob, lm: LanguageModel, stream: random.Random) -> list[_Example]:
        examples, text = [], PlainText(lm, job.context.spec.model.primer)
        for document, index in clear_examples(job, sentence_discriminator(job), self.examples, stream):
            plan = [ANY if stream.random() < _FREE_SHARE else label for label in document.labels]
            prompt = template(text, document.headline, plan, document.texts[:index], stream.choice(_TEMPLATES))
            target = text.sentence_tokens(document.texts[index], index)[: lm.sentence_room]
            unlabelled = text.window(document.headline, document.texts[:index][-1:])
            examples.append(_Example(prompt + target, unlabelled + target, len(target), plan[index]))
        return examples


def _loss(
    batch: Sequence[_Example], lm: LanguageModel, teacher: LanguageModel, biases: Mapping[str, Tensor], probe: nn.Linear
) -> Tensor:
    """One true token says so little about its label that a short training on it alone ignores the labels.

    The teacher's biased distribution says as much at every position, and a probe rewards finding the label at all.
    """
    prompted, unlabelled, lengths, labels = zip(*batch, strict=True)
    with lm.tapping([len(lm.blocks) * 3 // 4 or 1]) as states:
        logits = lm.last_logits(prompted, lengths)
    taught = teacher.last_logits(unlabelled, lengths)
    for part, label in zip(taught.split(lengths), labels, strict=True):
        part += biases[label]
    true = [token for item in batch for token in item.prompted[-item.length :]]
    codes = [list(biases).index(item.label) for item in batch for _ in range(item.length)]
    read = torch.cat(
        [row[: len(item.prompted) - 1][-item.length :] for row, item in zip(states[0], batch, strict=True)]
    )
    found = probe(functional.layer_norm(read, read.shape[1:]))
    return (
        functional.kl_div(logits.log_softmax(-1), taught.softmax(-1), reduction="batchmean")
        + _TRUE_WEIGHT * functional.cross_entropy(logits, torch.tensor(true, device=lm.device))
        + _PROBE_WEIGHT * functional.cross_entropy(found, torch.tensor(codes, device=lm.device))
    )
