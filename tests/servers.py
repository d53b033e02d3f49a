"""Servers on 127.0.0.1 for tests: the real Ollama, and a mock for faults that a real one will not show on demand."""

import json
import random
import shutil
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import toy
from private_ollama import PrivateOllama

KEY = "sk-test-7Hq2vXw9LmN4pRs8"
MOCK = {"name": "big:1b", "server": "mock"}


def completion(text, finish="stop", **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish}
    return {"choices": [choice], "usage": {"prompt_tokens": 50, "completion_tokens": 10}}


def failure(status, message="no", **headers):
    return status, {"error": {"message": message}}, {name.replace("_", "-"): value for name, value in headers.items()}


def toy_sentence(request):
    """A sentence of the toy corpus in a random role, which depends on the request's seed alone."""
    return toy.corpus(1, request.body.get("seed", random.random()))[0].texts[0]


def events(*words, finish="stop"):
    """A streamed reply. With no `finish` it breaks off."""
    chunks = [{"choices": [{"delta": {"content": word}}]} for word in words]
    usage = {"choices": [], "usage": {"prompt_tokens": 50, "completion_tokens": len(words)}}
    chunks += [{"choices": [{"delta": {}, "finish_reason": finish}]}, usage] if finish else []
    return 200, "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks), {"Content-Type": "text/event-stream"}


class Mock(ThreadingHTTPServer):
    """Set `answer` to a function of the request. It returns a text, a JSON body, a (status, body, headers), or None to hang up."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.created, self.requests, self.listings = toy_sentence, 1, [], []
        self.in_flight = self.most_in_flight = 0
        self.lock, self.closing = threading.Lock(), threading.Event()

    def script(self, *answers):
        """Give these answers in turn, and then toy sentences."""
        waiting = list(answers)
        self.answer = lambda request: waiting.pop(0) if waiting else toy_sentence(request)

    def handle_error(self, request, client_address):
        """A client may hang up."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.listings.append(SimpleNamespace(path=self.path, headers=self.headers))
        self.respond({"data": [{"id": MOCK["name"], "owned_by": "library", "created": self.server.created}]})

    def do_POST(self):
        mock, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = SimpleNamespace(path=self.path, headers=self.headers, body=body, time=time.monotonic())
        with mock.lock:
            mock.requests.append(request)
            mock.in_flight += 1
            mock.most_in_flight = max(mock.most_in_flight, mock.in_flight)
        try:
            answer = mock.answer(request)
        finally:
            with mock.lock:
                mock.in_flight -= 1
        if isinstance(answer, str):
            answer = events(answer) if body.get("stream") else completion(answer)
        if answer is not None:
            self.respond(answer)

    def respond(self, answer):
        status, body, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(data)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@contextmanager
def running_mock():
    with Mock() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@pytest.fixture
def mock(monkeypatch):
    """A mock as the server `mock`, with a key and one retry."""
    with running_mock() as server:
        for name, value in {"BASE_URL": server.url, "API_KEY": KEY, "RETRIES": "1"}.items():
            monkeypatch.setenv(f"MOCK_{name}", value)
        yield server


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """A spec's `model` for SmolLM2-135M-Instruct on a real Ollama, which is the server `ollama`."""
    if not shutil.which("ollama"):
        pytest.skip("needs the program ollama")
    home = tmp_path_factory.mktemp("ollama")
    with PrivateOllama(home).serving() as server, pytest.MonkeyPatch.context() as patch:
        server.create("smollm", "HuggingFaceTB/SmolLM2-135M-Instruct", parameters="PARAMETER num_thread 1")
        assert "<|im_start|>" in server.run("show", "smollm", "--template").stdout
        patch.setenv("OLLAMA_BASE_URL", f"http://{server.host}/v1")
        patch.setenv("OLLAMA_API_KEY", KEY)
        yield {"name": "smollm", "server": "ollama"}
    shutil.rmtree(home)
