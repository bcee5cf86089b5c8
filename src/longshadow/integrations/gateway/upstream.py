"""The model's server.

Not through runtime/http_client.py, for the reasons that mcp/endpoint.py gives.
"""

import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import httpx2

from longshadow.core.model.errors import LongshadowError
from longshadow.integrations.gateway import wire
from longshadow.runtime.http_client import LOOPBACK, is_plain_url

_CONNECT_SECONDS = 30.0
_OURS = re.compile(r"/v1(?=/|$)")


class Upstream:
    def __init__(self, url: str) -> None:
        """Raises LongshadowError."""
        if not is_plain_url(url):
            raise LongshadowError("--upstream must be an http:// or https:// URL, with no user, password or query")
        self._url = url.rstrip("/")
        # A model may think for any time. The client has a time-out, and when it hangs up, so do we.
        self._client = httpx2.AsyncClient(
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None),
            trust_env=httpx2.URL(url).host not in LOOPBACK,
        )

    def url_for(self, path: str, query: str, *, is_anthropic: bool) -> str:
        """Our `/v1` stands for the upstream's URL. Anthropic's clients add a `/v1` to theirs, with or without ours."""
        rest = path[3:] if _OURS.match(path) else path
        if self._url.endswith("/v1"):
            rest = rest[3:] if _OURS.match(rest) else rest
        elif is_anthropic and not _OURS.match(rest):
            rest = path
        return self._url + rest + (f"?{query}" if query else "")

    @asynccontextmanager
    async def request(
        self, method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes | AsyncIterator[bytes]
    ) -> AsyncIterator[httpx2.Response]:
        # Made apart from the client, so that it gets none of its headers, and no cookie of another's.
        request = httpx2.Request(method, url, headers=httpx2.Headers(list(headers), encoding="latin-1"), content=body)
        response = await self._client.send(request, stream=True)
        try:
            yield response
        finally:
            await response.aclose()

    async def close(self) -> None:
        await self._client.aclose()


def is_stream(response: httpx2.Response, *, was_asked_for: bool) -> bool:
    kind = response.headers.get("content-type", "").lower()
    return "text/event-stream" in kind or (was_asked_for and "json" not in kind)


async def data_of(response: httpx2.Response) -> AsyncIterator[str]:
    """Of each event, as it arrives."""
    response.headers["content-type"] = "text/event-stream; charset=utf-8"
    async for event in httpx2.EventSource(response, max_event_size=wire.BODY_BYTES):
        if event.data:
            yield event.data


def breakage(error: Exception) -> str:
    """The URL is left out: its query may hold a key."""
    if isinstance(error, wire.Unreadable):
        return f"Longshadow withheld the rest of the upstream's reply, since {error}."
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        return f"Longshadow cannot reach the upstream ({str(error) or 'timed out'})."
    return f"Longshadow's connection to the upstream broke ({type(error).__name__})."
