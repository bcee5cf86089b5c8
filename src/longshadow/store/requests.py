"""The calls that wait for a person, across all sessions."""

import sqlite3

from msgspec import msgpack

from longshadow.model.approvals import Request


def waiting(connection: sqlite3.Connection, now: float, id: str | None = None) -> list[Request]:
    """The oldest first."""
    query = "SELECT body FROM requests WHERE expires >= ?1 AND (?2 IS NULL OR id = ?2) ORDER BY expires"
    return [msgpack.decode(body, type=Request) for (body,) in connection.execute(query, (now, id))]


def put(connection: sqlite3.Connection, session: int, request: Request) -> None:
    connection.execute("DELETE FROM requests WHERE id = ? OR expires < ?", (request.id, request.created))
    connection.execute(
        "INSERT INTO requests VALUES (?, ?, ?, ?)", (request.id, session, request.expires, msgpack.encode(request))
    )


def drop(connection: sqlite3.Connection, id: str) -> None:
    connection.execute("DELETE FROM requests WHERE id = ?", (id,))
