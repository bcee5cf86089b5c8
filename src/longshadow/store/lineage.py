"""What a trace asks across a tenant's sessions: where a value was seen, and what came of each source."""

from collections.abc import Iterator

from longshadow.store import rows
from longshadow.store.database import Connection
from longshadow.store.session_tables import named


def has_node(connection: Connection, tenant: str, node: str) -> bool:
    return rows.exists(connection, "edges WHERE tenant = ?1 AND (parent = ?2 OR child = ?2)", tenant, node)


def children(connection: Connection, tenant: str, node: str) -> list[str]:
    """Oldest first."""
    query = "SELECT child FROM edges WHERE tenant = ? AND parent = ? ORDER BY time, child"
    return rows.column(connection, query, tenant, node)


def sightings(connection: Connection, tenant: str, key: int) -> Iterator[tuple[str, int, int, int]]:
    """Each session's id, the key's role there, and the first and the last source that showed it."""
    query = (
        "SELECT id, role, source, last_source FROM sessions CROSS JOIN sightings "
        "WHERE tenant = ? AND session = number AND key = ?"
    )
    return iter(connection.execute(query, (tenant, key)))


def sources(connection: Connection, session: int) -> Iterator[tuple[int, bytes]]:
    """Each with its number, and still encoded."""
    query = f"SELECT name, value FROM entries WHERE session = ? AND {named('source')} ORDER BY name"
    return ((int(name.removeprefix("source:")), value) for name, value in connection.execute(query, (session,)))
