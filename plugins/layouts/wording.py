"""Words that the chat layouts have in common. Users' text goes in on one line, so it cannot pose as a request."""

from sctg.core import Context, Row, plain
from sctg.core.text import without_outlet


def with_article(noun: str) -> str:
    return f"{'an' if noun[:1].lower() in 'aeiou' else 'a'} {noun}"


def title(row: Row) -> str:
    """It goes in without quotation marks, or a small model puts its replies in them too."""
    return plain(without_outlet(row.document.headline))


def _subject(headline: str) -> str:
    if not headline:
        return "on a specific topic of your choice."
    return f"{'for the question' if headline.endswith('?') else 'with the title'}: {headline}"


def request(row: Row, context: Context) -> str:
    primer = context.spec.model.primer
    kind = f" ({plain(primer)})" if primer else ""
    return f"Write {with_article(context.schema.genre)}{kind} {_subject(title(row))}"


def bridge(row: Row, what: str) -> str:
    """What comes after a gap."""
    return f'{what} must lead up to this, without repeating it: "{plain(row.following[0])}"'
