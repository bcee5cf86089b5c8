"""Alerts in the store. Opening or ending one queues its notices and playbooks in the same transaction."""

import os
from collections.abc import Iterable
from urllib.parse import urlencode

from msgspec import Struct, msgpack

from longshadow.server.operations.aftermath import Aftermath, PlaybookRun
from longshadow.server.operations.config import Config, Event, Playbook
from longshadow.server.operations.notices import Notice, inert
from longshadow.store.database import Connection, Database
from longshadow.store.server import alerts, outbox, playbook_runs
from longshadow.store.server.alerts import Details, Severity, StoredAlert

FLOOD_OF_AGENT, FLOOD_OF_TENANT, FLOOD_SECONDS = 20, 100, 600
NOW = " Now: "
"""In a watch's detail, what comes before its figures."""
_LONGEST_LINKED_ID = 200
_LEFT_BY_URLENCODE = str.maketrans({"_": "%5F", "~": "%7E", ".": "%2E"})
"""A chat may take these for markup, or for a link within ours."""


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
    is_worse: bool = False
    """Than the open alert with this cause last was."""


class Alerts:
    def __init__(self, config: Config, url: str) -> None:
        self.config, self._url = config, url

    def open(self, connection: Connection, new: NewAlert, now: float, *, counts: bool = True) -> None:
        """`counts` is false where the cause goes on, rather than happening again."""
        for alert in alerts.held(connection, tenant=new.tenant, cause=new.cause):
            alert.seen, alert.repeats = max(alert.seen, now), alert.repeats + counts
            self._worsen(connection, alert, new, now)
            return alerts.save(connection, alert)
        where = (os.urandom(8).hex(), new.tenant, new.session, new.cause, new.source, new.agent)
        alert = StoredAlert(*where, new.severity, now, now, None, 1, new.details)
        self._announce(connection, alert, now)
        return alerts.add(connection, alert)

    def _worsen(self, connection: Connection, alert: StoredAlert, new: NewAlert, now: float) -> None:
        """An undo answers the breach as it then was. One that grows, or comes back, sets its playbooks off again."""
        is_news = new.severity.rank > alert.severity.rank
        for name in self._due(alert, new.severity) if new.is_worse else ():
            is_news |= playbook_runs.renew(connection, alert.id, name, now)
        alert.details.breach = new.details.breach
        if is_news:
            alert.severity = max(alert.severity, new.severity, key=lambda severity: severity.rank)
            alert.details.detail, alert.details.undone_at = new.details.detail, {}
            self._announce(connection, alert, now)

    def _due(self, alert: StoredAlert, severity: Severity) -> dict[str, Playbook]:
        return {
            name: each
            for name, each in self.config.playbooks.items()
            if each.when == alert.source
            and severity.rank >= each.severity.rank
            and each.covers(alert.tenant, alert.agent)
        }

    def end(self, connection: Connection, held: list[StoredAlert], ending: str, now: float) -> None:
        """With no `ending`, nobody is told."""
        for alert in held:
            alert.ended, alert.details.ending = now, ending
            if ending:
                _queue(connection, alert, self.notice(alert), now)
            alerts.save(connection, alert)

    def _announce(self, connection: Connection, alert: StoredAlert, now: float) -> None:
        for name, playbook in self._due(alert, alert.severity).items():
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


def shown(connection: Connection, aftermath: Aftermath, alert: StoredAlert) -> Alert:
    runs = [aftermath.of(alert, run) for run in playbook_runs.of_alert(connection, alert.id)]
    details, undelivered = alert.details, outbox.count_of(connection, alert.id)
    what = (alert.id, alert.source, alert.severity, details.title, _detail(alert), alert.agent, details.session)
    return Alert(*what, alert.opened, alert.seen, alert.ended, details.ending, alert.repeats, undelivered, runs)


def _detail(alert: StoredAlert) -> str:
    """A watch's is written when it trips, and its figures do not stay those of now."""
    detail, latest = alert.details.detail, alert.details.breach.figures
    if not latest or (detail.endswith(f"{NOW}{latest}.") and not alert.ended):
        return detail
    return detail.replace(NOW, " When it tripped: ") + ("" if alert.ended else f"{NOW}{latest}.")


def recent_alerts(database: Database, tenant: str, limit: int = 100, *, only_open: bool = False) -> list[Alert]:
    """Those that are open, then those that have ended; the newest first."""
    with database.transaction(write=False) as connection:
        found = alerts.newest(connection, tenant, limit, ended=False)
        if not only_open:
            found += alerts.newest(connection, tenant, limit - len(found), ended=True)
        aftermath = Aftermath(database, connection, tenant)
        return [shown(connection, aftermath, alert) for alert in found]
