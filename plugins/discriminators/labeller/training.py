"""`sctg train labeller`."""

import math
import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from attrs import field, fields_dict, frozen
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from sctg.core import ANY, Context, Document, InputError, ModelName, Trainer, fit, within
from sctg.core.store import record_backbone
from sctg.core.tagging import read_cached, save_network, text_alone_scores
from sctg.core.training import MODEL_WRITTEN, TrainingJob, has_human_labels, mark_of
from sctg.plugins.discriminators.labeller.labeller import LABELLER_FILE
from sctg.plugins.discriminators.labeller.network import Labeller, Seen, Shape
from sctg.plugins.discriminators.labeller.reader import PassageReader

_SENTENCES_PER_STEP = 84
_NETWORK_OPTIONS = ("members", "epochs", "width", "learning_rate", "dropout", "balance", "seed")


@frozen
class LabellerTrainer(Trainer):
    """Train the tagger that `sctg label` uses, which reads a whole document both ways."""

    ignores = ("model", "adapter", "precision")

    backbone: ModelName = ModelName("FacebookAI/roberta-base")
    layer: int = field(default=9, validator=within(1, 256))
    """The encoder's layer to read. Those above it are never run."""
    members: int = field(default=8, validator=within(1, 32))
    """How many small taggers are trained and averaged."""
    linear_below: int = field(default=2000, validator=within(0))
    """With fewer sentences labelled by people, a linear model that knows the labels' order is averaged in."""
    epochs: int = field(default=10, validator=within(1))
    width: int = field(default=96, validator=within(4, 1024))
    learning_rate: float = field(default=2e-3, validator=within(0, 1))
    dropout: float = field(default=0.4, validator=within(0, 0.9))
    balance: float = field(default=0.25, validator=within(0, 1))
    """A label's probability is weighted by its frequency to the power of minus this."""
    seed: int = 0

    def output(self, context: Context) -> Path:
        return context.schema.file(LABELLER_FILE)

    def train(self, job: TrainingJob) -> dict[str, Any]:
        schema, documents = job.context.schema, job.labelled
        by_people = sum(label != ANY for document in documents if not mark_of(document) for label in document.labels)
        is_linear = by_people < max(1, self.linear_below)
        is_real = [mark_of(document) != MODEL_WRITTEN for document in documents]
        for name in () if by_people else _NETWORK_OPTIONS:
            if getattr(self, name) != fields_dict(LabellerTrainer)[name].default:
                raise InputError(f"the labeller's {name!r} has no effect: with no human labels, it is a linear model")
        if is_linear:
            labels = schema.data.labels
            examples = [Document("", [label.name], [text]) for label in labels for text in label.examples]
            documents, is_real = documents + examples, is_real + [False] * len(examples)
        reader = PassageReader(self.backbone, self.layer, job.context.device)
        encoded = read_cached(reader, documents, "reading")
        torch.manual_seed(self.seed)
        members = self.members if by_people else 0
        shape = Shape(self.layer, encoded[0].states.shape[1], tuple(schema.labels), self.width, members, is_linear)
        labeller = Labeller(shape, self.dropout)
        sample = torch.cat([document.states for document in encoded[:: len(encoded) // 64 + 1]]).float()
        labeller.mean, labeller.deviation = sample.mean(0), sample.std(0) + 1e-3
        seen = [labeller.see(encoded.pop(0)) for _ in documents]
        plans = [torch.tensor(schema.codes(document.labels)) for document in documents]
        if labeller.linear is not None:
            labeller.linear.order = torch.tensor([float(label.steerable) for label in schema.data.labels])
            labeller.linear.learn([document.means() for document in seen], plans, is_real)
        codes = torch.cat(plans)
        labeller.bias = -self.balance * codes[codes >= 0].bincount(minlength=len(schema.labels)).clamp(min=1).log()
        identity = job.identity(self, reader.identity, [label.examples for label in schema.data.labels])
        for number, member in enumerate(labeller.members):
            self._fit(member, number, seen, plans, identity)
        labeller.half().float().eval().requires_grad_(False)  # score the weights as they are stored
        figures = {}
        for split, held in job.held_out.items():
            read = read_cached(reader, held, f"reading {split}")
            found = [labeller(labeller.see(document)).argmax(-1).tolist() for document in read]
            truth = [schema.codes(document.labels) for document in held]
            figures[split] = text_alone_scores(truth, found, schema.labels, schema.codes(schema.steerable))
        about = {**record_backbone(self.backbone), "human_labels": has_human_labels(job.labelled), "figures": figures}
        save_network(self.output(job.context), labeller, shape, about)
        return figures

    def _fit(self, member: Any, number: int, seen: Sequence[Seen], plans: Sequence[Tensor], identity: str) -> None:
        per_step = max(1, round(_SENTENCES_PER_STEP * len(plans) / sum(map(len, plans))))
        per_epoch = math.ceil(len(plans) / per_step)

        @cache
        def batches(epoch: int) -> list[list[int]]:
            """Each of documents that are about as long, so that little is padding."""
            stream = random.Random(f"{self.seed} {number} {epoch}")
            order = sorted(range(len(plans)), key=lambda index: len(plans[index]) * stream.uniform(0.9, 1.1))
            return stream.sample(
                [order[start : start + per_step] for start in range(0, len(order), per_step)], per_epoch
            )

        def loss_at(step: int) -> Tensor:
            chosen = batches(step // per_epoch)[step % per_epoch]
            targets = pad_sequence([plans[index] for index in chosen], batch_first=True, padding_value=-1)
            in_context, alone = (
                functional.cross_entropy(logits.mT, targets, ignore_index=-1, reduction="sum", label_smoothing=0.05)
                for logits in member([seen[index] for index in chosen])
            )
            return (in_context + 0.3 * alone) / _SENTENCES_PER_STEP

        fit(
            member,
            loss_at,
            name=f"labeller {number + 1} of {self.members}",
            identity=identity,
            steps=self.epochs * per_epoch,
            learning_rate=self.learning_rate,
            weight_decay=1.0,
            seed=self.seed * self.members + number,
        )
