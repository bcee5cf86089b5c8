"""A store for one replayed session. It keeps shadow memory, on scratch shelves, and no log."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from longshadow.core.model.errors import StoreError
from longshadow.core.shadow import facts
from longshadow.core.shadow.index import Seen, Sighting
from longshadow.store.database import KEY_BYTES, MEMORY, Connection, Database
from longshadow.store.scratch import Scratch, Shelf
from longshadow.store.session_tables import SessionTables

_ROOM = 16 * 1024 * 1024
_ITEM_BYTES = 200
"""About what Python needs for an entry or a sighting, besides the value."""
_Sighted = tuple[tuple[int, int, int, int, int], ...]
"""For each role of a key: the role, and the first and the last source and passage."""


class Unlogged(Database):
    def __init__(self) -> None:
        super().__init__(MEMORY)
        self.path, self.secret, self.scratch = MEMORY, os.urandom(KEY_BYTES), Scratch(_ROOM)
        self.entries, self.sightings = Shelf[str, bytes](self.scratch), Shelf[int, _Sighted](self.scratch)
        self.length = 0

    @contextmanager
    def native_transaction(self, *, write: bool) -> Iterator[Connection]:
        yield _NO_SQL

    def compact(self) -> None:
        pass

    def close(self) -> None:
        self.scratch.close()


class _NoSql:
    is_shared = False

    def execute(self, *statement: Any) -> NoReturn:
        raise StoreError("keeps no log of a replay")

    def must_last(self, *names: str) -> None:
        pass

    executemany = execute
    lock = lock_part = take_time = must_last


_NO_SQL: Connection = _NoSql()


class UnloggedTables(SessionTables):
    """What it changes reaches the shelves only at `finish`."""

    def __init__(self, database: Unlogged, tenant: str, id: str) -> None:
        self.connection, self.tenant, self.id, self.number, self.length = _NO_SQL, tenant, id, 0, database.length
        self._database = database
        self._entries: dict[str, bytes | None] = {}
        self._sightings: dict[int, _Sighted] = {}

    def get(self, name: str) -> bytes | None:
        return self._entries[name] if name in self._entries else self._database.entries.get(name)

    def put(self, name: str, value: bytes) -> None:
        self._entries[name] = value

    def drop(self, name: str) -> None:
        self._entries[name] = None

    def get_shared(self, name: str) -> bytes | None:
        return self.get(f"\0{name}")

    def put_shared(self, name: str, value: bytes) -> None:
        self.put(f"\0{name}", value)

    def link(self, parent: str, child: str) -> None:
        """Only a trace across sessions follows these."""

    def _sighted(self, keys: Collection[int]) -> Iterable[Sighting]:
        changed, stored = self._sightings.get, self._database.sightings.get
        return [Sighting(key, *row) for key in keys for row in changed(key) or stored(key) or ()]

    def add_sightings(self, source: int, seen: Iterable[Seen]) -> None:
        changed, stored = self._sightings, self._database.sightings.get
        for key, role, at in seen:
            first, others = (int(role), source, at), []
            for row in changed.get(key) or stored(key) or ():
                if row[0] == role:
                    first = row[:3]
                else:
                    others.append(row)
            changed[key] = tuple(sorted([*others, (*first, source, at)])) if others else ((*first, source, at),)

    def log(self, fact: facts.Fact) -> None:
        self.length += 1

    def finish(self) -> None:
        database, size = self._database, _ITEM_BYTES * len(self._sightings)
        for name, value in self._entries.items():
            size += 0 if name in database.entries else _ITEM_BYTES + len(value or b"")
            database.entries[name] = value
        for key, rows in self._sightings.items():
            database.sightings[key] = rows
        database.length = self.length
        database.scratch.used(size)
