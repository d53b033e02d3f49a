"""The class-conditional baseline: labels in the prompt, by the templates of the paper's appendix C."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from attrs import frozen

from sctg.core import ANY, Context, Row, TokenGenerator, plain
from sctg.core.models import LanguageModel, PlainText

PROMPT_FILE = "prompt.safetensors"
_LABEL_WINDOW = 3


def template(
    lm: LanguageModel, headline: str, plan: Sequence[str], earlier: Sequence[str], offsets: Sequence[int]
) -> list[int]:
    """Headline: … Labels: … [Current Position: i] Sentences: …, with the labels at `offsets` from the next one.

    Each field has a line of its own and users' text has no line ends, so that text cannot pose as a field.
    """
    position = len(earlier)
    shown = [
        position + offset for offset in offsets if abs(offset) <= _LABEL_WINDOW and 0 <= position + offset < len(plan)
    ]
    labels = ", ".join("Any" if plan[index] == ANY else plan[index] for index in shown)
    current = f"\nCurrent Position: {shown.index(position) + 1}" if max(offsets) > 0 else ""
    room = lm.context // 4
    return [
        lm.start_token,
        *lm.encode(f"Headline: {plain(headline)}".strip())[:room],
        *lm.encode(f"\nLabels: {labels}{current}\nSentences:")[-room:],
        *(PlainText(lm).sentence_tokens(earlier[-1], 1)[-room:] if earlier else lm.encode("\n")),
    ]


@frozen
class Prompt(TokenGenerator):
    """Sample from an adapter that was trained to follow the labels in its prompt."""

    steers: ClassVar[bool] = False
    prefers_local: ClassVar[bool] = True  # picking the current label out of a list takes a long training

    def needs(self, context: Context) -> tuple[str, Path]:
        name = context.spec.model.name
        return name, context.schema.trained(context.schema.file(PROMPT_FILE, name), "prompt", *context.model_options)

    def language_model(self, context: Context) -> LanguageModel:
        return context.language_model(*self.needs(context))

    def prompt(self, row: Row, context: Context) -> list[int]:
        offsets = context.spec.structure.offsets
        return template(self.language_model(context), row.document.headline, row.plan, row.sentences, offsets)
