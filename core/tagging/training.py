"""Fitting a `Tagger`."""

import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from attrs import field, frozen
from torch import Tensor
from torch.nn import functional

from sctg.core.api.components import Trainer
from sctg.core.store.options import within
from sctg.core.tagging.features import Encoded, Reader, read_cached
from sctg.core.tagging.network import Shape, Tagger
from sctg.core.tagging.scores import tagger_scores
from sctg.core.training.fitting import fit
from sctg.core.training.job import TrainingJob
from sctg.core.training.marks import has_human_labels

_SENTENCES_PER_STEP = 80
_PREFIXES = 4


@frozen
class TaggerTrainer(Trainer):
    """The options and the fitting that discriminators and judges have in common."""

    epochs: int = field(default=8, validator=within(1))
    width: int = field(default=160, validator=within(2, 2048))
    learning_rate: float = field(default=1.5e-3, validator=within(0, 1))
    dropout: float = field(default=0.4, validator=within(0, 0.9))
    balance: float = field(default=0.2, validator=within(0, 1))
    """A label's loss is weighted by its frequency to the power of minus this."""
    seed: int = 0

    def fit_tagger(
        self,
        job: TrainingJob,
        reader: Reader,
        path: Path,
        about: dict[str, Any],
        *,
        window: int = 0,
        label_window: int = 0,
        context: bool = True,
        prefixes: bool = False,
    ) -> dict[str, Any]:
        """Train on the job's labelled documents, save to `path`, and return F1 on its held-out ones."""
        schema = job.context.schema
        encoded = read_cached(reader, job.labelled, "reading")
        plans = [schema.codes(document.labels) for document in job.labelled]
        torch.manual_seed(self.seed)
        widths = encoded[0].states.shape[1], reader.embeddings.shape[1]
        headlines = any(document.headline for document in job.labelled)
        shape = Shape(*widths, tuple(schema.labels), self.width // 2 * 2, window, label_window, context, headlines)
        tagger = Tagger(shape, reader, self.dropout)
        sample = torch.cat([document.states[2:] for document in encoded[:: len(encoded) // 64 + 1]]).float()
        tagger.mean, tagger.deviation = sample.mean(0), sample.std(0) + 1e-3
        tagger.to(reader.embeddings.device).train()
        counts = torch.tensor([code for plan in plans for code in plan if code >= 0]).bincount(
            minlength=len(schema.labels)
        )
        weights = counts.clamp(min=1) ** -self.balance
        weights = (weights / (weights * counts).sum() * counts.sum()).to(tagger.mean.device)
        per_step = max(1, round(_SENTENCES_PER_STEP * len(plans) / sum(map(len, plans))))

        @cache
        def order(epoch: int) -> list[int]:
            return random.Random(f"{self.seed} {epoch}").sample(range(len(plans)), len(plans))

        def loss_at(step: int) -> Tensor:
            turns = (divmod(turn, len(plans)) for turn in range(step * per_step, (step + 1) * per_step))
            chosen = [order(epoch)[place] for epoch, place in turns]
            losses = [_loss(tagger, encoded[index], plans[index], weights, prefixes) for index in chosen]
            return torch.stack(losses).sum() / _SENTENCES_PER_STEP

        steps = max(1, self.epochs * len(plans) // per_step)
        fit(
            tagger,
            loss_at,
            name=path.stem,
            identity=job.identity(self, reader.identity),
            steps=steps,
            learning_rate=self.learning_rate,
            weight_decay=0.1,
            seed=self.seed,
        )
        tagger.half().float().eval()  # score the weights as they are stored
        figures = {}
        for split, documents in job.held_out.items():
            truth = [schema.codes(document.labels) for document in documents]
            read = read_cached(reader, documents, f"reading {split}")
            figures[split] = tagger_scores(tagger, read, truth, plans, schema.codes(schema.steerable))
        tagger.save(path, {**about, "human_labels": has_human_labels(job.labelled), "figures": figures})
        return figures


def _loss(tagger: Tagger, document: Encoded, plan: Sequence[int], weights: Tensor, prefixes: bool) -> Tensor:
    """Cross-entropy over every head, on whole sentences and freshly drawn prefixes, half the time with no labels."""
    window, cuts = tagger.shape.window, document.lengths[:, None]
    shares = torch.ones(1)
    if prefixes:
        drawn = (torch.rand(len(cuts), _PREFIXES).sort().values * cuts).ceil().long()
        cuts, shares = torch.cat([drawn, cuts], 1), torch.tensor([0.5 / _PREFIXES] * _PREFIXES + [0.5])
    shown = [code if torch.rand(()) > 0.05 else -1 for code in plan] if torch.rand(()) < 0.5 else None
    scores = tagger(document, shown, range(-window, window + 1), cuts)
    targets = functional.pad(torch.tensor(plan), (window, window), value=-1).unfold(0, 2 * window + 1, 1)
    targets = targets[:, None].expand(scores.shape[:3]).to(scores.device)
    losses = functional.cross_entropy(
        scores.movedim(-1, 1), targets, weights, ignore_index=-1, reduction="none", label_smoothing=0.02
    )
    head_shares = torch.tensor([1.0 if offset == 0 else 0.3 / abs(offset) for offset in range(-window, window + 1)])
    loss = (losses * (shares[:, None] * head_shares).to(scores.device)).sum()
    if back := tagger.shape.label_window:  # once the text is learnt by heart, nothing else would train the labels' part
        labels, codes = len(tagger.shape.labels), torch.tensor(plan, device=scores.device)
        seen = (
            functional.pad(codes.where(codes >= 0, labels), (back, 0), value=labels + 1).unfold(0, back, 1)[:-1].flip(1)
        )
        loss = loss + functional.cross_entropy(tagger.prior(seen), codes, ignore_index=-1, reduction="sum")
    return loss
