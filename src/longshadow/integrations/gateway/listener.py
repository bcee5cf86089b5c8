"""The gateway's door: who gets in, and when a request is given up."""

import asyncio
import re
import socket
import traceback
from collections.abc import Mapping

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from longshadow.core.model.errors import AccessError, StoreError
from longshadow.integrations import _listening as listening
from longshadow.integrations._tokens import is_token
from longshadow.integrations.gateway import upstream, wire
from longshadow.integrations.gateway.answer import Answer
from longshadow.integrations.gateway.asked import Caller
from longshadow.integrations.gateway.guarding import Guarding
from longshadow.integrations.gateway.relay import SESSION_HEADER, Incoming, Relay
from longshadow.integrations.gateway.routes import Route, route_of
from longshadow.integrations.gateway.upstream import Upstream
from longshadow.integrations.gateway.wire import Refusal, Unreadable
from longshadow.integrations.mcp.wire import note
from longshadow.runtime.http_client import LOOPBACK

_USER_HEADER = "longshadow-user"
_NOT_PASSED = (listening.OWN_HEADERS | {SESSION_HEADER, _USER_HEADER, "x-http-method-override"}) - {
    "accept-encoding",
    "content-encoding",
    "content-length",
    "content-type",
}
_CREDENTIAL = re.compile(
    r"(?:.*-)?(?:authorization|auth|apikey|(?:api|subscription|virtual)-key|(?:api|auth|access)-token|client-secret)"
    r"|openai-(?:organization|project)"
)


class Listener:
    def __init__(self, guarding: Guarding, server: Upstream, door: socket.socket, tokens: Mapping[str, bytes]) -> None:
        """With `tokens`, by their holders' names, every request needs one."""
        self._relay, self._server, self._door, self._tokens = Relay(guarding, server), server, door, tokens
        self._guarding = guarding
        address, port = door.getsockname()[:2]
        self._hosts = listening.loopback_hosts(port) if address in LOOPBACK and not tokens else None
        self._closing = asyncio.Event()
        self.server = listening.Server(self, self._closing)

    async def serve(self) -> None:
        try:
            await self.server.serve([self._door])
        finally:
            await self._server.close()
            self._relay.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, answer = Request(scope, receive), Answer(send)
        try:
            route, incoming = await self._admitted(request)
        except Refusal as refusal:
            return await answer.fail(refusal.status, str(refusal))
        except ClientDisconnect:
            return None
        work = asyncio.create_task(self._handle(route, incoming, answer))
        others = [asyncio.create_task(other) for other in (answer.keep_alive(), self._closing.wait())]
        if isinstance(incoming.body, bytes):  # an upload is still being read
            others.append(asyncio.create_task(listening.hang_up(receive)))
        try:
            await asyncio.wait([work, *others], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in others if answer.has_ended else (work, *others):
                task.cancel()
        await asyncio.wait([work])
        return await answer.fail(503, "Longshadow is shutting down.")

    async def _handle(self, route: Route, incoming: Incoming, answer: Answer) -> None:
        try:
            await self._relay.handle(route, incoming, answer)
        except Refusal as refusal:
            note(str(refusal))
            await answer.fail(refusal.status, str(refusal))
        except (httpx2.HTTPError, httpx2.InvalidURL, Unreadable) as error:
            note(reason := upstream.breakage(error))
            await answer.fail(502, reason)
        except AccessError as error:
            note(reason := f"Longshadow's server refused the gateway: {error}")
            await answer.fail(503, reason)
        except StoreError as error:
            note(str(error))
            await answer.fail(503, "Longshadow cannot use its store.")
        except ClientDisconnect:
            pass
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]  # and not its text, which may quote the request
            note(f"a fault in Longshadow: {type(error).__name__} at {where.filename}:{where.lineno}")
            await answer.fail(500, f"Longshadow failed ({type(error).__name__}), and released no call.")

    async def _admitted(self, request: Request) -> tuple[Route, Incoming]:
        client, headers = self._client_of(request), request.headers
        if "websocket" in headers.get("upgrade", "").lower():
            raise Refusal(426, "Longshadow cannot judge calls on a WebSocket. Use HTTP.")
        path, query = (request.scope[part].decode("latin-1") for part in ("raw_path", "query_string"))
        guarding = self._guarding
        route = route_of(request.method, path, guarding.settings.unguarded, observes=guarding.observes(client))
        onward = [pair for pair in listening.passed_on(headers.raw, _NOT_PASSED) if not self._holder_of(pair[1])]
        caller = Caller(
            {name: value for name, value in onward if _CREDENTIAL.fullmatch(name)},
            repr([pair for pair in request.query_params.multi_items() if "key" in pair[0].lower()]),
            client,
            headers.get(SESSION_HEADER, "").strip(),
            headers.get(_USER_HEADER, "").strip(),
        )
        url = self._server.url_for(path, query, is_anthropic="anthropic-version" in headers)
        if headers.get("content-type", "").lower().startswith("multipart/") and not route.format:
            return route, Incoming(request.method, url, onward, request.stream(), caller)
        try:
            return route, Incoming(request.method, url, onward, await wire.body_of(request.stream()), caller)
        except Unreadable as problem:
            raise Refusal(413, f"Longshadow did not pass this request on, since {problem}.") from None

    def _client_of(self, request: Request) -> str:
        """With tokens, any name may lead here: a page that rebinds its own has no token."""
        hosts = self._hosts or {request.headers.get("host", "").lower()}
        if objection := listening.from_a_web_page(request, hosts):
            raise Refusal(*objection)
        if self._hosts:
            return ""
        # An upstream that needs no key leaves the key's place free for our token.
        for name in (listening.TOKEN_HEADER, "authorization", "x-api-key"):
            if client := self._holder_of(request.headers.get(name, "")):
                return client
        raise Refusal(401, "Send Longshadow's token in the header Longshadow-Token.")

    def _holder_of(self, value: str) -> str:
        return next((name for name, token in self._tokens.items() if is_token(listening.bearer(value), token)), "")
