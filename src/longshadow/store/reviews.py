"""What the background lane keeps: each part's place in a session's log with its memory, and each agent's habits."""

from longshadow.store import rows
from longshadow.store.database import Connection


def place(connection: Connection, session: int, part: str) -> tuple[int, bytes | None]:
    """The last event that the part has read, and what it remembers."""
    query = "SELECT through, body FROM reviews WHERE session = ? AND part = ?"
    return connection.execute(query, (session, part)).fetchone() or (0, None)


def keep_place(connection: Connection, session: int, part: str, through: int, memory: bytes) -> None:
    rows.upsert(connection, "reviews", {"session": session, "part": part}, through=through, body=memory)


def swap_memory(connection: Connection, session: int, part: str, old: bytes | None, new: bytes) -> None:
    """Only if it is still the `old`."""
    query = "UPDATE reviews SET body = ? WHERE session = ? AND part = ? AND body = ?"
    connection.execute(query, (new, session, part, old))


def unread(connection: Connection, part: str, since: float) -> list[tuple[str, str]]:
    """The id and tenant of each session, in use since then, that has events which this part has not read."""
    query = (
        "SELECT id, tenant FROM sessions LEFT JOIN reviews ON session = number AND part = ? "
        "WHERE updated >= ? AND length > coalesce(through, 0) ORDER BY updated"
    )
    return connection.execute(query, (part, since)).fetchall()


def other_habits(connection: Connection, tenant: str, agent: str, session: str, most: int) -> list[bytes]:
    """Those of the agent's latest sessions, but for this one."""
    query = (
        "SELECT body FROM habits JOIN sessions ON number = session "
        "WHERE habits.tenant = ? AND agent = ? AND id != ? ORDER BY session DESC LIMIT ?"
    )
    return rows.column(connection, query, tenant, agent, session, most)


def put_habits(connection: Connection, session: int, tenant: str, agent: str, habits: bytes) -> None:
    rows.upsert(connection, "habits", {"session": session}, tenant=tenant, agent=agent, body=habits)


def drop_habits(connection: Connection, session: int) -> None:
    connection.execute("DELETE FROM habits WHERE session = ?", (session,))
