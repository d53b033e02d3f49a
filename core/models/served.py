"""A model behind an OpenAI-compatible server. Requests run together on one background thread, and can be cancelled."""

import asyncio
import re
import threading
import weakref
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import openai
from attrs import Factory, define

from sctg.core.errors import InputError, ServerError
from sctg.core.models.address import Address
from sctg.core.models.chat import Message, without_system_role
from sctg.core.store.storage import cache_folder, digest, write_text

T = TypeVar("T")
_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_QUIRKS = ("max_completion_tokens", "logprobs", "seed", "stream_options", "system role")
"""Words in a server's refusal that mean that the request can be put another way."""
_MALFORMED = (AttributeError, IndexError, KeyError, TypeError, ValueError)


@define
class Reply:
    """It grows while it is streamed."""

    text: str = ""
    finish: str | None = None
    """The server's `finish_reason`, such as `stop` or `length`."""
    has_reasoned: bool = False
    """Whether the model spent tokens on thinking first."""
    logprobs: list[tuple[str, float]] = Factory(list)
    """Each token's text and log-probability, if the server gives them."""
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def add(self, data: Mapping[str, Any]) -> None:
        """Take in a whole response, or one chunk of a stream."""
        if usage := data.get("usage"):
            self.prompt_tokens = int(usage.get("prompt_tokens") or 0)
            self.completion_tokens = int(usage.get("completion_tokens") or 0)
            self.has_reasoned |= bool((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
        for choice in (data.get("choices") or [])[:1]:
            message = choice.get("delta") or choice.get("message") or {}
            content = message.get("content") or ""
            self.text += "".join(part.get("text", "") for part in content) if isinstance(content, list) else content
            self.has_reasoned |= bool(message.get("reasoning") or message.get("reasoning_content"))
            self.finish = choice.get("finish_reason") or self.finish
            with suppress(*_MALFORMED):  # they are shaped in many ways, and are only an extra
                self.logprobs += [(str(one["token"]), float(one["logprob"])) for one in choice["logprobs"]["content"]]


class _BadReply(Exception):
    """A response that broke off or is no completion. The client does not retry these by itself."""


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="sctg requests", daemon=True).start()
    return loop


def _start(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _event_loop())


def _client(address: Address) -> openai.AsyncOpenAI:
    """A client that sends this server's own credentials, to this server only."""

    async def restrict(request: Any) -> None:
        # The client adds keys, organisations and other headers from OPENAI_* variables, whatever the address.
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        if address.authorization:
            request.headers["Authorization"] = address.authorization

    parts = urlsplit(address.url)
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return openai.AsyncOpenAI(
        base_url=f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}",
        default_query=dict(parse_qsl(parts.query)),
        api_key="set by the hook",
        timeout=openai.Timeout(address.timeout, connect=min(address.timeout, 10)),
        max_retries=address.retries,  # with back-off, or after the wait that Retry-After asks for
        http_client=openai.DefaultAsyncHttpxClient(
            follow_redirects=False, trust_env=not address.is_on_this_machine, event_hooks={"request": [restrict]}
        ),
    )


class ServedModel:
    def __init__(self, address: Address, name: str) -> None:
        self.address, self.name = address, name
        self.quirks: frozenset[str] = frozenset()
        """Those of `_QUIRKS` that this server has shown."""
        self._client = client = _client(address)
        self._turns = asyncio.Semaphore(address.concurrency)
        weakref.finalize(self, lambda: _start(client.close())).atexit = False

    def ask(
        self, messages: Sequence[Message], options: Mapping[str, Any], show: Callable[[str], None] | None = None
    ) -> Future[Reply]:
        """Start a request. With `show`, the reply is streamed, and another thread passes it the text so far.

        The future raises `InputError` if the server refuses this one request, and `ServerError` for any other failure.
        """
        return _start(self._ask(messages, options, show))

    async def _ask(
        self, messages: Sequence[Message], options: Mapping[str, Any], show: Callable[[str], None] | None
    ) -> Reply:
        bad_replies = 0
        async with self._turns:
            quirks = self.quirks
            while True:
                try:
                    reply = await self._send(self._body(messages, options, show is not None, quirks), show)
                except openai.APIStatusError as error:
                    named = {quirk for quirk in _QUIRKS if quirk in _message(error).lower()}
                    if error.status_code not in (400, 403, 422) or named <= quirks:
                        failure = self._failure(error)
                        break
                    quirks |= named
                except (openai.OpenAIError, _BadReply) as error:
                    if isinstance(error, openai.OpenAIError) or bad_replies == self.address.retries:
                        failure = self._failure(error)
                        break
                    await asyncio.sleep(min(8, 0.5 * 2**bad_replies))
                    bad_replies += 1
                else:
                    self.quirks |= quirks  # only now, since a refusal may hold such a word by chance
                    # Short keys, such as `ollama`, are placeholders and ordinary words.
                    reply.text = self.address.without_secrets(reply.text, shortest=12)
                    return reply
        raise failure  # out here, so that no traceback holds the client's own error, which may quote the key

    def _body(
        self, messages: Sequence[Message], options: Mapping[str, Any], stream: bool, quirks: frozenset[str]
    ) -> dict[str, Any]:
        messages = without_system_role(messages) if "system role" in quirks else messages
        body = {"model": self.name, "messages": list(messages), "logprobs": True, **options}
        if stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        if "max_completion_tokens" in quirks:
            body["max_completion_tokens"] = body.pop("max_tokens")
        unwanted = quirks - {"max_completion_tokens"}
        return {key: value for key, value in body.items() if key not in unwanted and value is not None}

    async def _send(self, body: dict[str, Any], show: Callable[[str], None] | None) -> Reply:
        post: Any = partial(self._client.post, "/chat/completions", body=body, cast_to=object)
        reply = Reply()
        try:
            if show is None:
                data = await post()
                reply.add(data)
                if not data.get("choices"):
                    raise _BadReply(data.get("error") or "it holds no choices")
                return reply
            async with await post(stream=True, stream_cls=openai.AsyncStream[object]) as chunks:
                try:
                    async for chunk in chunks:
                        reply.add(chunk)
                        show(reply.text)
                except Exception as error:  # the connection's own errors come through here unwrapped
                    raise _BadReply(f"it broke off ({error})") from None
        except _MALFORMED:
            raise _BadReply("it is not a chat completion in JSON") from None
        if reply.finish is None:
            raise _BadReply("it broke off")
        return reply

    def _failure(self, error: Exception) -> Exception:
        """The error to show. It names variables, and never their values."""
        address, status = self.address, getattr(error, "status_code", 0)
        url, said = address.variable("BASE_URL"), " ".join(address.without_secrets(_message(error)).split())
        said = "".join(filter(str.isprintable, said[:300])).rstrip(".")
        if isinstance(error, openai.APITimeoutError):
            cause = f"did not answer in time. {address.variable('TIMEOUT')} allows {address.timeout} s"
        elif isinstance(error, openai.APIConnectionError):
            reason = address.without_secrets(str(error.__cause__ or "")).rstrip(".")
            cause = f"cannot be reached ({reason or 'the connection broke'}). Check that it runs at {url}"
        elif status == 401:  # its message is left out, since servers quote parts of a wrong key
            cause = f"{'refused the' if address.key else 'wants a'} key (401). Check {address.variable('API_KEY')}"
        elif 300 <= status < 400:
            cause = f"redirects ({status}), and no request follows a redirect. Put the final address in {url}"
        elif status in (404, 405):
            cause = f"answered {status}: {said}. Check the model's name, {self.name!r}, and that {url} ends as in /v1"
        elif status == 429:
            cause = f"answered 429: {said}. Try later, or lower {address.variable('CONCURRENCY')}"
        else:
            cause = f"answered {status}: {said}" if status else f"sent a reply that cannot be used: {said}"
        return (InputError if status in (400, 413, 422) else ServerError)(f"the server {address.word!r} {cause}")

    def identity(self) -> str:
        """A digest of what the server's list of models says of this one, which changes with its weights on some.

        The address is no part of it, since a restarted server often has another. While the server is down, its last
        answer stands, so that a finished run can be opened again.
        """
        memo = cache_folder() / "served" / digest(self.address.word, self.name)
        client = self._client.with_options(max_retries=min(2, self.address.retries))
        error = (listing := _start(client.get("/models", cast_to=object))).exception()
        if error is None:
            found = digest(_description(listing.result(), self.name))
            with suppress(OSError):
                write_text(memo, found)
            return found
        with suppress(OSError):
            return memo.read_text(encoding="utf-8")
        if isinstance(error, openai.APIConnectionError | openai.InternalServerError | openai.RateLimitError):
            raise self._failure(error)
        return digest(None)  # it keeps no list


def _description(listing: Any, name: str) -> Any:
    with suppress(*_MALFORMED):
        models = listing["data"]
        # Ollama adds a tag to the name, and llama.cpp serves its one model under any name.
        (entry,) = [item for item in models if item["id"] in (name, f"{name}:latest")] or models
        # Ollama's `created` is when the model was made. That of vLLM and llama.cpp is the time of asking.
        keys = ["id", "root", "meta", *["created"] * (entry.get("owned_by") == "library")]
        return [entry.get(key) for key in keys]
    return None


def _message(error: Exception) -> str:
    body = getattr(error, "body", None) or str(error)
    return re.sub(r"<[^<>]*>", " ", str(body.get("message") or body if isinstance(body, dict) else body))
