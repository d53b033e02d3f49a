"""Words that the chat layouts have in common. Users' text goes in on one line, so it cannot pose as a request."""

from sctg.core import ANY, Context, Row, plain


def with_article(noun: str) -> str:
    return f"{'an' if noun[:1].lower() in 'aeiou' else 'a'} {noun}"


def subject(headline: str) -> str:
    if not headline:
        return "on a specific topic of your choice."
    return (
        f'for the question: "{plain(headline)}"' if headline.endswith("?") else f'with the title: "{plain(headline)}"'
    )


def request(row: Row, context: Context) -> str:
    primer = context.spec.model.primer
    kind = f" ({plain(primer)})" if primer else ""
    return f"Write {with_article(context.schema.genre)}{kind} {subject(row.document.headline)}"


def bridge(row: Row, what: str) -> str:
    """What comes after a gap."""
    return f'{what} must lead up to this, without repeating it: "{plain(row.following[0])}"'


def instruction(label: str, context: Context) -> str:
    if label == ANY:
        return "Carry on."
    found = context.schema.label(label)
    return plain(found.instruction or f'Write the part "{found.name}". {found.description}')
