"""`sctg train judge`."""

from pathlib import Path
from typing import Any

from attrs import field, frozen, validators

from sctg.core import Context, ModelName, within
from sctg.core.store import record_backbone
from sctg.core.tagging import TaggerTrainer
from sctg.core.training import TrainingJob
from sctg.plugins.metrics.judge.judge import JUDGE_FILE, EncoderReader


@frozen
class JudgeTrainer(TaggerTrainer):
    """Train the classifier that label accuracy is measured with."""

    ignores = ("model", "adapter", "precision")

    backbone: ModelName = ModelName("FacebookAI/roberta-base")
    layers: tuple[int, ...] = field(
        default=(6, 9), validator=[validators.min_len(1), validators.deep_iterable(within(1))]
    )

    def output(self, context: Context) -> Path:
        return context.schema.file(JUDGE_FILE)

    def train(self, job: TrainingJob) -> dict[str, Any]:
        reader = EncoderReader(self.backbone, self.layers, job.context.device)
        about = {**record_backbone(self.backbone), "layers": self.layers}
        return self.fit_tagger(job, reader, self.output(job.context), about)
