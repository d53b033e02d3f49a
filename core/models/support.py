"""Whether a model works with the decode state. Its config does not say, and some would go wrong in silence."""

import torch

from sctg.core.errors import InputError
from sctg.core.models.kept import Kept
from sctg.core.models.model import LanguageModel
from sctg.core.models.state import DecodeState


def check_support(lm: LanguageModel) -> None:
    """Refuse a model unless a cached step, over rows of two lengths, gives what its own plain pass does."""
    Kept(lm.identity, lm.device.type, sources=("**/*",)).value("supported", lambda: _check(lm.twin(lm.stored)))


@torch.no_grad()
def _check(lm: LanguageModel) -> bool:
    tokens = [lm.start_token, *lm.encode("The port closed on Monday.")]
    exact = lm.module(input_ids=torch.tensor([tokens], device=lm.device), use_cache=False).logits[0, [-1, 1]]
    refusal = InputError(
        f"model {lm.name!r} cannot be stepped from a key-value cache. Recurrent and hybrid models and BLOOM do not work"
    )
    try:
        state = DecodeState(lm, 2)
        state.sync({0: tokens[:-1], 1: tokens[:1]})
        found = state.step([tokens[-1], tokens[1]])
    except (AttributeError, RuntimeError, TypeError, ValueError) as error:  # it wants another kind of cache or mask
        raise refusal from error
    if not torch.allclose(found, exact, atol=0.01 * float(exact.std())):
        raise refusal
    return True
