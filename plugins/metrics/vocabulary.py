"""`sctg train vocabulary`: the word list behind `unseen-words`."""

from collections import Counter
from pathlib import Path
from typing import Any

from attrs import field, frozen

from sctg.core import Context, Trainer, within, words
from sctg.core.store import write_text
from sctg.core.training import TrainingJob

VOCABULARY_FILE = "vocabulary.txt"


@frozen
class VocabularyTrainer(Trainer):
    """List the words of the training text."""

    ignores = ("model", "adapter", "precision", "validation", "test")

    min_count: int = field(default=1, validator=within(1))
    """How often a word must occur."""

    def output(self, context: Context) -> Path:
        return context.schema.file(VOCABULARY_FILE)

    def train(self, job: TrainingJob) -> dict[str, Any]:
        texts = (text for corpus in job.corpora for document in corpus for text in document.texts)
        counts = Counter(word for text in texts for word in words(text) if word.isalpha())
        kept = sorted(word for word, count in counts.items() if count >= self.min_count)
        write_text(self.output(job.context), "".join(f"{word}\n" for word in kept))
        return {"words": len(kept)}
