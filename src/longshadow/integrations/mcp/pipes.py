"""Lines over pipes. Threads do the waiting, since asyncio cannot wait on a file, nor on Windows on a console."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from typing import BinaryIO, TypeVar

from longshadow.integrations.mcp.wire import MESSAGE_BYTES

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> "asyncio.Future[T]":
    """Unlike an executor's, this thread does not keep the process from ending."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)


async def lines(descriptor: int) -> AsyncIterator[bytes]:
    """A line past the limit is cut just past it, and the rest of it is skipped."""
    stream = open(descriptor, "rb", closefd=False)  # noqa: SIM115 (closing would wait for a blocked read)
    while line := await in_background(lambda: _line(stream)):
        if not line.isspace():
            yield line


def _line(stream: BinaryIO) -> bytes:
    line = rest = stream.readline(MESSAGE_BYTES + 1)
    while len(line) > MESSAGE_BYTES and rest and not rest.endswith(b"\n"):
        rest = stream.readline(1 << 20)
    return line


class LineWriter:
    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._turn = descriptor, asyncio.Lock()

    async def write(self, line: bytes) -> None:
        """Raises OSError if the other end has gone."""
        async with self._turn:
            await in_background(lambda: self._write(memoryview(line + b"\n")))

    def _write(self, data: memoryview) -> None:
        while data:
            data = data[os.write(self._descriptor, data) :]
