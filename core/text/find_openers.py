"""Rebuild `openers.txt` from news prose: `python -m sctg.core.text.find_openers CORPUS.jsonl … > openers.txt`."""

import re
import sys
from collections import Counter
from collections.abc import Iterable

import jsonlines


def openers(texts: Iterable[str]) -> list[str]:
    """Common words that are lower-case inside sentences, and that do not go on a name such as `U.S. Trade`."""
    inside: Counter[str] = Counter()
    opening: Counter[str] = Counter()
    after_initials: Counter[str] = Counter()
    for text in texts:
        inside.update(re.findall(r"(?<=[a-z,] )[A-Za-z]+\b", text))
        opening.update(re.findall(r"(?<=[a-z]{4}\. )[A-Z][a-z]*\b", text))
        after_initials.update(re.findall(r"(?<=\b[A-Z]\. )[A-Z][a-z]*\b", text))

    def opens(word: str) -> bool:
        capital = word.title()
        ordinary = inside[word] >= max(20, 6 * inside[capital]) or opening[capital] > max(50, inside[capital])
        return ordinary and after_initials[capital] <= opening[capital] / 10

    return sorted({"i", "mr", "mrs", "ms"}.union(word for word in inside if word.islower() and opens(word)))


if __name__ == "__main__":
    print("\n".join(openers(record["text"] for path in sys.argv[1:] for record in jsonlines.open(path))))
