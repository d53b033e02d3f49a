"""No control: the language model goes on from the headline, one sentence per label."""

from typing import ClassVar

from attrs import frozen

from sctg.core import TokenGenerator


@frozen
class Naive(TokenGenerator):
    """Sample from the language model, whatever the labels say."""

    steers: ClassVar[bool] = False
