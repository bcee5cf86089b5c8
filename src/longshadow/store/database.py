"""What a store is, whichever engine holds it."""

import os
import re
import threading
from abc import ABC, abstractmethod
from binascii import crc32
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, Protocol

from longshadow.store import witness
from longshadow.store.chain import Chain
from longshadow.store.files import state_folder
from longshadow.store.migrations import MIGRATIONS

MEMORY = ":memory:"
KEY_BYTES = 32
KEY_VARIABLE, KEY_FILE_VARIABLE = "LONGSHADOW_STORE_KEY", "LONGSHADOW_STORE_KEY_FILE"


class Schema(NamedTuple):
    application_id: int
    migrations: tuple[tuple[str, ...], ...]
    keyed: bool = True
    """Whether it has a key, for which its first migration makes a `meta` table."""
    page_bytes: int = 4096
    """Of a new SQLite file. A commit writes whole pages, so small rows are best kept in small ones."""


GUARD = Schema(0x4C534844, MIGRATIONS)


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...

    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    """One transaction. Statements take `?` or `?1` placeholders, and are SQL that both engines accept.

    Read their rows before it ends. A statement's error may show as late as the commit, and undoes the whole.
    """

    is_shared: bool

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Rows: ...

    def executemany(self, sql: str, parameters: Iterable[Sequence[Any]], /) -> Rows: ...

    def lock(self, name: str) -> None:
        """Wait until no other transaction holds this name, and hold it until this one ends."""

    def lock_part(self, whole: str, part: str) -> None:
        """Hold `part` from the next statement on, and keep out whoever would `lock` the whole."""

    def take_time(self) -> None:
        """Lift the time limits on this transaction's statements, for upkeep of a large store."""

    def must_last(self) -> None:
        """Have this transaction, and so all before it, on the disk before it returns."""


class Clock(Protocol):
    def now(self) -> float:
        """For whatever decides if something has expired. Raises StoreError."""

    def tick(self) -> None:
        """Keep the latest time up to date."""


class _OfThread(threading.local):
    afterwards: list[Callable[[], None]] | None = None
    """Set while the thread is in a transaction."""


class Database(ABC):
    path: str
    """Where it is, fit to show: never with a password."""
    secret: bytes
    chain: Chain
    clock: Clock
    is_shared = False
    """Whether it is PostgreSQL, where transactions run side by side."""

    def __init__(self, location: str) -> None:
        self.location = location
        """What opens it again. It may hold a password."""
        self._keeps_time = False
        self._of_thread = _OfThread()

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[Connection]:
        """All or nothing. One begun inside another in the same thread is part of the outer one. Raises StoreError."""
        if write and self._keeps_time:
            self.clock.tick()
        with self.bare_transaction(write=write) as connection:
            yield connection

    @contextmanager
    def bare_transaction(self, *, write: bool) -> Iterator[Connection]:
        """One that does not look at the clock first."""
        thread, is_outermost = self._of_thread, not self.is_in_transaction()
        afterwards: list[Callable[[], None]] = []
        if is_outermost:
            thread.afterwards = afterwards
        try:
            with self.native_transaction(write=write) as connection:
                yield connection
        finally:
            if is_outermost:
                thread.afterwards = None
        for work in afterwards:
            work()

    def is_in_transaction(self) -> bool:
        return self._of_thread.afterwards is not None

    def after_commit(self, work: Callable[[], None]) -> None:
        """Do this when the thread's transaction has committed and holds nothing. A rollback drops it."""
        assert self._of_thread.afterwards is not None
        self._of_thread.afterwards.append(work)

    def reserved(self, seconds: float) -> AbstractContextManager[bool]:
        """Whether a write could begin now, without waiting for other writers."""
        return nullcontext(True)

    @abstractmethod
    def native_transaction(self, *, write: bool) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def compact(self) -> None:
        """Leave as little trace of deleted rows as the engine allows."""

    @abstractmethod
    def close(self) -> None: ...


def is_url(location: str) -> bool:
    """Also one that was mangled into a path, which must not become a folder named after its password."""
    return "://" in location or location.startswith(("postgresql:", "postgres:"))


def shared_key_file() -> str:
    """Where a PostgreSQL store's key is, unless the environment holds the key itself."""
    named = os.environ.get(KEY_FILE_VARIABLE)
    return os.path.realpath(os.path.expanduser(named) if named else os.path.join(state_folder(), "postgres.key"))


def shared_witness(url: str) -> str:
    """Where this machine keeps a PostgreSQL store's count of commits. A change of password must not move it."""
    place = re.sub(r"//[^/]*@|password=[^&]*", "", url).encode(errors="replace")
    return os.path.realpath(os.path.join(state_folder(), f"postgres-{crc32(place):08x}{witness.SUFFIX}"))


def files_of(location: str) -> list[str]:
    """The files on this machine that belong to a store, which an agent must leave alone."""
    if is_url(location):
        keys = os.path.realpath(os.path.join(state_folder(), "keys.json"))
        return [shared_key_file(), shared_witness(location), keys]
    if location == MEMORY:
        return []
    path = os.path.realpath(os.path.expanduser(location))
    ends = ("", "-wal", "-shm", ".key", witness.SUFFIX)
    return [*(path + end for end in ends), os.path.join(os.path.dirname(path), "keys.json")]
