"""Where a server is and how to treat it. All of this comes from the environment, so no spec holds or chooses it."""

import os
import re
from base64 import b64encode
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from attrs import field, frozen

from sctg.core.errors import InputError

_SECRET_PATH_PART = 16
"""A part of an address's path that is at least so long may be a token."""


@frozen
class Address:
    word: str
    """The spec's `server`."""
    url: str = field(repr=False)
    key: str = field(repr=False)
    concurrency: int
    timeout: int
    retries: int

    @classmethod
    def of(cls, word: str) -> "Address":
        prefix = word.upper()
        url, key = (os.environ.get(f"{prefix}_{name}", "").strip() for name in ("BASE_URL", "API_KEY"))
        if not _is_web_address(url):
            fault = "is not an http or https address" if url else "is not set"
            raise InputError(
                f"the server {word!r} takes its address from {prefix}_BASE_URL, which {fault}. "
                "An address looks like http://127.0.0.1:11434/v1"
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{prefix}_API_KEY holds a character that no key has, such as a line end or a curly quote")
        return cls(
            word,
            url,
            key,
            concurrency=_number(f"{prefix}_CONCURRENCY", 16, range(1, 513)),
            timeout=_number(f"{prefix}_TIMEOUT", 300, range(1, 86_401)),
            retries=_number(f"{prefix}_RETRIES", 5, range(101)),
        )

    def variable(self, name: str) -> str:
        return f"{self.word.upper()}_{name}"

    @property
    def is_on_this_machine(self) -> bool:
        return bool(re.fullmatch(r"localhost|::1|0\.0\.0\.0|127(\.\d+){3}", urlsplit(self.url).hostname or ""))

    @property
    def authorization(self) -> str | None:
        """The header's value: the key, or else the address's user and password."""
        parts = urlsplit(self.url)
        if self.key or not (parts.username or parts.password):
            return f"Bearer {self.key}" if self.key else None
        return "Basic " + b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()

    def without_secrets(self, text: str, shortest: int = 3) -> str:
        """A server's words, less the key and whatever in the address may be one."""
        parts = urlsplit(self.url)
        found = [
            self.key,
            (self.authorization or "").partition(" ")[2],
            parts.password or parts.username or "",
            *(value for _, value in parse_qsl(parts.query)),
            *(part for part in parts.path.split("/") if len(part) >= _SECRET_PATH_PART),
        ]
        forms = {form for secret in found for form in (secret, unquote(secret), quote(secret, safe=""))}
        for form in sorted(forms, key=len, reverse=True):
            text = text.replace(form, "…") if len(form) >= shortest else text
        return text


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False


def _number(variable: str, default: int, allowed: range) -> int:
    text = os.environ.get(variable, "").strip() or str(default)
    if not (re.fullmatch("[0-9]{1,9}", text) and int(text) in allowed):
        raise InputError(f"{variable} must be a whole number from {allowed[0]} to {allowed[-1]:,}")
    return int(text)
