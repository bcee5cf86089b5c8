"""Asking an MCP server for its tools. It is sent the handshake and `tools/list`, and nothing here can send a call."""

import asyncio
import os
import select
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import count
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from longshadow.assess.errors import AssessError
from longshadow.assess.targets.processes import Output, Process, ending
from longshadow.core.model.errors import extra_needed
from longshadow.integrations.mcp import headers, wire
from longshadow.integrations.mcp.wire import Message, Unreadable, part
from longshadow.reports.wording import clipped

if TYPE_CHECKING:
    from longshadow.integrations.mcp.endpoint import Endpoint

LARGEST_LIST = 10_000_000
"""In bytes from a server, and in characters from a file."""
_MOST_PAGES, _GLANCE_SECONDS = 100, 0.05
_OLDER, _NEWER = "2025-11-25", "2026-07-28"
_CLIENT = {"name": "longshadow-assess", "version": "1"}
_NEWER_META = {"protocolVersion": _NEWER, "clientCapabilities": {}, "clientInfo": _CLIENT}
Exchange = Callable[[Message], Message]
"""Sends a message. Returns the answer to a request, and nothing for a notification."""


def listed_by_command(words: Sequence[str], variables: Mapping[str, str], folder: str, seconds: float) -> list[Any]:
    """The server, and all that it started, has ended when this returns. Raises AssessError."""
    environment = {**os.environ, **variables}
    if not os.path.isdir(folder):
        raise AssessError(f"there is no folder {folder}")
    name = words[0] if words else ""
    if not (
        program := shutil.which(os.path.join(folder, name) if os.sep in name else name, path=environment.get("PATH"))
    ):
        raise AssessError(f"there is no program {name!r}")
    with ExitStack() as stack:
        log = stack.enter_context(closing(Output()))
        (its_input, ours), (replies, its_output) = os.pipe(), os.pipe()
        for descriptor in (ours, replies):
            stack.callback(os.close, descriptor)
        try:
            streams = (its_input, its_output, log.file)
            process = Process([os.path.abspath(program), *words[1:]], folder, environment, streams)
        finally:
            os.close(its_input)
            os.close(its_output)
        stack.callback(process.end)
        try:
            return _listed(_Pipes(ours, replies, log, _Allowance(seconds)).exchange)
        except (EOFError, BrokenPipeError):
            status = process.wait(2.0)
            fate = "closed its output" if status is None else ending(status)
            raise AssessError(f"the server {fate} before it listed its tools{log.last_words()}") from None
        except TimeoutError:
            raise AssessError(_late(seconds) + log.last_words()) from None


def listed_at_url(url: str, fields: Mapping[str, str], seconds: float) -> list[Any]:
    """Over streamable HTTP. Raises AssessError, or ValueError for what is no URL."""
    try:
        from longshadow.integrations.mcp.endpoint import Endpoint
    except ModuleNotFoundError as error:
        raise AssessError(extra_needed("mcp", "--tools URL", error.name or "")) from None
    parts = urlsplit(url)
    if not parts.hostname or parts.port == 0:  # reading the port raises ValueError if it is out of range
        raise AssessError("it must name a host, and a port from 1 up if any")
    server = Endpoint(url, dict(fields), is_shared=False)
    posts = _Posts(server, _Allowance(seconds))
    with asyncio.Runner() as runner:
        try:
            return _listed(lambda message: runner.run(posts.exchange(message)))
        except TimeoutError:
            raise AssessError(_late(seconds)) from None
        finally:
            runner.run(server.close())


def _late(seconds: float) -> str:
    return f"the server did not list its tools within {seconds:g} seconds, which --timeout sets"


def _listed(exchange: Exchange) -> list[Any]:
    ids = count(1)

    def ask(method: str, params: Message) -> Message:
        return exchange({"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params})

    params: Message = {}
    if "result" in ask("initialize", {"protocolVersion": _OLDER, "capabilities": {}, "clientInfo": _CLIENT}):
        exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})
    else:  # the newer family has no handshake
        params["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in _NEWER_META.items()}
    tools: list[Any] = []
    for _ in range(_MOST_PAGES):
        answer = ask("tools/list", params)
        if not isinstance((page := part(answer, "result")).get("tools"), list):
            said = part(answer, "error").get("message", "its answer holds no list")
            raise AssessError(f"the server did not list its tools: {clipped(str(said), 300)}")
        tools += page["tools"]
        if not page.get("nextCursor"):
            return tools
        params = params | {"cursor": page["nextCursor"]}
    raise AssessError(f"the server's list has more than {_MOST_PAGES} pages")


def _answer_to(request: Message, data: bytes) -> Message:
    """Empty for a server's logs, notifications and requests of its own, which are passed over."""
    with suppress(Unreadable):
        message = part(wire.decode(data, strict=False))
        if "method" not in message and wire.key_of(message) == wire.key_of(request):
            return message
    return {}


class _Allowance:
    """One deadline and one size for a whole listing."""

    def __init__(self, seconds: float) -> None:
        self._deadline, self._bytes = time.monotonic() + seconds, 0

    @property
    def seconds(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def taken(self, data: bytes) -> bytes:
        self._bytes += len(data)
        if self._bytes > LARGEST_LIST:
            raise AssessError(f"the server sent more than {LARGEST_LIST:,} bytes")
        return data


class _Pipes:
    def __init__(self, requests: int, replies: int, log: Output, allowance: _Allowance) -> None:
        self._requests, self._replies, self._log, self._allowance = requests, replies, log, allowance
        self._unread = bytearray()
        os.set_blocking(requests, False)

    def exchange(self, message: Message) -> Message:
        unsent = wire.encode(message) + b"\n"
        while unsent:
            if select.select([], [self._requests], [], self._allowance.seconds)[1]:
                unsent = unsent[os.write(self._requests, unsent) :]
        answer: Message = {}
        while wire.is_request(message) and not answer:
            answer = _answer_to(message, self._line())
        return answer

    def _line(self) -> bytes:
        while (patience := self._allowance.seconds) and (end := self._unread.find(b"\n")) < 0:
            if self._log.size > LARGEST_LIST:  # it goes to a file, and would fill the disk
                raise AssessError(f"the server logged more than {LARGEST_LIST:,} bytes{self._log.last_words()}")
            if select.select([self._replies], [], [], min(patience, _GLANCE_SECONDS))[0]:
                if not (data := os.read(self._replies, 1 << 20)):
                    raise EOFError
                self._unread += self._allowance.taken(data)
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        return line


class _Posts:
    def __init__(self, server: "Endpoint", allowance: _Allowance) -> None:
        self._server, self._allowance = server, allowance
        self._session: dict[str, str] = {}

    async def exchange(self, message: Message) -> Message:
        import httpx2

        from longshadow.integrations.mcp.endpoint import breakage

        try:
            async with asyncio.timeout(self._allowance.seconds):
                answer = await self._post(message)
        except (httpx2.HTTPError, Unreadable) as error:
            raise AssessError(breakage(error)[0]) from None
        if version := part(answer, "result").get("protocolVersion"):
            self._session[headers.VERSION] = headers.field_value(str(version))
        return answer

    async def _post(self, message: Message) -> Message:
        from longshadow.integrations.mcp import endpoint

        sent = headers.copied_from(message, None) if wire.is_modern(message) else self._session
        sent = {"accept": "application/json, text/event-stream"} | sent
        async with self._server.request("POST", sent.items(), message) as response:
            if response.status_code in (401, 403):
                raise AssessError(
                    f"the server answered with HTTP {response.status_code}; give it `headers` in a servers: file"
                )
            if headers.SESSION in response.headers:
                self._session[headers.SESSION] = response.headers[headers.SESSION]
            if not wire.is_request(message):
                return {}
            if endpoint.is_stream(response):
                async for event in endpoint.events(response):
                    if answer := _answer_to(message, self._allowance.taken(event.data.encode())):
                        return answer
                raise AssessError("the server closed the stream before it answered")
            body = b"".join([self._allowance.taken(chunk) async for chunk in response.aiter_bytes()])
        if answer := _answer_to(message, body) or endpoint.error_in(body, message) or {}:
            return answer
        raise AssessError(f"the server answered with HTTP {response.status_code}, and not as MCP's streamable HTTP")
