"""What an operator does with a whole store: list and read sessions, verify the chain, apply retention, erase."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from longshadow.core.model.errors import StoreError
from longshadow.core.shadow.facts import AnyFact, Said
from longshadow.store import locks, requests, rows
from longshadow.store.database import Connection, Database
from longshadow.store.migrations import SESSION_TABLES, TENANT_TABLES
from longshadow.store.notes import erasure
from longshadow.store.notes.tables import NoteTables
from longshadow.store.session_tables import checksum_of, named


class StoredSession(Struct, frozen=True):
    number: int
    tenant: str
    id: str
    created: float
    updated: float
    length: int
    pruned: int
    """Retention has removed the bodies of this many events, from the start."""
    head: bytes
    seal: bytes


class Logged(Struct, frozen=True):
    seq: int
    time: float
    fact: AnyFact


class Pruned(Struct):
    sessions: int = 0
    events: int = 0


def sessions(database: Database, tenant: str | None = None, id: str | None = None) -> list[StoredSession]:
    """The most recently used first."""
    given = {name: value for name, value in (("tenant", tenant), ("id", id)) if value is not None}
    where = " AND ".join(f"{name} = ?" for name in given) or "TRUE"
    with database.transaction(write=False) as connection:
        return rows.select(
            connection, StoredSession, f"sessions WHERE {where} ORDER BY updated DESC, number", *given.values()
        )


def log_of(database: Database, session: StoredSession, after: int = 0, kinds: Sequence[str] = ()) -> Iterator[Logged]:
    """The events that retention has left, in order; with `kinds`, only those."""
    decoder = msgspec.msgpack.Decoder(AnyFact)
    of_kinds = f"AND kind IN ({', '.join('?' * len(kinds))})" if kinds else ""
    where = f"session = ? AND seq > ? AND body IS NOT NULL {of_kinds}"
    query = f"SELECT seq, time, body FROM events WHERE {where} ORDER BY seq LIMIT 500"
    while True:
        with database.transaction(write=False) as connection:
            page = connection.execute(query, (session.number, after, *kinds)).fetchall()
        if not page:
            return
        for after, time, body in page:
            try:
                fact = decoder.decode(body)
            except (ValueError, TypeError, msgspec.DecodeError):
                raise StoreError(f"event {after} of session {session.id!r} is damaged in {database.path}") from None
            yield Logged(after, time, fact)


def said_after(database: Database, session: StoredSession, after: int) -> list[Said]:
    """The messages from there to the length that the session had when it was listed."""
    query = "SELECT body FROM events WHERE session = ? AND seq > ? AND seq <= ? AND kind = 'said' AND body IS NOT NULL"
    with database.transaction(write=False) as connection:
        bodies = rows.column(connection, query, session.number, after, session.length)
    return [msgspec.msgpack.decode(body, type=Said) for body in bodies]


def verify(database: Database, session: StoredSession) -> str | None:
    """What is wrong with a session's log or shadow memory, if anything."""
    chain = database.chain
    with database.transaction(write=False) as connection:
        current = sessions(database, session.tenant, session.id)  # it may have grown since it was listed
        if not current:
            return None
        session, head, expected = current[0], b"", 1
        for seq, time, kind, digest, hash, body in _chain_of(connection, session.number):
            if seq != expected:
                return f"event {expected} is missing"
            if body is None and seq > session.pruned:
                return f"event {seq} was emptied"
            body_holds = body is None or (isinstance(body, bytes) and chain.digest(body) == digest)
            if not body_holds or not isinstance(time, float) or chain.link(head, seq, time, kind, digest) != hash:
                return f"event {seq} was altered"
            head, expected = hash, expected + 1
        if (expected - 1, head) != (session.length, session.head) or not _is_sealed(database, session):
            return f"the log was cut or relabelled; it now ends at event {expected - 1}"
        return None if _memory_holds(connection, session) else "its shadow memory is damaged"


def _memory_holds(connection: Connection, session: StoredSession) -> bool:
    query = "SELECT name, value, checksum FROM entries WHERE session = ? AND name > ? ORDER BY name LIMIT 500"
    after, has_state = "", False
    while page := connection.execute(query, (session.number, after)).fetchall():
        for after, value, checksum in page:
            if not isinstance(after, str) or checksum != checksum_of(after, value):
                return False
            has_state = has_state or after == "state"
    return has_state or not session.length


def file_fault(database: Database) -> str | None:
    """The first thing that SQLite finds wrong with its own pages and indexes, if anything."""
    if database.is_shared:
        return None
    with database.transaction(write=False) as connection:
        (found,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    return None if found == "ok" else str(found).splitlines()[-1]


def _chain_of(connection: Connection, session: int) -> Iterator[Any]:
    """A page at a time, since PostgreSQL hands over the whole of a result at once."""
    query = "SELECT seq, time, kind, digest, hash, body FROM events WHERE session = ? {} ORDER BY seq LIMIT 500"
    page = connection.execute(query.format(""), (session,)).fetchall()
    while page:
        yield from page
        page = connection.execute(query.format("AND seq > ?"), (session, page[-1][0])).fetchall()


def _is_sealed(database: Database, session: StoredSession) -> bool:
    return session.seal == database.chain.seal(session.tenant, session.id, session.length, session.pruned, session.head)


def has_anything(database: Database, tenant: str, id: str | None) -> bool:
    """Whether `erase` has work to do. Notes outlast their sessions, as do a tenant's spans, assessments and tokens."""
    with database.transaction(write=False) as connection:
        if id is None:
            tables = ("sessions", *TENANT_TABLES)
            return any(rows.exists(connection, f"{table} WHERE tenant = ?", tenant) for table in tables)
        return bool(sessions(database, tenant, id)) or NoteTables(database, connection, tenant, 0.0).has_any_from(id)


def _erase(connection: Connection, session: StoredSession) -> None:
    for table in SESSION_TABLES:
        connection.execute(f"DELETE FROM {table} WHERE session = ?", (session.number,))
    erasure.unlink_session(connection, session.tenant, session.id)
    connection.execute("DELETE FROM sessions WHERE number = ?", (session.number,))


def erase(database: Database, tenant: str, id: str | None = None) -> Pruned:
    """Remove one session, or all that a tenant has."""
    with database.transaction() as connection:
        connection.take_time()
        connection.must_last()
        locks.tally(connection)
        if id is None:
            locks.tenant(connection, tenant)
        else:
            locks.session(connection, tenant, id)
        found = sessions(database, tenant, id)
        for session in found:
            _erase(connection, session)
        erasure.erase_written(database, connection, tenant, id)
        for table in TENANT_TABLES if id is None else ():
            connection.execute(f"DELETE FROM {table} WHERE tenant = ?", (tenant,))
    database.compact()
    return Pruned(len(found), sum(session.length - session.pruned for session in found))


def apply_retention(database: Database, before: float, by_tenant: Mapping[str, float] | None = None) -> Pruned:
    """To the whole store, notes included. `by_tenant` has the times of those with a period of their own."""
    own = by_tenant or {}
    erasure.apply_retention(database, lambda tenant: own.get(tenant, before))
    each = [prune_session(database, listed, own.get(listed.tenant, before)) for listed in reversed(sessions(database))]
    database.compact()
    return Pruned(sum(pruned.sessions for pruned in each), sum(pruned.events for pruned in each))


def prune_session(database: Database, listed: StoredSession, before: float) -> Pruned:
    """Erase it if idle since `before`. Otherwise it loses its older events' bodies, but keeps its shadow memory."""
    if listed.created >= before:
        return Pruned()
    with database.transaction() as connection:
        connection.take_time()
        if listed.updated < before:
            locks.tally(connection)
        locks.session(connection, listed.tenant, listed.id)
        for session in sessions(database, listed.tenant, listed.id):
            if session.updated < before:
                _erase(connection, session)
                return Pruned(1, session.length - session.pruned)
            requests.drop_expired(connection, session.number, before)
            return Pruned(0, _empty_old_events(database, connection, session, before))
    return Pruned()


def _empty_old_events(database: Database, connection: Connection, session: StoredSession, before: float) -> int:
    query = "SELECT min(seq) FROM events WHERE session = ? AND seq > ? AND time >= ?"
    first_kept = rows.value(connection, query, session.number, session.pruned, before)
    if first_kept is None or first_kept - 1 == session.pruned:
        return 0
    through = int(first_kept) - 1
    intact = _is_sealed(database, session)
    seal = database.chain.seal(session.tenant, session.id, session.length, through, session.head) if intact else b""
    connection.execute("UPDATE events SET body = NULL WHERE session = ? AND seq <= ?", (session.number, through))
    # These hold words or arguments. What an old message granted lapses with it; what it ruled out is kept elsewhere.
    wordy = f"({named('call')}) OR ({named('message')}) OR name = 'proposal'"
    connection.execute(f"DELETE FROM entries WHERE session = ? AND ({wordy}) AND time < ?", (session.number, before))
    connection.execute("UPDATE sessions SET pruned = ?, seal = ? WHERE number = ?", (through, seal, session.number))
    return through - session.pruned


def calls_since(database: Database, session: StoredSession, since: float) -> Iterator[Logged]:
    query = "SELECT min(seq) FROM events WHERE session = ? AND time >= ?"
    with database.transaction(write=False) as connection:
        first = rows.value(connection, query, session.number, since)
    entries = log_of(database, session, first - 1, ("called",)) if first else ()
    return (entry for entry in entries if entry.time >= since)
