"""The thread that verifies deferred messages, with a bounded backlog."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from longshadow.core.model.limits import MIB

_BACKLOG_BYTES = 64 * MIB
_BYTES_PER_JOB = 64 * 1024
"""Counted for each job beside its size, so that the backlog is also at most about a thousand small messages."""


class Background:
    """Its work is finished at `close`, and before the interpreter exits."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._pid, self._lock, self._backlog = os.getpid(), threading.Lock(), 0
        self._executor = ThreadPoolExecutor(1, "longshadow-deferred")

    def has_room(self, size: int) -> bool:
        if self._pid != os.getpid():
            self._reset()
        return self._backlog + size + _BYTES_PER_JOB <= _BACKLOG_BYTES

    def run(self, job: Callable[[], None], size: int) -> None:
        def counted() -> None:
            try:
                job()
            finally:
                self._count(-size - _BYTES_PER_JOB)

        self._count(size + _BYTES_PER_JOB)
        try:
            self._executor.submit(counted)
        except RuntimeError:  # shutting down, or out of threads
            counted()

    def _count(self, size: int) -> None:
        with self._lock:
            self._backlog += size

    def close(self) -> None:
        self._executor.shutdown()
