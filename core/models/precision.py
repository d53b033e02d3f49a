"""The fastest precision that this machine runs faithfully.

Only decoding runs below fp32. A document's first token, labelling, metrics and training use the exact weights.
"""

import torch
from torch import Tensor

from sctg.core.errors import InputError
from sctg.core.models.cache import Row
from sctg.core.models.kept import Kept
from sctg.core.models.model import LanguageModel
from sctg.core.models.runner import Runner
from sctg.core.models.twins import is_large, is_supported

KL_LIMIT = 0.02
"""The most mean KL from fp32, in nats per token, that a precision may cost."""

_PROBE = (
    "Wildfire forces valley towns to evacuate\n\n"
    "More than 900 homes were emptied overnight as a fire spread north of Sacramento, officials said on Friday. "
    '"It came over the ridge so fast that we left with nothing," Tom Becker, a retired teacher, told reporters. '
    "The region has had little rain for three years, and a blaze in 2018 killed 85 people. "
    "Forecasters say the wind could ease by Sunday, although the cost to insurers may exceed $1 billion."
)


@torch.no_grad()
def divergence(lm: LanguageModel, precision: str, tokens: list[int], last: int | None = None) -> float:
    """Mean KL(fp32 ‖ precision) over the predictions after each token but the first, or after the `last` few."""
    ids, last = torch.tensor([tokens], device=lm.device), last or len(tokens) - 1
    exact = lm.stored(input_ids=ids, use_cache=False, logits_to_keep=last).logits[0, -last:]
    runner = Runner(lm, precision, (), logits=True)
    row = runner.cache.fork(Row(), 0)
    return _mean_kl(exact, runner.append({row: tokens}, {row: last}).logits)


def _mean_kl(exact: Tensor, found: Tensor) -> float:
    return float((exact.softmax(-1) * (exact.log_softmax(-1) - found.log_softmax(-1))).sum(-1).mean())


def is_faithful(exact: Tensor, found: Tensor) -> bool:
    """Whether logits at a lower precision are within `KL_LIMIT` of the exact ones."""
    return _mean_kl(exact, found) <= KL_LIMIT


def _probed(lm: LanguageModel, precision: str) -> float:
    """The divergence on a fixed text. It is measured once, and again when any of this folder's code changes."""
    tokens = [lm.start_token, *lm.encode(_PROBE)][: lm.context]
    kept = Kept(lm.identity, precision, lm.device.type, sources=("**/*",))
    return float(kept.value("divergence", lambda: divergence(lm, precision, tokens)))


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
        faster = ["bf16"] if is_large(lm) and is_supported("bf16", lm.device) else []
    for precision in faster:
        if _probed(lm, precision) <= KL_LIMIT:
            return precision
        lm.twins.pop(precision, None)
    return "fp32"
