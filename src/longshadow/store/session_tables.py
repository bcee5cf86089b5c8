"""One session's log and shadow tables, inside one transaction."""

from binascii import crc32
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec import msgpack

from longshadow.core.model.errors import StoreError
from longshadow.core.shadow import facts
from longshadow.core.shadow.index import Seen, Sighting
from longshadow.store import locks
from longshadow.store.database import Connection, Database

RETENTION = "retention"
"""The entry of a session that a hook or a proxy began: the days for which its policy then kept sessions."""

_Entry = TypeVar("_Entry")

_BEGIN = (
    "INSERT INTO sessions (tenant, id, created, updated, length, pruned, head, seal) "
    "VALUES (?1, ?2, ?3, ?3, 0, 0, x'', ?4) RETURNING number"
)
_FINISH = (
    "UPDATE sessions SET updated = CASE WHEN updated > ?1 THEN updated ELSE ?1 END, length = ?2, head = ?3, seal = ?4 "
    "WHERE number = ?5"
)
_SIGHTINGS = (
    "SELECT s.key, s.role, s.source, s.passage, s.last_source, s.last_passage "
    "FROM json_each(?) AS wanted CROSS JOIN sightings AS s ON s.session = ? AND s.key = wanted.value"
)
# One statement for them all, from a JSON object whose values hold the passage above the role's byte.
_ADD_SIGHTINGS = (
    "INSERT INTO sightings (session, key, role, source, passage, last_source, last_passage) "
    "SELECT ?1, CAST(key AS INTEGER), value & 255, ?2, value >> 8, ?2, value >> 8 FROM json_each(?3) WHERE TRUE "
    "ON CONFLICT (session, key, role) DO UPDATE SET last_source = ?2, last_passage = excluded.last_passage"
)
_PUT = (
    "INSERT INTO entries (session, name, time, value, checksum) VALUES (?1, ?2, ?3, ?4, ?5) "
    "ON CONFLICT (session, name) DO UPDATE SET time = ?3, value = ?4, checksum = ?5"
)
_PUT_SHARED = (
    "INSERT INTO shared (tenant, name, value) VALUES (?1, ?2, ?3) ON CONFLICT (tenant, name) DO UPDATE SET value = ?3"
)
_LINK = "INSERT OR IGNORE INTO edges (tenant, parent, child, time) VALUES (?, ?, ?, ?)"
_APPEND = "INSERT INTO events (session, seq, time, kind, digest, hash, body) VALUES (?, ?, ?, ?, ?, ?, ?)"


def checksum_of(name: str, value: object) -> int:
    """SQLite has none of its own, and one flipped bit could lift a constraint. It is no defence against a person."""
    return crc32(value, crc32(name.encode())) if isinstance(value, bytes) else -1


class SessionTables:
    def __init__(self, database: Database, connection: Connection, tenant: str, id: str, now: float) -> None:
        self.connection, self._chain, self._now = connection, database.chain, now
        self.tenant, self.id, self._path = tenant, id, database.path
        row = self._row()
        if row is None:
            seal = self._chain.seal(tenant, id, 0, 0, b"")
            [(number,)] = connection.execute(_BEGIN, (tenant, id, now, seal))
            row = (number, 0, 0, b"", seal)
        self.number, self.length, self._pruned, self._head, self._seal = row
        self._opened_at = (self.length, self._head)

    def _row(self) -> Any:
        query = "SELECT number, length, pruned, head, seal FROM sessions WHERE tenant = ? AND id = ?"
        return self.connection.execute(query, (self.tenant, self.id)).fetchone()

    def get(self, name: str) -> bytes | None:
        query = "SELECT value, checksum FROM entries WHERE session = ? AND name = ?"
        return self._checked(name, *self.connection.execute(query, (self.number, name)).fetchone() or (None, None))

    def _checked(self, name: str, value: bytes | None, checksum: int | None) -> bytes | None:
        is_lost = value is None and name == "state" and self._opened_at[0]
        if is_lost or (checksum is not None and checksum != checksum_of(name, value)):
            raise StoreError(
                f"cannot use the store at {self._path}: this session's memory is damaged. "
                "Restore the store from a backup, or start a new session"
            )
        return value

    def put(self, name: str, value: bytes) -> None:
        self.connection.execute(_PUT, (self.number, name, self._now, value, checksum_of(name, value)))

    def drop(self, name: str) -> None:
        self.connection.execute("DELETE FROM entries WHERE session = ? AND name = ?", (self.number, name))

    def get_shared(self, name: str) -> bytes | None:
        return get_shared(self.connection, self.tenant, name)

    def get_each_shared(self, names: Sequence[str]) -> list[bytes | None]:
        """In one round trip."""
        query = f"SELECT name, value FROM shared WHERE tenant = ? AND name IN ({', '.join('?' * len(names))})"
        return list(map(dict(self.connection.execute(query, (self.tenant, *names)).fetchall()).get, names))

    def hold_shared(self) -> None:
        locks.memory(self.connection, self.tenant)

    def put_shared(self, name: str, value: bytes) -> None:
        put_shared(self.connection, self.tenant, name, value)

    def link(self, parent: str, child: str) -> None:
        self.connection.execute(_LINK, (self.tenant, parent, child, self._now))

    def sightings(self, keys: Collection[int]) -> list[Sighting]:
        if not keys:
            return []
        # Keys differ from store to store, so an order by key would make findings differ too.
        return sorted(self._sighted(keys), key=lambda seen: seen[2:])

    def _sighted(self, keys: Collection[int]) -> Iterable[Sighting]:
        return map(Sighting._make, self.connection.execute(_SIGHTINGS, (str(list(keys)), self.number)))

    def add_sightings(self, source: int, seen: Iterable[Seen]) -> None:
        if members := ",".join([f'"{key}":{at << 8 | role}' for key, role, at in seen]):
            self.connection.execute(_ADD_SIGHTINGS, (self.number, source, f"{{{members}}}"))

    def log(self, fact: facts.Fact) -> None:
        self.append(type(fact).__name__.lower(), facts.encoded(fact))

    def append(self, kind: str, body: bytes) -> None:
        digest = self._chain.digest(body)
        self.length += 1
        self._head = self._chain.link(self._head, self.length, self._now, kind, digest)
        row = (self.number, self.length, self._now, kind, digest, self._head, body)
        self.connection.execute(_APPEND, row)

    def finish(self) -> None:
        length, head = self._opened_at
        if self.length == length:
            return
        # A broken seal stays broken, or the next event would hide that the log was cut.
        intact = self._seal == self._chain.seal(self.tenant, self.id, length, self._pruned, head)
        seal = self._chain.seal(self.tenant, self.id, self.length, self._pruned, self._head) if intact else b""
        self.connection.execute(_FINISH, (self._now, self.length, self._head, seal, self.number))


def get_entry(connection: Connection, session: int, name: str) -> bytes | None:
    """To show it, outside a check. Whatever is judged by must come through `SessionTables.get`, which checks it."""
    row = connection.execute("SELECT value FROM entries WHERE session = ? AND name = ?", (session, name)).fetchone()
    return row[0] if row else None


def entry_of_each(connection: Connection, tenant: str, name: str, most: int) -> list[tuple[str, bytes]]:
    """With its session's id, for the latest sessions that have it whole, oldest first."""
    query = (
        "SELECT id, value, checksum FROM sessions JOIN entries ON session = number AND name = ? "
        "WHERE tenant = ? ORDER BY updated DESC LIMIT ?"
    )
    found = connection.execute(query, (name, tenant, most)).fetchall()
    return [(id, value) for id, value, checksum in reversed(found) if checksum == checksum_of(name, value)]


def get_shared(connection: Connection, tenant: str, name: str) -> bytes | None:
    row = connection.execute("SELECT value FROM shared WHERE tenant = ? AND name = ?", (tenant, name)).fetchone()
    return row[0] if row else None


def all_shared(connection: Connection, tenant: str | None, kind: str, type: type[_Entry]) -> Iterator[_Entry]:
    """The entries of one kind, decoded. None stands for every tenant."""
    whose, values = ("TRUE", ()) if tenant is None else ("tenant = ?", (tenant,))
    query = f"SELECT value FROM shared WHERE {whose} AND {named(kind)} ORDER BY tenant, name"
    return (msgpack.decode(value, type=type) for (value,) in connection.execute(query, values))


def drop_shared(connection: Connection, tenant: str, name: str) -> None:
    connection.execute("DELETE FROM shared WHERE tenant = ? AND name = ?", (tenant, name))


def drop_shared_starting(connection: Connection, tenant: str, start: str) -> None:
    """`start` is never anyone's text."""
    connection.execute("DELETE FROM shared WHERE tenant = ? AND name LIKE ?", (tenant, f"{start}%"))


def put_shared(connection: Connection, tenant: str, name: str, value: bytes) -> None:
    locks.memory(connection, tenant)
    connection.execute(_PUT_SHARED, (tenant, name, value))


def named(kind: str) -> str:
    """SQL for the entries of one kind, as a range that the index can serve. `kind` is never anyone's text."""
    return f"name >= '{kind}:' AND name < '{kind};'"
