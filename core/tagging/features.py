"""A frozen backbone's view of documents."""

from collections.abc import Sequence
from typing import Protocol

import torch
from attrs import frozen
from torch import Tensor

from sctg.core.data.documents import Document
from sctg.core.store.storage import cache_folder, digest
from sctg.core.store.weights import load_tensors, save_tensors
from sctg.core.terminal import progress
from sctg.core.text.vocabulary import Vocabulary

_GROUP = 32


@frozen(eq=False)
class Encoded:
    """One document: its headline's tokens, then each sentence's."""

    ids: Tensor
    """`[tokens]`"""
    states: Tensor
    """`[tokens, state width]`"""
    lengths: Tensor
    """`[1 + sentences]`"""


class Reader(Protocol):
    @property
    def identity(self) -> str:
        """Names the backbone, its layers and the text layout."""

    @property
    def embeddings(self) -> Tensor:
        """`[vocabulary, width]`"""

    @property
    def vocabulary(self) -> Vocabulary: ...

    def read(self, documents: Sequence[Document]) -> list[Encoded]: ...


def read_cached(reader: Reader, documents: Sequence[Document], description: str) -> list[Encoded]:
    """Features in fp16, kept on disk, since reading is most of the cost of training and need happen only once."""
    folder = cache_folder() / "features" / reader.identity
    paths = [folder / f"{digest(document.headline, document.sentences)}.safetensors" for document in documents]
    missing = [index for index, path in enumerate(paths) if not path.exists()]
    with progress(description, len(paths), len(paths) - len(missing)) as advance:
        for start in range(0, len(missing), _GROUP):
            group = missing[start : start + _GROUP]
            for index, found in zip(group, reader.read([documents[index] for index in group]), strict=True):
                limit = torch.finfo(torch.float16).max
                states = found.states.clamp(-limit, limit).half()
                save_tensors(paths[index], {"ids": found.ids, "states": states, "lengths": found.lengths}, {})
            advance(len(group))
    return [Encoded(**load_tensors(path)) for path in paths]
