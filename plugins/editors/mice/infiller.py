"""The label-aware T5 infiller: `label: … text: … <mask> …` in, the masks' fills out."""

import itertools
import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sctg.core import plain
from sctg.core.models import is_faithful, load_model, load_tokenizer, merge_adapter, quickened
from sctg.core.store import load_weights
from sctg.plugins.editors.mice.masking import Span

INFILLER_FILE = "infiller.safetensors"
_TOKENS_PER_FILL = 3
_SAMPLE_FROM = 12
_CALIBRATION = (
    "The company said on Monday that it will close the plant, which analysts had expected for years.",
    '"We think it is a bad idea," Ana Ruiz told reporters in Madrid after the meeting.',
    "Shares fell 3.5 percent in 2009, but officials have not yet decided how much they would pay.",
    "Police arrested two men, who are due to appear in court next month on charges of fraud.",
)
_PROBE = ("Heavy rain flooded several roads last week, and forecasters believe that more storms could arrive soon.",)


class Infiller:
    def __init__(self, backbone: str, adapter: Path | None = None, device: str = "cpu") -> None:
        self.tokenizer = load_tokenizer(backbone)
        self.module: Any = load_model("AutoModelForSeq2SeqLM", backbone)
        if adapter is not None:
            merge_adapter(self.module, adapter)
        self.module.to(device)
        self.device = device
        self.cues = {
            key.removeprefix("cues."): row.to(device)
            for key, row in (load_weights(adapter) if adapter else {}).items()
            if key.startswith("cues.")
        }
        self.sentinels: list[int] = self.tokenizer.convert_tokens_to_ids(
            [f"<extra_id_{index}>" for index in range(100)]
        )
        pieces = self.tokenizer.convert_ids_to_tokens(range(len(self.tokenizer)))
        allowed = [
            index
            for index, piece in enumerate(pieces)
            if re.fullmatch(r",|▁?[a-z]*|▁(The|An?|It|He|She|They|We|In|But|This|\w+day)", piece)
        ]
        self._allowed = torch.full([self.module.config.vocab_size], -torch.inf, device=device)
        self._allowed[allowed + self.sentinels] = 0

    def quicken(self, precision: str) -> "Infiller":
        """Decode at a lower precision, if that is faithful."""

        def logits(module: Any, texts: Sequence[str]) -> Tensor:
            pairs = [
                (text, [found.span() for found in re.finditer(r"\w+ \w+", text)][odd::2])
                for text in texts
                for odd in (0, 1)
            ]
            inputs = self.padded([self.source("Event", *pair) for pair in pairs])
            labels = self.padded([self.target(*pair) for pair in pairs])
            found: Tensor = module(input_ids=inputs, attention_mask=inputs != 0, labels=labels).logits[labels != 0]
            return found

        too_large = r"encoder\..*\.wo"  # their inputs overflow a small number format
        twin = quickened(self.module, precision, lambda: logits(self.module, _CALIBRATION), too_large)
        if is_faithful(logits(self.module, _PROBE), logits(twin, _PROBE)):
            self.module = twin
        return self

    def encode(self, text: str) -> list[int]:
        """Users' text never becomes a sentinel."""
        tokens = self.tokenizer.encode(plain(text), add_special_tokens=False)
        return [self.tokenizer.unk_token_id if token in self.sentinels else token for token in tokens]

    def source(self, label: str, text: str, spans: Sequence[Span]) -> list[int]:
        tokens, done = self.encode(f"label: {label} text:"), 0
        for sentinel, (start, end) in zip(self.sentinels, spans, strict=False):
            tokens += [*self.encode(text[done:start]), sentinel]
            done = end
        return [*tokens, *self.encode(text[done:]), self.tokenizer.eos_token_id]

    def target(self, text: str, spans: Sequence[Span]) -> list[int]:
        fills = (
            [sentinel, *self.encode(text[start:end])]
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
    def sample(
        self, sources: Sequence[list[int]], streams: Sequence[random.Random], biases: Tensor
    ) -> list[list[str] | None]:
        """Fills for each source, with `biases` `[sources, vocabulary]` on the logits. Equal ones share an encoding."""
        biases = biases + self._allowed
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
            scores, tokens = (output.logits[:, -1] + biases[running]).topk(_SAMPLE_FROM)
            for index, choices, chances in zip(running, tokens.tolist(), scores.softmax(-1).tolist(), strict=True):
                rows[index] += streams[index].choices(choices, chances)
            going = [
                place
                for place, index in enumerate(running)
                if rows[index][-1] != self.sentinels[masks[index]]
                and len(rows[index]) <= (_TOKENS_PER_FILL + 1) * masks[index] + 1
            ]
            cache = output.cache
            if 0 < len(going) < len(running):
                cache.batch_select_indices(torch.tensor(going, device=self.device))
                encoded, visible = encoded[going], visible[going]
            running = [running[place] for place in going]
            new = torch.tensor([rows[index][-1:] for index in running], device=self.device)
        return [self.fills(row, count) for row, count in zip(rows, masks, strict=True)]
