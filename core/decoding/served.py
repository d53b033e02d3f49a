"""Whole sentences from a served model: a request for each row, all under way together."""

import weakref
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from attrs import Factory, define, evolve, field, frozen

from sctg.core.api.batch import Batch, Row, Sentence
from sctg.core.api.components import Generator
from sctg.core.api.context import Context
from sctg.core.api.layout import ChatLayout, Layout
from sctg.core.decoding.replies import Found, first_sentence
from sctg.core.errors import InputError
from sctg.core.models.address import Address
from sctg.core.models.chat import Conversation, Message
from sctg.core.store.options import within
from sctg.core.terminal import notice
from sctg.core.text.sentences import split_sentences

if TYPE_CHECKING:
    from sctg.core.models.served import Reply

_GO_ON = "Go on from exactly where you stopped, without repeating anything. Reply with one sentence only."
_MOST_EMPTY_REPLIES = 4
_WATCH_SECONDS = 0.05


@frozen(kw_only=True)
class ServedGenerator(Generator):
    """What `naive` is on a served model. It has only the options that every server honours."""

    temperature: float = field(default=0.8, validator=within(0, 100))
    max_tokens: int = field(default=96, validator=within(2))
    """Per reply, with any thinking."""
    retries: int = field(default=4, validator=within(0, 100))
    """How often to ask again for a sentence that comes out broken, junk or a repeat."""

    def needs(self, context: Context) -> Sequence[Path | str]:
        if not isinstance(layout := Layout.of(context), ChatLayout):
            raise InputError(
                f"the layout {layout.use!r} gives a model bare tokens, and a server takes messages. "
                "Use the layout 'instruct' or 'chat'"
            )
        Address.of(context.spec.model.server or "")
        return ()

    def generate_sentence(self, batch: Batch) -> list[Sentence]:
        return batch.own(_Requests, lambda: _Requests(self, batch.context), owner=self).run(batch)


@define
class _Order:
    """A row's next sentence, on its way."""

    position: int
    conversation: Conversation
    reply: "Future[Reply]" = Factory(Future)
    so_far: str = ""
    """The text of the reply that is being streamed."""
    attempts: list[Sentence] = Factory(list)
    empty_replies: int = 0


def _cancel(orders: dict[Row, _Order]) -> None:
    while orders:
        orders.popitem()[1].reply.cancel()


class _Requests:
    """Lives as long as its batch. Requests stay under way from one `run` to the next."""

    def __init__(self, options: ServedGenerator, context: Context) -> None:
        self.options, self.context, self.model = options, context, context.served_model
        self.layout: ChatLayout = context.spec.layout
        self._orders: dict[Row, _Order] = {}
        weakref.finalize(self, _cancel, self._orders)

    def run(self, batch: Batch) -> list[Sentence]:
        """Wait until a sentence is finished."""
        try:
            self._admit(batch)
            while True:
                replies = [self._orders[row].reply for row in batch.rows]
                wait(replies, _WATCH_SECONDS if batch.watch else None, FIRST_COMPLETED)
                arrived = [row for row, reply in zip(batch.rows, replies, strict=True) if reply.done()]
                if batch.watch:  # even if nothing has come, so that the watcher can stop a slow request
                    for row in batch.rows:
                        batch.watch(row, self._found(row, self._orders[row].so_far).text)
                if sentences := self._collect(arrived, batch):
                    return sentences
        except BaseException:
            _cancel(self._orders)
            raise

    def _admit(self, batch: Batch) -> None:
        for row in [row for row, order in self._orders.items() if order.position != row.position]:
            self._orders.pop(row).reply.cancel()
        for row in batch.rows:
            if row not in self._orders:
                conversation = self.layout.windowed(row, self.context, self.layout.window, _rough_tokens)
                self._orders[row] = _Order(row.position, conversation)
                self._send(row, batch)

    def _send(self, row: Row, batch: Batch) -> None:
        order = self._orders[row]
        options = {
            "temperature": self.options.temperature,
            "max_tokens": self.options.max_tokens,
            "seed": row.stream(f"request {len(order.attempts) + order.empty_replies}").randrange(1, 2**31),
            "reasoning_effort": self.context.spec.model.reasoning,
        }
        show = partial(setattr, order, "so_far") if batch.watch else None
        order.reply = self.model.ask(_messages(order.conversation), options, show)

    def _collect(self, arrived: Sequence[Row], batch: Batch) -> list[Sentence]:
        """The sentences that are ready. A failure waits until they are handed over, as they may finish documents."""
        failures = {row: error for row in arrived if (error := self._orders[row].reply.exception())}
        sentences = [sentence for row in arrived if row not in failures and (sentence := self._finish(row, batch))]
        if failures and not sentences:
            row, error = next(iter(failures.items()))
            raise InputError(f"{row.document.place}: {error}") if isinstance(error, InputError) else error
        return sentences

    def _finish(self, row: Row, batch: Batch) -> Sentence | None:
        """The sentence, or nothing if it has been asked for again."""
        order = self._orders[row]
        self._count(reply := order.reply.result())
        if (sentence := self._sentence(row, reply)) is None:
            order.empty_replies += 1
            self._check_empty(row, order, reply)
        else:
            order.attempts.append(sentence)
            is_hopeless = not self.options.temperature or len(order.attempts) > self.options.retries
            if sentence.stop == "end" or is_hopeless:
                del self._orders[row]
                return min(order.attempts, key=lambda item: len(item.flaws or ()) + (item.stop != "end"))
        self._send(row, batch)
        return None

    def _count(self, reply: "Reply") -> None:
        counts = {"requests": 1, "prompt tokens": reply.prompt_tokens, "completion tokens": reply.completion_tokens}
        self.context.usage.update(counts)
        if "seed" in self.model.quirks:
            self._say_once("takes no seed, so a run cannot be repeated exactly")
        if reply.text and not reply.logprobs and self.context.spec.generator is not self.options:
            self._say_once("gives no log-probabilities, so fluency plays no part in choosing among its sentences")

    def _say_once(self, fault: str) -> None:
        self.context.once(fault, lambda: notice(f"The server {self.model.address.word!r} {fault}."))

    def _check_empty(self, row: Row, order: _Order, reply: "Reply") -> None:
        place = f"{row.document.place}, sentence {row.position + 1}"
        if reply.finish == "length" and (reply.has_reasoned or "<think>" in reply.text):
            raise InputError(
                f"{place}: {self.model.name} spent all its {self.options.max_tokens} tokens on thinking. "
                "Set model.reasoning to 'none', or raise the generator's max_tokens"
            )
        if order.empty_replies == _MOST_EMPTY_REPLIES:
            cause = ", since the server's content filter held it back" * (reply.finish == "content_filter")
            raise InputError(f"{place}: {self.model.name} gave no text in {_MOST_EMPTY_REPLIES} replies{cause}")

    def _found(self, row: Row, text: str) -> Found:
        begun = self._orders[row].conversation.reply.strip()
        echoes = [row.document.headline, *split_sentences(begun)]
        found = first_sentence(text, echoes, self.context.schema.labels, self.layout.wants_sentences)
        return evolve(found, text=found.text.removeprefix(begun).lstrip(" .…"))

    def _sentence(self, row: Row, reply: "Reply") -> Sentence | None:
        text = (found := self._found(row, reply.text)).text
        if not any(map(str.isalnum, text)):
            return None
        if not self.layout.wants_sentences:  # a local model is made to open with a capital
            text = text[0].upper() + text[1:]
        is_cut = found.is_last and reply.finish in ("length", "content_filter")
        logprobs = _logprobs_of(found.text, reply)
        tokens = len(logprobs) or round(reply.completion_tokens * len(text) / len(reply.text))
        sentence = Sentence(row, text, "length" if is_cut else "end", fmean(logprobs) if logprobs else None, tokens)
        return self.layout.checked(sentence, self.context)


def _messages(conversation: Conversation) -> list[Message]:
    """No way of going on from half a reply works on every server, so the half is sent as a turn of its own."""
    if not (reply := conversation.reply.strip()):
        return list(conversation.messages)
    return [*conversation.messages, {"role": "assistant", "content": reply}, {"role": "user", "content": _GO_ON}]


def _rough_tokens(conversation: Conversation) -> int:
    """On the high side, since the server's tokenizer is unknown."""
    return sum(len(message["content"].encode()) // 3 + 5 for message in _messages(conversation))


def _logprobs_of(sentence: str, reply: "Reply") -> list[float]:
    """Of the tokens that lie where the sentence does."""
    texts = [text for text, _ in reply.logprobs]
    start = max(0, "".join(texts).find(sentence[:12]))
    ends = accumulate(map(len, texts))
    return [
        logprob
        for (text, logprob), end in zip(reply.logprobs, ends, strict=True)
        if start < end < start + len(sentence) + len(text)
    ]
