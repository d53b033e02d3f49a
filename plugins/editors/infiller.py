"""The label-aware T5 infiller: `label: … text: … <mask> …` in, the masks' fills out."""

import itertools
import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sctg.core import load_model, load_tokenizer, merge_adapter, plain, quickened
from sctg.plugins.editors.masking import Span

INFILLER_FILE = "infiller.safetensors"
_TOKENS_PER_FILL = 4
_SAMPLE_FROM = 12


class Infiller:
    def __init__(self, backbone: str, adapter: Path | None = None, device: str = "cpu") -> None:
        self.tokenizer = load_tokenizer(backbone)
        self.module: Any = load_model("AutoModelForSeq2SeqLM", backbone)
        if adapter is not None:
            merge_adapter(self.module, adapter)
        self.module.to(device)
        self.device = device
        self.sentinels: list[int] = self.tokenizer.convert_tokens_to_ids(
            [f"<extra_id_{index}>" for index in range(100)]
        )
        pieces = self.tokenizer.convert_ids_to_tokens(range(len(self.tokenizer)))
        allowed = [
            index
            for index, piece in enumerate(pieces)
            if re.fullmatch(r"▁?[a-z]*|▁(The|An?|It|He|She|They|We|In|But|This|\w+day)", piece)
        ]
        self._allowed = torch.full([self.module.config.vocab_size], -torch.inf, device=device)
        self._allowed[allowed + self.sentinels] = 0

    def quicken(self, precision: str) -> "Infiller":
        """Decode at a lower precision. Fills are only proposals, and each is checked before it is kept."""
        text = "The company said on Monday that it will close the plant, which analysts had expected for years."
        spans = [(4, 16), (35, 42), (60, 80)]
        inputs, labels = self.padded([self.source("Event", text, spans)]), self.padded([self.target(text, spans)])
        self.module = quickened(
            self.module, precision, lambda: self.module(input_ids=inputs, labels=labels), ("decoder", "lm_head")
        )
        return self

    def _encode(self, text: str) -> list[int]:
        """Users' text never becomes a sentinel."""
        tokens = self.tokenizer.encode(plain(text), add_special_tokens=False)
        return [self.tokenizer.unk_token_id if token in self.sentinels else token for token in tokens]

    def source(self, label: str, text: str, spans: Sequence[Span]) -> list[int]:
        tokens, done = self._encode(f"label: {label} text:"), 0
        for sentinel, (start, end) in zip(self.sentinels, spans, strict=False):
            tokens += [*self._encode(text[done:start]), sentinel]
            done = end
        return [*tokens, *self._encode(text[done:]), self.tokenizer.eos_token_id]

    def target(self, text: str, spans: Sequence[Span]) -> list[int]:
        fills = (
            [sentinel, *self._encode(text[start:end])]
            for sentinel, (start, end) in zip(self.sentinels, spans, strict=False)
        )
        return [*(token for fill in fills for token in fill), self.sentinels[len(spans)]]

    def padded(self, rows: Sequence[Sequence[int]], value: int = 0) -> Tensor:
        return torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, value).to(self.device)

    def fills(self, tokens: Sequence[int], masks: int) -> list[str] | None:
        """The fill for each mask, or `None` unless the sentinels come in order with words between them."""
        marks = [index for index, token in enumerate(tokens) if token in self.sentinels][: masks + 1]
        if [tokens[index] for index in marks] != self.sentinels[: masks + 1]:
            return None
        fills = [self.tokenizer.decode(tokens[start + 1 : end]).strip() for start, end in itertools.pairwise(marks)]
        return fills if all(fills) else None

    @torch.no_grad()
    def sample(self, sources: Sequence[list[int]], streams: Sequence[random.Random]) -> list[list[str] | None]:
        """Fills for each source. Equal sources are encoded once."""
        distinct = {source: index for index, source in enumerate(dict.fromkeys(map(tuple, sources)))}
        copies = [distinct[tuple(source)] for source in sources]
        inputs = self.padded(list(distinct))
        encoded = self.module.get_encoder()(input_ids=inputs, attention_mask=inputs != 0).last_hidden_state[copies]
        visible = (inputs != 0)[copies]
        masks = [sum(token in self.sentinels for token in source) for source in sources]
        rows = [[self.sentinels[0]] for _ in sources]
        new, cache = self.padded([[self.module.config.decoder_start_token_id, *row] for row in rows]), None
        running = list(range(len(rows)))
        while running:
            output = self.module(
                encoder_outputs=(encoded,), attention_mask=visible, decoder_input_ids=new, cache=cache, use_cache=True
            )
            scores, tokens = (output.logits[:, -1] + self._allowed).topk(_SAMPLE_FROM)
            for index, choices, chances in zip(running, tokens.tolist(), scores.softmax(-1).tolist(), strict=True):
                rows[index] += streams[index].choices(choices, chances)
            going = [
                place
                for place, index in enumerate(running)
                if rows[index][-1] != self.sentinels[masks[index]]
                and len(rows[index]) <= (_TOKENS_PER_FILL + 1) * masks[index]
            ]
            cache = output.cache
            if 0 < len(going) < len(running):
                cache.batch_select_indices(torch.tensor(going, device=self.device))
                encoded, visible = encoded[going], visible[going]
            running = [running[place] for place in going]
            new = torch.tensor([rows[index][-1:] for index in running], device=self.device)
        return [self.fills(row, count) for row, count in zip(rows, masks, strict=True)]
