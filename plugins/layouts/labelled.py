"""The paper's prompt templates (appendix C), which put the plan's labels before the text."""

from collections.abc import Sequence

from attrs import evolve, frozen

from sctg.core import ANY, ChatLayout, Context, Conversation, LanguageModel, Row, plain
from sctg.plugins.layouts.plain import PlainText, primed

_LABEL_WINDOW = 3


def label_fields(plan: Sequence[str], position: int, offsets: Sequence[int]) -> str:
    """Labels: … [Current Position: i], with the labels at `offsets` from `position`."""
    shown = [
        position + offset for offset in offsets if abs(offset) <= _LABEL_WINDOW and 0 <= position + offset < len(plan)
    ]
    labels = ", ".join("Any" if plan[index] == ANY else plan[index] for index in shown)
    return f"Labels: {labels}" + (f"\nCurrent Position: {shown.index(position) + 1}" if max(offsets) > 0 else "")


def template(
    text: PlainText, headline: str, plan: Sequence[str], earlier: Sequence[str], offsets: Sequence[int]
) -> list[int]:
    """Headline: … Labels: … Sentences: …, as plain text.

    Each field has a line of its own and users' text has no line ends, so that text cannot pose as a field.
    """
    lm = text.lm
    room = lm.context // 4
    return [
        lm.start_token,
        *lm.encode(f"Headline: {plain(primed(headline, text.primer))}".strip())[:room],
        *lm.encode(f"\n{label_fields(plan, len(earlier), offsets)}\nSentences:")[-room:],
        *(text.sentence_tokens(earlier[-1], 1)[-room:] if earlier else lm.encode("\n")),
    ]


@frozen
class _LabelledChat(ChatLayout):
    """Another chat layout, with the label fields under its last request."""

    inner: ChatLayout

    def conversation(self, row: Row, context: Context, first: int = 0) -> Conversation:
        found = self.inner.conversation(row, context, first)
        *earlier, last = found.messages
        fields = label_fields(row.plan, row.position, context.spec.structure.offsets)
        content = f"{last['content']}\nThe next sentence plays the current label's role.\n{fields}"
        return evolve(found, messages=[*earlier, {"role": "user", "content": content}])


def with_labels(row: Row, lm: LanguageModel, context: Context) -> list[int]:
    """The pipeline's layout with the labels in it."""
    layout = context.spec.layout
    if isinstance(layout, ChatLayout):
        return _LabelledChat(layout, use=layout.use, window=layout.window).lay_out(row, lm, context)
    text = PlainText(lm, context.spec.model.primer)
    return template(text, row.document.headline, row.plan, row.sentences, context.spec.structure.offsets)
