"""Alerts that one logged event opens or ends."""

import time
from hashlib import sha256

from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.shadow import facts
from longshadow.core.shadow.shadow import DISABLED_TOOL
from longshadow.core.text.secrets import mask
from longshadow.runtime.fleet.counts import objection_in
from longshadow.server.operations.alerts import Alerts, NewAlert
from longshadow.server.operations.config import Event
from longshadow.store.database import Connection
from longshadow.store.server.alerts import Details, held
from longshadow.store.server.summaries import Summary
from longshadow.store.server.tallies import HOUR
from longshadow.store.upkeep import Logged

LONGEST_TOOL = 256
STALE_SECONDS = HOUR
"""A server started on a store with a past must not page people, or pause sessions, over that past."""

_TITLES = {
    Event.APPROVAL: "A call waits for approval",
    Event.DENIAL: "A call was denied",
    Event.HALT: "A session was halted",
    Event.WOULD_STOP: "An observed call would have been stopped",
    Event.GUARD_ERROR: "The guard could not judge a call",
}
_OF_DECISION = {Decision.ASK: Event.APPROVAL, Decision.DENY: Event.DENIAL, Decision.HALT: Event.HALT}
_NO_NEWS = ("halted", "rejected", "guard-error", DISABLED_TOOL)
_LONGEST_DETAIL = 2000


def hear(alerts: Alerts, connection: Connection, summary: Summary, entry: Logged) -> None:
    fact, now = entry.fact, time.time()
    if isinstance(fact, facts.Resumed):
        alerts.end(
            connection, held(connection, session=summary.session, source=Event.HALT), "A person resumed it.", now
        )
    if not isinstance(fact, facts.Called) or entry.time < now - STALE_SECONDS:
        return
    for event, finding in _events_in(fact):
        if (severity := alerts.config.severity_of(event)) is None:
            continue
        tool, step = fact.record.tool[:LONGEST_TOOL], fact.record.verdict.step
        detail = mask(f"{finding.message[:_LONGEST_DETAIL]} ({finding.rule})")
        details = Details(_TITLES[event], detail, summary.id, tool, step, entry.seq)
        about = summary.agent if event is Event.GUARD_ERROR else str(summary.session)
        if event in (Event.DENIAL, Event.WOULD_STOP):
            about += f":{finding.rule}:{tool}"
        cause = f"{event}:{sha256(about.encode()).hexdigest()[:32]}"
        new = NewAlert(summary.tenant, event.value, cause, severity, details, summary.agent, summary.session)
        alerts.open(connection, new, now)


def _events_in(called: facts.Called) -> list[tuple[Event, Finding]]:
    verdict = called.record.verdict
    found = [(Event.GUARD_ERROR, finding) for finding in verdict.findings if finding.rule == "guard-error"][:1]
    if objection := objection_in(verdict):
        event = _OF_DECISION[objection.decision] if called.enforced and not verdict.allowed else Event.WOULD_STOP
        news = [f for f in verdict.findings if f.decision is objection.decision and f.rule not in _NO_NEWS]
        found += [(event, finding) for finding in news[:1]]
    return found
