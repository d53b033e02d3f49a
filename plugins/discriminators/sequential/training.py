"""`sctg train discriminator`."""

from pathlib import Path
from typing import Any

from attrs import field, frozen

from sctg.core import Context, within
from sctg.core.store import weights_digest
from sctg.core.tagging import TaggerTrainer
from sctg.core.training import TrainingJob
from sctg.plugins.discriminators.sequential.discriminator import Sequential, trained_on
from sctg.plugins.discriminators.sequential.reader import LanguageModelReader
from sctg.plugins.layouts.plain import PlainText


@frozen
class DiscriminatorTrainer(TaggerTrainer):
    """Train the `sequential` discriminator with one language model, and its adapter, as the reader."""

    variant: str = ""
    """A name, to keep this one beside the main one. A spec then asks for it by `variant`."""
    layers: tuple[int, ...] = ()
    """The layers to read: by default, those at 7/12 and 10/12 of the depth. 0 alone reads only embeddings."""
    window: int = field(default=3, validator=within(0, 16))
    """w, for 2w + 1 heads."""
    label_window: int = field(default=3, validator=within(0, 16))
    """How many earlier labels each head sees."""
    prefixes: bool = True
    """Train on prefixes of sentences as well as on whole ones."""
    context: bool = True
    """Read the headline and the earlier sentences. Without them there is one head, and it sees no labels."""

    def output(self, context: Context) -> Path:
        return Sequential(self.variant).file(context.spec.model.name, bool(context.spec.model.adapter), context)

    def train(self, job: TrainingJob) -> dict[str, Any]:
        context = job.context
        lm = context.lm
        layers = self.layers or [max(1, len(lm.blocks) * twelfths // 12) for twelfths in (7, 10)]
        reader = LanguageModelReader(PlainText(lm, context.spec.model.primer), layers, self.context, context.precision)
        about = {"layers": reader.layers, "primer": reader.text.primer, "backbone_digest": weights_digest(lm.name)}
        about |= trained_on(context.spec.model.name, context.adapter, context)
        return self.fit_tagger(
            job,
            reader,
            self.output(job.context),
            about,
            window=self.window * self.context,
            label_window=self.label_window * self.context,
            context=self.context,
            prefixes=self.prefixes,
        )
