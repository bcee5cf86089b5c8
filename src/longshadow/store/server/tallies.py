"""Each metric's sums, by agent, for each minute and each hour."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import Struct

from longshadow.store.database import Connection, Database
from longshadow.store.rows import mapping
from longshadow.store.server.clauses import greater

MINUTE, HOUR = 60, 3600
MINUTES_KEPT_SECONDS = 2 * 24 * HOUR
_SINCE = "tallies WHERE tenant = ? AND span = ? AND metric = ? AND start >= ?"


class Sample(Struct, frozen=True):
    """One value of a metric, or several already added up. A count is a metric whose values are 1."""

    tenant: str
    agent: str
    metric: str
    time: float
    total: float = 1.0
    samples: int = 1
    most: float | None = None


class Sum(Struct, frozen=True):
    samples: int
    total: float
    most: float


def add_samples(connection: Connection, samples: Iterable[Sample]) -> None:
    """Into the minute and the hour that each belongs to."""
    sums: dict[tuple[str, int, str, int, str], list[Sample]] = defaultdict(list)
    for sample in samples:
        for span in (MINUTE, HOUR):
            sums[sample.tenant, span, sample.metric, int(sample.time // span) * span, sample.agent].append(sample)
    connection.executemany(
        "INSERT INTO tallies (tenant, span, metric, start, agent, samples, total, most) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (tenant, span, metric, start, agent) DO UPDATE SET "
        "samples = tallies.samples + excluded.samples, total = tallies.total + excluded.total, "
        + greater("tallies", "most"),
        [
            (
                *key,
                sum(sample.samples for sample in found),
                float(sum(sample.total for sample in found)),
                float(max(sample.total if sample.most is None else sample.most for sample in found)),
            )
            for key, found in sorted(sums.items())  # in one order, so that two replicas cannot deadlock
        ],
    )


def totals(connection: Connection, tenant: str, span: int, metric: str, start: int, end: int) -> dict[int, float]:
    """Of all agents together, by the start of each minute or hour."""
    query = f"SELECT start, sum(total) FROM {_SINCE} AND start < ? GROUP BY start"
    return mapping(connection, query, tenant, span, metric, start, end)


def by_agent(connection: Connection, tenant: str, span: int, metric: str, start: int) -> dict[str, tuple[int, float]]:
    """How many samples each has had since `start`, and their total."""
    query = f"SELECT agent, sum(samples), sum(total) FROM {_SINCE} GROUP BY agent"
    return {agent: (int(n), total) for agent, n, total in connection.execute(query, (tenant, span, metric, start))}


def samples_of(
    connection: Connection, tenant: str, span: int, metric: str, start: int, agents: Collection[str]
) -> list[tuple[str, int, int]]:
    """An agent, the start of a minute or hour, and how many samples it had in it."""
    query = f"SELECT agent, start, samples FROM {_SINCE} AND agent IN ({', '.join('?' * len(agents))})"
    return connection.execute(query, (tenant, span, metric, start, *agents)).fetchall() if agents else []


def windows(
    connection: Connection, tenant: str, metric: str, end: int, width: int, count: int
) -> dict[tuple[str, int], Sum]:
    """By agent, and by how many windows of `width` seconds lie between that one and `end`."""
    query = (
        "SELECT agent, ago, sum(samples), sum(total), max(most) FROM ("
        f"SELECT agent, (? - start) / ? AS ago, samples, total, most FROM {_SINCE} AND start < ?"
        ") AS minutes GROUP BY agent, ago"
    )
    rows = connection.execute(query, (end - 1, width, tenant, MINUTE, metric, end - count * width, end))
    return {(agent, int(ago)): Sum(int(samples), total, most) for agent, ago, samples, total, most in rows}


def minutes(connection: Connection, tenant: str, first: int, last: int) -> dict[tuple[str, int], Sum]:
    """Of all agents together, by metric and by the start of each minute."""
    query = (
        "SELECT metric, start, sum(samples), sum(total), max(most) FROM tallies "
        "WHERE tenant = ? AND span = ? AND start >= ? AND start <= ? GROUP BY metric, start"
    )
    rows = connection.execute(query, (tenant, MINUTE, first, last))
    return {(metric, start): Sum(int(samples), total, most) for metric, start, samples, total, most in rows}


def forget(database: Database, hours_before: float) -> None:
    with database.transaction() as connection:
        for span, before in ((MINUTE, time.time() - MINUTES_KEPT_SECONDS), (HOUR, hours_before)):
            connection.execute("DELETE FROM tallies WHERE span = ? AND start < ?", (span, int(before)))
