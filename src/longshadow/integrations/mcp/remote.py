"""A server on streamable HTTP, for a client on stdio: the proxy does the client's share of that transport."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx2

from longshadow.integrations.mcp import endpoint, headers, wire
from longshadow.integrations.mcp.endpoint import Endpoint
from longshadow.integrations.mcp.gate import Gate
from longshadow.integrations.mcp.stdio import Connection
from longshadow.integrations.mcp.wire import Message, Unreadable, part

_RESUMPTIONS = 3
_MOST_PAGES = 100
_LONGEST_PAUSE_SECONDS = 30.0
_GOODBYE_SECONDS = 1.0


@dataclass
class _Position:
    """How far an event stream has been read."""

    event_id: str = ""
    pause: float = 1.0


class Remote:
    def __init__(self, server: Endpoint, gate: Gate) -> None:
        self._server, self._gate = server, gate
        self._session: dict[str, str] = {}
        self._turn = asyncio.Lock()
        self._initialized, self._expired = asyncio.Event(), asyncio.Event()
        self._streams: dict[str, asyncio.Task[Any] | None] = {}
        self._tools: dict[str, Message] = {}

    async def send(self, message: Message, client: Connection) -> None:
        if (key := wire.cancelled_key(message)) is not None and not self._session:
            if stream := self._streams.get(key):
                stream.cancel()  # in the newer family, that is how it is said
            return
        is_modern = wire.is_request(message) and wire.is_modern(message)
        if is_modern:
            self._streams[wire.key_of(message)] = asyncio.current_task()
        try:
            # The handshake and notifications must arrive before whatever the client sent after them.
            if "method" in message:
                async with self._turn:
                    if "id" not in message or message["method"] == "initialize":
                        await self._exchange(message, client)
                        return
            await self._exchange(message, client)
        finally:
            if is_modern:
                self._streams.pop(wire.key_of(message), None)

    async def run(self, client: Connection) -> str:
        listening = asyncio.create_task(self._listen(client))
        try:
            await self._expired.wait()
        finally:
            listening.cancel()
        return "the server has ended the session"

    async def finish(self) -> None:
        """Each `send` has waited for its own answer."""

    async def close(self) -> None:
        if headers.SESSION in self._session and not self._expired.is_set():
            with suppress(httpx2.HTTPError, TimeoutError):
                async with asyncio.timeout(_GOODBYE_SECONDS), self._server.request("DELETE", self._session.items()):
                    pass
        await self._server.close()

    async def _exchange(self, message: Message, client: Connection) -> None:
        position, reason, may_have_run = _Position(), "the server closed the stream", True
        try:
            if refusal := await self._post(message, client, position):
                reason, may_have_run = refusal
        except (httpx2.HTTPError, Unreadable) as error:
            reason, may_have_run = endpoint.breakage(error)
        attempts = 0
        while position.event_id and client.relay.is_open(message) and self._session and attempts < _RESUMPTIONS:
            await asyncio.sleep(position.pause)
            reached = position.event_id
            with suppress(httpx2.HTTPError):
                await self._get(client, position, message)
            attempts = attempts + 1 if position.event_id == reached else 0
        await client.fail(message, reason, may_have_run=may_have_run)
        if message.get("method") == "notifications/initialized":
            self._initialized.set()

    async def _post(
        self, message: Message, client: Connection, position: _Position, *, has_listed: bool = False
    ) -> tuple[str, bool] | None:
        """If the server sent no stream: why the request might be left unanswered, and whether it may have run."""
        is_opening = message.get("method") == "initialize"
        if is_opening:
            self._session = {}
        async with self._server.request("POST", self._headers(message).items(), message) as response:
            if is_opening and headers.SESSION in response.headers and response.is_success:
                self._session[headers.SESSION] = response.headers[headers.SESSION]
            if endpoint.is_stream(response):
                await self._follow(response, client, position, message)
                return None
            body = await endpoint.body_of(response.aiter_bytes())
        if response.is_success:
            if body.strip() and wire.is_request(message):
                await self._deliver(body, client, message)
            return "the server's reply held no answer", True
        if response.status_code == 404 and headers.SESSION in self._session:
            await client.fail(message, "the server has ended the session", may_have_run=False)
            self._expired.set()
        elif not wire.is_request(message):
            wire.note(endpoint.refusal_of(response))
        elif failure := endpoint.error_in(body, message):
            if failure["error"]["code"] == wire.HEADER_MISMATCH and message["method"] == wire.CALL and not has_listed:
                await self._list_tools(message)  # the client has not, or they have changed
                return await self._post(message, client, position, has_listed=True)
            await client.deliver(wire.encode(failure))
        else:
            return endpoint.refusal_of(response), response.is_server_error
        return None

    def _headers(self, message: Message) -> dict[str, str]:
        accept = {"accept": "application/json, text/event-stream"}
        if not wire.is_modern(message):
            return accept | self._session
        name = message["params"]["name"] if message.get("method") == wire.CALL else None
        tool = None if name is None else self._tools.get(name) or self._gate.tools.get(name)
        return accept | headers.copied_from(message, tool)

    async def _list_tools(self, call: Message) -> None:
        """Only to learn which arguments to copy into headers. The client sees none of it."""
        params = {"_meta": {name: value for name, value in part(call, "params", "_meta").items() if "/" in name}}
        for _ in range(_MOST_PAGES):
            request = {"jsonrpc": "2.0", "id": call["id"], "method": "tools/list", "params": params}
            async with self._server.request("POST", self._headers(request).items(), request) as response:
                if endpoint.is_stream(response):
                    bodies = [event.data.encode() async for event in endpoint.events(response) if event.data]
                else:
                    bodies = [await endpoint.body_of(response.aiter_bytes())]
            page = part(wire.decode(bodies[-1], strict=False), "result") if bodies else {}
            self._tools |= {str(part(tool).get("name")): tool for tool in page.get("tools") or ()}
            if not page.get("nextCursor"):
                return
            params = params | {"cursor": page["nextCursor"]}

    async def _deliver(self, data: bytes, client: Connection, request: Message | None) -> None:
        if request and request.get("method") == "initialize":
            with suppress(Unreadable):
                if version := part(wire.decode(data, strict=False), "result").get("protocolVersion"):
                    self._session[headers.VERSION] = headers.field_value(str(version))
        await client.deliver(data)

    async def _follow(
        self, response: httpx2.Response, client: Connection, position: _Position, request: Message | None
    ) -> None:
        async for event in endpoint.events(response):
            position.event_id = event.id or position.event_id
            if event.retry is not None:
                position.pause = min(max(event.retry / 1000, 0.05), _LONGEST_PAUSE_SECONDS)
            if event.data:
                await self._deliver(event.data.encode(), client, request)
            if request and not client.relay.is_open(request):
                return

    async def _get(self, client: Connection, position: _Position, request: Message | None = None) -> bool:
        """Whether it is worth asking again."""
        resumed = {"last-event-id": position.event_id.encode().decode("latin-1")} if position.event_id else {}
        sent = {"accept": "text/event-stream"} | self._session | resumed
        async with self._server.request("GET", sent.items()) as response:
            if endpoint.is_stream(response):
                await self._follow(response, client, position, request)
            return endpoint.is_stream(response) or response.is_server_error

    async def _listen(self, client: Connection) -> None:
        """The older family's stream of what the server says unasked."""
        await self._initialized.wait()
        position = _Position()
        while True:
            try:
                if not await self._get(client, position):
                    return
            except httpx2.HTTPError:
                position.pause = min(position.pause * 2, _LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(position.pause)
