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
from sctg.core.models.kernels import Int8Linear, Share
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
    if type(block).__name__ == "GPT2Block":
        attention, mlp = block.attn, block.mlp
        is_gelu = isinstance(mlp.act, nn.GELU) and mlp.act.approximate == "tanh"
        return ShortBlock(
            attention,
            attention.num_heads,
            _stage([attention.c_attn], block.ln_1, LAYER_NORM),
            _stage([attention.c_proj]),
            _stage([mlp.c_fc], block.ln_2, LAYER_NORM),
            _stage([mlp.c_proj], mlp.act, GELU if is_gelu else None),
        )
    if type(block).__name__ == "LlamaDecoderLayer":
        attention, mlp = block.self_attn, block.mlp

        def gate(both: Tensor) -> Any:
            gates, gated = both.chunk(2, -1)
            return mlp.act_fn(gates) * gated

        return ShortBlock(
            attention,
            attention.config.num_key_value_heads,
            _stage([attention.q_proj, attention.k_proj, attention.v_proj], block.input_layernorm, RMS_NORM),
            _stage([attention.o_proj]),
            _stage([mlp.gate_proj, mlp.up_proj], block.post_attention_layernorm, RMS_NORM),
            _stage([mlp.down_proj], gate, SILU_GATE if mlp.config.hidden_act == "silu" else None),
        )
    return None


def _stage(layers: list[Any], before: Any = None, how: int | None = AS_GIVEN) -> Stage:
    """The outputs of `layers` side by side, for what `before` makes of the inputs. `how` is its name in the kernel."""
    if isinstance(layers[0], Share):
        layers = [layers[0].whole]
    if isinstance(layers[0], Int8Linear) and len(layers) == 1 and how is not None:
        return layers[0].fused(how, before if how in (LAYER_NORM, RMS_NORM) else None)

    def stage(inputs: Tensor, residual: Tensor | None = None) -> Tensor:
        inputs = before(inputs) if before else inputs
        outputs = torch.cat([layer(inputs) for layer in layers], -1) if layers[1:] else layers[0](inputs)
        return outputs if residual is None else residual + outputs

    return stage
