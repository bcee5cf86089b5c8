"""Requests to a server's replicas, on the standard library's HTTP client. It follows no redirect and uses no proxy."""

import os
import random
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from types import NoneType
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec
from msgspec import msgpack

from longshadow.core.model.errors import AccessError, ApprovalError, LimitError, LongshadowError, StoreError
from longshadow.runtime.remote import wire

if TYPE_CHECKING:
    from ssl import SSLContext

Reply = TypeVar("Reply")
TOKEN_VARIABLE = "LONGSHADOW_TOKEN"
_PASSING = (429, 502, 503, 504)
_MOST_IDLE = 32


class ConflictError(StoreError):
    """A session value changed after it was read."""


class UnresolvedError(StoreError):
    def __init__(self, problem: wire.Problem) -> None:
        super().__init__("cannot learn where the call's paths lead, or what they hold")
        self.paths, self.probes = problem.paths, problem.probes


class NoAnswerError(StoreError):
    """The request may or may not have been recorded."""


def addresses(server: str | Sequence[str]) -> list[str]:
    """From one URL, a list, or several with commas between. Raises LongshadowError."""
    urls = [url.strip().rstrip("/") for url in (server.split(",") if isinstance(server, str) else server)]
    if not urls or not all(map(_is_address, urls)):
        # Not repeated here: it may hold a token.
        raise LongshadowError("a server's address looks like https://guard.example.com, with no token or query in it")
    return urls


def _is_address(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = url.isascii() and url.isprintable() and set(url).isdisjoint("@?#, ")
        return is_plain and parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    return False


class _Replica:
    def __init__(self, url: str) -> None:
        self.url, self._parts = url, urlsplit(url)
        self._idle: deque[HTTPConnection] = deque()
        self._pid = os.getpid()
        self._tls: SSLContext | None = None

    def exchange(self, method: str, path: str, data: bytes | None, headers: dict[str, str], seconds: float) -> Any:
        """The status and the body. Raises OSError or HTTPException."""
        if self._pid != os.getpid():  # a forked child must not read its parent's replies
            self._idle, self._pid, inherited = deque(), os.getpid(), self._idle
            _close(inherited)
        request = (method, self._parts.path + path, data, headers)
        if method == "GET" or wire.KEY_HEADER in headers:  # only these are safe to send twice
            with suppress(IndexError, ConnectionError):  # none is open, or the server closed it while it lay idle
                return self._over(self._idle.pop(), request, seconds)
        return self._over(self._connection(), request, seconds)

    def _connection(self) -> HTTPConnection:
        if self._parts.scheme == "http":
            return HTTPConnection(self._parts.netloc)
        import ssl

        self._tls = self._tls or ssl.create_default_context()
        return HTTPSConnection(self._parts.netloc, context=self._tls)

    def _over(self, connection: HTTPConnection, request: Any, seconds: float) -> tuple[int, bytes]:
        try:
            connection.timeout = seconds
            if connection.sock:
                connection.sock.settimeout(seconds)
            connection.request(*request)
            response = connection.getresponse()
            answer = response.status, response.read()
        except BaseException:
            connection.close()
            raise
        if connection.sock and len(self._idle) < _MOST_IDLE:
            self._idle.append(connection)
        else:
            connection.close()
        return answer

    def close(self) -> None:
        _close(self._idle)


def _close(idle: deque[HTTPConnection]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop().close()


class Client:
    """For any number of threads. It stays with one replica until that fails, and then tries the next."""

    def __init__(self, server: str | Sequence[str], token: str | None = None, timeout: float = 10.0) -> None:
        self._replicas = [_Replica(url) for url in addresses(server)]
        token = (os.environ.get(TOKEN_VARIABLE, "") if token is None else token).strip()
        if not token:
            raise AccessError(f"a server needs a token: set {TOKEN_VARIABLE}. `longshadow token create` makes one")
        if not (token.isascii() and token.isprintable()):
            raise AccessError("the token is damaged: it must be one line, as `longshadow token create` printed it")
        self._headers = {"Authorization": f"Bearer {token}", "Accept": wire.MSGPACK, "Content-Type": wire.MSGPACK}
        self.timeout, self._current = timeout, 0

    @property
    def url(self) -> str:
        return self._replicas[self._current].url

    def get(self, path: str, reply: type[Reply], query: Mapping[str, Any] | None = None) -> Reply:
        return self._request("GET", f"{path}?{urlencode(query)}" if query else path, None, self._headers, reply)

    def post(self, path: str, body: Any, reply: type[Reply], key: str = "") -> Reply:
        """`body` is a Struct, or its MessagePack. Every attempt bears the same key, so it takes effect once."""
        data = body if isinstance(body, bytes) else wire.pack(body)
        return self._request("POST", path, data, {**self._headers, wire.KEY_HEADER: key or new_key()}, reply)

    def post_once(self, path: str, body: Any) -> None:
        """As JSON, to a route that heeds no key. It is sent again only where no replica can have taken it."""
        headers = {**self._headers, "Content-Type": "application/json"}
        self._request("POST", path, msgspec.json.encode(body), headers, NoneType, repeats=False)

    def close(self) -> None:
        for replica in self._replicas:
            replica.close()

    def _request(
        self,
        method: str,
        path: str,
        data: bytes | None,
        headers: dict[str, str],
        reply: type[Reply],
        repeats: bool = True,
    ) -> Reply:
        deadline, count, failures = time.monotonic() + self.timeout, len(self._replicas), 0
        at = self._current
        while True:
            # A replica that hangs must leave time for another.
            patience = max(0.01, min(deadline - time.monotonic(), self.timeout / min(count, 2)))
            try:
                status, body = self._replicas[at].exchange(method, path, data, headers, patience)
            except (OSError, HTTPException) as error:
                cause = getattr(error, "strerror", None) or type(error).__name__
                is_lasting = isinstance(error, ValueError) and count == 1  # a certificate that is not trusted
                if is_lasting or not (repeats or isinstance(error, ConnectionRefusedError)):
                    deadline = 0.0
            else:
                if status not in _PASSING:
                    self._current = at
                    return self._read(status, body, reply)
                cause = _problem(status, body).detail
            failures += 1
            pause = (
                0.0 if failures % count else min(0.5, 0.02 * 2 ** min(failures // count, 5)) * random.uniform(0.5, 1)
            )
            if time.monotonic() + pause >= deadline:
                raise NoAnswerError(f"cannot use the server at {self._replicas[at].url}: {cause}")
            time.sleep(pause)
            at = self._current = (at + 1) % count

    def _read(self, status: int, body: bytes, reply: type[Reply]) -> Reply:
        if status not in (200, 204):
            raise self._error(status, _problem(status, body))
        try:
            return msgpack.decode(body if status == 200 else b"\xc0", type=reply, ext_hook=wire.big_integer)
        except ValueError:
            raise StoreError(f"cannot use the server at {self.url}: its answer is not Longshadow's") from None

    def _error(self, status: int, problem: wire.Problem) -> Exception:
        if problem.error == "Unresolved":
            return UnresolvedError(problem)
        if problem.error == "NoteError":
            from longshadow.runtime.notes.note import NoteError

            return NoteError(problem.detail)
        named = {"ApprovalError": ApprovalError, "Conflict": ConflictError, "TypeError": TypeError}.get(problem.error)
        kind = named or {403: AccessError, 413: LimitError}.get(status)
        if kind or status == 422 or (status == 404 and problem.error):
            return (kind or LongshadowError)(problem.detail)
        return StoreError(f"cannot use the server at {self.url}: {problem.detail}")


def new_key() -> str:
    return os.urandom(16).hex()


def _problem(status: int, body: bytes) -> wire.Problem:
    try:
        return msgspec.json.decode(body, type=wire.Problem)
    except ValueError:  # a proxy's page, say
        return wire.Problem(f"it answered with status {status}")
