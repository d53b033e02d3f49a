"""The class-conditional baseline: labels in the prompt, by the templates of the paper's appendix C."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from attrs import frozen

from sctg.core import ChatLayout, Context, LanguageModel, Row, TokenGenerator
from sctg.plugins.layouts.labelled import with_labels

PROMPT_FILE = "prompt.safetensors"


@frozen
class Prompt(TokenGenerator):
    """Put the labels in the prompt, for an adapter that was trained to follow them or for a chat model as it is."""

    steers: ClassVar[bool] = False
    prefers_local: ClassVar[bool] = True  # picking the current label out of a list takes a long training

    def needs(self, context: Context) -> Sequence[Path | str]:
        name, *_ = needs = context.lm_needs
        return needs if isinstance(context.spec.layout, ChatLayout) else [name, _adapter(context)]

    def language_model(self, context: Context) -> LanguageModel:
        if isinstance(context.spec.layout, ChatLayout):
            return context.lm
        return context.language_model(context.spec.model.name, _adapter(context))

    def prompt(self, row: Row, context: Context) -> list[int]:
        return with_labels(row, self.language_model(context), context)


def _adapter(context: Context) -> Path:
    path = context.schema.file(PROMPT_FILE, context.spec.model.name)
    return context.schema.trained(path, "prompt", *context.model_options)
