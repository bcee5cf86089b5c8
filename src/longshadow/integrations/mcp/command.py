"""A server that is a child process."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from longshadow.core.model.errors import LongshadowError
from longshadow.integrations.mcp import wire
from longshadow.integrations.mcp.pipes import LineWriter, in_background, lines
from longshadow.integrations.mcp.stdio import Connection
from longshadow.integrations.mcp.wire import Message

_LAST_WORDS_SECONDS = 1.0
# Its input closes when the proxy dies, even of SIGKILL.
_WATCHDOG = 'read _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"'


class Command:
    def __init__(self, words: Sequence[str]) -> None:
        """Starts it. Raises LongshadowError."""
        try:
            self._process = subprocess.Popen(
                [shutil.which(words[0]) or words[0], *words[1:]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"LONGSHADOW_GUARDED": "1"},
                start_new_session=True,  # so that whatever it starts can be ended with it
            )
        except OSError as error:
            raise LongshadowError(f"cannot start {words[0]}: {error.strerror}") from None
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._writer = LineWriter(self._input.fileno())
        self._exit = in_background(self._process.wait)
        self._watchdog = None
        if sys.platform != "win32":
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "sh", str(self._process.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    async def send(self, message: Message, client: Connection) -> None:
        try:
            await self._writer.write(wire.encode(message))
        except OSError:
            await client.fail(message, "the server has closed its input", may_have_run=False)

    async def run(self, client: Connection) -> str:
        reading = asyncio.create_task(self._read(client))
        try:
            ends: list[asyncio.Future[Any]] = [reading, self._exit]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait([self._exit], timeout=_LAST_WORDS_SECONDS)
            await self._end()  # a child of its own may be holding its output open
            await reading
        finally:
            reading.cancel()
        status = self._exit.result()
        return f"the server exited with status {status}" if status >= 0 else f"the server was ended by signal {-status}"

    async def finish(self) -> None:
        self._input.close()
        await asyncio.Future()  # `run` returns when it has ended

    async def close(self) -> None:
        await self._end()
        if self._watchdog:
            self._watchdog.kill()
            self._watchdog.communicate()

    async def _read(self, client: Connection) -> None:
        async for line in lines(self._output.fileno()):
            await client.deliver(line)

    async def _end(self) -> None:
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(self._process.pid)], capture_output=True)
            await asyncio.wait([self._exit])
            return
        for number, patience in ((signal.SIGTERM, _LAST_WORDS_SECONDS), (signal.SIGKILL, None)):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)
            await asyncio.wait([self._exit], timeout=patience)
