"""Keeps other sites out. A page elsewhere can make a browser send requests here, and must gain nothing by it."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_REQUEST = 2_000_000
_OWN_HOST = re.compile(r"(?:127\.0\.0\.1|localhost)(?::\d{1,5})?")
"""Any port, so that the page works through an SSH tunnel."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = _refusal(scope) if scope["type"] == "http" else None
        app = self.app if refusal is None else JSONResponse({"error": refusal[1]}, refusal[0])
        await app(scope, receive, send_guarded)


def _refusal(scope: Scope) -> tuple[int, str] | None:
    headers = Headers(scope=scope)
    host, size = headers.get("host", ""), headers.get("content-length", "0")
    if not _OWN_HOST.fullmatch(host):
        return 403, "The workbench answers only as 127.0.0.1 or localhost."
    is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if headers.get("origin", f"http://{host}") != f"http://{host}" or (is_foreign and scope["path"] != "/"):
        return 403, "The workbench answers only its own page."
    if "transfer-encoding" in headers or not size.isdecimal():
        return 411, "A request must state its length."
    if int(size) > LARGEST_REQUEST:
        return 413, f"That is {int(size):,} bytes; the limit is {LARGEST_REQUEST:,}."
    return None
