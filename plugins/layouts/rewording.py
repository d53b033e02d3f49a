"""What the `instruct` layout says to get another version of a sentence.

The earlier text comes first and the sentence last, so that the cache of one request serves the next.
"""

import calendar
import re
from collections.abc import Sequence

from sctg.core import ANY, Context, Conversation, Row, plain
from sctg.core.models import Message
from sctg.plugins.layouts.wording import with_article

_STORY = (
    "A boiler broke at the city zoo.",
    "The zoo closed its reptile house on Tuesday after the fault, but no animals were hurt.",
    '"We got lucky," said Lena Ashby, the head vet.',
    "A new boiler will arrive next week, at a cost of $9,000.",
    "Tickets stay on sale.",
)
_EXAMPLES = (
    ("What happened.", "No animals were hurt in the fault, which forced the zoo to shut its reptile house on Tuesday."),
    ("An opinion.", 'The head vet, Lena Ashby, said: "We got lucky."'),
    ("What comes next.", "Next week will bring a replacement boiler costing $9,000."),
)
"""A role and a version for each of the story's middle sentences."""

_QUOTED = re.compile(r'"[^"]*(?:"|$)')
_NAME = r"(?:the \w+(?: \w+){0,2}|he|she|they|[A-Z][\w'.-]*(?: [A-Z][\w'.-]*){0,3})"
_MONTH = "|".join(calendar.month_name[1:])
_FRONTED = (
    re.compile(rf'(?:,|") (?:said ({_NAME})|({_NAME} (?:said|says|added|told)))\b'),
    re.compile(r" ((?:according to|after|before|when|while|because|although|despite|following|since|if) \w+)"),
    re.compile(rf" ((?:in|on|last|next|this) (?:week|month|year|\d{{4}}|\w+day|{_MONTH}))\b"),
    re.compile(r" ((?:during|under|amid|as part of) \w+)"),
)
"""Parts of a sentence that could come first instead: who said it, a clause, a time, a circumstance."""


def rewording_opening(row: Row) -> str:
    """Left to start by itself, a model copies the sentence. So versions start, in turn, from its later parts."""
    text = _QUOTED.sub('"', plain(" ".join(row.source)))
    parts = [match[match.lastindex or 0] for pattern in _FRONTED for match in pattern.finditer(text)]
    openings = [*dict.fromkeys(part[0].upper() + part[1:] for part in parts), ""]
    return openings[sum(row.branches[:1]) % len(openings)]


def rewording_conversation(row: Row, context: Context, first: int = 0) -> Conversation:
    briefing = (
        f"You reword one sentence of {with_article(context.schema.genre)}, to fit between the text before and after "
        "it. Change its word order. Keep every name, number and quotation, and add no fact."
    )
    messages: list[Message] = [{"role": "system", "content": briefing}]
    for index, (role, version) in enumerate(_EXAMPLES):
        before, sentence, after = _STORY[index : index + 3]
        messages += [_request([before], [after], role, sentence), {"role": "assistant", "content": version}]
    role = "" if row.label == ANY else context.schema.label(row.label).description or row.label
    request = _request(row.sentences[first:], row.following[:1], role, " ".join(row.source))
    if context.spec.model.server and (opening := rewording_opening(row)):  # it cannot be started off
        request["content"] += f"\nBegin with: {opening}"
    return Conversation([*messages, request])


def _request(before: Sequence[str], after: Sequence[str], role: str, sentence: str) -> Message:
    fields = {"Before": " ".join(before), "After": " ".join(after), "Stress": role, "Reword": sentence}
    return {"role": "user", "content": "\n".join(f"{name}: {plain(text)}" for name, text in fields.items() if text)}
