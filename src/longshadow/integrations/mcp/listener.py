"""Serving clients on loopback HTTP. Each request goes on as one request, and each event as one event."""

import asyncio
from collections.abc import Iterable, Sequence

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope
from starlette.types import Send as AsgiSend

from longshadow.core.model.errors import StoreError
from longshadow.integrations._listening import (
    TOKEN_HEADER,
    Server,
    bearer,
    from_a_web_page,
    hang_up,
    listen,
    loopback_hosts,
    passed_on,
)
from longshadow.integrations.mcp import endpoint, headers, wire
from longshadow.integrations.mcp.clients import Client, holder_of, token_file
from longshadow.integrations.mcp.endpoint import Endpoint
from longshadow.integrations.mcp.relay import Relay
from longshadow.integrations.mcp.wire import Message, Unreadable

PATH = "/mcp"
_PING_SECONDS = 15.0


class _Reply:
    """One HTTP response: a single body, or a stream from the moment that it must carry anything else."""

    def __init__(self, send: AsgiSend) -> None:
        self._send = send
        self.is_stream = self._has_ended = False

    async def whole(
        self, status: int, body: bytes = b"", fields: Iterable[tuple[str, str]] = (), kind: str = "application/json"
    ) -> None:
        await self._start(status, [*fields, ("content-type", kind), ("content-length", str(len(body)))])
        await self._send({"type": "http.response.body", "body": body})
        self._has_ended = True

    async def stream(self, fields: Iterable[tuple[str, str]] = ()) -> None:
        if not self.is_stream:
            await self._start(200, [*fields, ("content-type", "text/event-stream")])
            self.is_stream = True

    async def message(self, message: Message, status: int = 200, fields: Iterable[tuple[str, str]] = ()) -> None:
        if "method" in message or self.is_stream:
            await self.stream(fields)
            await self.event(message)
        else:
            await self.whole(status, wire.encode(message), fields)

    async def event(self, message: Message | None, id: str = "", retry: int | None = None) -> None:
        labels = (f"id: {id}\n" if id else "") + ("" if retry is None else f"retry: {retry}\n")
        await self._write(labels.encode() + b"data: " + (wire.encode(message) if message else b"") + b"\n\n")

    async def keep_alive(self) -> None:
        while True:
            await asyncio.sleep(_PING_SECONDS)
            if self.is_stream:
                await self._write(b":\n\n")

    async def end(self, status_if_silent: int) -> None:
        if self.is_stream:
            await self._send({"type": "http.response.body"})
        elif not self._has_ended:
            await self.whole(status_if_silent)

    async def _start(self, status: int, fields: list[tuple[str, str]]) -> None:
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in fields]
        await self._send({"type": "http.response.start", "status": status, "headers": encoded})

    async def _write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})


class _Listener:
    def __init__(self, clients: Sequence[Client], server: Endpoint, port: int) -> None:
        self._clients, self._server = clients, server
        self._hosts = loopback_hosts(port)
        self.closing = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: AsgiSend) -> None:
        request, reply = Request(scope, receive), _Reply(send)
        if objection := self._objection(request):
            return await reply.message(wire.error(None, wire.INVALID_REQUEST, objection[1]), objection[0])
        if not (client := self._signed_in(request)):
            refusal = wire.error(None, wire.INVALID_REQUEST, "Send Longshadow's token in the header Longshadow-Token.")
            return await reply.message(refusal, 401, [("www-authenticate", 'Bearer realm="longshadow"')])
        try:
            message = await _message_in(request) if request.method == "POST" else None
        except Unreadable as problem:
            return await reply.message(problem.answer, 400)
        except ClientDisconnect:
            return None
        # When the client hangs up, so do we: in the newer family that cancels the request.
        work = asyncio.create_task(self._handle(client, request, message, reply))
        others = [asyncio.create_task(other) for other in (hang_up(receive), reply.keep_alive(), self.closing.wait())]
        try:
            await asyncio.wait([work, *others], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in (work, *others):
                task.cancel()
        await asyncio.wait([work])
        if not work.cancelled():
            work.result()
        return await reply.end(503 if work.cancelled() else 202)

    def _objection(self, request: Request) -> tuple[int, str] | None:
        if objection := from_a_web_page(request, self._hosts):
            return objection
        if request.scope["path"].rstrip("/") != PATH:
            return 404, f"Longshadow serves MCP at {PATH}."
        if request.method not in ("POST", "GET", "DELETE"):
            return 405, "MCP uses POST, GET and DELETE."
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if request.method == "POST" and kind != "application/json":
            return 415, "The body must be application/json."
        return None

    def _signed_in(self, request: Request) -> Client | None:
        """Some clients can send no header but Authorization. Others need that one for the server."""
        return holder_of(
            self._clients, request.headers.get(TOKEN_HEADER) or bearer(request.headers.get("authorization", ""))
        )

    def _onward(self, request: Request) -> list[tuple[str, str]]:
        """No token of ours reaches the server, which could then come back as its own client."""
        fields = passed_on(request.headers.raw)
        return [(name, value) for name, value in fields if not holder_of(self._clients, bearer(value))]

    async def _handle(self, client: Client, request: Request, message: Message | None, reply: _Reply) -> None:
        session = request.headers.get(headers.SESSION, "")
        if not client.has(session) and any(other.has(session) for other in self._clients):
            await reply.message(wire.error(None, wire.INVALID_REQUEST, "That session is another client's."), 404)
            return
        try:
            await self._exchange(client, session, request, message, reply)
        except StoreError as error:
            wire.note(str(error))
            await reply.message(wire.error(None, wire.INTERNAL_ERROR, "Longshadow cannot use its store."), 503)

    async def _exchange(
        self, client: Client, session: str, request: Request, message: Message | None, reply: _Reply
    ) -> None:
        relay = await client.relay_for(session)
        try:
            if message and not (message := await relay.from_client(message, reply.message)):
                return
        except Unreadable as problem:
            await reply.message(problem.answer, 400)
            return
        try:
            async with self._server.request(request.method, self._onward(request), message) as response:
                if not session and (opened := response.headers.get(headers.SESSION)):
                    if message and message.get("method") == "initialize":
                        await client.begin(opened, relay)
                    else:
                        client.keep(opened, relay)
                if response.status_code == 404 or (request.method == "DELETE" and response.is_success):
                    client.end(session, by_client=request.method == "DELETE")
                    relay.stop_asking()
                if endpoint.is_stream(response):
                    await _pass_events(response, relay, reply)
                else:
                    await self._pass_body(response, message or {}, relay, reply)
        except (httpx2.HTTPError, Unreadable) as error:
            reason, may_have_run = endpoint.breakage(error)
            answer = await relay.failed(message or {}, reason, may_have_run=may_have_run)
            if answer or not reply.is_stream:
                await reply.message(answer or wire.error(None, wire.INTERNAL_ERROR, reason), 502)

    async def _pass_body(self, response: httpx2.Response, request: Message, relay: Relay, reply: _Reply) -> None:
        body = await endpoint.body_of(response.aiter_bytes())
        status, fields = response.status_code, passed_on(response.headers.raw)
        if response.is_success and not wire.is_request(request):
            return await reply.whole(status, b"", fields)
        value = wire.decode(body, strict=False) if response.is_success and body.strip() else None
        if response.is_error:
            value = endpoint.error_in(body, request)
        if isinstance(value, dict) and "method" not in value:
            # Whatever id it bears, a client takes it as the answer to this request.
            value = value if value.get("id") == request.get("id") else {**value, "id": request.get("id")}
            if answer := await relay.from_server(value):
                return await reply.message(answer, status, fields)
        reason = "the server's reply held no answer" if response.is_success else endpoint.refusal_of(response)
        answer = await relay.failed(request, reason, may_have_run=response.is_success or response.is_server_error)
        if response.is_error and not reply.is_stream:  # a sign-in challenge, say
            await relay.gate.read(body.decode(errors="replace"))
            return await reply.whole(status, body, fields, response.headers.get("content-type", "text/plain"))
        return await reply.message(answer or wire.error(None, wire.INTERNAL_ERROR, reason), 502)


async def _pass_events(response: httpx2.Response, relay: Relay, reply: _Reply) -> None:
    await reply.stream(passed_on(response.headers.raw))
    async for event in endpoint.events(response):
        if not event.data:
            await reply.event(None, event.id, event.retry)  # a place to resume from
            continue
        value = wire.decode(event.data.encode(), strict=False)
        for member in value if isinstance(value, list) else [value]:
            if message := await relay.from_server(member):
                await reply.event(message, event.id, event.retry)


async def _message_in(request: Request) -> Message:
    value = wire.decode(await endpoint.body_of(request.stream()), strict=True)
    if isinstance(value, list):
        raise Unreadable("batches are not taken over HTTP")
    message = wire.checked(value)
    # The body is what is judged, but a gateway further on may route by these.
    copies = {"mcp-method": message.get("method")}
    if message.get("method") == wire.CALL:
        copies["mcp-name"] = message["params"]["name"]
    for name, said in copies.items():
        if said is not None and set(request.headers.getlist(name)) - {headers.field_value(said)}:
            raise Unreadable(f"its {name} header disagrees with its body", wire.HEADER_MISMATCH, message.get("id"))
    return message


async def serve(clients: Sequence[Client], server: Endpoint, port: int) -> int:
    listening = listen(port)
    port = listening.getsockname()[1]
    for client in clients:
        wire.note(f"the Longshadow-Token of the client {client.name} is in {token_file(client.name)}")
    wire.note(f"listening on http://127.0.0.1:{port}{PATH}")
    listener = _Listener(clients, server, port)
    try:
        await Server(listener, listener.closing).serve([listening])
    finally:
        await server.close()
        for client in clients:
            await client.close()
    return 0
