"""What each machine that syncs last said: the counts that it has uploaded, and the orders that it holds."""

import time
from typing import NamedTuple

from longshadow.store.database import Connection, Database
from longshadow.store.rows import column, upsert
from longshadow.store.server.tallies import HOUR, MINUTES_KEPT_SECONDS


class Machine(NamedTuple):
    tenant: str
    agent: str
    origin: str


def uploaded(connection: Connection, machine: Machine, since: int) -> dict[tuple[int, str], tuple[int, float]]:
    """The samples and total of each minute and metric. Its agent's other uploads wait for this transaction."""
    connection.lock(f"upload:{machine.tenant}:{machine.agent}")
    query = (
        "SELECT start, metric, samples, total FROM uploads WHERE tenant = ? AND agent = ? AND origin = ? AND start >= ?"
    )
    return {(start, metric): (n, total) for start, metric, n, total in connection.execute(query, (*machine, since))}


def note_upload(connection: Connection, machine: Machine, start: int, metric: str, samples: int, total: float) -> None:
    upsert(connection, "uploads", machine._asdict() | {"start": start, "metric": metric}, samples=samples, total=total)


def note_holds(connection: Connection, machine: Machine, holds: bytes) -> None:
    upsert(connection, "machines", machine._asdict(), seen=time.time(), holds=holds)


def holds_of(connection: Connection, tenant: str, agent: str, since: float) -> list[bytes]:
    """Of each machine that has synced since then."""
    query = "SELECT holds FROM machines WHERE tenant = ? AND agent = ? AND seen >= ?"
    return column(connection, query, tenant, agent, since)


def forget(database: Database) -> None:
    before = int(time.time()) - MINUTES_KEPT_SECONDS - HOUR
    with database.transaction() as connection:
        connection.execute("DELETE FROM uploads WHERE start < ?", (before,))
        connection.execute("DELETE FROM machines WHERE seen < ?", (before,))
