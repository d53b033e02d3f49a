"""What the `instruct` layout says when a sentence must keep to a source: a fact, or the sentence that it replaces.

The model sees that source alone. Shown other facts or earlier sentences, it mixes them into this one.
"""

from collections.abc import Sequence

from sctg.core import ANY, Context, Conversation, Row, plain
from sctg.core.models import Message
from sctg.core.text import quotations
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
_REWRITES = (
    (
        "The zoo closed its reptile house on Tuesday after a boiler fault, but no animals were hurt.",
        "No animals were hurt when a faulty boiler forced the zoo to shut its reptile house on Tuesday.",
    ),
    ('"We got lucky," said Lena Ashby, the head vet.', 'The head vet, Lena Ashby, put it simply: "We got lucky."'),
    (
        "A new boiler will arrive next week, at a cost of $9,000.",
        "Next week will bring a replacement boiler costing $9,000.",
    ),
)


def source_conversation(row: Row, context: Context) -> Conversation:
    """The request for a sentence that has a `row.source`."""
    genre, source = with_article(context.schema.genre), [plain(text) for text in row.source]
    if all(text in row.document.facts for text in row.source):
        briefing = (
            f"You turn notes into sentences for {genre}. "
            "Write each note as one complete, grammatical sentence. Keep all that it says, and add nothing."
        )
        note = "; ".join(source)
        return _by_example(briefing, "Note: ", [*_NOTES, *(_QUOTING_NOTES if quotations(note) else ())], note)
    briefing = f"You reword sentences of {genre}. Reply with one sentence that has the same facts in other words."
    if row.label != ANY and (role := context.schema.label(row.label).description):
        briefing += f" Bring out this side of it: {plain(role)}"
    return _by_example(briefing, "Reword: ", _REWRITES, " ".join(source))


def _by_example(briefing: str, cue: str, examples: Sequence[tuple[str, str]], text: str) -> Conversation:
    messages: list[Message] = [{"role": "system", "content": briefing}]
    for given, reply in examples:
        messages += [{"role": "user", "content": cue + given}, {"role": "assistant", "content": reply}]
    return Conversation([*messages, {"role": "user", "content": cue + text}])
