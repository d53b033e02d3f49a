"""Finding the likeliest tokens, and drawing one."""

import copy
import random
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

_NOISE_SIZE = 262_139  # a prime
_FORECAST_NOISE = 0.7
"""The share of the noise that a forecast gets. A small model is less sure than the one that it forecasts."""


@cache
def _gumbel_noise(device: torch.device) -> Tensor:
    uniform = torch.rand(_NOISE_SIZE, generator=torch.Generator().manual_seed(0)).clamp(min=1e-9)
    return uniform.log().neg().log().neg().to(device)


def draw(scores: Tensor, tokens: Tensor, temperature: float, streams: Sequence[random.Random]) -> Tensor:
    """`[rows, 1]`: the column of one of each row's `tokens`, drawn by softmax(scores / temperature).

    Each token gets Gumbel noise by its id, not by its rank. So a rounding error that swaps two near-tied candidates
    changes nothing, unless one of them was about to win by as little.
    """
    return _noisy(scores, tokens, temperature, streams).argmax(-1, keepdim=True)


def likely_draws(forecast: Tensor, tokens: Tensor, temperature: float, stream: random.Random, count: int) -> list[int]:
    """The tokens that the stream's next `draw` is likeliest to pick, from another model's logits for them, `[1, k]`.

    They get the noise that the draw will add, and the stream is left as it was.
    """
    scores = _noisy(forecast, tokens, _FORECAST_NOISE * temperature, [copy.copy(stream)])
    return list(dict.fromkeys(tokens[0, scores[0].argsort(descending=True)].tolist()))[:count]


def _noisy(scores: Tensor, tokens: Tensor, temperature: float, streams: Sequence[random.Random]) -> Tensor:
    keys = tokens.new_tensor([[stream.randrange(1, _NOISE_SIZE) for _ in range(2)] for stream in streams])
    noise = _gumbel_noise(scores.device)[(tokens * keys[:, :1] + keys[:, 1:]) % _NOISE_SIZE]
    return torch.add(scores, noise, alpha=temperature)


def top_tokens(logits: Tensor, k: int, block: int = 16) -> tuple[Tensor, Tensor]:
    """`topk`, several times faster: the best k tokens lie in the k groups with the highest maxima."""
    groups = logits.shape[1] // block
    if groups < 4 * k:
        return tuple(logits.topk(k))  # type: ignore[return-value]
    peaks = logits[:, : groups * block].unflatten(1, (block, groups)).amax(1)
    members = peaks.topk(k, sorted=False).indices[..., None] + torch.arange(
        0, groups * block, groups, device=logits.device
    )
    rest = torch.arange(groups * block, logits.shape[1], device=logits.device).expand(len(logits), -1)
    shortlist = torch.cat([members.flatten(1), rest], 1)
    best, places = logits.gather(1, shortlist).topk(k)
    return best, shortlist.gather(1, places)
