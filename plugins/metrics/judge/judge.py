"""The judge: a tagger over a frozen encoder. It shares no weights with what steers, and never sees the plan."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path

import torch
from attrs import frozen
from torch import Tensor

from sctg.core import Context, Document, Measure, Metric, plain
from sctg.core.models import load_model, load_tokenizer
from sctg.core.store import backbone_of, digest, model_digest, read_about
from sctg.core.tagging import Encoded, Tagger
from sctg.core.text import Vocabulary, token_windows

JUDGE_FILE = "judge.safetensors"
_BATCH = 24
_WINDOW = 128


class EncoderReader:
    """Reads the headline and each sentence on its own, and a long one in several windows."""

    def __init__(self, name: str, layers: Sequence[int], device: str) -> None:
        self.layers = list(layers)
        self.tokenizer = load_tokenizer(name)
        self.module = load_model("AutoModel", name, num_hidden_layers=max(layers)).to(device)
        self.identity = digest("encoder", model_digest(name), self.layers)
        self.embeddings: Tensor = self.module.get_input_embeddings().weight

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokenizer, len(self.embeddings))

    @torch.no_grad()
    def read(self, documents: Sequence[Document]) -> list[Encoded]:
        texts = [plain(text) for document in documents for text in (document.headline, *document.texts)]
        windows = token_windows(self.tokenizer, texts, _WINDOW)
        ids = [window["input_ids"] or [self.tokenizer.pad_token_id] for window in chain(*windows)]
        states = self._states(ids)
        indices = iter(range(len(ids)))
        by_text = iter([list(islice(indices, len(parts))) for parts in windows])
        groups = [list(islice(by_text, 1 + len(document.texts))) for document in documents]
        return [
            Encoded(
                torch.tensor([token for index in chain(*group) for token in ids[index]]),
                torch.cat([states[index] for index in chain(*group)]),
                torch.tensor([sum(len(ids[index]) for index in text) for text in group]),
            )
            for group in groups
        ]

    def _states(self, ids: Sequence[list[int]]) -> dict[int, Tensor]:
        """`[tokens, width]` for each window, by its index."""
        order = sorted(range(len(ids)), key=lambda index: len(ids[index]))
        states: dict[int, Tensor] = {}
        size = max(1, min(_BATCH, len(ids) // 6))  # few sentences differ more in length, and padding is wasted
        for start in range(0, len(order), size):
            chosen = order[start : start + size]
            inputs = self.tokenizer.pad({"input_ids": [ids[index] for index in chosen]}, return_tensors="pt")
            hidden = self.module(**inputs.to(self.embeddings.device), output_hidden_states=True).hidden_states
            joined = torch.cat([hidden[layer] for layer in self.layers], -1)
            states |= {index: joined[row, : len(ids[index])] for row, index in enumerate(chosen)}
        return states


def judge_needs(context: Context) -> list[Path | str]:
    path = context.schema.trained(context.schema.file(JUDGE_FILE), "judge")
    return [path, backbone_of(path)]


def judge_scores(documents: Sequence[Document], context: Context) -> list[Tensor]:
    """log p(label), `[sentences, labels]` per document. Metrics that ask about the same documents share a reading."""
    path = context.schema.file(JUDGE_FILE)

    def load() -> Tagger:
        reader = EncoderReader(backbone_of(path), read_about(path)["layers"], context.device)
        return Tagger.load(path, reader, context.schema.labels)

    texts = tuple(Document(document.headline, sentences=document.sentences) for document in documents)
    return _judged(context.cached(("judge", path, context.device), load), texts)


@lru_cache(maxsize=1)
def _judged(judge: Tagger, documents: tuple[Document, ...]) -> list[Tensor]:
    return [judge(document)[:, 0, 0] for document in judge.reader.read(documents)]


@frozen
class JudgedMetric(Metric):
    """A metric that goes by the judge's label for each sentence."""

    def measure(self, document: Document, verdicts: Sequence[str], context: Context) -> Measure:
        raise NotImplementedError

    def needs(self, context: Context) -> Sequence[Path | str]:
        return judge_needs(context)

    def note(self, context: Context) -> str:
        about = read_about(context.schema.file(JUDGE_FILE))
        note = f"Labels are judged by a model (a tagger over {about['backbone']})"
        if about.get("human_labels") is False and not about["figures"].get("test"):
            return f"{note} that is unvalidated: it learned from no human labels, and was tested on none."
        for split in ("test", "validation"):
            if found := about["figures"].get(split):
                f1 = f"{found['text alone']['micro']:.2f} micro / {found['text alone']['macro']:.2f} macro"
                agreement = f"It gives {found['agreement']:.0%} of steerable human sentences their corpus label."
                return f"{note} with {split} F1 {f1}. {agreement}"
        return f"{note} that was never scored on held-out text."

    def evaluate(self, documents: Sequence[Document], context: Context) -> list[Measure]:
        labels = context.schema.labels
        return [
            self.measure(document, [labels[code] for code in scores.argmax(-1).tolist()], context)
            for document, scores in zip(documents, judge_scores(documents, context), strict=True)
        ]
