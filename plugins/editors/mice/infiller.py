"""The label-aware T5 infiller: `label: … text: … <mask> …` in, the masks' fills out."""

import itertools
import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sctg.core import plain
from sctg.core.decoding import top_tokens
from sctg.core.models import is_faithful, load_model, load_tokenizer, merge_adapter, quickened, sharing_weights
from sctg.core.store import load_weights
from sctg.plugins.editors.mice.decoder import SEATS, Decoder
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
        self._sentinel_set = frozenset(self.sentinels)
        pieces = self.tokenizer.convert_ids_to_tokens(range(len(self.tokenizer)))
        allowed = [
            index
            for index, piece in enumerate(pieces)
            if re.fullmatch(r",|▁?[a-z]*|▁(The|An?|It|He|She|They|We|In|But|This|\w+day)", piece)
        ]
        self._allowed = torch.tensor(sorted({*allowed, *self.sentinels}), device=device)
        self._sampler: Any = None

    def quicken(self, precision: str) -> "Infiller":
        """Get ready to `sample`, at a lower precision if that is faithful. Only allowed tokens will get logits."""
        exact = sharing_weights(self.module)
        exact.lm_head.weight = nn.Parameter(exact.lm_head.weight[self._allowed], requires_grad=False)

        def logits(module: Any, texts: Sequence[str]) -> Tensor:
            pairs = [
                (text, [found.span() for found in re.finditer(r"\w+ \w+", text)][odd::2])
                for text in texts
                for odd in (0, 1)
            ]
            inputs = self.padded([self.source("Event", *pair) for pair in pairs])
            targets = self.padded([self.target(*pair) for pair in pairs])
            before = module.prepare_decoder_input_ids_from_labels(targets)
            found: Tensor = module(input_ids=inputs, attention_mask=inputs != 0, decoder_input_ids=before).logits
            return found[targets != 0]

        twin = quickened(exact, precision, lambda: logits(exact, _CALIBRATION))
        self._sampler = twin if is_faithful(logits(exact, _PROBE), logits(twin, _PROBE)) else exact
        return self

    def encode(self, text: str) -> list[int]:
        """Users' text never becomes a sentinel."""
        tokens = self.tokenizer.encode(plain(text), add_special_tokens=False)
        return [self.tokenizer.unk_token_id if token in self._sentinel_set else token for token in tokens]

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
        self, sources: Sequence[list[int]], streams: Sequence[random.Random], labels: Sequence[str], guidance: float
    ) -> list[list[str] | None]:
        """Fills for each source. `guidance` favours the words that are typical of its label."""
        module = self._sampler or self.quicken("fp32")._sampler
        order = sorted(range(len(sources)), key=lambda index: (len(sources[index]), sources[index]))
        equals = (list(group) for _, group in itertools.groupby(order, sources.__getitem__))
        groups = [group[start : start + SEATS] for group in equals for start in range(0, len(group), SEATS)]
        decoder = Decoder(module, [sources[group[0]] for group in groups])
        biases = guidance * torch.stack([self.cues[labels[group[0]]][self._allowed] for group in groups])
        group_of = {index: number for number, group in enumerate(groups) for index in group}
        masks = [sum(token in self._sentinel_set for token in source) for source in sources]
        rows = [[self.sentinels[0]] for _ in sources]

        # Until a word is drawn, a group's candidates are one row of the decoder.
        decoder.step([module.config.decoder_start_token_id] * len(groups))
        tokens, running, members = [self.sentinels[0]] * len(groups), order, groups
        while running:
            logits = module.lm_head(decoder.step(tokens)).add_(biases[[group_of[group[0]] for group in members]])
            scores, best = top_tokens(logits, _SAMPLE_FROM)
            drawn = zip(members, self._allowed[best].tolist(), scores.softmax(-1).tolist(), strict=True)
            places, running = [], []
            for place, (group, choices, chances) in enumerate(drawn):
                for index in group:
                    row, count = rows[index], masks[index]
                    row += streams[index].choices(choices, chances)
                    if row[-1] != self.sentinels[count] and len(row) <= (_TOKENS_PER_FILL + 1) * count + 1:
                        places.append(place)
                        running.append(index)
            if running:
                decoder.keep(places)
            tokens, members = [rows[index][-1] for index in running], [[index] for index in running]
        return [self.fills(row, count) for row, count in zip(rows, masks, strict=True)]
