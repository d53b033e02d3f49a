"""Layouts: the one place where a document becomes a model's input, and where what comes back is checked."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from attrs import evolve, field, frozen

from sctg.core.api.batch import Row, Sentence
from sctg.core.api.components import Component
from sctg.core.api.context import Context
from sctg.core.errors import InputError
from sctg.core.models.chat import ChatTemplate, Conversation, has_chat_template
from sctg.core.store.options import within
from sctg.core.text.clean import tidy
from sctg.core.text.flaws import finished, flaws, is_chat_talk
from sctg.core.text.grounding import borrowed_words, departures, note_flaws
from sctg.core.text.names import new_names
from sctg.core.text.rewording import rewording_flaws

if TYPE_CHECKING:
    from sctg.core.models.model import LanguageModel

_TOKENS_PER_JUMP = 200
"""For each so many tokens of room, the window of a long document moves one more sentence at a time."""


@frozen(kw_only=True)
class Layout(Component):
    """Implements `lay_out`. For a chat model, subclass `ChatLayout` instead."""

    answers: ClassVar[tuple[str, ...]] = ("lay_out",)
    wants_sentences: ClassVar[bool] = True
    """Otherwise a reply is any one line, and passes no checks."""
    shows_sources: ClassVar[bool] = False
    """Whether the model gets to read `row.source`. If not, documents with facts are refused."""

    new_names: bool = True
    """Whether a sentence may name people and organisations that the headline and the given text do not."""

    @staticmethod
    def of(context: Context) -> Layout:
        layout: Layout = context.spec.layout
        return layout

    def lay_out(self, row: Row, lm: LanguageModel, context: Context) -> list[int]:
        raise NotImplementedError

    def opening(self, row: Row, context: Context) -> str:
        """Words that a local model's next sentence is made to start with."""
        return ""

    def known_text(self, row: Row) -> list[str] | None:
        """The texts that the next sentence must take its names from, or `None` if any name will do."""
        if self.new_names and not row.source:
            return None
        return [row.document.headline, *row.document.facts, *row.source, *filter(None, row.given)]

    def flaws(self, text: str, row: Row, context: Context) -> list[str]:
        """Why this will not do as the row's next sentence. Every generator's sentences go through it."""
        found = flaws(text, [*row.sentences, *row.following], context.schema.junk)
        if (known := self.known_text(row)) is not None:
            found += [f"brings in the name {name!r}" for name in new_names(text, known, places=bool(row.source))]
        if row.source:
            found += departures(text, row.source, row.document.headline)
        if notes := [note for note in row.source if note in row.document.facts]:
            found += note_flaws(text, notes, [row.document.headline, *row.document.facts])
        elif row.source:
            found += rewording_flaws(text, " ".join(row.source))
        return found

    def checked(self, sentence: Sentence, context: Context) -> Sentence:
        """The sentence finished off, with its `flaws` listed."""
        if sentence.flaws is not None or sentence.stop == "given" or not self.wants_sentences:
            return sentence
        text = finished(sentence.text)
        found = tuple(self.flaws(text, sentence.row, context))
        stop = "flawed" if found and sentence.stop == "end" else sentence.stop
        return evolve(sentence, text=text, stop=stop, flaws=found)

    def after_edit(self, sentence: Sentence, text: str, context: Context) -> Sentence:
        """The sentence with an editor's text, checked again. One with a source takes no edit that adds a flaw."""
        if text == tidy(sentence.text) or sentence.stop == "given":
            return evolve(sentence, text=text)
        found = tuple(self.flaws(text, sentence.row, context))
        if sentence.row.source and not set(found) <= set(sentence.flaws or ()):
            return evolve(sentence, text=tidy(sentence.text))
        stop = ("flawed" if found else "end") if sentence.stop in ("end", "flawed") else sentence.stop
        return evolve(sentence, text=text, stop=stop, flaws=found)


@frozen(kw_only=True)
class ChatLayout(Layout):
    """Implements `conversation`, which a local model's template or a server turns into tokens."""

    shows_sources: ClassVar[bool] = True

    window: int = field(default=2048, validator=within(64))
    """The most tokens in a prompt, if the model's context allows. Past it, the oldest sentences are left out."""

    def conversation(self, row: Row, context: Context, first: int = 0) -> Conversation:
        """The messages that ask for the row's next sentence, without the sentences before number `first`."""
        raise NotImplementedError

    def needs(self, context: Context) -> Sequence[Path | str]:
        model = context.spec.model
        if not (model.server or context.spec.generator.copies_text or has_chat_template(model.name)):
            raise InputError(
                f"the layout {self.use!r} needs a chat template, and {model.name} has none. "
                "Name a chat model, or use the layout 'plain'"
            )
        return ()

    def lay_out(self, row: Row, lm: LanguageModel, context: Context) -> list[int]:
        template = context.cached(("chat template", lm.name), lambda: ChatTemplate(lm.name))

        def tokens(conversation: Conversation) -> list[int]:
            return template.tokens(conversation.messages) + lm.encode(conversation.reply)

        room = min(self.window, lm.context - lm.sentence_room)
        return tokens(self.windowed(row, context, room, lambda conversation: len(tokens(conversation))))

    def windowed(self, row: Row, context: Context, room: int, size: Callable[[Conversation], int]) -> Conversation:
        """The conversation, less as many of the oldest sentences as must go for its `size` to fit the `room`."""

        def size_from(first: int) -> int:
            return size(self.conversation(row, context, first))

        if size(whole := self.conversation(row, context)) <= room:
            return whole
        # The window moves in rare, long jumps, since each jump re-encodes what is kept.
        firsts = [*range(0, row.position, max(1, room // _TOKENS_PER_JUMP)), row.position]
        fitting = bisect_left(firsts, True, key=lambda first: size_from(first) <= room)
        if fitting == len(firsts):
            raise InputError(
                f"{row.document.place}: the layout {self.use!r} needs {size_from(row.position)} tokens "
                f"for one sentence, and {context.spec.model.name} has room for {room}"
            )
        return self.conversation(row, context, firsts[fitting])

    def flaws(self, text: str, row: Row, context: Context) -> list[str]:
        found = Layout.flaws(self, text, row, context) + ["talks to the user"] * is_chat_talk(text)
        if any(note in row.document.facts for note in row.source):
            shown = [
                turn["content"] for turn in self.conversation(row, context).messages if turn["role"] == "assistant"
            ]
            if words := borrowed_words(text, shown, [row.document.headline, *row.document.facts, *row.sentences]):
                found.append(f"borrows from an example: {', '.join(words)}")
        return found
