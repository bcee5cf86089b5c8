"""The calls that wait for a person, across all sessions. Each is changed only under its session's lock."""

from msgspec import ValidationError, convert, msgpack
from msgspec.structs import replace

from longshadow.core.model.approvals import Request
from longshadow.store.database import Connection
from longshadow.store.rows import column

_PUT = (
    "INSERT INTO requests (id, session, expires, body) VALUES (?1, ?2, ?3, ?4) "
    "ON CONFLICT (id) DO UPDATE SET session = ?2, expires = ?3, body = ?4"
)


def decoded(body: bytes) -> Request:
    try:
        return msgpack.decode(body, type=Request)
    except ValidationError:  # format 1 stored the None that a caller gave for a folder
        fields = msgpack.decode(body, type=dict)
        return convert({**fields, "cwd": fields.get("cwd") or ""}, Request)


def waiting(connection: Connection, now: float, id: str | None = None) -> list[Request]:
    return [request for _, request in numbered(connection, now, id)]


def numbered(connection: Connection, now: float, id: str | None = None) -> list[tuple[int, Request]]:
    """With their sessions' numbers. The oldest first."""
    query = "SELECT session, body FROM requests WHERE expires >= ?"
    if id is None:
        rows = connection.execute(f"{query} ORDER BY expires, session", (now,))
    else:
        rows = connection.execute(f"{query} AND id = ?", (now, id))
    return [(session, decoded(body)) for session, body in rows]


def ids_in(connection: Connection, session: int, now: float) -> set[str]:
    return set(column(connection, "SELECT id FROM requests WHERE session = ? AND expires >= ?", session, now))


def put(connection: Connection, session: int, request: Request) -> None:
    stored = replace(request, covers={}, caveats=())  # these are worked out whenever it is read
    drop_expired(connection, session, request.created)
    connection.execute(_PUT, (request.id, session, request.expires, msgpack.encode(stored)))


def drop(connection: Connection, id: str) -> None:
    connection.execute("DELETE FROM requests WHERE id = ?", (id,))


def drop_expired(connection: Connection, session: int, before: float) -> None:
    connection.execute("DELETE FROM requests WHERE session = ? AND expires < ?", (session, before))
