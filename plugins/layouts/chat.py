"""The `chat` layout: one request for the whole document."""

from attrs import frozen

from sctg.core import ChatLayout, Context, Conversation, Row, plain
from sctg.plugins.layouts.wording import bridge, request


@frozen
class Chat(ChatLayout):
    """Ask a chat model for the whole document, and let it go on from its reply so far. No role is named."""

    def conversation(self, row: Row, context: Context, first: int = 0) -> Conversation:
        parts = [request(row, context), "Write prose, with no headings or lists."]
        if facts := [plain(fact) for source in row.sources for fact in source]:
            parts.append("Use only these facts, in this order:\n" + "\n".join(f"- {fact}" for fact in facts))
        if row.following:
            parts.append(bridge(row, "The text"))
        # Left to start the reply itself, a model opens with a title or a word to the user.
        opening = f"{plain(row.document.headline)}\n\n" if row.document.headline else ""
        reply = opening + " ".join(map(plain, row.sentences[first:]))
        return Conversation([{"role": "user", "content": " ".join(parts)}], reply)
