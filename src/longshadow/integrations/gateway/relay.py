"""Taking one request to the upstream, and its reply back."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import parse_qs, quote

import httpx2

from longshadow.integrations._listening import OWN_HEADERS, passed_on
from longshadow.integrations.gateway import routes, stored, upstream, wire
from longshadow.integrations.gateway.answer import Answer
from longshadow.integrations.gateway.asked import Asked, Caller, names_of_key
from longshadow.integrations.gateway.guarding import Guarding
from longshadow.integrations.gateway.replies import Reply
from longshadow.integrations.gateway.responses import ResponsesReply
from longshadow.integrations.gateway.routes import Format, Purpose, Route
from longshadow.integrations.gateway.turn import Turn
from longshadow.integrations.gateway.upstream import Upstream
from longshadow.integrations.gateway.wire import Refusal, Unreadable
from longshadow.transcripts.fields import Record, text

SESSION_HEADER = "longshadow-session"
_Outcome = TypeVar("_Outcome")
_OF_THE_BODY = frozenset({"accept-encoding", "content-encoding", "content-length", "content-type"})
_SMALL_BYTES = 256 * 1024
_POLL_SECONDS = 0.25
_DRAIN_SECONDS = 0.05
_JUDGES = 32


@dataclass
class Incoming:
    """A request over HTTP, as the upstream would get it."""

    method: str
    url: str
    headers: list[tuple[str, str]]
    body: bytes | AsyncIterator[bytes]
    caller: Caller

    def json(self) -> tuple[bytes, Record]:
        if not isinstance(self.body, bytes):
            raise Unreadable("it is not JSON")
        plain = wire.decompressed(self.body, dict(self.headers).get("content-encoding", ""))
        return plain, wire.decode(plain)


@dataclass
class _Background:
    """A turn whose reply is fetched later."""

    turn: Turn
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class _Steps:
    """A turn's work on other threads. A step that has begun runs to its end, even if the client has gone."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self._pool = pool
        self._last: Future[Any] | None = None

    async def run(self, work: Callable[..., _Outcome], *arguments: Any) -> _Outcome:
        self._last = future = self._pool.submit(work, *arguments)
        return await asyncio.wrap_future(future)

    def afterwards(self, work: Callable[[], None]) -> None:
        """At once if there has been no step, and so nothing that `work` could have to put right in the store."""
        if self._last is None:
            work()
        elif self._last.done():
            self._pool.submit(work)
        else:
            self._last.add_done_callback(lambda _: work())


class Relay:
    def __init__(self, guarding: Guarding, server: Upstream) -> None:
        self._guarding, self._server = guarding, server
        # A first token must not queue behind calls that wait for a reader.
        self._starters, self._judges = ThreadPoolExecutor(4), ThreadPoolExecutor(_JUDGES)

    def close(self) -> None:
        self._starters.shutdown()
        self._judges.shutdown()

    async def handle(self, route: Route, request: Incoming, answer: Answer) -> None:
        """Raises Refusal, StoreError, Unreadable for a reply, and httpx2.HTTPError."""
        if route.format:
            return await self._generate(route.format, request, answer)
        if route.purpose is Purpose.FETCH:
            return await self._fetch(route, request, answer)
        if route.purpose is Purpose.OTHER and request.body and await asyncio.to_thread(_offers_tools, request):
            raise routes.refusal(route.name)
        async with self._server.request(request.method, request.url, request.headers, request.body) as response:
            return await _pass_on(response, answer, may_redirect=request.method in ("GET", "HEAD"))

    async def _generate(self, format: Format, request: Incoming, answer: Answer) -> None:
        is_small = isinstance(request.body, bytes) and len(request.body) < _SMALL_BYTES
        asked = self._asked(format, request) if is_small else await asyncio.to_thread(self._asked, format, request)
        turn, reply = Turn(self._guarding, asked), format.reply(self._guarding.settings.unguarded)
        steps, was_delivered = _Steps(self._starters), False
        try:
            body = await steps.run(turn.onward) or asked.raw
            steps = _Steps(self._judges)
            headers = [*_plain(request.headers), ("content-type", "application/json")]
            async with self._server.request(request.method, request.url, headers, body) as response:
                if not response.is_success:
                    turn.release()  # before the client can try again
                    return await _pass_on(response, answer)
                fields = [*passed_on(response.headers.raw), (SESSION_HEADER, quote(turn.session.id))]
                if is_stream := upstream.is_stream(response, was_asked_for=asked.body.get("stream") is True):
                    await answer.begin_events(fields, reply.framed)
                    await _pass_events(response, reply, answer)
                else:
                    reply.take_whole(wire.decode(await wire.body_of(response.aiter_bytes())))
            if reply.is_pending:
                self._guarding.lately.put(asked.key_names.of("stored", reply.id), _Background(turn), len(asked.raw))
            elif not reply.has_failed:
                await self._judge(turn, reply, steps)
            was_delivered = True
            if is_stream:
                return await answer.write(reply.ending(), is_last=True)
            return await answer.json(response.status_code, reply.whole(), fields)
        finally:
            if not reply.is_pending:
                steps.afterwards(turn.release if was_delivered else turn.abandon)

    def _asked(self, format: Format, request: Incoming) -> Asked:
        try:
            return Asked(self._guarding, request.caller, request.url, *request.json(), format.history)
        except Unreadable as problem:
            raise Refusal(400, f"Longshadow did not pass this request on, since {problem}.") from None

    async def _judge(self, turn: Turn, reply: Reply, steps: _Steps) -> None:
        await steps.run(turn.judge, reply)
        until = time.monotonic() + self._guarding.settings.wait
        while reply.calls and time.monotonic() < until and await steps.run(turn.is_waiting):
            await asyncio.sleep(_POLL_SECONDS)
        await steps.run(turn.settle, reply)

    async def _fetch(self, route: Route, request: Incoming, answer: Answer) -> None:
        if parse_qs(request.url.partition("?")[2]).get("stream", ["false"])[-1].lower() not in ("false", "0"):
            raise routes.refusal(route.name)
        headers = [*(pair for pair in request.headers if pair[0] != "accept-encoding"), ("accept-encoding", "identity")]
        async with self._server.request(request.method, request.url, headers, request.body) as response:
            if not response.is_success:
                return await _pass_on(response, answer)
            body = wire.decode(await wire.body_of(response.aiter_bytes()))
        name = names_of_key(self._guarding, request.caller).of("stored", text(body.get("id")))
        if isinstance(background := self._guarding.lately.get(name), _Background):
            # Shielded: a call is judged once, and this or a later fetch then gets it.
            body = await asyncio.shield(self._finish(background, name, body))
        if isinstance(known := self._guarding.lately.get(name), stored.Exchange):
            body = {**body, "output": known.output}
        elif stored.has_open_call(body):
            raise routes.refusal(route.name)
        return await answer.json(response.status_code, body, passed_on(response.headers.raw))

    async def _finish(self, background: _Background, name: str, body: Record) -> Record:
        reply = ResponsesReply(self._guarding.settings.unguarded)
        reply.take_whole(body)
        async with background.lock:
            if reply.has_failed:
                background.turn.release()
            elif not reply.is_pending and self._guarding.lately.get(name) is background:
                await self._judge(background.turn, reply, _Steps(self._judges))
        return reply.whole()


def _offers_tools(request: Incoming) -> bool:
    try:
        return routes.offers_tools(request.json()[1])
    except Unreadable:
        return isinstance(request.body, bytes) and (
            b'"tools"' in request.body or "content-encoding" in dict(request.headers)
        )


def _plain(headers: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [*(pair for pair in headers if pair[0] not in _OF_THE_BODY), ("accept-encoding", "identity")]


async def _pass_events(response: httpx2.Response, reply: Reply, answer: Answer) -> None:
    size, stream = 0, upstream.data_of(response)
    async for data in stream:
        if (size := size + len(data)) > 4 * wire.BODY_BYTES:
            raise Unreadable("it is too long")
        if events := reply.take_event(data):
            await answer.write(reply.framed(events))
        if reply.is_over:
            break
    else:
        reply.take_end()
    # A connection that is read to its end can be used again, which saves the next request a handshake.
    with suppress(TimeoutError, httpx2.HTTPError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in stream:
                pass


async def _pass_on(response: httpx2.Response, answer: Answer, *, may_redirect: bool = False) -> None:
    if 300 <= response.status_code < 400 and not may_redirect:
        raise Refusal(
            502, "The upstream redirects, which would lead around Longshadow. Give its new URL as --upstream."
        )
    own = OWN_HEADERS - _OF_THE_BODY - ({"location"} if may_redirect else set())
    await answer.begin(response.status_code, passed_on(response.headers.raw, own))
    async for chunk in response.aiter_raw():
        await answer.write(chunk)
    await answer.write(b"", is_last=True)
