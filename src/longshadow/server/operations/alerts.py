"""Alerts in the store. Opening or ending one queues its notices and playbooks in the same transaction."""

import os
from collections.abc import Iterable
from urllib.parse import urlencode

from msgspec import Struct, msgpack

from longshadow.server.operations.config import Action, Config, Event
from longshadow.server.operations.notices import Notice, inert
from longshadow.store.database import Connection, Database
from longshadow.store.server import alerts, outbox, playbook_runs
from longshadow.store.server.alerts import Details, Severity, StoredAlert
from longshadow.store.server.playbook_runs import Run, State

FLOOD_OF_AGENT, FLOOD_OF_TENANT, FLOOD_SECONDS = 20, 100, 600
IN_FORCE = (State.WAITING, State.DONE, State.FAILED)
"""A run that failed may have done part of its work."""
_LONGEST_LINKED_ID = 200
_LEFT_BY_URLENCODE = str.maketrans({"_": "%5F", "~": "%7E", ".": "%2E"})
"""A chat may take these for markup, or for a link within ours."""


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


class NewAlert(Struct):
    tenant: str
    source: str
    cause: str
    severity: Severity
    details: Details
    agent: str = ""
    session: int = 0


class Alerts:
    def __init__(self, config: Config, url: str) -> None:
        self.config, self._url = config, url

    def open(self, connection: Connection, new: NewAlert, now: float, *, counts: bool = True) -> None:
        """`counts` is false where the cause goes on, rather than happening again."""
        for alert in alerts.held(connection, tenant=new.tenant, cause=new.cause):
            alert.seen, alert.repeats = max(alert.seen, now), alert.repeats + counts
            if new.severity.rank > alert.severity.rank:
                alert.severity, alert.details.detail = new.severity, new.details.detail
                self._announce(connection, alert, now)
            return alerts.save(connection, alert)
        where = (os.urandom(8).hex(), new.tenant, new.session, new.cause, new.source, new.agent)
        alert = StoredAlert(*where, new.severity, now, now, None, 1, new.details)
        self._announce(connection, alert, now)
        return alerts.add(connection, alert)

    def end(self, connection: Connection, held: list[StoredAlert], ending: str, now: float) -> None:
        """With no `ending`, nobody is told."""
        for alert in held:
            alert.ended, alert.details.ending = now, ending
            if ending:
                _queue(connection, alert, self.notice(alert), now)
            alerts.save(connection, alert)

    def _announce(self, connection: Connection, alert: StoredAlert, now: float) -> None:
        for name, playbook in self.config.playbooks.items():
            is_due = playbook.when == alert.source and alert.severity.rank >= playbook.severity.rank
            if is_due and playbook.covers(alert.tenant, alert.agent):
                playbook_runs.add(connection, alert, name, str(playbook.do), now)
        room = _room(connection, alert, now)
        if room <= 0 and not alert.details.told:
            return
        notes = [f"Playbook: {run.playbook}" for run in playbook_runs.of_alert(connection, alert.id)]
        if room == 1:
            notes.append("There are many of these. Until they slow down, more will show on the dashboard only.")
        takers = (
            n for n, route in self.config.routes.items() if route.takes(alert.tenant, alert.source, alert.severity)
        )
        alert.details.told = sorted({*alert.details.told, *takers})
        _queue(connection, alert, self.notice(alert, notes), now)

    def notice(self, alert: StoredAlert, notes: Iterable[str] = ()) -> Notice:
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

    def _link(self, alert: StoredAlert) -> str:
        details = alert.details
        if alert.source == Event.APPROVAL and alert.ended is None:
            return f"{self._url}/approvals"
        if 0 < len(details.session) <= _LONGEST_LINKED_ID:
            query = urlencode({"id": details.session, **({"step": details.step} if details.step else {})})
            return f"{self._url}/session?{query.translate(_LEFT_BY_URLENCODE)}"
        return f"{self._url}/alerts"


def _room(connection: Connection, alert: StoredAlert, now: float) -> int:
    """How many more alerts like this may be sent. One agent's flood must not use up its tenant's share."""
    if own := alerts.count_like(connection, alert, now - FLOOD_SECONDS, FLOOD_OF_AGENT):
        return FLOOD_OF_AGENT - own
    return FLOOD_OF_TENANT - alerts.count_agents(connection, alert, now - FLOOD_SECONDS, FLOOD_OF_TENANT)


def _queue(connection: Connection, alert: StoredAlert, notice: Notice, now: float) -> None:
    alert.details.notices += 1
    outbox.add(connection, alert, alert.details.told, msgpack.encode(notice), now)


def shown(connection: Connection, alert: StoredAlert) -> Alert:
    runs = list(map(_run, playbook_runs.of_alert(connection, alert.id)))
    details, undelivered = alert.details, outbox.count_of(connection, alert.id)
    what = (alert.id, alert.source, alert.severity, details.title, details.detail, alert.agent, details.session)
    return Alert(*what, alert.opened, alert.seen, alert.ended, details.ending, alert.repeats, undelivered, runs)


def _run(run: Run) -> PlaybookRun:
    action, state = Action(run.action), State(run.state)
    can_undo = state is State.PENDING or (action is not Action.RESTART and state in IN_FORCE)
    return PlaybookRun(run.playbook, action, state, run.outcome, run.undone_by, can_undo)


def recent_alerts(database: Database, tenant: str, limit: int = 100, *, only_open: bool = False) -> list[Alert]:
    """Those that are open, then those that have ended; the newest first."""
    with database.transaction(write=False) as connection:
        found = alerts.newest(connection, tenant, limit, ended=False)
        if not only_open:
            found += alerts.newest(connection, tenant, limit - len(found), ended=True)
        return [shown(connection, alert) for alert in found]
