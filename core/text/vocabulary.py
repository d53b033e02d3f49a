"""What each token of a tokenizer looks like as text."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor


class Vocabulary:
    def __init__(self, tokenizer: Any, size: int) -> None:
        self._tokenizer = tokenizer
        self.size = size

    @cached_property
    def texts(self) -> list[str]:
        """Each token with its leading space. Special tokens, and ids past the tokenizer's last, are empty."""
        anchor = self._tokenizer.encode("a", add_special_tokens=False)[-1]  # some decoders trim an opening space
        backend = self._tokenizer.backend_tokenizer
        skip = len(backend.decode([anchor]))
        return [text[skip:] for text in backend.decode_batch([[anchor, token] for token in range(self.size)])]

    @cached_property
    def words(self) -> Tensor:
        """`[vocabulary]`: a number shared by tokens that differ only in case or leading space."""
        first: dict[str, int] = {}
        return torch.tensor([first.setdefault(text.strip().lower(), token) for token, text in enumerate(self.texts)])
