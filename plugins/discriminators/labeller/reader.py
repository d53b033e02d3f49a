"""How the labeller reads: an encoder sees each sentence among its neighbours, under the headline."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

import torch
from torch import Tensor, nn

from sctg.core import Document, plain
from sctg.core.models import load_model, load_tokenizer
from sctg.core.store import digest, model_digest
from sctg.core.tagging import Encoded
from sctg.core.text import Vocabulary

_WINDOW = 512
_HEADLINE_TOKENS = 40
_SLACK = 30
"""Windows end between sentences, so they are planned this many tokens short."""


class PassageReader:
    """The states of one layer. Each window is read alone, so a document's states never depend on another's."""

    def __init__(self, name: str, layer: int, device: str) -> None:
        self.tokenizer = load_tokenizer(name)
        self.module = load_model("AutoModel", name, num_hidden_layers=layer).to(device)
        self.embeddings: Tensor = self.module.get_input_embeddings().weight
        self.identity = digest("passages", model_digest(name), layer)
        self.limit = min(_WINDOW, self.tokenizer.model_max_length, self.module.config.max_position_embeddings)
        marks = self.tokenizer("")["input_ids"] or [self.tokenizer.pad_token_id]
        self.opening, self.closing = marks[:-1], marks[-1:]
        self.in_bf16 = device == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
        for part in self.module.modules():
            if self.in_bf16 and isinstance(part, nn.Linear):
                part.bfloat16()

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokenizer, len(self.embeddings))

    def read(self, documents: Sequence[Document]) -> list[Encoded]:
        return [self._read(document) for document in documents]

    @torch.no_grad()
    def _read(self, document: Document) -> Encoded:
        texts = [f" {plain(text)}" for text in (document.headline, *document.texts)]
        headline, *sentences = self.tokenizer(texts, add_special_tokens=False)["input_ids"]
        headline = headline[:_HEADLINE_TOKENS] + self.closing
        before = self.opening + headline
        states: list[Tensor] = []
        for passage in passages(sentences, self.limit - len(before) - len(self.closing)):
            ids = torch.tensor([before + passage + self.closing], device=self.embeddings.device)
            with torch.autocast("cpu", torch.bfloat16, enabled=self.in_bf16):
                found = self.module(input_ids=ids).last_hidden_state[0].float()
            states.append(found[len(before) if states else len(self.opening) : -len(self.closing)])
        parts = [headline, *sentences]
        return Encoded(torch.tensor([*chain(*parts)]), torch.cat(states).cpu(), torch.tensor([*map(len, parts)]))


def passages(sentences: Sequence[list[int]], room: int) -> Iterator[list[int]]:
    """All the tokens, in runs of about even length and at most `room`. Only an overlong sentence is cut."""
    total = sum(map(len, sentences))
    goal = total / max(1, math.ceil(total / max(1, room - _SLACK)))
    passage: list[int] = []
    for tokens in (sentence[start : start + room] for sentence in sentences for start in range(0, len(sentence), room)):
        if len(passage) + len(tokens) > room or len(passage) >= goal:
            yield passage
            passage = []
        passage += tokens
    yield passage
