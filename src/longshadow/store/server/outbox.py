"""The notices that are yet to be delivered."""

from collections.abc import Iterable

from msgspec import Struct

from longshadow.store.database import Connection
from longshadow.store.rows import column, exists, insert, mapping, select, value
from longshadow.store.server.alerts import StoredAlert

_ROW = "alert = ? AND route = ? AND part = ?"


class Queued(Struct, frozen=True):
    alert: str
    route: str
    part: int
    attempts: int
    body: bytes

    @property
    def key(self) -> tuple[str, str, int]:
        return self.alert, self.route, self.part


def add(connection: Connection, alert: StoredAlert, routes: Iterable[str], body: bytes, now: float) -> None:
    """The alert's latest notice."""
    about = {"alert": alert.id, "part": alert.details.notices, "tenant": alert.tenant, "session": alert.session}
    for route in routes:
        insert(connection, "outbox", **about, route=route, created=now, due=0.0, attempts=0, failures=0, body=body)


def routes_due(connection: Connection, now: float) -> list[str]:
    return column(connection, "SELECT DISTINCT route FROM outbox WHERE due <= ?", now)


def claim_next(connection: Connection, route: str, tenant: str, now: float, until: float) -> Queued | None:
    """By tenant too: the name may have been given to another tenant's route since this was queued."""
    connection.lock(f"route:{route}")
    source = (
        "outbox WHERE route = ? AND tenant = ? AND due <= ? AND NOT EXISTS "
        "(SELECT 1 FROM outbox AS earlier WHERE earlier.alert = outbox.alert AND earlier.route = outbox.route "
        "AND earlier.part < outbox.part) ORDER BY due, created LIMIT 1"
    )
    for queued in select(connection, Queued, source, route, tenant, now):
        connection.execute(f"UPDATE outbox SET due = ?, attempts = attempts + 1 WHERE {_ROW}", (until, *queued.key))
        return queued
    return None


def drop(connection: Connection, queued: Queued) -> None:
    connection.execute(f"DELETE FROM outbox WHERE {_ROW}", queued.key)


def retry(connection: Connection, queued: Queued, due: float) -> None:
    connection.execute(f"UPDATE outbox SET due = ?, failures = failures + 1 WHERE {_ROW}", (due, *queued.key))


def routes_and_tenants(connection: Connection) -> list[tuple[str, str]]:
    return connection.execute("SELECT DISTINCT route, tenant FROM outbox").fetchall()


def forget(connection: Connection, route: str, tenant: str, before: float) -> int:
    """Returns how many were lost."""
    query = "DELETE FROM outbox WHERE route = ? AND tenant = ? AND created < ?"
    return connection.execute(query, (route, tenant, before)).rowcount


def count_of(connection: Connection, alert: str) -> int:
    return int(value(connection, "SELECT count(*) FROM outbox WHERE alert = ?", alert))


def count_by_route(connection: Connection, tenant: str) -> dict[str, int]:
    return mapping(connection, "SELECT route, count(*) FROM outbox WHERE tenant = ? GROUP BY route", tenant)


def oldest(connection: Connection, tenant: str) -> float | None:
    created: float | None = value(connection, "SELECT min(created) FROM outbox WHERE tenant = ?", tenant)
    return created


def is_retrying(connection: Connection) -> bool:
    return exists(connection, "outbox WHERE failures > 0")
