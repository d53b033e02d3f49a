"""The one training loop: progress, checkpoints and resume for every trainer."""

import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from sctg.core.store.storage import cache_folder, digest
from sctg.core.store.weights import load_tensors, read_about, save_tensors
from sctg.core.terminal import notice, progress

CHECKPOINT_SECONDS = 60.0


def fit(
    module: nn.Module,
    loss_at: Callable[[int], Tensor],
    *,
    name: str,
    identity: Any,
    steps: int,
    learning_rate: float,
    weight_decay: float = 0.0,
    seed: int = 0,
) -> None:
    """Minimise `loss_at(step)` over the module's trainable parameters, with AdamW, warm-up and linear decay.

    A step's batch must depend on the step alone, so that a resumed run equals a whole one. `identity` is JSON
    that names everything else that affects the result; a run resumes only from a checkpoint with the same one.
    """
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)
    key = digest(name, identity, steps, learning_rate, weight_decay, seed)
    checkpoint = cache_folder() / "checkpoints" / f"{key}.safetensors"
    start = 0
    if checkpoint.exists():
        start = read_about(checkpoint)["step"]
        _restore(parameters, optimizer, load_tensors(checkpoint))
        notice(f"{name}: resuming at step {start} of {steps}")
    saved, losses = time.monotonic(), []
    with progress(name, steps, start) as advance, torch.random.fork_rng(), torch.enable_grad():
        for step in range(start, steps):
            torch.manual_seed(seed * 1_000_003 + step)
            optimizer.param_groups[0]["lr"] = learning_rate * min((step + 1) / (steps / 20 + 1), 1 - step / steps)
            loss = loss_at(step)
            loss.backward()
            nn.utils.clip_grad_norm_(parameters, 1.0, error_if_nonfinite=True)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
            advance(1)
            if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                save_tensors(checkpoint, _snapshot(parameters, optimizer), {"step": step + 1})
                notice(f"{name}: step {step + 1} of {steps}, loss {sum(losses) / len(losses):.3f}, checkpoint saved")
                saved, losses = time.monotonic(), []
    if checkpoint.exists():  # a long run is kept, in case what follows it is interrupted
        save_tensors(checkpoint, _snapshot(parameters, optimizer), {"step": steps})


def _snapshot(parameters: list[nn.Parameter], optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    return {
        f"{index}.{part}": tensor
        for index, parameter in enumerate(parameters)
        for part, tensor in {"value": parameter, **optimizer.state[parameter]}.items()
    }


def _restore(parameters: list[nn.Parameter], optimizer: torch.optim.Optimizer, saved: dict[str, Tensor]) -> None:
    for key, tensor in saved.items():
        index, part = key.split(".")
        parameter = parameters[int(index)]
        if part == "value":
            parameter.data.copy_(tensor)
        else:
            optimizer.state[parameter][part] = tensor.to(parameter.device, copy=True)
