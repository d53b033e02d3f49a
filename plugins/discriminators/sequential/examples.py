"""Training sentences that show their label clearly, for the models that learn to write to a label."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import Any, TypeVar

import torch
from torch import Tensor

from sctg.core import ANY, Document, InputError
from sctg.core.training import TrainingJob, cleaned
from sctg.plugins.discriminators.sequential.discriminator import Sequential

T = TypeVar("T", bound=Sequence[Any])
_CLEAREST_SHARE = 0.6
_LONGEST = 300


def sentence_discriminator(job: TrainingJob) -> Sequential:
    """The discriminator that reads one sentence's embeddings, trained first if the schema lacks it."""
    discriminator = Sequential("sentence", job.context.spec.model.name)
    try:
        discriminator.needs(job.context)
    except InputError:
        job.run(
            job.trainer(
                {"use": "discriminator", "variant": "sentence", "context": False, "layers": [0], "prefixes": False}
            )
        )
    return discriminator


def clear_examples(
    job: TrainingJob, discriminator: Sequential, count: int, stream: random.Random
) -> list[tuple[Document, int]]:
    """(document, sentence index) pairs: each label's clearest sentences, with labels by the root of their frequency."""
    schema = job.context.schema
    by_label: dict[str, list[tuple[float, Document, int]]] = defaultdict(list)
    documents = [document for item in job.labelled if (document := cleaned(item, schema)).sentences]
    for document, scores in zip(documents, discriminator.label_scores(documents, job.context), strict=True):
        for index, label in enumerate(document.labels):
            if label != ANY and len(document.texts[index]) <= _LONGEST:
                by_label[label].append((float(scores[index, schema.labels.index(label)]), document, index))
    if not by_label:
        raise InputError("no labelled training sentence is whole, with a capital and an end mark")
    total = sum(len(found) ** 0.5 for found in by_label.values())
    examples = []
    for found in by_label.values():
        clearest = sorted(found, key=lambda entry: -entry[0])[: int(len(found) * _CLEAREST_SHARE) + 1]
        examples += [entry[1:] for entry in islice(cycle(clearest), int(count * len(found) ** 0.5 / total) + 1)]
    return stream.sample(examples, len(examples))


def label_cues(job: TrainingJob, encode: Callable[[str], list[int]], size: int, shrink: float) -> dict[str, Tensor]:
    """Per label, `[vocabulary]`: log(how often each token occurs under it / how often it would by chance).

    `shrink` is added to both counts, so that a rare token says little.
    """
    tokens: dict[str, list[int]] = {label: [] for label in job.context.schema.steerable}
    for document in job.labelled:
        for label, text in zip(document.labels, document.texts, strict=True):
            tokens.get(label, []).extend(encode(text))
    counts = torch.stack([torch.tensor(some, dtype=torch.long).bincount(minlength=size) for some in tokens.values()])
    expected = counts.sum(1, keepdim=True) / counts.sum() * counts.sum(0)
    return dict(zip(tokens, ((counts + shrink) / (expected + shrink)).log(), strict=True))


def length_batches(examples: Sequence[T], size: int, stream: random.Random) -> list[list[T]]:
    """Batches in random order, each of examples whose first part is about as long, so that little is padding."""
    ordered = sorted(examples, key=lambda example: len(example[0]))
    batches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
    return stream.sample(batches, len(batches))
