"""No control: the language model goes on from the headline, one sentence per label."""

from typing import ClassVar

from attrs import frozen

from sctg.core import TokenGenerator
from sctg.core.api import Component
from sctg.core.decoding import ServedGenerator


@frozen
class Naive(TokenGenerator):
    """Sample from the language model, whatever the labels say."""

    steers: ClassVar[bool] = False

    @classmethod
    def when_served(cls) -> type[Component] | None:
        return ServedGenerator if cls is Naive else None  # a subclass may steer tokens
