"""The fastest precision that this machine runs faithfully.

Only decoding runs below fp32. A document's first token, labelling, metrics and training use the exact weights.
"""

import threading

import torch
from torch import Tensor

from sctg.core.errors import InputError
from sctg.core.models.compiled.tiles import PANEL
from sctg.core.models.kept import Kept
from sctg.core.models.model import LanguageModel
from sctg.core.models.quicken import converted
from sctg.core.models.stored import count_weights
from sctg.core.terminal import notice

KL_LIMIT = 0.02
"""The most mean KL from fp32, in nats per token, that a precision may cost."""

_CALIBRATION_TEXT = (
    "Ferry strike strands thousands\n\nAbout 4,200 passengers were stuck in Marseille on Tuesday after crews walked "
    'out over pay, the company said. "We didn\'t want this, but nobody listened," said Ana Ruiz, 47, a union leader. '
    "Shares fell 3.5 percent to $18.20, their lowest since March 2009. Why does it matter? Analysts expect the U.S. "
    "and China to delay talks (first planned for Feb. 9) until the government acts. In this paper, we propose a "
    "method that improves accuracy; however, it's slow. Police arrested two men, who will appear in court next week."
)
_PROBE = (
    "Wildfire forces valley towns to evacuate\n\n"
    "More than 900 homes were emptied overnight as a fire spread north of Sacramento, officials said on Friday. "
    '"It came over the ridge so fast that we left with nothing," Tom Becker, a retired teacher, told reporters. '
    "The region has had little rain for three years, and a blaze in 2018 killed 85 people. "
    "Forecasters say the wind could ease by Sunday, although the cost to insurers may exceed $1 billion."
)
_LARGE = 500_000_000
"""From so many weights on, a GPU's step is bound by reading them. Below, it is bound by kernel launches."""
_MAKING = threading.Lock()


def _supported(precision: str, device: torch.device) -> bool:
    if precision == "int8":
        return device.type == "cpu"
    return device.type != "cuda" or torch.cuda.is_bf16_supported()


def _kept(lm: LanguageModel, precision: str) -> Kept:
    sources = "kernels", "compiled/linear", "quicken", "precision", "stored", "adapter"
    return Kept(lm.identity, precision, lm.device.type, PANEL, sources=sources)


def _is_large(lm: LanguageModel) -> bool:
    return count_weights(lm.stored) >= _LARGE


def at_precision(lm: LanguageModel, precision: str) -> LanguageModel:
    """The model for decode steps at this precision. Its packed weights are made once, and kept on disk."""
    if precision == "fp32":
        return lm
    if not _supported(precision, lm.device):
        raise InputError(f"model.precision: this machine's {lm.device.type} cannot run {precision}. Use 'auto'")

    def calibrate(module: torch.nn.Module) -> None:
        if _is_large(lm):
            notice(f"Converting {lm.name} to {precision} (once)")
        ids = torch.tensor([[lm.start_token, *lm.encode(_CALIBRATION_TEXT)][: lm.context]], device=lm.device)
        module(input_ids=ids, use_cache=False, logits_to_keep=64)

    with _MAKING:
        if precision not in lm.twins:
            lm.twins[precision] = lm.twin(converted(lm.stored, precision, calibrate, kept=_kept(lm, precision)))
        return lm.twins[precision]


@torch.no_grad()
def divergence(lm: LanguageModel, precision: str, tokens: list[int], last: int | None = None) -> float:
    """Mean KL(fp32 ‖ precision) over the predictions after each token but the first, or after the `last` few."""
    ids, last = torch.tensor([tokens], device=lm.device), last or len(tokens) - 1
    exact = lm.stored(input_ids=ids, use_cache=False, logits_to_keep=last).logits[0, -last:]
    twin, cache = at_precision(lm, precision).module, lm.opening(tokens[0]).cache()
    return _mean_kl(exact, twin(input_ids=ids[:, 1:], cache=cache, logits_to_keep=last).logits[0, -last:])


def _mean_kl(exact: Tensor, found: Tensor) -> float:
    return float((exact.softmax(-1) * (exact.log_softmax(-1) - found.log_softmax(-1))).sum(-1).mean())


def is_faithful(exact: Tensor, found: Tensor) -> bool:
    """Whether logits at a lower precision are within `KL_LIMIT` of the exact ones."""
    return _mean_kl(exact, found) <= KL_LIMIT


def _probed(lm: LanguageModel, precision: str) -> float:
    """The divergence on a fixed text, kept beside the packed weights."""
    tokens = [lm.start_token, *lm.encode(_PROBE)][: lm.context]
    return float(_kept(lm, precision).value("divergence", lambda: divergence(lm, precision, tokens)))


def resolve_precision(lm: LanguageModel, wanted: str) -> str:
    """`auto` is the fastest precision within `KL_LIMIT`. A named one that is past the limit is refused."""
    if wanted != "auto":
        if wanted != "fp32" and not (found := _probed(lm, wanted)) <= KL_LIMIT:
            raise InputError(f"model.precision: {wanted} distorts {lm.name} (KL {found:.3f} > {KL_LIMIT}). Use 'auto'")
        return wanted
    if lm.device.type == "cpu":
        native_bf16 = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
        faster = ["int8", "bf16"] if native_bf16 else ["int8"]
    else:
        faster = ["bf16"] if _is_large(lm) and _supported("bf16", lm.device) else []
    for precision in faster:
        if _probed(lm, precision) <= KL_LIMIT:
            return precision
        lm.twins.pop(precision, None)
    return "fp32"
