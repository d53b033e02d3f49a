"""Short versions of the two commonest blocks, for a `FlatPass`. Every other block runs as transformers wrote it.

A decode step makes so many small calls that their number counts for as much as the arithmetic. So a block is four
*stages* and attention. A stage is a linear layer with the norm or activation before it and the residual sum after it,
which an int8 layer does in the same two kernels as its product.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sctg.core.models.compiled.linear import AS_GIVEN, GELU, LAYER_NORM, RMS_NORM, SILU_GATE
from sctg.core.models.kernels import FastLinear, Int8Linear, Share
from sctg.core.models.passes import FlatPass

Stage = Callable[..., Tensor]
"""Takes inputs `[tokens, channels]` and, optionally, a residual to add to its outputs."""


class ShortBlock(NamedTuple):
    attention: Any
    key_heads: int
    into_attention: Stage
    out_of_attention: Stage
    into_mlp: Stage
    out_of_mlp: Stage

    def run(self, each: FlatPass, states: Tensor, options: dict[str, Any]) -> Tensor:
        """`states` and the result are `[1, tokens, width]`. `options` are the keywords that the block was given."""
        states, attention = states[0], self.attention
        if each.turns is None and "position_embeddings" in options:
            each.turns = torch.cat(options["position_embeddings"])
        heads = self.into_attention(states).view(len(states), -1, attention.head_dim)
        attended = each.store_and_attend(attention.layer_idx, heads, self.key_heads, attention.scaling)
        states = self.out_of_attention(attended.flatten(1), states)
        return self.out_of_mlp(self.into_mlp(states), states)[None]


def shortened(block: Any) -> ShortBlock | None:
    """The short version of a block, if it has one."""
    if type(block).__name__ == "GPT2Block":
        attention, mlp = block.attn, block.mlp
        is_gelu = isinstance(mlp.act, nn.GELU) and mlp.act.approximate == "tanh"
        return ShortBlock(
            attention,
            attention.num_heads,
            _stage(attention, ["c_attn"], block.ln_1, LAYER_NORM),
            _stage(attention, ["c_proj"]),
            _stage(mlp, ["c_fc"], block.ln_2, LAYER_NORM),
            _stage(mlp, ["c_proj"], mlp.act, GELU if is_gelu else None),
        )
    if type(block).__name__ == "LlamaDecoderLayer":
        attention, mlp = block.self_attn, block.mlp

        def gate(both: Tensor) -> Any:
            gates, gated = both.chunk(2, -1)
            return mlp.act_fn(gates) * gated

        return ShortBlock(
            attention,
            attention.config.num_key_value_heads,
            _stage(attention, ["q_proj", "k_proj", "v_proj"], block.input_layernorm, RMS_NORM),
            _stage(attention, ["o_proj"]),
            _stage(mlp, ["gate_proj", "up_proj"], block.post_attention_layernorm, RMS_NORM),
            _stage(mlp, ["down_proj"], gate, SILU_GATE if mlp.config.hidden_act == "silu" else None),
        )
    return None


def _stage(owner: nn.Module, names: list[str], before: Any = None, how: int | None = AS_GIVEN) -> Stage:
    """A stage that applies `before`, and puts the outputs of the named layers side by side.

    `how` is the int8 kernel's name for `before`, or `None` if it has none.
    """
    first = getattr(owner, names[0])
    whole = first.whole if isinstance(first, Share) else first if len(names) == 1 else None
    if isinstance(whole, Int8Linear) and how is not None:
        return whole.fused(how, before if how in (LAYER_NORM, RMS_NORM) else None)

    def stage(inputs: Tensor, residual: Tensor | None = None) -> Tensor:
        inputs = before(inputs) if before else inputs
        # Exact layers are looked up each time, since training an adapter replaces them.
        layers = [whole] if isinstance(whole, FastLinear) else [getattr(owner, name) for name in names]
        outputs = torch.cat([layer(inputs) for layer in layers], -1) if layers[1:] else layers[0](inputs)
        return outputs if residual is None else residual + outputs

    return stage
