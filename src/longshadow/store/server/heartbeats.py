"""When each agent last reported, and since when it has been silent. One that has signed off is not silent."""

from collections.abc import Iterable

from longshadow.store.database import Connection, Database
from longshadow.store.rows import column, mapping, upsert, value


def note(connection: Connection, tenant: str, agent: str, now: float, *, is_final: bool) -> None:
    upsert(
        connection, "heartbeats", {"tenant": tenant, "agent": agent}, time=now, silent_since=None if is_final else now
    )


def expect(connection: Connection, tenant: str, agents: Iterable[str], now: float) -> None:
    """An agent that never starts is silent too."""
    query = "INSERT INTO heartbeats (tenant, agent, silent_since) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    connection.executemany(query, [(tenant, agent, now) for agent in sorted(agents)])


def leave_out(connection: Connection, start: float, end: float) -> None:
    """That time is no part of any agent's silence."""
    connection.execute("UPDATE heartbeats SET silent_since = ? WHERE silent_since > ?", (end, start))
    query = "UPDATE heartbeats SET silent_since = silent_since + ? WHERE silent_since <= ?"
    connection.execute(query, (end - start, start))


def latest(connection: Connection, tenant: str) -> dict[str, float]:
    """By agent, leaving out those that have signed off."""
    query = "SELECT agent, time FROM heartbeats WHERE tenant = ? AND time IS NOT NULL AND silent_since IS NOT NULL"
    return mapping(connection, query, tenant)


def silent_since(connection: Connection, tenant: str) -> dict[str, float | None]:
    return mapping(connection, "SELECT agent, silent_since FROM heartbeats WHERE tenant = ?", tenant)


def count_since(connection: Connection, tenant: str, since: float) -> int:
    return int(value(connection, "SELECT count(*) FROM heartbeats WHERE tenant = ? AND time >= ?", tenant, since))


def tenants(database: Database) -> list[str]:
    """Each that has, or may have, an agent."""
    query = "SELECT tenant FROM tokens UNION SELECT tenant FROM heartbeats UNION SELECT tenant FROM summaries"
    with database.transaction(write=False) as connection:
        return column(connection, query)


def forget(connection: Connection, before: float) -> None:
    connection.execute("DELETE FROM heartbeats WHERE coalesce(time, silent_since) < ?", (before,))
