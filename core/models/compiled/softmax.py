"""The log-probabilities of a few tokens, without the vocabulary-sized tensors that torch would make on the way."""

import numpy as np
import torch
from torch import Tensor

from sctg.core.models.compiled.launch import Array, Kernel
from sctg.core.models.compiled.scalars import exp


def surprisals(logits: Tensor, tokens: Tensor) -> Tensor:
    """−log p of one token in each row of fp32 logits, `[rows, vocabulary]`. It has no gradient."""
    if not logits.is_cpu:
        return torch.nn.functional.cross_entropy(logits, tokens, reduction="none")
    peaks, totals = logits.amax(-1), torch.empty(len(logits))
    _add_up(len(logits), logits.contiguous(), peaks, totals)
    return peaks - logits.gather(1, tokens[:, None])[:, 0] + totals.log_()


@Kernel
def _add_up(first: int, last: int, logits: Array, peaks: Array, totals: Array) -> None:
    for row in range(first, last):
        line, peak, total = logits[row], peaks[row], np.float32(0)
        for at in range(len(line)):
            total += exp(line[at] - peak)
        totals[row] = total
