"""A causal language model, with its tokenizer."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sctg.core.errors import InputError
from sctg.core.models.adapter import merge_adapter
from sctg.core.models.exact import quicken_steps
from sctg.core.models.kept import Kept
from sctg.core.models.loading import load_tokenizer
from sctg.core.models.passes import use_flat_attention
from sctg.core.models.stored import load_layers, load_stored, sharing_weights
from sctg.core.models.taps import Taps, tap_blocks, tap_output
from sctg.core.store.hub import model_digest
from sctg.core.store.storage import digest, file_digest
from sctg.core.text.vocabulary import Vocabulary

_UNSTATED_CONTEXT = 1024
_LONGEST_SENTENCE = 128
_OPENINGS = 64
"""How many first tokens' results are held in memory."""


class Opening(NamedTuple):
    """The exact results for a sequence's first token. Its states are huge, too large for a small number format."""

    keys_and_values: list[tuple[Tensor, Tensor]]
    """Per block, `[1, heads, 1, width]` each."""
    states: Tensor
    """`[blocks, width]`"""
    logits: Tensor
    """`[vocabulary]`"""

    def cache(self) -> Any:
        """A transformers cache that holds the token."""
        from transformers import DynamicCache

        cache = DynamicCache()
        for block, (keys, values) in enumerate(self.keys_and_values):
            cache.update(keys, values, block)
        return cache


class LanguageModel:
    """A frozen Hugging Face causal model with its tokenizer, and any adapter merged in."""

    def __init__(self, name: str, adapter: Path | None = None, device: str = "cpu") -> None:
        self.name, self.device = name, torch.device(device)
        self.stored: Any = load_stored(name, self.device)
        """The exact model, with its linear layers left on disk. It is slow, and for work that is done once."""
        self.tokenizer = load_tokenizer(name)
        self._encode = lru_cache(4096)(
            lambda text, tokenizer=self.tokenizer: tokenizer.encode(text, add_special_tokens=False)
        )
        self.identity = digest(model_digest(name), adapter and file_digest(adapter))
        self.twins: dict[str, LanguageModel] = {}
        self._openings: dict[int, Opening] = {}
        if adapter is not None:
            merge_adapter(self.stored, adapter)
        self.config = self.stored.config.get_text_config()
        self.blocks = self._find_blocks()
        self.context = _context(self.config)
        start = self.tokenizer.bos_token_id
        self.start_token: int = self.tokenizer.eos_token_id if start is None else start
        for layer in list(self.stored.modules()):
            for key, child in layer.named_children():
                if type(child).__name__ == "NewGELUActivation":  # the same function, in one kernel
                    setattr(layer, key, nn.GELU(approximate="tanh"))
        tap_blocks(self.blocks)
        tap_output(self.stored)
        self.shares_attention = use_flat_attention(self.stored)
        """Whether attention can read a prefix once for all its forks."""

    def _find_blocks(self) -> nn.ModuleList:
        for layer in self.stored.modules():
            if isinstance(layer, nn.ModuleList) and len(layer) == self.config.num_hidden_layers:
                return layer
        raise InputError(f"model {self.name!r} is not one stack of {self.config.num_hidden_layers} blocks")

    @cached_property
    def module(self) -> Any:
        """The transformers model in fp32. It is loaded when first asked for, which decoding in int8 never does."""
        module = load_layers(sharing_weights(self.stored))
        quicken_steps(module)
        tap_output(module)
        return module

    def twin(self, module: nn.Module) -> "LanguageModel":
        """The same model, run by a changed copy of `stored`."""
        twin = copy.copy(self)
        twin.module, twin.twins = module, {}
        tap_output(module)
        return twin

    def opening(self, token: int) -> Opening:
        """The results for this first token. Those of special tokens, which most sequences start with, stay on disk."""
        if (opening := self._openings.get(token)) is None:
            if token in self.tokenizer.added_tokens_decoder:
                kept = Kept(self.identity, self.device.type, sources=("model", "stored"))
                found = kept.tensors(f"opening-{token}", lambda: self._open(token), self.device)
            else:
                found = self._open(token)
            pairs = [(found[f"keys.{block}"], found[f"values.{block}"]) for block in range(len(found) // 2 - 1)]
            if len(self._openings) >= _OPENINGS:
                self._openings.clear()
            opening = self._openings[token] = Opening(pairs, found["states"], found["logits"])
        return opening

    @torch.no_grad()
    def _open(self, token: int) -> dict[str, Tensor]:
        from transformers import DynamicCache

        cache: Any = DynamicCache()
        with self.tapping(range(1, len(self.blocks) + 1)) as states:
            output = self.stored(input_ids=torch.tensor([[token]], device=self.device), cache=cache, use_cache=True)
        found = {"states": torch.cat(states)[:, 0], "logits": output.logits[0, 0]}
        for block, layer in enumerate(cache.layers):
            found |= {f"keys.{block}": layer.keys, f"values.{block}": layer.values}
        return found

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokenizer, len(self.embeddings))

    @property
    def embeddings(self) -> Tensor:
        """The input embeddings, `[vocabulary, width]`."""
        weight: Tensor = self.stored.get_input_embeddings().weight
        return weight

    def encode(self, text: str) -> list[int]:
        return list(self._encode(text))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.backend_tokenizer.decode(list(tokens), skip_special_tokens=False))

    @property
    def sentence_room(self) -> int:
        """Tokens that the window always leaves free for the next sentence."""
        return min(self.context // 8, _LONGEST_SENTENCE)

    @contextmanager
    def tapping(self, layers: Sequence[int], stop: bool = False) -> Iterator[list[Tensor]]:
        """Run one pass inside this. Afterwards the list has its states after these numbers of blocks, lowest first."""
        states: list[Tensor] = []
        taps = Taps(layers, max(layers) if stop else None)
        with taps.applied():
            yield states
        states += [taps.states[layer] for layer in sorted(layers)]

    @torch.no_grad()
    def hidden_states(
        self, tokens: Sequence[int], layers: Sequence[int], twin: "LanguageModel | None" = None
    ) -> Tensor:
        """`[tokens, layers · width]`, running no layer above the last one asked for.

        A `twin` at a lower precision reads all but the first token.
        """
        found, cache = [], None
        if twin not in (None, self):
            opening, tokens = self.opening(tokens[0]), tokens[1:]
            found, cache = [torch.cat([opening.states[layer - 1] for layer in sorted(layers)])[None]], opening.cache()
        if tokens:
            ids = torch.tensor([tokens], device=self.device)
            with self.tapping(layers, stop=True) as states:
                (twin or self).module.base_model(input_ids=ids, cache=cache, use_cache=cache is not None)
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
        with Taps(chosen=wanted).applied():
            logits: Tensor = self.module(input_ids=ids[:, :-1], use_cache=False).logits[0]
        return logits

    def surprisals(self, sequences: Sequence[Sequence[int]], lasts: Sequence[int]) -> list[Tensor]:
        """−log p of the last so many tokens of each sequence."""
        tokens = [token for row, last in zip(sequences, lasts, strict=True) for token in row[len(row) - last :]]
        logits, targets = self.last_logits(sequences, lasts), torch.tensor(tokens, device=self.device)
        return list(nn.functional.cross_entropy(logits, targets, reduction="none").split(list(lasts)))


def _context(config: Any) -> int:
    """The most tokens over which every block attends in one unchanging way."""
    limits = [getattr(config, key, None) for key in ("max_position_embeddings", "sliding_window", "window_size")]
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":  # past this length, the keys that are cached would have to change
        limits.append(rope.get("original_max_position_embeddings"))
    return int(min(filter(None, limits), default=_UNSTATED_CONTEXT))
