"""Words, as spaCy's rule-based English tokenizer finds them."""

from functools import cache
from typing import Any

from sctg.core.errors import InputError
from sctg.core.text.clean import plain


@cache
def english(trained: bool = False) -> Any:
    """spaCy's blank English, or `en_core_web_sm` with its parts of speech and entities."""
    import spacy

    if not trained:
        return spacy.blank("en")
    try:
        return spacy.load("en_core_web_sm", exclude=["parser", "lemmatizer"])
    except OSError:
        raise InputError("en_core_web_sm is not installed. Run `python -m spacy download en_core_web_sm`") from None


def words(text: str) -> list[str]:
    """Lower-case words, without punctuation."""
    return [token.lower_ for token in english().tokenizer(plain(text)) if not token.is_punct]
