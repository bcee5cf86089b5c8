"""Requests to a server's replicas. No proxy is used."""

import os
import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from types import NoneType
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec import msgpack

from longshadow.core.model.errors import AccessError, ApprovalError, LimitError, LongshadowError, StoreError
from longshadow.runtime.http_client import BUSY, FAILURES, Origin, Request, attempts, is_plain_url
from longshadow.runtime.remote import wire

Reply = TypeVar("Reply")
TOKEN_VARIABLE = "LONGSHADOW_TOKEN"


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
    if not urls or not all(is_plain_url(url) and set(url).isdisjoint("@,") for url in urls):
        # Not repeated here: it may hold a token.
        raise LongshadowError("a server's address looks like https://guard.example.com, with no token or query in it")
    return urls


class Client:
    """For any number of threads. It stays with one replica until that fails, and then tries the next."""

    def __init__(self, server: str | Sequence[str], token: str | None = None, timeout: float = 10.0) -> None:
        self._replicas = [Origin(url) for url in addresses(server)]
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
        path = f"{path}?{urlencode(query)}" if query else path
        return self._request(Request("GET", path, None, self._headers, is_repeatable=True), reply)

    def post(self, path: str, body: Any, reply: type[Reply], key: str = "") -> Reply:
        """`body` is a Struct, or its MessagePack. Every attempt bears the same key, so it takes effect once."""
        data = body if isinstance(body, bytes) else wire.pack(body)
        headers = {**self._headers, wire.KEY_HEADER: key or new_key()}
        return self._request(Request("POST", path, data, headers, is_repeatable=True), reply)

    def post_once(self, path: str, body: Any) -> None:
        """As JSON, to a route that heeds no key. It is sent again only where no replica can have taken it."""
        headers = {**self._headers, "Content-Type": "application/json"}
        self._request(Request("POST", path, msgspec.json.encode(body), headers), NoneType)

    def close(self) -> None:
        for replica in self._replicas:
            replica.close()

    def _request(self, request: Request, reply: type[Reply]) -> Reply:
        replicas, first = len(self._replicas), self._current
        for failures, left in enumerate(attempts(_pauses(replicas), self.timeout)):
            at = (first + failures) % replicas
            if failures:
                self._current = at
            # A replica that hangs must leave time for another.
            patience = max(0.01, min(left, self.timeout / min(replicas, 2)))
            try:
                status, body = self._replicas[at].exchange(request, patience)
            except FAILURES as error:
                cause = getattr(error, "strerror", None) or type(error).__name__
                is_lasting = isinstance(error, ValueError) and replicas == 1  # a certificate that is not trusted
                if is_lasting or not (request.is_repeatable or isinstance(error, ConnectionRefusedError)):
                    break
            else:
                if status not in BUSY:
                    self._current = at
                    return self._read(status, body, reply)
                cause = _problem(status, body).detail
        raise NoAnswerError(f"cannot use the server at {self._replicas[at].url}: {cause}")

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


def _pauses(replicas: int) -> Iterator[float]:
    """None until every replica has been tried, and then a longer one after each round."""
    for round in count(1):
        yield from [0.0] * (replicas - 1)
        yield min(0.5, 0.02 * 2 ** min(round, 5)) * random.uniform(0.5, 1)


def new_key() -> str:
    return os.urandom(16).hex()


def _problem(status: int, body: bytes) -> wire.Problem:
    try:
        return msgspec.json.decode(body, type=wire.Problem)
    except ValueError:  # a proxy's page, say
        return wire.Problem(f"it answered with status {status}")
