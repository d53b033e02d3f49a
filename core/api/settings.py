"""The parts of a spec that plugins read."""

import re
from typing import Any, Literal, Protocol

from attrs import field, frozen

from sctg.core.api.structure import Structure
from sctg.core.store.hub import ModelName

DEFAULT_MODEL = ModelName("openai-community/gpt2")
"""The paper's model, which a spec runs if it names a generator and no model."""
CHAT_MODEL = ModelName("HuggingFaceTB/SmolLM2-1.7B-Instruct")
"""The model of a schema that recommends nothing and has no weights."""
ADAPTER_FILE = "adapter.safetensors"
Precision = Literal["auto", "fp32", "bf16", "int8"]


@frozen
class ModelSpec:
    name: ModelName = DEFAULT_MODEL
    adapter: bool | None = None
    """Whether to merge in the schema's adapter for this model. By default, if it has one."""
    precision: Precision = "auto"
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    primer: str = ""
    """Words that the model reads after the headline, or in place of one, to know what kind of text to write."""
    server: str | None = field(default=None)
    """A word such as `ollama`, for a model at the address in OLLAMA_BASE_URL, with any key in OLLAMA_API_KEY."""
    reasoning: Literal["none", "minimal", "low", "medium", "high"] | None = None
    """How much a served model that can think may do so before it replies. By default, its server decides."""

    @server.validator
    def _check(self, attribute: Any, server: str | None) -> None:
        if server is not None and not re.fullmatch(r"[A-Za-z]\w{0,39}", server, re.ASCII):
            raise ValueError("'server' is one word, such as 'ollama'. Its address goes in the variable OLLAMA_BASE_URL")
        if server is not None and (self.adapter or self.precision != "auto"):
            raise ValueError("a served model takes no 'adapter' or 'precision': its server decides those")
        if server is None and self.reasoning is not None:
            raise ValueError("'reasoning' is for a served model. A local one never thinks before it replies")


class Settings(Protocol):
    """A filled-in spec, as `Context` holds it. For a typed plugin, ask its base class: `Layout.of(context)`."""

    @property
    def model(self) -> ModelSpec: ...
    @property
    def structure(self) -> Structure: ...
    @property
    def layout(self) -> Any: ...
    @property
    def generator(self) -> Any: ...
    @property
    def discriminator(self) -> Any: ...
    @property
    def editor(self) -> Any: ...
    @property
    def writers(self) -> list[Any]: ...
