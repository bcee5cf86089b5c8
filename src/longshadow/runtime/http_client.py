"""The one HTTP client. It follows no redirect, and one deadline covers a whole exchange, however the server behaves.

It is built on http.client because a hook pays for its imports on every call; docs/measurements.md has the figures.
"""

import io
import math
import os
import socket
import threading
import time
from base64 import b64encode
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, IncompleteRead, InvalidURL
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

if TYPE_CHECKING:
    from ssl import SSLContext

FAILURES = (OSError, HTTPException)
"""What an exchange raises. Past its deadline, that is TimeoutError."""
BUSY = (429, 502, 503, 504, 529)
"""The statuses after which a request is worth another attempt."""
LOOPBACK = ("127.0.0.1", "localhost", "::1")
_MOST_IDLE = 32


class TooLongError(HTTPException):
    pass


class Request(NamedTuple):
    method: str
    path: str
    """What follows the origin's URL."""
    body: bytes | None
    headers: Mapping[str, str]
    is_repeatable: bool = False
    """Sending it twice does no harm."""


def is_plain_url(url: str) -> bool:
    """Whether it is http(s), with no user or query: those might hold a key, and errors show the URL."""
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = url.isascii() and url.isprintable() and set(url).isdisjoint("?# ") and "@" not in parts.netloc
        return is_plain and parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    return False


def attempts(pauses: Iterable[float], seconds: float) -> Iterator[float]:
    """Yields the time left: at once, and then after each pause, for as long as a pause leaves any."""
    deadline = time.monotonic() + seconds
    yield seconds
    for pause in pauses:
        if time.monotonic() + pause >= deadline:
            return
        time.sleep(pause)
        yield deadline - time.monotonic()


def post(
    url: str, body: bytes, headers: Mapping[str, str], seconds: float, *, largest: int, use_proxy: bool = False
) -> tuple[int, bytes]:
    """One exchange, on a connection of its own."""
    with closing(Origin(url, largest=largest, use_proxy=use_proxy)) as origin:
        return origin.exchange(Request("POST", "", body, headers), seconds)


class Origin:
    """A server, and the connections that are open to it. For any number of threads."""

    def __init__(self, url: str, *, largest: int | None = None, use_proxy: bool = False) -> None:
        """`largest` bounds a reply's body. `use_proxy` heeds the proxy variables, though never for loopback."""
        self.url, self._parts, self._largest = url, urlsplit(url), largest
        self._proxy = _proxy_for(self._parts) if use_proxy else None
        self._idle: deque[_Connection] = deque()
        self._pid = os.getpid()
        self._tls: SSLContext | None = None

    def exchange(self, request: Request, seconds: float) -> tuple[int, bytes]:
        """The status and the body. `seconds` may be infinite. Raises one of FAILURES."""
        deadline = time.monotonic() + seconds
        if self._pid != os.getpid():  # a forked child must not read its parent's replies
            self._idle, self._pid, inherited = deque(), os.getpid(), self._idle
            _close(inherited)
        if request.is_repeatable:
            with suppress(IndexError, ConnectionError):  # none is open, or the server closed it while it lay idle
                return self._over(self._idle.pop(), request, deadline)
        return self._over(self._connection(), request, deadline)

    def close(self) -> None:
        _close(self._idle)

    def _connection(self) -> "_Connection":
        scheme, proxy = self._parts.scheme, self._proxy
        if not proxy:
            return _Connection(self._parts.netloc, self._context(scheme))
        if scheme == "http":
            return _Connection(proxy.address, self._context(proxy.scheme or scheme))
        connection = _Connection(proxy.address, self._context(scheme), self._parts.hostname)
        connection.set_tunnel(self._parts.netloc, headers=proxy.headers)
        return connection

    def _context(self, scheme: str) -> "SSLContext | None":
        if scheme == "http":
            return None
        if scheme != "https":
            raise InvalidURL("only http and https are spoken")
        if not self._tls:
            import ssl

            context = ssl.create_default_context()
            context.set_alpn_protocols(["http/1.1"])
            self._tls = context
        return self._tls

    def _over(self, connection: "_Connection", request: Request, deadline: float) -> tuple[int, bytes]:
        parts, headers = self._parts, request.headers
        target = parts.path + (f"?{parts.query}" if parts.query else "") + request.path
        if self._proxy and parts.scheme == "http":
            target, headers = f"http://{parts.netloc}{target}", {**headers, **self._proxy.headers}
        try:
            connection.deadline = deadline
            connection.request(request.method, target, request.body, headers)
            with connection.getresponse() as response:
                answer = response.status, _body_of(response, self._largest)
        except BaseException:
            connection.close()
            raise
        if connection.sock and len(self._idle) < _MOST_IDLE:
            self._idle.append(connection)
        else:
            connection.close()
        return answer


def _close(idle: "deque[_Connection]") -> None:
    with suppress(IndexError):
        while True:
            idle.pop().close()


def _body_of(response: HTTPResponse, largest: int | None) -> bytes:
    body = response.read(None if largest is None else largest + 1)
    if largest is not None and len(body) > largest:
        raise TooLongError
    if response.length:
        raise IncompleteRead(body, response.length)
    return body


class _Proxy(NamedTuple):
    scheme: str
    address: str
    headers: dict[str, str]


def _proxy_for(url: SplitResult) -> _Proxy | None:
    if url.hostname in LOOPBACK:
        return None
    from urllib.request import getproxies, proxy_bypass

    if not (named := getproxies().get(url.scheme)) or proxy_bypass(url.netloc):
        return None
    # Not with urlsplit: the scheme may be left out, and a password may hold a slash.
    scheme, _, rest = named.rpartition("://")
    account, _, address = rest.rpartition("@")
    credentials = {"Proxy-Authorization": f"Basic {b64encode(unquote(account).encode()).decode()}"} if account else {}
    return _Proxy(scheme.lower(), unquote(address.partition("/")[0]), credentials)


def _left(deadline: float) -> float | None:
    """As a socket's timeout. That starts afresh with every byte, so it is set anew before each step."""
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return seconds if seconds < math.inf else None


class _Connection(HTTPConnection):
    deadline = math.inf

    def __init__(self, address: str, tls: "SSLContext | None", certified_as: str | None = None) -> None:
        self.default_port = 443 if tls else 80
        super().__init__(address)
        self._tls, self._certified_as = tls, certified_as or self.host

    def connect(self) -> None:
        self.timeout = _left(self.deadline)
        if self.host in LOOPBACK:
            super().connect()
        else:
            self._connect_aside()
        if self._tls:
            self._allow_what_is_left()
            self.sock = self._tls.wrap_socket(self.sock, server_hostname=self._certified_as)

    def _connect_aside(self) -> None:
        """Looking up a name has no timeout, so another thread does it, and is left behind if it is late."""
        errors: list[Exception] = []

        def connect() -> None:
            try:
                HTTPConnection.connect(self)
                _left(self.deadline)
            except Exception as error:
                self.close()
                errors.append(error)

        (thread := threading.Thread(target=connect, daemon=True)).start()
        thread.join(self.timeout)
        if thread.is_alive():
            raise TimeoutError("timed out")
        if errors:
            raise errors.pop()

    def send(self, data: Any) -> None:
        if not self.sock:
            self.connect()
        unsent = memoryview(data)
        while unsent:
            self._allow_what_is_left()
            unsent = unsent[self.sock.send(unsent) :]

    def response_class(self, sock: socket.socket, *arguments: Any, **named: Any) -> HTTPResponse:  # type: ignore[override]
        response = HTTPResponse(sock, *arguments, **named)
        response.fp = io.BufferedReader(_TimedReader(response.fp.detach(), sock, self.deadline))
        return response

    def _allow_what_is_left(self) -> None:
        seconds = _left(self.deadline)
        self.sock.settimeout(seconds)


class _TimedReader(io.RawIOBase):
    def __init__(self, stream: Any, sock: socket.socket, deadline: float) -> None:
        self._stream, self._sock, self._deadline = stream, sock, deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        self._sock.settimeout(_left(self._deadline))
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()
