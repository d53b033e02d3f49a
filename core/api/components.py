"""The base classes of plugins. A plugin is a frozen attrs class whose fields are its options; see `hookspecs`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from attrs import Factory, field, fields, frozen

from sctg.core.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from sctg.core.api.batch import Batch, Sentence
    from sctg.core.api.context import Context
    from sctg.core.api.measure import Measure
    from sctg.core.api.step import Step
    from sctg.core.data.documents import Document
    from sctg.core.training.job import TrainingJob


def default_name(plugin: type) -> str:
    """`BestOf` is `best-of`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", plugin.__name__).lower()


@frozen
class Component:
    """Constructors do no I/O: load what you need through `context.cached` when a hook is called."""

    use: str = field(default=Factory(lambda self: default_name(type(self)), takes_self=True), kw_only=True)
    """The name that the spec chose it by."""

    def needs(self, context: Context) -> Sequence[Path | str]:
        """The files and pretrained models that results depend on. Raise `InputError` here if it cannot run.

        Called before any model loads. A comparison recomputes when one of these changes.
        """
        return ()

    def parts(self) -> Iterator[Component]:
        """This plugin, and those among its options."""
        yield self
        for option in fields(type(self)):
            if isinstance(value := getattr(self, option.name), Component):
                yield from value.parts()


@frozen
class Generator(Component):
    """Implements `generate_sentence`. To control tokens, subclass `TokenGenerator` instead."""

    steers: ClassVar[bool] = False
    """Whether it uses the pipeline's discriminator."""
    prefers_local: ClassVar[bool] = False
    """Whether its awareness is `local` when the spec names none."""
    copies_text: ClassVar[bool] = False
    """Whether it needs the prompts' own sentences."""

    def generate_sentence(self, batch: Batch) -> list[Sentence]:
        raise NotImplementedError


@frozen
class Discriminator(Component):
    """Implements `label_scores`, and gets a slow `score_codes` from it that it may replace with a fast one."""

    local_only: ClassVar[bool] = True
    """Whether it can score offset 0 alone."""

    def label_scores(self, documents: Sequence[Document], context: Context) -> list[Tensor]:
        """log p(label), `[sentences, labels]` per document. It may read a sentence's earlier labels, never its own."""
        raise NotImplementedError

    def sentence_scores(self, sentences: Sequence[Sentence], context: Context) -> Tensor:
        """log p(label), `[sentences, labels]`, for sentences that would each go on their row's document."""
        import torch

        documents = [sentence.row.so_far(sentence.text) for sentence in sentences]
        return torch.stack([scores[-1] for scores in self.label_scores(documents, context)])

    def score_codes(self, step: Step, candidates: Tensor, offsets: Sequence[int]) -> Tensor:
        from sctg.core.api.batch import Sentence

        drafts = [
            Sentence(draft.row, step.lm.decode([*draft.tokens, token]).strip() or ".")
            for draft, tokens in zip(step.drafts, candidates.tolist(), strict=True)
            for token in tokens
        ]
        scores = self.sentence_scores(drafts, step.context).to(candidates.device).view(*candidates.shape, -1)
        codes = step.context.schema.codes([row.label for row in step.rows])
        return scores[range(len(codes)), :, codes][..., None]

    def saliency(self, text: str, label: str, context: Context) -> list[tuple[int, int, float]]:
        """For editors: each token's start and end in the text, and the size of the label's gradient there."""
        raise InputError(f"the discriminator {self.use!r} has no `saliency` method, which this editor needs")

    def layers(self, context: Context) -> Sequence[int]:
        """The generator's layers whose hidden states it reads, if any."""
        return ()


@frozen
class Editor(Component):
    """Implements `edit_sentence`."""

    def edit_sentence(self, sentences: Sequence[Sentence], context: Context) -> list[str]:
        raise NotImplementedError


@frozen
class Metric(Component):
    """Implements `evaluate`."""

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        raise NotImplementedError

    def figure(self, totals: Sequence[float]) -> float:
        """The figure for any set of documents, from the sum of their `Measure.totals`. By default, a ratio."""
        return totals[0] / totals[1] if totals[1] else math.nan

    def note(self, context: Context) -> str:
        """A caveat to show wherever the figure is."""
        return ""


@frozen
class Trainer(Component):
    """Adds weights to a schema folder, as `sctg train NAME`."""

    def output(self, context: Context) -> Path:
        """The file that it writes."""
        raise NotImplementedError

    def train(self, job: TrainingJob) -> dict[str, Any]:
        """Write the file, and return figures for the user."""
        raise NotImplementedError


KINDS: dict[str, type[Component]] = {
    "generator": Generator,
    "discriminator": Discriminator,
    "editor": Editor,
    "metric": Metric,
    "trainer": Trainer,
}
PLUGIN_KINDS = tuple(kind for kind in KINDS if kind != "trainer")
"""Those that a spec can name."""
