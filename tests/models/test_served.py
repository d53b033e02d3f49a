"""Talking to a server: what is sent where, and what happens when it fails."""
# ruff: noqa: F811 (fixtures are imported)

import base64
import traceback

import pytest
from servers import KEY, MOCK, completion, events, failure, mock, running_mock  # noqa: F401

from sctg.core import InputError
from sctg.core.errors import ServerError
from sctg.core.models.address import Address
from sctg.core.models.served import ServedModel

MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Write."}]


def connect():
    return ServedModel(Address.of("mock"), MOCK["name"])


def ask(model=None, show=None):
    return (model or connect()).ask(MESSAGES, {"max_tokens": 9, "seed": 1}, show).result()


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("BASE_URL", "", "MOCK_BASE_URL, which is not set"),
        ("BASE_URL", f"{KEY}@localhost:80", "not an http or https address"),
        ("BASE_URL", f"http://127.0.0.1:{KEY}/v1", "not an http or https address"),
        ("API_KEY", f"{KEY}\nmore", "MOCK_API_KEY holds a character"),
        ("CONCURRENCY", "0", "MOCK_CONCURRENCY must be a whole number from 1"),
        ("TIMEOUT", KEY, "MOCK_TIMEOUT must be a whole number"),
    ],
)
def test_a_bad_variable_is_named_and_not_quoted(mock, monkeypatch, variable, value, cause):
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)  # no default for another server
    monkeypatch.setenv(f"MOCK_{variable}", value)
    with pytest.raises(InputError, match=cause) as raised:
        connect()
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("key", [f" {KEY}\n", ""])
def test_a_server_gets_its_own_key_and_nothing_of_anothers(mock, monkeypatch, key):
    with running_mock() as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "theirs")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: theirs\nAuthorization: Bearer theirs")
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, other.url)
        monkeypatch.setenv("MOCK_API_KEY", key)
        ask(), connect().identity()
    assert other.requests + other.listings == []
    for request in (*mock.requests, *mock.listings):
        assert request.headers["Authorization"] == (f"Bearer {KEY}" if key else None)
        assert "theirs" not in str(request.headers)


def test_a_redirect_is_not_followed(mock):
    with running_mock() as other, pytest.raises(ServerError, match=r"redirects .* MOCK_BASE_URL"):
        mock.script(failure(307, Location=f"{other.url}/chat/completions"))
        ask()
    assert other.requests == []


@pytest.mark.parametrize("status", [200, 400, 401, 403, 404, 500])
def test_no_error_holds_a_secret_that_the_server_echoes(mock, monkeypatch, status):
    secrets = ["pass/word", "query-secret", "a-long-token-in-the-path"]
    url = f"http://me:pass%2Fword@127.0.0.1:{mock.server_port}/{secrets[2]}/v1/?key={secrets[1]}"
    monkeypatch.setenv("MOCK_BASE_URL", url)
    monkeypatch.setenv("MOCK_RETRIES", "0")
    mock.answer = lambda request: failure(status, f"{request.headers['Authorization']} at {url}, {secrets[0]}")
    with pytest.raises((InputError, ServerError)) as raised:
        ask()
    shown = "".join(traceback.format_exception(raised.value)) + repr(connect().address)
    assert [secret for secret in (KEY, "pass%2Fword", *secrets) if secret in shown] == []
    assert mock.requests[0].path == f"/{secrets[2]}/v1/chat/completions?key={secrets[1]}"


def test_a_user_and_password_in_the_address_stand_in_for_a_key(mock, monkeypatch):
    monkeypatch.setenv("MOCK_BASE_URL", mock.url.replace("//", "//me:p%40ss@"))
    monkeypatch.delenv("MOCK_API_KEY")
    ask()
    assert mock.requests[0].headers["Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def test_a_key_in_a_reply_is_taken_out_but_a_placeholder_is_a_word(mock, monkeypatch):
    mock.answer = lambda request: f"The ollama key is {KEY}."
    assert ask().text == "The ollama key is …."
    monkeypatch.setenv("MOCK_API_KEY", "ollama")
    assert ask().text.startswith("The ollama key")


def test_retry_after_is_waited_out(mock):
    mock.script(failure(429, Retry_After="1"), "Done.")
    assert ask().text == "Done."
    first, second = mock.requests
    assert second.time - first.time >= 1  # back-off alone waits half of that


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (failure(500, "out of memory"), "answered 500: out of memory"),
        (failure(429), "lower MOCK_CONCURRENCY"),
        (None, "cannot be reached"),
        ((200, '{"choices": [', {"Content-Length": 500}), "cannot be reached"),
        ((200, "<html>Sign in</html>", {"Content-Type": "text/html"}), "not a chat completion"),
        ({"choices": [{"message": {"content": 5}}]}, "not a chat completion"),
        ({"error": {"message": "overloaded"}}, "overloaded"),
    ],
)
def test_a_fault_is_tried_again_and_then_reported(mock, fault, cause):
    mock.script(fault, "Done.", fault, fault)
    model = connect()
    assert ask(model).text == "Done."
    with pytest.raises(ServerError, match=cause):
        ask(model)


def test_a_silent_server_times_out(mock, monkeypatch):
    monkeypatch.setenv("MOCK_TIMEOUT", "1")
    monkeypatch.setenv("MOCK_RETRIES", "0")
    mock.answer = lambda request: mock.closing.wait(30) and None
    with pytest.raises(ServerError, match="MOCK_TIMEOUT allows 1 s"):
        ask()


def test_a_stream_that_breaks_off_is_asked_for_again(mock):
    mock.script(events("The", " ferry", finish=None), events("It", " sank."))
    shown = []
    reply = ask(show=shown.append)
    assert (reply.text, reply.completion_tokens, shown[:3]) == ("It sank.", 2, ["The", "The ferry", "It"])


def test_a_request_is_put_another_way_for_a_server_that_refuses_part_of_it(mock):
    def strict(request):
        body = request.body
        if "max_tokens" in body:
            return failure(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
        if body["messages"][0]["role"] == "system":
            return failure(400, "System role not supported")
        unknown = sorted({"seed", "logprobs"} & set(body))
        return failure(422, f"Unknown name {unknown[0]!r}") if unknown else "Done."

    mock.answer, model = strict, connect()
    assert [ask(model).text, ask(model).text, len(mock.requests)] == ["Done.", "Done.", 6]
    messages = [{"role": "user", "content": "Be brief.\n\nWrite."}]
    assert mock.requests[-1].body == {"model": MOCK["name"], "messages": messages, "max_completion_tokens": 9}


def test_replies_of_other_shapes_are_read(mock):
    parts = {"choices": [{"message": {"content": [{"type": "text", "text": "Done."}]}, "logprobs": {"content": None}}]}
    mock.script(parts, completion(None))
    assert [(reply.text, reply.prompt_tokens) for reply in (ask(), ask())] == [("Done.", 0), ("", 50)]


def test_a_models_identity_follows_its_listing_and_outlasts_its_server(mock, monkeypatch):
    first = connect().identity()
    with running_mock() as moved:
        monkeypatch.setenv("MOCK_BASE_URL", moved.url)
        assert connect().identity() == first
        moved.created += 1
        changed = connect().identity()
    monkeypatch.setenv("MOCK_RETRIES", "0")
    assert connect().identity() == changed != first
    with pytest.raises(ServerError, match="cannot be reached"):
        ServedModel(Address.of("mock"), "never seen").identity()
