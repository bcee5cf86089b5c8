"""A session's tables where each read is a round trip, and other sessions' transactions run at the same time."""

from collections.abc import Collection, Iterable
from typing import Any

from longshadow.core.shadow.index import Seen, Sighting
from longshadow.store import locks
from longshadow.store.database import Connection, Database
from longshadow.store.session_tables import SessionTables

_OPEN = """SELECT number, length, pruned, head, seal,
    (SELECT value FROM entries WHERE session = number AND name = 'state'),
    (SELECT checksum FROM entries WHERE session = number AND name = 'state')
    FROM sessions WHERE tenant = ? AND id = ?"""
_SIGHTINGS = (
    "SELECT key, role, source, passage, last_source, last_passage FROM sightings WHERE session = ? AND key = ANY(?)"
)
_ADD_SIGHTINGS = """INSERT INTO sightings (session, key, role, source, passage, last_source, last_passage)
    SELECT ?1, key, role, ?2, first, ?2, last FROM unnest(?3, ?4, ?5, ?6) AS seen (key, role, first, last)
    ON CONFLICT (session, key, role) DO UPDATE SET last_source = ?2, last_passage = excluded.last_passage"""
# Every edge is written under the lock of its child, which is a session's source or one of the tenant's carriers.
_LINK = """INSERT INTO edges (tenant, parent, child, time) SELECT ?1, ?2, ?3, ?4
    WHERE NOT EXISTS (SELECT 1 FROM edges WHERE tenant = ?1 AND parent = ?2 AND child = ?3)"""


class PostgresSessionTables(SessionTables):
    """Nobody else changes the session while it is locked, so what has been read once is not asked for again."""

    def __init__(self, database: Database, connection: Connection, tenant: str, id: str, now: float) -> None:
        self._entries: dict[str, bytes | None] = {}
        self._sightings: dict[int, list[Sighting]] = {}
        locks.session(connection, tenant, id)
        super().__init__(database, connection, tenant, id, now)
        self._entries["state"] = self._checked("state", *self._state)

    def _row(self) -> Any:
        row = self.connection.execute(_OPEN, (self.tenant, self.id)).fetchone()
        self._state = row[-2:] if row else (None, None)
        return row and row[:-2]

    def get(self, name: str) -> bytes | None:
        if name not in self._entries:
            self._entries[name] = super().get(name)
        return self._entries[name]

    def put(self, name: str, value: bytes) -> None:
        super().put(name, value)
        self._entries[name] = value

    def drop(self, name: str) -> None:
        super().drop(name)
        self._entries[name] = None

    def link(self, parent: str, child: str) -> None:
        self.connection.execute(_LINK, (self.tenant, parent, child, self._now))

    def _sighted(self, keys: Collection[int]) -> Iterable[Sighting]:
        if unknown := [key for key in keys if key not in self._sightings]:
            rows = self.connection.execute(_SIGHTINGS, (self.number, unknown)).fetchall()
            self._sightings.update((key, []) for key in unknown)
            for seen in sorted(map(Sighting._make, rows)):
                self._sightings[seen.key].append(seen)
        return (seen for key in keys for seen in self._sightings[key])

    def add_sightings(self, source: int, seen: Iterable[Seen]) -> None:
        passages: dict[tuple[int, int], list[int]] = {}
        for key, role, at in seen:
            passages.setdefault((key, int(role)), [at, at])[1] = at
            self._sightings.pop(key, None)
        if passages:
            columns = zip(*((*place, *ends) for place, ends in passages.items()), strict=True)
            self.connection.execute(_ADD_SIGHTINGS, (self.number, source, *map(list, columns)))
