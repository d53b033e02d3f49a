"""The base classes of plugins. A plugin is a frozen attrs class whose fields are its options; see `hookspecs`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from attrs import Factory, field, fields, frozen

from sctg.core.api.batch import Batch, Sentence, Written
from sctg.core.api.context import Context
from sctg.core.api.measure import Measure
from sctg.core.data.documents import Document
from sctg.core.errors import InputError
from sctg.core.limits import BATCH_SIZE

if TYPE_CHECKING:
    from torch import Tensor

    from sctg.core.api.step import Step


def default_name(plugin: type) -> str:
    """`BestOf` is `best-of`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", plugin.__name__).lower()


@frozen
class Component:
    """Constructors do no I/O: load what you need through `context.cached` when a hook is called."""

    answers: ClassVar[tuple[str, ...]] = ()
    """The hooks of its kind."""
    chat_defaults: ClassVar[Mapping[str, Any]] = {}
    """Options to default to under a chat layout, whose models are far surer of their next token than GPT-2."""
    served_defaults: ClassVar[Mapping[str, Any]] = {}
    """Options to default to with a served model."""

    use: str = field(default=Factory(lambda self: default_name(type(self)), takes_self=True), kw_only=True)
    """The name that the spec chose it by."""

    @classmethod
    def when_served(cls) -> type[Component] | None:
        """The class that does its job with a served model, or `None` if it needs the model's logits."""
        return cls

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

    answers: ClassVar[tuple[str, ...]] = ("generate_sentence",)
    steers: ClassVar[bool] = False
    """Whether it uses the pipeline's discriminator."""
    prefers_local: ClassVar[bool] = False
    """Whether its awareness is `local` when the spec names none."""
    copies_text: ClassVar[bool] = False
    """Whether it needs the prompts' own sentences."""

    @property
    def rows_at_once(self) -> int:
        """The most documents that it works on together. The others of a batch wait until one of those is done."""
        return BATCH_SIZE

    def generate_sentence(self, batch: Batch) -> list[Sentence]:
        raise NotImplementedError


@frozen
class Discriminator(Component):
    """Implements `label_scores`, and gets slow versions of the hooks from it, which it may replace with fast ones."""

    answers: ClassVar[tuple[str, ...]] = ("score_codes", "sentence_scores")
    local_only: ClassVar[bool] = True
    """Whether it can score offset 0 alone."""

    @staticmethod
    def of(context: Context) -> Discriminator:
        discriminator: Discriminator = context.spec.discriminator
        return discriminator

    def label_scores(self, documents: Sequence[Document], context: Context) -> list[Tensor]:
        """log p(label), `[sentences, labels]` per document. It may read a sentence's earlier labels, never its own."""
        raise NotImplementedError

    def document_scores(self, documents: Sequence[Document], context: Context) -> list[Tensor]:
        """The same for `label`, from the text alone. The documents are whole, so it may look both ways."""
        return self.label_scores(documents, context)

    def sentence_scores(self, sentences: Sequence[Sentence], context: Context) -> Tensor:
        import torch

        documents = [sentence.row.so_far(sentence.text) for sentence in sentences]
        return torch.stack([scores[-1] for scores in self.label_scores(documents, context)])

    def score_codes(self, step: Step, candidates: Tensor, offsets: Sequence[int]) -> Tensor:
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
        """The generator's layers that it reads from `step.hidden`, if it shares the generator's pass."""
        return ()

    def forecast(self, step: Step) -> tuple[Tensor, Tensor] | None:
        """Logits and the generator's tokens, `[1, k]` each, for what may follow the token just added to a lone draft.

        A good forecast saves passes of a large model. No forecast changes the text.
        """
        return None


@frozen
class Editor(Component):
    """Implements `edit_sentence`."""

    answers: ClassVar[tuple[str, ...]] = ("edit_sentence",)

    def edit_sentence(self, sentences: Sequence[Sentence], context: Context) -> list[str]:
        raise NotImplementedError


@frozen
class Metric(Component):
    """Implements `evaluate`. The docstring's first line tells a report's readers what it means."""

    answers: ClassVar[tuple[str, ...]] = ("evaluate",)
    better: ClassVar[Literal["higher", "lower", "human"]] = "human"
    """Which way is better. `human` means nearer to the figure of human text."""

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        raise NotImplementedError

    def figure(self, totals: Sequence[float]) -> float:
        """The figure for any set of documents, from the sum of their `Measure.totals`. By default, a ratio."""
        return totals[0] / totals[1] if totals[1] else math.nan

    def missed(self, labels: Sequence[str], context: Context) -> Sequence[float]:
        """Totals to add for planned labels that an outside document has no sentence for. By default, none."""
        return ()

    def note(self, context: Context) -> str:
        """A caveat to show wherever the figure is."""
        return ""


@frozen
class Observer(Component):
    """Implements either hook or both, to watch documents being written. A spec may name any number."""

    answers: ClassVar[tuple[str, ...]] = ("sentence_written", "document_done")

    def sentence_written(self, written: Written, context: Context) -> None:
        pass

    def document_done(self, document: Document, context: Context) -> None:
        pass


@frozen
class Trainer(Component):
    """Adds weights to a schema folder, as `sctg train NAME`."""

    ignores: ClassVar[tuple[str, ...]] = ()
    """Which of `model`, `adapter`, `precision`, `validation` and `test` it has no use for, so that they are refused."""

    def output(self, context: Context) -> Path:
        """The file that it writes."""
        raise NotImplementedError

    def train(self, job: Any) -> dict[str, Any]:
        """Write the file from a `sctg.core.training.TrainingJob`, and return figures for the user."""
        raise NotImplementedError
