"""`sctg train lm`: an adapter that teaches the language model a corpus's style, and to follow a headline."""

import math
import random
from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, ClassVar

import torch
from attrs import field, frozen

from sctg.core import Context, Document, Trainer, fit, within
from sctg.core.api import ADAPTER_FILE
from sctg.core.models import LanguageModel, attach_adapter, save_adapter
from sctg.core.store import weights_digest
from sctg.core.training import TrainingJob, cleaned
from sctg.plugins.layouts.plain import PlainText


@frozen
class AdapterTrainer(Trainer):
    """Train a LoRA adapter on the openings of documents, then the discriminator that matches it."""

    ignores: ClassVar[tuple[str, ...]] = ("adapter",)

    documents: int = field(default=1200, validator=within(1))
    """How many to read, taken from each training file in turn."""
    tokens: int = field(default=192, validator=within(16))
    """How much of each to read."""
    rank: int = field(default=8, validator=within(1, 256))
    learning_rate: float = field(default=1e-3, validator=within(0, 1))
    discriminator: bool = True
    """Also train the matching discriminator, on the training documents that have labels."""
    seed: int = 0

    def output(self, context: Context) -> Path:
        return context.schema.file(ADAPTER_FILE, context.spec.model.name)

    def train(self, job: TrainingJob) -> dict[str, Any]:
        if self.discriminator:
            _ = job.labelled  # refuse now, not after the adapter's training
        lm = LanguageModel(job.context.spec.model.name, device=job.context.device)
        stream = random.Random(self.seed)
        turns = zip_longest(*(stream.sample(list(corpus), len(corpus)) for corpus in job.corpora))
        examples = self._examples([item for item in chain(*turns) if item], job.context, lm, self.documents)
        stream.shuffle(examples)
        held_out = self._examples(job.validation, job.context, lm, 50)
        figures = {"validation perplexity before": _perplexity(lm, held_out)} if held_out else {}
        torch.manual_seed(self.seed)
        attach_adapter(lm.module, self.rank)
        batches = [examples[start : start + 2] for start in range(0, len(examples), 2)]

        def loss_at(step: int) -> torch.Tensor:
            sequences, lasts = zip(*batches[step], strict=True)
            return torch.cat(lm.surprisals(sequences, lasts)).mean()

        identity = job.identity(self, lm.identity, job.context.spec.model.primer)
        fit(lm.module, loss_at, name="adapter", identity=identity, steps=len(batches), learning_rate=self.learning_rate)
        figures |= {"validation perplexity after": _perplexity(lm, held_out)} if held_out else {}
        save_adapter(
            lm.module,
            self.output(job.context),
            {"model": lm.name, "backbone_digest": weights_digest(lm.name), "figures": figures},
        )
        if self.discriminator:
            return figures | job.with_adapter(True).run(job.trainer("discriminator"))
        return figures

    def _examples(
        self, documents: Sequence[Document], context: Context, lm: LanguageModel, count: int
    ) -> list[tuple[list[int], int]]:
        examples = []
        for document in islice(
            filter(lambda item: item.sentences, (cleaned(item, context.schema) for item in documents)), count
        ):
            tokens, lengths = next(PlainText(lm, context.spec.model.primer).passes(document.headline, document.texts))
            body = min(sum(lengths), self.tokens)
            examples.append((tokens[: len(tokens) - sum(lengths) + body], body))
        return examples


def _perplexity(lm: LanguageModel, examples: Sequence[tuple[list[int], int]]) -> float:
    with torch.no_grad():
        return math.exp(torch.cat([lm.surprisals([tokens], [last])[0] for tokens, last in examples]).mean())
