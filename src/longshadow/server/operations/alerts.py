"""Alerts in the store. Opening or ending one queues its notices and playbooks in the same transaction."""

import os
from collections.abc import Iterable
from enum import StrEnum
from typing import Any
from urllib.parse import urlencode

from msgspec import DecodeError, Struct, msgpack

from longshadow.server.operations.config import Action, Config, Event
from longshadow.server.operations.notices import Notice, Severity, inert
from longshadow.store.database import Connection, Database

FLOOD_OF_AGENT, FLOOD_OF_TENANT, FLOOD_SECONDS = 20, 100, 600
_LONGEST_LINKED_ID = 200
_LEFT_BY_URLENCODE = str.maketrans({"_": "%5F", "~": "%7E", ".": "%2E"})
"""A chat may take these for markup, or for a link within ours."""


class State(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"
    UNDONE = "undone"


class PlaybookRun(Struct, frozen=True):
    playbook: str
    action: Action
    state: State
    outcome: str
    undone_by: str
    can_undo: bool


class Alert(Struct, frozen=True):
    """As people see it. Its text is raw."""

    id: str
    source: str
    severity: Severity
    title: str
    detail: str
    agent: str
    session: str
    opened: float
    seen: float
    ended: float | None
    ending: str
    count: int
    undelivered: int
    runs: list[PlaybookRun]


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


class Stored(Struct):
    """A row of `alerts`."""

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
    details: Details


class Trouble(Struct):
    tenant: str
    source: str
    cause: str
    severity: Severity
    details: Details
    agent: str = ""
    session: int = 0


def stored(connection: Connection, condition: str, *given: Any) -> list[Stored]:
    rows = connection.execute(f"SELECT * FROM alerts WHERE {condition}", given).fetchall()
    found = [Stored(*row) for row in rows]
    for alert, row in zip(found, rows, strict=True):
        alert.severity, alert.details = Severity(alert.severity), _details(row[-1])
    return found


def _details(body: bytes) -> Details:
    """Rounds read many alerts together, and one must not stop them."""
    try:
        return msgpack.decode(body, type=Details)
    except (DecodeError, ValueError, TypeError):
        return Details("The record of this alert is damaged")


class Alerts:
    def __init__(self, config: Config, url: str) -> None:
        self.config, self._url = config, url

    def open(self, connection: Connection, trouble: Trouble, now: float, *, counts: bool = True) -> None:
        """`counts` is false where the cause goes on, rather than happening again."""
        connection.lock("alerts")
        for alert in stored(connection, "tenant = ? AND cause = ? AND ended IS NULL", trouble.tenant, trouble.cause):
            alert.seen, alert.repeats = max(alert.seen, now), alert.repeats + counts
            if trouble.severity.rank > alert.severity.rank:
                alert.severity, alert.details.detail = trouble.severity, trouble.details.detail
                self._announce(connection, alert, now)
            return _save(connection, alert)
        where = (os.urandom(8).hex(), trouble.tenant, trouble.session, trouble.cause, trouble.source, trouble.agent)
        alert = Stored(*where, trouble.severity, now, now, None, 1, trouble.details)
        self._announce(connection, alert, now)
        row = (*where, str(alert.severity), now, now, msgpack.encode(alert.details))
        connection.execute("INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, 1, ?)", row)
        return None

    def end(self, connection: Connection, ending: str, now: float, condition: str, *given: Any) -> None:
        """End the open alerts that meet an SQL condition. With no `ending`, nobody is told."""
        connection.lock("alerts")
        for alert in stored(connection, f"ended IS NULL AND {condition}", *given):
            alert.ended, alert.details.ending = now, ending
            if ending:
                self._queue(connection, alert, alert.details.told, self.notice(alert), now)
            _save(connection, alert)

    def _announce(self, connection: Connection, alert: Stored, now: float) -> None:
        for name, playbook in self.config.playbooks.items():
            is_due = playbook.when == alert.source and alert.severity.rank >= playbook.severity.rank
            if is_due and playbook.covers(alert.tenant, alert.agent):
                connection.execute(
                    "INSERT INTO playbook_runs VALUES (?, ?, ?, ?, ?, 'pending', ?, '', '', '') "
                    "ON CONFLICT (alert, playbook) DO NOTHING",
                    (alert.id, name, alert.tenant, alert.session, str(playbook.do), now),
                )
        room = _room(connection, alert, now)
        if room <= 0 and not alert.details.told:
            return
        query = "SELECT playbook FROM playbook_runs WHERE alert = ? ORDER BY playbook"
        notes = [f"Playbook: {name}" for (name,) in connection.execute(query, (alert.id,))]
        if room == 1:
            notes.append("There are many of these. Until they slow down, more will show on the dashboard only.")
        takers = (
            n for n, route in self.config.routes.items() if route.takes(alert.tenant, alert.source, alert.severity)
        )
        alert.details.told = sorted({*alert.details.told, *takers})
        self._queue(connection, alert, alert.details.told, self.notice(alert, notes), now)

    def _queue(self, connection: Connection, alert: Stored, routes: list[str], notice: Notice, now: float) -> None:
        alert.details.notices += 1
        rest = (alert.details.notices, alert.tenant, alert.session, now, 0.0, msgpack.encode(notice))
        rows = [(alert.id, route, *rest) for route in routes]
        connection.executemany("INSERT INTO outbox VALUES (?, ?, ?, ?, ?, ?, ?, 0, 0, ?)", rows)

    def notice(self, alert: Stored, notes: Iterable[str] = ()) -> Notice:
        details, has_ended, link = alert.details, alert.ended is not None, self._link(alert)
        facts = {"Tenant": alert.tenant, "Agent": alert.agent, "Session": details.session, "Tool": details.tool}
        lines = [details.ending if has_ended else f"Why: {inert(details.detail, 600)}"]
        lines += [f"{label}: {inert(text)}" for label, text in facts.items() if text]
        lines += [*notes, f"Alert: {alert.id}", link]
        title = f"[{'ended' if has_ended else alert.severity}] {details.title}"
        title += f" ({inert(alert.agent, 60)})" if alert.agent else ""
        fields = {"id": alert.id, "tenant": alert.tenant, "source": alert.source, "severity": alert.severity}
        fields |= {"state": "ended" if has_ended else "open", "link": link}
        return Notice(title, "\n".join(lines), alert.severity, has_ended, fields)

    def _link(self, alert: Stored) -> str:
        details = alert.details
        if alert.source == Event.APPROVAL and alert.ended is None:
            return f"{self._url}/approvals"
        if 0 < len(details.session) <= _LONGEST_LINKED_ID:
            query = urlencode({"id": details.session, **({"step": details.step} if details.step else {})})
            return f"{self._url}/session?{query.translate(_LEFT_BY_URLENCODE)}"
        return f"{self._url}/alerts"


def _room(connection: Connection, alert: Stored, now: float) -> int:
    """How many more alerts like this may be sent. One agent's flood must not use up its tenant's share."""
    recent = "FROM alerts WHERE tenant = ? AND source = ? AND opened > ?"
    given = (alert.tenant, alert.source, now - FLOOD_SECONDS)
    query = f"SELECT count(*) FROM (SELECT 1 {recent} AND agent = ? LIMIT ?) AS recent"
    own = connection.execute(query, (*given, alert.agent, FLOOD_OF_AGENT)).fetchone()[0]
    if own:
        return int(FLOOD_OF_AGENT - own)
    query = f"SELECT count(*) FROM (SELECT DISTINCT agent {recent} LIMIT ?) AS recent"
    return int(FLOOD_OF_TENANT - connection.execute(query, (*given, FLOOD_OF_TENANT)).fetchone()[0])


def _save(connection: Connection, alert: Stored) -> None:
    connection.execute(
        "UPDATE alerts SET severity = ?, seen = ?, ended = ?, repeats = ?, body = ? WHERE id = ?",
        (str(alert.severity), alert.seen, alert.ended, alert.repeats, msgpack.encode(alert.details), alert.id),
    )


def shown(connection: Connection, alert: Stored) -> Alert:
    query = "SELECT playbook, action, state, outcome, undone_by FROM playbook_runs WHERE alert = ? ORDER BY playbook"
    rows = connection.execute(query, (alert.id,)).fetchall()
    runs = [_run(name, Action(action), State(state), outcome, by) for name, action, state, outcome, by in rows]
    undelivered = connection.execute("SELECT count(*) FROM outbox WHERE alert = ?", (alert.id,)).fetchone()[0]
    details = alert.details
    what = (alert.id, alert.source, alert.severity, details.title, details.detail, alert.agent, details.session)
    return Alert(*what, alert.opened, alert.seen, alert.ended, details.ending, alert.repeats, undelivered, runs)


def _run(playbook: str, action: Action, state: State, outcome: str, undone_by: str) -> PlaybookRun:
    undoable = (
        (State.PENDING,) if action is Action.RESTART else (State.PENDING, State.WAITING, State.DONE, State.FAILED)
    )
    return PlaybookRun(playbook, action, state, outcome, undone_by, state in undoable)


def recent_alerts(database: Database, tenant: str, limit: int = 100, *, only_open: bool = False) -> list[Alert]:
    """Those that are open, then those that have ended; the newest first."""
    with database.transaction(write=False) as connection:
        found = stored(connection, "tenant = ? AND ended IS NULL ORDER BY opened DESC LIMIT ?", tenant, limit)
        if not only_open:
            ended = "tenant = ? AND ended IS NOT NULL ORDER BY opened DESC LIMIT ?"
            found += stored(connection, ended, tenant, limit - len(found))
        return [shown(connection, alert) for alert in found]


def forget_old(database: Database, before: float) -> None:
    """An alert whose playbook still binds an agent stays, or nobody could undo that."""
    with database.transaction() as connection:
        connection.lock("alerts")
        connection.execute(
            "DELETE FROM alerts WHERE ended < ? AND NOT EXISTS (SELECT 1 FROM playbook_runs WHERE alert = alerts.id "
            "AND state != 'undone' AND action != 'restart' AND playbook_runs.session = 0)",
            (before,),
        )
        connection.execute("DELETE FROM playbook_runs WHERE NOT EXISTS (SELECT 1 FROM alerts WHERE alerts.id = alert)")
        connection.execute("DELETE FROM heartbeats WHERE coalesce(time, silent_since) < ?", (before,))
