"""Short versions of the two commonest blocks, for a `FlatPass`. Every other block runs as transformers wrote it.

A decode step makes so many small calls that their number counts for as much as the arithmetic.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sctg.core.models.kernels import Share
from sctg.core.models.passes import FlatPass


def _gpt2(block: Any, each: FlatPass, states: Tensor, options: dict[str, Any]) -> Any:
    attention, mlp = block.attn, block.mlp
    found = attention.c_attn.forward(block.ln_1.forward(states))
    queries, keys, values = found.view(-1, 3, attention.num_heads, attention.head_dim).unbind(1)
    each.store(attention.layer_idx, keys, values)
    states = states + attention.c_proj.forward(each.attend(queries, attention.scaling).view(states.shape))
    return states + mlp.c_proj.forward(mlp.act.forward(mlp.c_fc.forward(block.ln_2.forward(states))))


def _llama(block: Any, each: FlatPass, states: Tensor, options: dict[str, Any]) -> Any:
    attention, mlp, tokens = block.self_attn, block.mlp, states.shape[1]
    found = _products(_rms_norm(block.input_layernorm, states), attention.q_proj, attention.k_proj, attention.v_proj)
    queries, keys, values = (part.view(tokens, -1, attention.head_dim) for part in found)
    if each.rotation is None:
        cos, sin = (part[0, :, None] for part in options["position_embeddings"])
        first, second = sin.chunk(2, -1)
        each.rotation = cos, torch.cat([-first, second], -1)
    each.store(attention.layer_idx, _rotated(keys, *each.rotation), values)
    attended = each.attend(_rotated(queries, *each.rotation), attention.scaling)
    states = states + attention.o_proj.forward(attended.view(1, tokens, -1))
    gate, up = _products(_rms_norm(block.post_attention_layernorm, states), mlp.gate_proj, mlp.up_proj)
    return states + mlp.down_proj.forward(mlp.act_fn.forward(gate).mul_(up))


def _rms_norm(norm: Any, states: Tensor) -> Tensor:
    return functional.rms_norm(states, states.shape[-1:], norm.weight, norm.variance_epsilon)


def _rotated(heads: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    return torch.addcmul(heads * cos, heads.roll(heads.shape[-1] // 2, -1), signed_sin)


def _products(inputs: Tensor, *layers: Any) -> Sequence[Tensor]:
    if isinstance(layers[0], Share):
        product = layers[0].whole.forward(inputs)
        return [product[..., layer.columns] for layer in layers]
    return [layer.forward(inputs) for layer in layers]


SHORT_BLOCKS: dict[str, Callable[[Any, FlatPass, Tensor, dict[str, Any]], Tensor]] = {
    "GPT2Block": _gpt2,
    "LlamaDecoderLayer": _llama,
}
"""By the name of the block's class. Each takes the block, the pass, states `[1, tokens, width]` and keywords."""
