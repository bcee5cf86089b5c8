"""One HTTP response to the client."""

import asyncio
from collections.abc import Callable, Iterable

from starlette.types import Send

from longshadow.integrations.gateway import wire
from longshadow.transcripts.fields import Record

Fields = Iterable[tuple[str, str]]
_PING_SECONDS = 15.0


class Answer:
    def __init__(self, send: Send) -> None:
        self._send = send
        self._framed: Callable[[list[Record]], bytes] | None = None
        self.has_begun = self.has_ended = False

    async def begin(self, status: int, fields: Fields) -> None:
        self.has_begun = True
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in fields]
        await self._send({"type": "http.response.start", "status": status, "headers": encoded})

    async def begin_events(self, fields: Fields, framed: Callable[[list[Record]], bytes]) -> None:
        await self.begin(200, [*fields, ("content-type", "text/event-stream; charset=utf-8")])
        self._framed = framed

    async def write(self, data: bytes, *, is_last: bool = False) -> None:
        self.has_ended = is_last
        await self._send({"type": "http.response.body", "body": data, "more_body": not is_last})

    async def json(self, status: int, value: Record, fields: Fields = ()) -> None:
        body = wire.encode(value)
        await self.begin(status, [*fields, ("content-type", "application/json"), ("content-length", str(len(body)))])
        await self.write(body, is_last=True)

    async def fail(self, status: int, message: str) -> None:
        """A body that has begun, and is no stream of events, is left unfinished, so that the client knows."""
        if not self.has_begun:
            await self.json(status, wire.error(message))
        elif self._framed and not self.has_ended:
            await self.write(self._framed([wire.error(message)]), is_last=True)

    async def keep_alive(self) -> None:
        """The client hears nothing while a long call is held."""
        while True:
            await asyncio.sleep(_PING_SECONDS)
            if self._framed and not self.has_ended:
                await self.write(b":\n\n")
