"""The `instruct` layout: a request for each sentence, with its role from the schema."""

from collections.abc import Sequence

from attrs import frozen

from sctg.core import ANY, ChatLayout, Context, Conversation, Row, plain
from sctg.core.models import Message
from sctg.core.text import phrases
from sctg.plugins.layouts.facts import fact_briefing, fact_turn
from sctg.plugins.layouts.wording import bridge, instruction, request, with_article

_ECHO_WORDS = 5
"""A sentence that shares so many words in a row with its instruction or an example is an echo."""


@frozen
class Instruct(ChatLayout):
    """Ask a chat model for one sentence at a time, telling it each sentence's role."""

    examples: bool = True
    """Show the schema's example of each role."""

    def conversation(self, row: Row, context: Context, first: int = 0) -> Conversation:
        messages: list[Message] = [{"role": "system", "content": self.briefing(row, context)}]
        for index in range(first, row.position + 1):
            parts = [request(row, context)] * (index == first) + [self.turn(row, index, context)]
            if index == row.position and row.following:
                parts.append(bridge(row, "It"))
            messages.append({"role": "user", "content": "\n".join(parts)})
            if index < row.position:
                messages.append({"role": "assistant", "content": plain(row.sentences[index])})
        return Conversation(messages)

    def briefing(self, row: Row, context: Context) -> str:
        """The system message. It is the same for a whole batch, so the model reads it once."""
        if row.document.facts:
            return fact_briefing(row, context)
        lines = [
            f"You write {with_article(context.schema.genre)} one sentence at a time. "
            "Reply with exactly one plain, specific sentence of at most 30 words."
        ]
        if not self.new_names:
            lines.append("Name no person or organisation that you were not given.")
        return " ".join(lines)

    def turn(self, row: Row, index: int, context: Context) -> str:
        """The request for one sentence."""
        if row.sources and row.sources[index]:
            return fact_turn(row, index, context)
        return f"{'Next' if index else 'First'} sentence: {instruction(row.plan[index], context)}"

    def flaws(self, text: str, row: Row, context: Context) -> list[str]:
        shown = [instruction(row.label, context), *_examples(row.label, context)]
        echoes = any(phrases(text, _ECHO_WORDS) & phrases(other, _ECHO_WORDS) for other in shown)
        return ChatLayout.flaws(self, text, row, context) + ["echoes its instruction"] * echoes


def _examples(label: str, context: Context) -> Sequence[str]:
    return () if label == ANY else context.schema.label(label).examples
