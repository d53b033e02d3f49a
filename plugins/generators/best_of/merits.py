"""How near a candidate is to its headline, and how stale."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import torch

from sctg.core import Context, Row, plain
from sctg.core.text import phrases, rough_words, without_outlet
from sctg.plugins.discriminators.sequential.discriminator import small_model


def topic_needs(context: Context) -> Sequence[Path | str]:
    name, adapter = small_model(context)
    return [name, *filter(None, [adapter])]


def topic_scores(row: Row, texts: Sequence[str], context: Context) -> list[float]:
    """Cosines to the headline, between sums of centred word embeddings. Low token ids are frequent, and count less."""
    lm = context.language_model(*small_model(context))
    centre = context.cached(("embedding centre", lm), lambda: lm.embeddings.float().mean(0))
    gists = []
    for text in [without_outlet(row.document.headline) or " ".join(row.sentences[:1]), *texts]:
        tokens = sorted(set(lm.encode(f" {plain(text)}")))
        weights = centre.new_tensor([max(0.0, math.log((token + 1) / 500)) for token in tokens])
        gists.append(weights @ torch.nn.functional.normalize(lm.embeddings[tokens] - centre))
    return torch.cosine_similarity(torch.stack(gists[1:]), gists[0][None]).tolist()


def _stems(text: str) -> list[str]:
    """Of the long words."""
    return [word[:6] for word in rough_words(text) if len(word) > 3]


def _opening(text: str) -> tuple[str, ...]:
    """The first word, and the second after a short one."""
    words = rough_words(text)
    return words[: 1 + (len("".join(words[:1])) < 4)]


def staleness(text: str, row: Row) -> float:
    """How much it repeats itself, restates a nearby sentence, reuses phrases, and opens as recent sentences do."""
    others, stems = [*row.sentences[-24:], *row.following[:4]], set(_stems(text))
    stutter = 1 - len(stems) / len(_stems(text)) if stems else 0.0
    overlap = max((len(stems.intersection(_stems(other))) for other in others), default=0) / max(1, len(stems))
    used = phrases(row.document.headline).union(*map(phrases, others))
    reused = len(phrases(text) & used) / max(1, len(phrases(text)))
    echoes = sum(_opening(text) == _opening(other) for other in row.sentences[-6:])
    doubled = bool(re.search(r"(?<![\w.])([A-Za-z.-]{3,}) \1(?!\w)", text, re.IGNORECASE))
    return doubled + stutter + max(0.0, overlap - 0.25) + 2 * reused + 0.15 * echoes
