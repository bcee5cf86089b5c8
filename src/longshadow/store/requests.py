"""The calls that wait for a person, across all sessions. Each is changed only under its session's lock."""

from msgspec import ValidationError, convert, msgpack

from longshadow.core.model.approvals import Request
from longshadow.store.database import Connection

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
    """The oldest first."""
    if id is None:
        rows = connection.execute("SELECT body FROM requests WHERE expires >= ? ORDER BY expires, session", (now,))
    else:
        rows = connection.execute("SELECT body FROM requests WHERE expires >= ? AND id = ?", (now, id))
    return [decoded(body) for (body,) in rows]


def put(connection: Connection, session: int, request: Request) -> None:
    drop_expired(connection, session, request.created)
    connection.execute(_PUT, (request.id, session, request.expires, msgpack.encode(request)))


def drop(connection: Connection, id: str) -> None:
    connection.execute("DELETE FROM requests WHERE id = ?", (id,))


def drop_expired(connection: Connection, session: int, before: float) -> None:
    connection.execute("DELETE FROM requests WHERE session = ? AND expires < ?", (session, before))
