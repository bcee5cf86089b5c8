"""Alerts. Whoever opens, changes or ends one holds them all until its transaction ends."""

from enum import StrEnum
from typing import Any

from msgspec import DecodeError, Struct, field, msgpack

from longshadow.store.database import Connection
from longshadow.store.rows import columns_of, insert, mapping, select, value

_RECENT = "FROM alerts WHERE tenant = ? AND source = ? AND opened > ?"


class Severity(StrEnum):
    AMBER = "amber"
    RED = "red"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Breach(Struct, frozen=True, omit_defaults=True):
    """How a watch found things at its last round. An alert's own severity only rises."""

    severity: Severity | None = None
    figures: str = ""
    """In words. Empty if no round has said."""
    values: dict[str, float] = {}


class Details(Struct, omit_defaults=True):
    title: str
    """Our words or the operator's, never an agent's."""
    detail: str = ""
    session: str = ""
    tool: str = ""
    step: int = 0
    seq: int = 0
    """The logged event that opened it."""
    ending: str = ""
    told: list[str] = []
    """The routes that have heard of it, and so will hear of its end."""
    notices: int = 0
    breach: Breach = Breach()
    undone_at: dict[str, float] = {}
    """The breach's values when its playbooks were undone."""


class StoredAlert(Struct):
    id: str
    tenant: str
    session: int
    cause: str
    """While an alert is open, the same cause only adds to its count."""
    source: str
    agent: str
    severity: Severity
    opened: float
    seen: float
    ended: float | None
    repeats: int
    details: Details = field(name="body")


def _where(connection: Connection, clauses: str, *values: Any) -> list[StoredAlert]:
    found = select(connection, StoredAlert, f"alerts WHERE {clauses}", *values)
    for alert in found:
        alert.severity, alert.details = Severity(alert.severity), _details(alert.details)
    return found


def _details(body: Any) -> Details:
    """Rounds read many alerts together, and one must not stop them."""
    try:
        return msgpack.decode(body, type=Details)
    except (DecodeError, ValueError, TypeError):
        return Details("The record of this alert is damaged")


def named(connection: Connection, id: str) -> StoredAlert | None:
    return next(iter(_where(connection, "id = ?", id)), None)


def newest(connection: Connection, tenant: str, most: int, *, ended: bool) -> list[StoredAlert]:
    return _where(
        connection,
        f"tenant = ? AND ended IS {'NOT NULL' if ended else 'NULL'} ORDER BY opened DESC LIMIT ?",
        tenant,
        most,
    )


def open_of(connection: Connection, tenant: str, source: str) -> list[StoredAlert]:
    return _where(connection, "tenant = ? AND source = ? AND ended IS NULL", tenant, source)


def count_open(connection: Connection, tenant: str) -> dict[str, int]:
    """By severity."""
    query = "SELECT severity, count(*) FROM alerts WHERE tenant = ? AND ended IS NULL GROUP BY severity"
    return mapping(connection, query, tenant)


def count_like(connection: Connection, alert: StoredAlert, since: float, most: int) -> int:
    """Its agent's from the same source, up to `most`."""
    query = f"SELECT count(*) FROM (SELECT 1 {_RECENT} AND agent = ? LIMIT ?) AS recent"
    return int(value(connection, query, alert.tenant, alert.source, since, alert.agent, most))


def count_agents(connection: Connection, alert: StoredAlert, since: float, most: int) -> int:
    """Its tenant's agents with an alert from the same source, up to `most`."""
    query = f"SELECT count(*) FROM (SELECT DISTINCT agent {_RECENT} LIMIT ?) AS recent"
    return int(value(connection, query, alert.tenant, alert.source, since, most))


def hold(connection: Connection) -> None:
    connection.lock("alerts")


def _held(connection: Connection, clauses: str, *values: Any) -> list[StoredAlert]:
    hold(connection)
    return _where(connection, f"ended IS NULL AND {clauses}", *values)


def held(connection: Connection, **equal: str | int) -> list[StoredAlert]:
    """The open ones whose fields have these values, to change."""
    return _held(connection, " AND ".join(f"{name} = ?" for name in equal), *equal.values())


def held_unseen(connection: Connection, since: float, *sources: str, others: bool = False) -> list[StoredAlert]:
    """The open ones not seen since then, from these sources or else from all `others`."""
    among = f"{'NOT IN' if others else 'IN'} ({', '.join('?' * len(sources))})"
    return _held(connection, f"source {among} AND seen <= ?", *sources, since)


def held_answered(connection: Connection, source: str, now: float) -> list[StoredAlert]:
    """The open ones from this source, in whose session no call waits."""
    waits = "SELECT 1 FROM requests WHERE requests.session = alerts.session AND expires >= ?"
    return _held(connection, f"source = ? AND NOT EXISTS ({waits})", source, now)


def save(connection: Connection, alert: StoredAlert) -> None:
    """Never brings back one that was erased."""
    connection.execute(
        "UPDATE alerts SET severity = ?, seen = ?, ended = ?, repeats = ?, body = ? WHERE id = ?",
        (alert.severity, alert.seen, alert.ended, alert.repeats, msgpack.encode(alert.details), alert.id),
    )


def add(connection: Connection, alert: StoredAlert) -> None:
    insert(connection, "alerts", **columns_of(alert) | {"body": msgpack.encode(alert.details)})


def mark_seen(connection: Connection, ids: list[str], now: float) -> None:
    hold(connection)
    connection.executemany("UPDATE alerts SET seen = ? WHERE id = ?", [(now, id) for id in ids])


def forget(connection: Connection, before: float) -> None:
    """An alert whose playbook still binds an agent stays, or nobody could undo that."""
    hold(connection)
    connection.execute(
        "DELETE FROM alerts WHERE ended < ? AND NOT EXISTS (SELECT 1 FROM playbook_runs WHERE alert = alerts.id "
        "AND state != 'undone' AND action != 'restart' AND playbook_runs.session = 0)",
        (before,),
    )
    connection.execute("DELETE FROM playbook_runs WHERE NOT EXISTS (SELECT 1 FROM alerts WHERE alerts.id = alert)")
