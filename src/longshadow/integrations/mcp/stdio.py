"""Serving one client on standard input and output."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

from longshadow.integrations.mcp import wire
from longshadow.integrations.mcp.gate import Gate
from longshadow.integrations.mcp.pipes import LineWriter, lines
from longshadow.integrations.mcp.relay import Relay
from longshadow.integrations.mcp.wire import Message, Unreadable

_GRACE_SECONDS = 10.0


class Server(Protocol):
    async def send(self, message: Message, client: "Connection") -> None: ...

    async def run(self, client: "Connection") -> str:
        """Deliver what the server sends. Returns, with the reason, once it can serve no more."""

    async def finish(self) -> None:
        """Nothing more will be sent. Returns no sooner than the last answer."""

    async def close(self) -> None: ...


@dataclass
class _Batch:
    """Its members go to the server one by one, and their answers go back together."""

    awaited: set[str] = field(default_factory=set)
    answers: list[Message] = field(default_factory=list)


class Connection:
    def __init__(self, gate: Gate, server: Server) -> None:
        self.relay, self._server = Relay(gate), server
        self._writer = LineWriter(1)
        self._handling: set[asyncio.Task[None]] = set()
        self._batches: list[_Batch] = []
        self.has_left = False
        self.gone = asyncio.Event()

    async def run(self) -> None:
        async for line in lines(0):
            try:
                value = wire.decode(line, strict=True)
                members = await self._unbatched(value) if value and isinstance(value, list) else [wire.checked(value)]
            except Unreadable as problem:
                await self._write(_refused(problem))
                continue
            for message in members:
                # Each on its own, so that a call waiting for a person holds up nothing else.
                task = asyncio.create_task(self._handle(message))
                self._handling.add(task)
                task.add_done_callback(self._handling.discard)
        self.has_left = True
        self.relay.stop_asking()
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS):
                if self._handling:
                    await asyncio.wait(self._handling)
                await self._server.finish()

    async def deliver(self, data: bytes) -> None:
        """Pass on what the server sent."""
        try:
            value = wire.decode(data, strict=False)
        except Unreadable as problem:
            wire.note(f"skipped the server's output, since {problem}: {data[:200].decode(errors='replace').strip()}")
            if len(data) > wire.MESSAGE_BYTES:  # whose answer it was cannot be told
                await self.fail_all(f"the server sent a message that could not be passed on, since {problem}")
            return
        for member in value if isinstance(value, list) else [value]:
            if message := await self.relay.from_server(member):
                await self._send(message)

    async def fail(self, request: Message, reason: str, *, may_have_run: bool) -> None:
        if answer := await self.relay.failed(request, reason, may_have_run=may_have_run):
            await self._send(answer)

    async def fail_all(self, reason: str) -> None:
        for request in self.relay.open_requests():
            await self.fail(request, reason, may_have_run=True)

    async def stop(self) -> None:
        for task in self._handling:
            task.cancel()
        await asyncio.gather(*self._handling, return_exceptions=True)

    async def _unbatched(self, values: list[Any]) -> list[Message]:
        batch, members = _Batch(), []
        for value in values:
            try:
                members.append(wire.checked(value))
            except Unreadable as problem:
                batch.answers.append(_refused(problem))
        batch.awaited = {wire.key_of(member) for member in members if wire.is_request(member)}
        self._batches.append(batch)
        await self._settle(None)
        return members

    async def _handle(self, message: Message) -> None:
        try:
            if onward := await self.relay.from_client(message, self._send):
                await self._server.send(onward, self)
        except Unreadable as problem:
            await self._send(_refused(problem))
        except Exception as error:
            wire.note(f"a message could not be handled: {error!r}")
            if wire.is_request(message):
                text = f"Longshadow failed on this request ({type(error).__name__})."
                await self._send(wire.error(message["id"], wire.INTERNAL_ERROR, text))
        await self._settle(wire.cancelled_key(message))

    async def _send(self, message: Message) -> None:
        key = None if "method" in message else wire.key_of(message)
        if batch := next((batch for batch in self._batches if key in batch.awaited), None):
            batch.answers.append(message)
            await self._settle(key)
        else:
            await self._write(message)

    async def _settle(self, key: str | None) -> None:
        for batch in self._batches:
            batch.awaited -= {key}
        complete = [batch.answers for batch in self._batches if batch.answers and not batch.awaited]
        self._batches = [batch for batch in self._batches if batch.awaited]
        for answers in complete:
            await self._write(answers)

    async def _write(self, message: Message | list[Message]) -> None:
        try:
            await self._writer.write(wire.encode(message))
        except OSError:
            self.has_left = True
            self.gone.set()


def _refused(problem: Unreadable) -> Message:
    wire.note(f"refused a message from the client: {problem}")
    return problem.answer


async def serve(gate: Gate, connect: Callable[[], Server]) -> int:
    """The exit status: 1 if the server went before the client did."""
    server = connect()
    client = Connection(gate, server)
    with suppress(NotImplementedError, AttributeError):  # Windows
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, client.gone.set)
    serving = asyncio.create_task(server.run(client))
    tasks = (serving, asyncio.create_task(client.run()), asyncio.create_task(client.gone.wait()))
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
        if serving not in done:
            return 0
        has_failed = not client.has_left or bool(client.relay.open_requests())
        if has_failed:
            wire.note(serving.result())
        await client.fail_all(serving.result())
        return int(has_failed)
    finally:
        for task in tasks:
            task.cancel()
        await client.stop()
        await server.close()
        await gate.close()
