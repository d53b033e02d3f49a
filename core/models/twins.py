"""A language model's twin at a lower precision. Its packed weights are made once, and kept on disk."""

import threading

import torch

from sctg.core.errors import InputError
from sctg.core.models.compiled.tiles import PANEL
from sctg.core.models.kept import Kept
from sctg.core.models.model import LanguageModel
from sctg.core.models.quicken import converted
from sctg.core.models.stored import count_weights
from sctg.core.terminal import notice

_CALIBRATION_TEXT = (
    "Ferry strike strands thousands\n\nAbout 4,200 passengers were stuck in Marseille on Tuesday after crews walked "
    'out over pay, the company said. "We didn\'t want this, but nobody listened," said Ana Ruiz, 47, a union leader. '
    "Shares fell 3.5 percent to $18.20, their lowest since March 2009. Why does it matter? Analysts expect the U.S. "
    "and China to delay talks (first planned for Feb. 9) until the government acts. In this paper, we propose a "
    "method that improves accuracy; however, it's slow. Police arrested two men, who will appear in court next week."
)
_LARGE = 500_000_000
"""From so many weights on, a step's time goes to reading them, rather than to the many small calls."""
_MAKING = threading.Lock()


def is_supported(precision: str, device: torch.device) -> bool:
    if precision == "int8":
        return device.type == "cpu"
    return device.type != "cuda" or torch.cuda.is_bf16_supported()


def _kept(lm: LanguageModel, precision: str) -> Kept:
    sources = "kernels", "compiled/linear", "quicken", "twins", "stored", "adapter"
    return Kept(lm.identity, precision, lm.device.type, PANEL, sources=sources)


def is_large(lm: LanguageModel) -> bool:
    return count_weights(lm.stored) >= _LARGE


def at_precision(lm: LanguageModel, precision: str) -> LanguageModel:
    """The model for decode steps at this precision."""
    if precision == "fp32":
        return lm
    if not is_supported(precision, lm.device):
        raise InputError(f"model.precision: this machine's {lm.device.type} cannot run {precision}. Use 'auto'")

    def calibrate(module: torch.nn.Module) -> None:
        if is_large(lm):
            notice(f"Converting {lm.name} to {precision} (once)")
        ids = torch.tensor([[lm.start_token, *lm.encode(_CALIBRATION_TEXT)][: lm.context]], device=lm.device)
        module(input_ids=ids, use_cache=False, logits_to_keep=64)

    with _MAKING:
        if precision not in lm.twins:
            lm.twins[precision] = lm.twin(converted(lm.stored, precision, calibrate, kept=_kept(lm, precision)))
        return lm.twins[precision]
