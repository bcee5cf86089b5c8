"""Encoding a value that other threads may be changing."""

import time
from collections.abc import Callable
from typing import Any, Protocol

from longshadow.link.encoding import Body, encode
from longshadow.link.errors import SnapshotError

_FIRST_PAUSE = 0.0001
_LONGEST_PAUSE = 0.01


class Lock(Protocol):
    def acquire(self, blocking: bool = ..., timeout: float = ...) -> bool: ...

    def release(self) -> None: ...


def snapshot(value: Any, lock: Lock | None, version: Callable[[], int] | None, timeout: float) -> Body:
    if lock is None:
        return encode(value) if version is None else _between_changes(value, version, timeout)
    if version is not None:
        raise TypeError("give a lock or a version counter, not both")
    if not lock.acquire(True, timeout):
        raise SnapshotError(f"the payload's lock was not free within {timeout:g} s; does this thread hold it already?")
    try:
        return encode(value)
    finally:
        lock.release()


def _between_changes(value: Any, version: Callable[[], int], timeout: float) -> Body:
    """The reader's half of a sequence lock. A counter raised once per change could not show a change under way."""
    deadline, pause, attempts = time.monotonic() + timeout, _FIRST_PAUSE, 0
    while True:
        attempts += 1
        before = version()
        if before % 2 == 0:
            try:
                body = encode(value)
            except Exception:
                if version() == before:
                    raise
            else:
                if version() == before:
                    return body
        if time.monotonic() >= deadline:
            raise SnapshotError(
                f"the payload was being changed in each of {attempts} attempts over {timeout:g} s. Its version "
                "must rise by one before each change and by one after it, so that it is even at rest"
            )
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
