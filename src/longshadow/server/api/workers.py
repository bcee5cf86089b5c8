"""Where a request uses the store: on a worker thread, or at once on the event loop."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import TypeVar

from longshadow.runtime.lookups import MAY_WAIT, LookupNeeded
from longshadow.store.database import Database
from longshadow.store.sqlite import SqliteDatabase

Reply = TypeVar("Reply")
_THREADS = 40
_PATIENCE_SECONDS, _REST_SECONDS = 0.05, 0.5


class Workers:
    """SQLite serves one request at a time, and passing the interpreter's lock to and fro at each statement costs half
    as much as a check. So quick work runs on the loop, but only while the store is free: nothing there may wait long.
    """

    def __init__(self, database: Database) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, "api")
        self._sqlite = database if isinstance(database, SqliteDatabase) else None
        self._busy_until = 0.0

    async def run(self, work: Callable[[], Reply], *, is_quick: bool) -> Reply:
        if is_quick and self._sqlite and time.monotonic() >= self._busy_until:
            with self._sqlite.reserved(_PATIENCE_SECONDS) as is_free:
                if is_free:
                    with suppress(LookupNeeded):
                        return copy_context().run(_without_waiting, work)
                else:
                    self._busy_until = time.monotonic() + _REST_SECONDS
        return await asyncio.get_running_loop().run_in_executor(self._threads, copy_context().run, work)

    def close(self) -> None:
        self._threads.shutdown()


def _without_waiting(work: Callable[[], Reply]) -> Reply:
    MAY_WAIT.set(False)
    return work()
