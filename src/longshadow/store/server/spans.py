"""The spans that wait to be judged."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from longshadow.store.database import Connection, Database
from longshadow.store.rows import mapping

_OF_TRACE = "tenant = ? AND agent = ? AND trace = ?"


class Trace(NamedTuple):
    tenant: str
    agent: str
    id: str


class NewSpan(NamedTuple):
    trace: str
    id: str
    start: float
    due: float
    body: bytes


def add(connection: Connection, tenant: str, agent: str, spans: Iterable[NewSpan]) -> None:
    """One that is there already stays as it is."""
    connection.executemany(
        f"INSERT INTO spans (tenant, agent, {', '.join(NewSpan._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT DO NOTHING",
        [(tenant, agent, *span) for span in spans],
    )


def backlog(connection: Connection, tenant: str, agent: str) -> tuple[int, int]:
    """How many of an agent's wait, and their bytes."""
    query = "SELECT count(*), coalesce(sum(length(body)), 0) FROM spans WHERE tenant = ? AND agent = ?"
    count, size = connection.execute(query, (tenant, agent)).fetchone()
    return count, size


def due(database: Database, now: float) -> dict[Trace, float]:
    """Since when each has been due. The one that began earliest is first."""
    query = (
        "SELECT tenant, agent, trace, min(due) FROM spans GROUP BY tenant, agent, trace HAVING min(due) <= ? "
        "ORDER BY min(start)"
    )
    with database.transaction(write=False) as connection:
        return {Trace(tenant, agent, id): since for tenant, agent, id, since in connection.execute(query, (now,))}


def bodies(database: Database, trace: Trace) -> dict[str, bytes]:
    """By the spans' ids."""
    with database.transaction(write=False) as connection:
        return mapping(connection, f"SELECT id, body FROM spans WHERE {_OF_TRACE}", *trace)


def put_off(database: Database, trace: Trace, ids: Iterable[str], until: float, new: Mapping[str, bytes]) -> None:
    """A span that arrives meanwhile has a time of its own, and so brings the next look. Some may get `new` bodies."""
    query = f"UPDATE spans SET due = ?, body = coalesce(?, body) WHERE {_OF_TRACE} AND id = ?"
    with database.transaction() as connection:
        _hold(connection, trace)
        connection.executemany(query, [(until, new.get(id), *trace, id) for id in ids])


def drop(database: Database, trace: Trace, ids: Iterable[str]) -> None:
    with database.transaction() as connection:
        _hold(connection, trace)
        connection.executemany(f"DELETE FROM spans WHERE {_OF_TRACE} AND id = ?", [(*trace, id) for id in ids])


def _hold(connection: Connection, trace: Trace) -> None:
    connection.lock(f"traces:{trace.tenant}:{trace.agent}")
