"""Choosing the words to mask, and splicing fills back into the original string."""

from collections.abc import Sequence

Span = tuple[int, int]


def by_saliency(words: Sequence[Span], saliency: Sequence[tuple[int, int, float]]) -> list[Span]:
    """The words, with the highest gradient first."""

    def size(word: Span) -> float:
        return max((value for start, end, value in saliency if start < word[1] and end > word[0]), default=0.0)

    return sorted(words, key=size, reverse=True)


def merged(text: str, words: Sequence[Span]) -> list[Span]:
    """The words in order, with neighbours joined into one span."""
    spans: list[Span] = []
    for start, end in sorted(words):
        if spans and text[spans[-1][1] : start] == " ":
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def widened(text: str, chosen: Sequence[Span], words: Sequence[Span]) -> list[Span]:
    """The chosen words and the word before each, where auxiliaries sit that carry tense and mood."""
    starts = {start for start, _ in chosen}
    return merged(text, list({*chosen, *(word for word in words if word[1] + 1 in starts and text[word[1]] == " ")}))


def closing_gap(text: str) -> list[Span]:
    """An empty span before the full stop, where a time or a source can be added."""
    return (
        [(len(text) - 1, len(text) - 1)]
        if text.endswith(".") and text[-2:-1].isalnum() and "." not in text[-4:-1]
        else []
    )


def splice(text: str, spans: Sequence[Span], fills: Sequence[str]) -> str:
    """The text with each span replaced by its fill. All else stays as it was, character for character."""
    for (start, end), fill in reversed(list(zip(spans, fills, strict=True))):
        if text[start:end][:1].isupper() and not any(character.isalnum() for character in text[:start]):
            fill = fill[:1].upper() + fill[1:]
        if start == end and fill[:1].isalnum():
            fill = f" {fill}"
        text = text[:start] + fill + text[end:]
    return text
