"""Conversations, and a local model's own template for them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from attrs import frozen

from sctg.core.errors import InputError
from sctg.core.models.loading import load_tokenizer
from sctg.core.store.files import read_json
from sctg.core.store.hub import model_folder

_MARK = "Zq9"
"""Text that no template holds, to find where a message lands."""


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@frozen
class Conversation:
    messages: Sequence[Message]
    """They end with a user's message."""
    reply: str = ""
    """The start of the model's answer, which it goes on from."""


def without_system_role(messages: Sequence[Message]) -> Sequence[Message]:
    """For a model that takes no system message: its text opens the user's first."""
    if messages[0]["role"] != "system":
        return messages
    system, user, *rest = messages
    return [{"role": "user", "content": f"{system['content']}\n\n{user['content']}"}, *rest]


def _file(name: str, file: str) -> Path:
    return (Path(name) if Path(name).is_absolute() else model_folder(name)) / file


def _settings(name: str, file: str) -> dict[str, Any]:
    path = _file(name, file)
    return read_json(path) if path.is_file() else {}


def has_chat_template(name: str) -> bool:
    has_file = _file(name, "chat_template.jinja").is_file()
    return has_file or bool(_settings(name, "tokenizer_config.json").get("chat_template"))


def end_tokens(name: str, tokenizer: Any) -> set[int]:
    """The tokens with which the model ends a text or its turn."""
    listed = _settings(name, "generation_config.json").get("eos_token_id")
    found = [tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])]
    if tokenizer.chat_template:
        turns: list[Message] = [{"role": "user", "content": "?"}, {"role": "assistant", "content": _MARK}]
        after = _render(name, tokenizer, turns, tokenize=False).rpartition(_MARK)[2].lstrip()
        found += [token for text, token in tokenizer.get_added_vocab().items() if after.startswith(text)]
    return {token for token in found if isinstance(token, int)}


def _render(name: str, tokenizer: Any, messages: Sequence[Message], **options: Any) -> Any:
    """transformers runs the template in Jinja's sandbox."""
    from jinja2 import TemplateError

    try:
        return tokenizer.apply_chat_template(list(messages), enable_thinking=False, **options)
    except (TemplateError, TypeError, ValueError) as error:
        raise InputError(f"model {name!r}: its chat template fails: {error}") from None


class ChatTemplate:
    def __init__(self, name: str) -> None:
        self.name, self._tokenizer = name, load_tokenizer(name)
        self._tokenizer.split_special_tokens = False  # the template's own must count; `tokens` keeps users' as text
        question: Message = {"role": "user", "content": "?"}
        try:
            self._has_system = _MARK in self._text([{"role": "system", "content": _MARK}, question])
        except InputError:
            self._has_system = False
        # A template that opens a thinking block gets it closed, so that the answer comes at once.
        is_thinking = self._text([question]).rstrip().endswith("<think>")
        self._closing = self._tokenizer.encode("</think>\n\n" * is_thinking, add_special_tokens=False)

    def _text(self, messages: Sequence[Message]) -> str:
        return str(_render(self.name, self._tokenizer, messages, add_generation_prompt=True, tokenize=False))

    def tokens(self, messages: Sequence[Message]) -> list[int]:
        """The messages, then the opening of the model's turn."""
        messages = messages if self._has_system else without_system_role(messages)
        options = {"add_generation_prompt": True, "sanitize_control_tokens": True, "return_dict": False}
        return [*_render(self.name, self._tokenizer, messages, **options), *self._closing]
