"""Texts that are too long for an encoder, cut so that it reads all of them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

Window = dict[str, list[Any]]
"""What a tokenizer returns for one text: `input_ids` and its like."""


def token_windows(tokenizer: Any, texts: Sequence[str], limit: int, **options: Any) -> list[list[Window]]:
    """For each text, the fewest windows of even size and at most `limit` tokens that hold it all.

    Each window has the tokenizer's opening and closing marks, so a text that fits is encoded as it always is.
    """
    limit = min(limit, tokenizer.model_max_length)
    encoded = tokenizer(list(texts), truncation=False, return_special_tokens_mask=True, **options)
    found = []
    for index, is_mark in enumerate(encoded.pop("special_tokens_mask")):
        whole = {key: rows[index] for key, rows in encoded.items()}
        if len(is_mark) <= limit:
            found.append([whole])
            continue
        start, end = is_mark.index(0), len(is_mark) - is_mark[::-1].index(0)
        length = end - start
        count = math.ceil(length / (limit - (len(is_mark) - length)))
        cuts = [start + length * number // count for number in range(count + 1)]
        found.append(
            [
                {key: row[:start] + row[left:right] + row[end:] for key, row in whole.items()}
                for left, right in pairwise(cuts)
            ]
        )
    return found
