"""The `instruct` layout: a request for each sentence, with its role from the schema."""

from attrs import frozen

from sctg.core import ANY, ChatLayout, Context, Conversation, Row, plain
from sctg.core.models import Message
from sctg.core.schema import Label
from sctg.core.text import phrases, rough_words
from sctg.plugins.layouts.facts import source_conversation
from sctg.plugins.layouts.rewording import rewording_opening
from sctg.plugins.layouts.wording import bridge, request, title, with_article

_ECHO_WORDS = 5
"""A sentence that shares so many words in a row with its instruction or an example is an echo."""


@frozen
class Instruct(ChatLayout):
    """Ask a chat model for one sentence at a time, telling it each sentence's role."""

    openings: bool = False
    """Start some sentences for the model, with one of the schema's openings for their role."""
    examples: bool = False
    """Open the conversation with the schema's example of each role, which makes a small model's sentences plainer."""

    def conversation(self, row: Row, context: Context, first: int = 0) -> Conversation:
        if row.source:
            return source_conversation(row, context, first)
        messages: list[Message] = [{"role": "system", "content": self._briefing(context)}]
        for label in self._shown(context):
            messages += [
                {"role": "user", "content": _order(label.name, label.example_headline, context)},
                {"role": "assistant", "content": plain(label.examples[0])},
            ]
        for index in range(first, row.position + 1):
            parts = [request(row, context)] * (index == first) + [_order(row.plan[index], title(row), context)]
            if index == row.position and row.following:
                parts.append(bridge(row, "It"))
            if index == row.position and context.spec.model.server and (opening := self.opening(row, context)):
                parts.append(f"Begin with: {opening}")
            messages.append({"role": "user", "content": "\n".join(parts)})
            if index < row.position:
                messages.append({"role": "assistant", "content": plain(row.sentences[index])})
        return Conversation(messages)

    def _briefing(self, context: Context) -> str:
        """The system message. It is the same for a whole batch, so the model reads it once."""
        text = f"You write {with_article(context.schema.genre)}. Each reply is one short, plain, factual sentence."
        if not self.new_names:
            text += " Refer to people and organisations by their roles, not by new names."
        return text

    def _shown(self, context: Context) -> list[Label]:
        """The labels whose first example is shown."""
        return [label for label in context.schema.data.labels if self.examples and label.examples]

    def opening(self, row: Row, context: Context) -> str:
        """Candidates for one sentence take the role's openings in turn. An empty one leaves the model free."""
        if not set(row.source) <= set(row.document.facts):
            return rewording_opening(row)
        if not self.openings or row.source or row.label == ANY:
            return ""
        unused = [
            plain(opening)
            for opening in context.schema.label(row.label).openings
            if len(opening) < 4 or not any(sentence.startswith(opening) for sentence in row.sentences)
        ]
        start = row.root.stream("opening").randrange(len(unused) or 1)
        return unused[(start + sum(row.branches)) % len(unused)] if unused else ""

    def flaws(self, text: str, row: Row, context: Context) -> list[str]:
        examples = [label.examples[0] for label in self._shown(context)]
        shown = [] if row.source else [_instruction(row.label, context), *examples]
        echoes = any(phrases(text, _ECHO_WORDS) & phrases(other, _ECHO_WORDS) for other in shown)
        echoes |= any(rough_words(text)[:3] == rough_words(example)[:3] for example in examples if not row.source)
        echoes |= text.lstrip('"').casefold().startswith(f"{row.label.casefold()}:")
        return ChatLayout.flaws(self, text, row, context) + ["echoes its instruction"] * echoes


def _instruction(label: str, context: Context) -> str:
    if label == ANY:
        return "Carry on."
    found = context.schema.label(label)
    # Given the role's name, a small model starts its reply with it.
    fallback = f"Tell the reader: {found.description}" if found.description else f"Write the {found.name.lower()}."
    return plain(found.instruction or fallback)


def _order(label: str, topic: str, context: Context) -> str:
    """The topic comes again in every turn, or a small model drifts away from it."""
    return f"Topic: {plain(topic)}\n" * bool(topic) + _instruction(label, context)
