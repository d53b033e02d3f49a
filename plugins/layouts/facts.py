"""What the `instruct` layout says when a sentence must keep to a source: a fact, or the sentence that it replaces.

The model sees a fact alone. Shown other facts or earlier sentences, it mixes them into this one.
"""

from collections.abc import Sequence

from sctg.core import Context, Conversation, Row, plain
from sctg.core.models import Message
from sctg.core.text import quotations
from sctg.plugins.layouts.rewording import rewording_conversation
from sctg.plugins.layouts.wording import with_article

_NOTES = (
    (
        "zoo closed reptile house Tuesday after boiler fault; no animals hurt",
        "The zoo closed its reptile house on Tuesday after a boiler fault, but no animals were hurt.",
    ),
    ("earlier repair plan shelved in 2015 after cuts", "An earlier repair plan was shelved in 2015 after cuts."),
    ("new boiler to arrive next week, cost $9,000", "A new boiler will arrive next week, at a cost of $9,000."),
    (
        "keeper Max Oren stayed all night, wrapped python in own coat",
        "One keeper, Max Oren, stayed all night and wrapped a python in his own coat.",
    ),
    ("inspector Jo Reyes: checks too rare", "Inspector Jo Reyes said that the checks were too rare."),
    ("site opened 1968, currently home to 90 species", "Opened in 1968, the site is currently home to 90 species."),
)
"""Notes, each with its sentence. They show how little is to be added."""
_QUOTING_NOTES = (
    ('head vet Lena Ashby: "We got lucky"', '"We got lucky," said Lena Ashby, the head vet.'),
    ('Prof. Ed Kunda: "It was a near thing"', '"It was a near thing," Prof. Ed Kunda said.'),
)
"""Shown only for a note that quotes someone, or the model would put reported speech in quotation marks too."""


def source_conversation(row: Row, context: Context, first: int = 0) -> Conversation:
    """The request for a sentence that has a `row.source`."""
    genre, source = with_article(context.schema.genre), [plain(text) for text in row.source]
    if all(text in row.document.facts for text in row.source):
        briefing = (
            f"You turn notes into sentences for {genre}. "
            "Write each note as one complete, grammatical sentence. Keep all that it says, and add nothing."
        )
        note = "; ".join(source)
        return _by_example(briefing, "Note: ", [*_NOTES, *(_QUOTING_NOTES if quotations(note) else ())], note)
    return rewording_conversation(row, context, first)


def _by_example(briefing: str, cue: str, examples: Sequence[tuple[str, str]], text: str) -> Conversation:
    messages: list[Message] = [{"role": "system", "content": briefing}]
    for given, reply in examples:
        messages += [{"role": "user", "content": cue + given}, {"role": "assistant", "content": reply}]
    return Conversation([*messages, {"role": "user", "content": cue + text}])
