"""A causal language model, with its tokenizer."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sctg.core.errors import InputError
from sctg.core.models.adapter import merge_adapter
from sctg.core.models.loading import load_model, load_tokenizer
from sctg.core.store.hub import model_digest
from sctg.core.store.storage import digest, file_digest
from sctg.core.text.vocabulary import Vocabulary

_LONGEST_CONTEXT = 1024


class _DeepEnough(Exception):
    """Ends a forward pass at the last layer that is wanted."""


class LanguageModel:
    """A frozen Hugging Face causal model with its tokenizer, and any adapter merged in."""

    def __init__(self, name: str, adapter: Path | None = None, device: str = "cpu") -> None:
        self.name = name
        self.module: Any = load_model("AutoModelForCausalLM", name)
        self.tokenizer = load_tokenizer(name)
        self._encode = lru_cache(4096)(
            lambda text, tokenizer=self.tokenizer: tokenizer.encode(text, add_special_tokens=False)
        )
        self.identity = digest(model_digest(name), adapter and file_digest(adapter))
        self.twins: dict[str, LanguageModel] = {}
        if adapter is not None:
            merge_adapter(self.module, adapter)
        self.module.to(device)
        self.device = torch.device(device)
        config = self.module.config.get_text_config()
        self.blocks = self._find_blocks(config)
        limits = (getattr(config, key, None) for key in ("max_position_embeddings", "sliding_window", "window_size"))
        self.context: int = min([_LONGEST_CONTEXT, *filter(None, limits)])
        start = self.tokenizer.bos_token_id
        self.start_token: int = self.tokenizer.eos_token_id if start is None else start
        for layer in list(self.module.modules()):
            for key, child in layer.named_children():
                if type(child).__name__ == "NewGELUActivation":  # the same function, in one kernel
                    setattr(layer, key, nn.GELU(approximate="tanh"))

    def _find_blocks(self, config: Any) -> nn.ModuleList:
        for layer in self.module.modules():
            if isinstance(layer, nn.ModuleList) and len(layer) == config.num_hidden_layers:
                return layer
        raise InputError(f"model {self.name!r} is not one stack of {config.num_hidden_layers} blocks")

    def twin(self, module: nn.Module) -> "LanguageModel":
        """The same model, run by another module."""
        twin = copy.copy(self)
        twin.module, twin.twins = module, {}
        twin.blocks = twin._find_blocks(self.module.config.get_text_config())
        return twin

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokenizer, len(self.embeddings))

    @property
    def embeddings(self) -> Tensor:
        """The input embeddings, `[vocabulary, width]`."""
        weight: Tensor = self.module.get_input_embeddings().weight
        return weight

    def encode(self, text: str) -> list[int]:
        return list(self._encode(text))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.backend_tokenizer.decode(list(tokens), skip_special_tokens=False))

    @property
    def sentence_room(self) -> int:
        """Tokens that the window always leaves free for the next sentence."""
        return self.context // 8

    @contextmanager
    def tapping(self, layers: Sequence[int], stop: bool = False) -> Iterator[list[Tensor]]:
        """Collect the hidden states after these numbers of blocks, in rising order, as the model runs."""
        states: list[Tensor] = []

        def keep(module: nn.Module, inputs: Any, output: Any) -> None:
            states.append(output[0] if isinstance(output, tuple) else output)
            if stop and len(states) == len(layers):
                raise _DeepEnough

        hooks = [self.blocks[layer - 1].register_forward_hook(keep) for layer in layers]
        try:
            with suppress(_DeepEnough):
                yield states
        finally:
            for hook in hooks:
                hook.remove()

    @contextmanager
    def replaying(self, outputs: list[Any], depth: int) -> Iterator[None]:
        """Record what the first `depth` blocks return or, once `outputs` holds that, return it without running them."""
        recorded = list(outputs)
        with ExitStack() as undo:
            for index, block in enumerate(self.blocks[:depth] if depth else ()):
                if recorded:
                    vars(block)["forward"] = lambda *_, output=recorded[index], **__: output
                    undo.callback(vars(block).pop, "forward")
                else:
                    undo.enter_context(block.register_forward_hook(lambda _, __, output: outputs.append(output)))
            yield

    @torch.no_grad()
    def hidden_states(
        self, tokens: Sequence[int], layers: Sequence[int], twin: "LanguageModel | None" = None
    ) -> Tensor:
        """`[tokens, layers · width]`, running no layer above the last one asked for.

        A `twin` at a lower precision reads all but the first token, whose states are too large for it.
        """
        from transformers import DynamicCache

        cache, found = DynamicCache(), []
        for lm, part in [(self, tokens)] if twin in (None, self) else [(self, tokens[:1]), (twin, tokens[1:])]:
            if lm and part:
                with lm.tapping(layers, stop=True) as states:
                    lm.module.base_model(
                        input_ids=torch.tensor([part], device=self.device), cache=cache, use_cache=True
                    )
                found.append(torch.cat(states, -1)[0])
        return torch.cat(found)

    def last_logits(self, sequences: Sequence[Sequence[int]], lasts: Sequence[int]) -> Tensor:
        """`[Σ lasts, vocabulary]`: the logits for the last so many tokens of each sequence.

        It is one uncached pass, which gradients can follow.
        """
        rows = [torch.tensor(sequence) for sequence in sequences]
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self.device)
        to_end = torch.tensor([len(row) for row in rows])[:, None] - torch.arange(1, ids.shape[1])
        wanted = ((to_end > 0) & (to_end <= torch.tensor(lasts)[:, None])).to(self.device)
        output_layer = self.module.get_output_embeddings()
        with output_layer.register_forward_pre_hook(lambda _, inputs: inputs[0][wanted][None]):
            logits: Tensor = self.module(input_ids=ids[:, :-1], use_cache=False).logits[0]
        return logits

    def surprisals(self, sequences: Sequence[Sequence[int]], lasts: Sequence[int]) -> list[Tensor]:
        """−log p of the last so many tokens of each sequence."""
        tokens = [token for row, last in zip(sequences, lasts, strict=True) for token in row[len(row) - last :]]
        logits, targets = self.last_logits(sequences, lasts), torch.tensor(tokens, device=self.device)
        return list(nn.functional.cross_entropy(logits, targets, reduction="none").split(list(lasts)))
