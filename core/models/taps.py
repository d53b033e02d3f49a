"""Reading what a model's blocks return, skipping blocks, and choosing which positions get logits.

A model is fitted with taps once. They obey the `Taps` of the calling thread, so threads can share the model.
"""

import copy
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from attrs import define, field
from torch import Tensor, nn

from sctg.core.models.blocks import ShortBlock, shortened
from sctg.core.models.passes import flat_pass


@define
class Taps:
    """What to do during one pass. Layer n is the output of the first n blocks."""

    layers: Collection[int] = ()
    """The layers to put in `states`."""
    stop: int | None = None
    """End the pass at this layer."""
    known: Mapping[int, Tensor] = field(factory=dict)
    """Layers that are known already. No block below the highest of them runs."""
    chosen: Any = None
    """An index into `[rows, tokens]`. Only these positions get logits, which are then `[1, chosen, vocabulary]`."""
    states: dict[int, Tensor] = field(factory=dict)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Apply to the passes inside. Layers that an enclosing `Taps` asks for are still collected."""
        if outer := _CURRENT.get():
            self.layers, self.states = {*self.layers, *outer.layers}, outer.states
        token = _CURRENT.set(self)
        try:
            with suppress(_DeepEnough):
                yield
        finally:
            _CURRENT.reset(token)


_CURRENT: ContextVar[Taps | None] = ContextVar("taps", default=None)


class _DeepEnough(Exception):
    """Ends a pass at the last layer that is wanted."""


class _BlockTap:
    def __init__(self, block: nn.Module, layer: int) -> None:
        self.block, self.layer = block, layer
        self.gives_tuple = False

    def __deepcopy__(self, memo: dict[int, Any]) -> "_BlockTap":
        """A copy of the block may get other layers, so it must be shortened anew."""
        return _BlockTap(copy.deepcopy(self.block, memo), self.layer)

    @cached_property
    def short(self) -> ShortBlock | None:
        return shortened(self.block)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        taps = _CURRENT.get()
        output: Any
        if taps and taps.known and self.layer <= (highest := max(taps.known)):
            state = taps.known.get(self.layer, taps.known[highest])
            output = (state, None) if self.gives_tuple else state
        elif (each := flat_pass()) and self.short:
            output = state = self.short.run(each, args[0], kwargs)
        else:
            output = type(self.block).forward(self.block, *args, **kwargs)
            self.gives_tuple = isinstance(output, tuple)
            state = output[0] if self.gives_tuple else output
        if taps and self.layer in taps.layers:
            taps.states[self.layer] = state
        if taps and self.layer == taps.stop:
            raise _DeepEnough
        return output


def _choose(layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor | None:
    taps = _CURRENT.get()
    return None if taps is None or taps.chosen is None else inputs[0][taps.chosen][None]


def tap_blocks(blocks: nn.ModuleList) -> None:
    for layer, block in enumerate(blocks, 1):
        vars(block)["forward"] = _BlockTap(block, layer)


def tap_output(module: Any) -> None:
    layer = module.get_output_embeddings()
    if _choose not in layer._forward_pre_hooks.values():
        layer.register_forward_pre_hook(_choose)
