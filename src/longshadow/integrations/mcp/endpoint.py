"""A server's HTTP endpoint.

Not through runtime/http_client.py, which blocks until a reply is whole: here many streams stay open at once, each
event goes on as it arrives, and a request is cancelled when its client hangs up.
"""

from collections.abc import AsyncIterator, Iterable
from contextlib import AbstractAsyncContextManager

import httpx2

from longshadow.core.model.errors import LongshadowError
from longshadow.integrations.mcp import wire
from longshadow.integrations.mcp.wire import Message, Unreadable
from longshadow.runtime.http_client import LOOPBACK

_CONNECT_SECONDS = 30.0


class SignInError(httpx2.HTTPError):
    def __init__(self) -> None:
        super().__init__("signing in to the server failed, and the proxy's standard error says why")


class Endpoint:
    def __init__(self, url: str, headers: dict[str, str], auth: httpx2.Auth | None = None, *, is_shared: bool) -> None:
        """`headers` go with every request. Several clients may use one that `is_shared`. Raises LongshadowError."""
        try:
            self._url = httpx2.URL(url)
        except httpx2.InvalidURL as error:
            raise LongshadowError(f"--url is not a URL: {error}") from None
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise LongshadowError("--url must start with http:// or https://, and name a host")
        self._headers, self._is_shared = headers, is_shared
        # Tools may take any time, and streams stay open for good.
        self._client = httpx2.AsyncClient(
            auth=auth,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None),
            trust_env=self._url.host not in LOOPBACK,
        )

    def request(
        self, method: str, headers: Iterable[tuple[str, str]], message: Message | None = None
    ) -> AbstractAsyncContextManager[httpx2.Response]:
        sent = httpx2.Headers(list(headers), encoding="latin-1")
        sent.update(self._headers)
        if message:
            sent["content-type"] = "application/json"
        if self._is_shared:
            self._client.cookies.clear()  # or one client's would go with another's requests
        return self._client.stream(method, self._url, headers=sent, content=wire.encode(message) if message else None)

    async def greet(self) -> None:
        """Send one request that does nothing, so that the server asks for a sign-in. Raises LongshadowError."""
        accept, ping = {"accept": "application/json, text/event-stream"}, {"jsonrpc": "2.0", "id": 0, "method": "ping"}
        try:
            async with self._client, self.request("POST", accept.items(), ping) as response:
                if response.status_code in (401, 403) or response.is_redirect or response.is_server_error:
                    raise LongshadowError(refusal_of(response))
                if "authorization" not in response.request.headers:
                    raise LongshadowError(f"the server asked for no sign-in: it answered HTTP {response.status_code}")
        except httpx2.HTTPError as error:
            raise LongshadowError(breakage(error)[0]) from None

    async def close(self) -> None:
        await self._client.aclose()


def is_stream(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "").partition(";")[0]
    return response.is_success and kind.strip().lower() == "text/event-stream"


async def events(response: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]:
    """Each as it arrives."""
    async for event in httpx2.EventSource(response, max_event_size=wire.MESSAGE_BYTES):
        if event.event == "message":
            yield event


async def body_of(chunks: AsyncIterator[bytes]) -> bytes:
    """Raises Unreadable past the limit."""
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > wire.MESSAGE_BYTES:
            raise Unreadable(f"it is longer than {wire.MESSAGE_BYTES >> 20} MiB")
    return bytes(body)


def error_in(body: bytes, request: Message) -> Message | None:
    """The JSON-RPC error in a refusal, which servers often send without the request's id."""
    try:
        failure = wire.part(wire.decode(body, strict=False), "error")
    except Unreadable:
        return None
    return {"jsonrpc": "2.0", "id": request.get("id"), "error": failure} if "code" in failure else None


def refusal_of(response: httpx2.Response) -> str:
    status = f"the server answered with HTTP {response.status_code}"
    if 300 <= response.status_code < 400:
        wire.note(f"the server redirects to {response.headers.get('location')}; if that is right, give it as --url")
        return f"{status}, and redirects are not followed"
    return (
        f"{status}; sign in with --oauth, or give it credentials with --header"
        if response.status_code in (401, 403)
        else status
    )


def breakage(error: Exception) -> tuple[str, bool]:
    """Why there is no answer, and whether the server may have acted. The URL is left out: it may hold a key."""
    if isinstance(error, Unreadable):
        return f"the server's reply was refused, since {error}", True
    if isinstance(error, SignInError):
        return str(error), False
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        return f"the server cannot be reached ({str(error) or 'timed out'})", False
    return f"the connection to the server broke ({type(error).__name__})", True
