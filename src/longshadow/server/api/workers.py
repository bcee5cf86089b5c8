"""Where a request uses the store: on a worker thread, or on the event loop with the others that came with it."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import copy_context
from typing import Any, Generic, TypeVar

from longshadow.runtime.lookups import MAY_WAIT, LookupNeeded
from longshadow.store.database import Database
from longshadow.store.sqlite import SqliteDatabase

Reply = TypeVar("Reply")
_THREADS = 40
_LARGEST_GROUP = 16
_PATIENCE_SECONDS, _REST_SECONDS = 0.05, 0.5


class _Quick(Generic[Reply]):
    def __init__(self, work: Callable[[], Reply]) -> None:
        self._work, self._context = work, copy_context()
        self.replies: list[Reply] = []
        """Empty if it has to begin again on a thread."""
        self.error: BaseException | None = None
        self.is_over = asyncio.Event()

    def attempt(self) -> None:
        try:
            self._context.run(MAY_WAIT.set, False)
            self.replies.append(self._context.run(self._work))
        except LookupNeeded:
            pass
        except Exception as error:
            self.error = error


class Workers:
    """SQLite serves one request at a time, and passing the interpreter's lock to and fro at each statement costs half
    as much as a check. So quick work runs on the loop, but only while the store is free: nothing there may wait long.

    What arrives in one turn of the loop is done back to back and shares a commit. None of it is answered before that.
    """

    def __init__(self, database: Database) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, "api")
        self._sqlite = database if isinstance(database, SqliteDatabase) else None
        self._busy_until = 0.0
        self._waiting: list[_Quick[Any]] = []

    async def run(self, work: Callable[[], Reply], *, is_quick: bool) -> Reply:
        loop = asyncio.get_running_loop()
        if is_quick and self._sqlite:
            if not self._waiting:
                loop.call_soon(self._take_turn, self._sqlite)
            self._waiting.append(quick := _Quick(work))
            await quick.is_over.wait()
            if quick.error:
                raise quick.error
            if quick.replies:
                return quick.replies[0]
        return await loop.run_in_executor(self._threads, copy_context().run, work)

    def _take_turn(self, database: SqliteDatabase) -> None:
        group, self._waiting = self._waiting[:_LARGEST_GROUP], self._waiting[_LARGEST_GROUP:]
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._take_turn, database)
        try:
            if time.monotonic() >= self._busy_until:
                self._attempt(group, database)
        except BaseException as error:  # nothing was kept, or not for certain, so each request raises it
            for quick in group:
                quick.error = error
        for quick in group:
            quick.is_over.set()

    def _attempt(self, group: list[_Quick[Any]], database: SqliteDatabase) -> None:
        with database.reserved(_PATIENCE_SECONDS) as is_free:
            if not is_free:
                self._busy_until = time.monotonic() + _REST_SECONDS
                return
            with database.one_commit() if len(group) > 1 else nullcontext():
                for quick in group:
                    quick.attempt()

    def close(self) -> None:
        self._threads.shutdown()
