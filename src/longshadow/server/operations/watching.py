"""One round of judging the thresholds, and of ending the alerts whose cause has gone."""

import math
import time
from collections.abc import Mapping

from longshadow.assess.thresholds import Measure, Threshold
from longshadow.server.operations import measures
from longshadow.server.operations.alerts import Alerts, NewAlert
from longshadow.server.operations.config import EVERY_TENANT, Event, Watch
from longshadow.store.database import Connection, Database
from longshadow.store.server import heartbeats, jobs
from longshadow.store.server.alerts import Details, Severity, held, held_answered, held_unseen, mark_seen, open_of
from longshadow.store.server.tallies import HOUR, MINUTE

ROUND_SECONDS = 10
_OUTAGE_SECONDS = 4 * ROUND_SECONDS
_BAD_FILE_SECONDS = 60


def watch(database: Database, alerts: Alerts, now: float | None = None) -> None:
    now, config = time.time() if now is None else now, alerts.config
    with database.transaction() as connection:
        # Nobody could report while the server or its store was down. That time is not the agents' silence.
        if (last := jobs.mark_watched(connection, now)) is not None and now - last > _OUTAGE_SECONDS:
            heartbeats.leave_out(connection, last, now)
        for each in config.watches.values():
            if each.agents and each.tenant != EVERY_TENANT and measures.SILENCE in each.parsed.metrics:
                heartbeats.expect(connection, each.tenant, each.agents, now)
    for name, each in config.watches.items():
        for tenant in heartbeats.tenants(database) if each.tenant == EVERY_TENANT else [each.tenant]:
            _judge(database, alerts, name, each, tenant, now)
    with database.transaction() as connection:
        _end_the_rest(connection, alerts, now)


def _judge(database: Database, alerts: Alerts, name: str, watch: Watch, tenant: str, now: float) -> None:
    threshold, known = watch.parsed, measures.catalogue(alerts.config.metrics)
    wanted = {metric: known[metric] for metric in sorted(threshold.metrics)}
    windows = measures.Windows(wanted, threshold.windows, watch.window_minutes, now)
    with database.transaction(write=False) as connection:
        windows.read(connection, tenant)
        opened = {alert.agent: alert for alert in open_of(connection, tenant, name)}
    tripped, endings, lasting = [], {}, []
    for agent in sorted({*windows.agents, *opened, *((watch.agents or ()) if watch.tenant == tenant else ())}):
        found = windows.of(agent)
        if watch.covers(tenant, agent) and (severity := _severity(threshold, found)):
            if agent in opened and severity.rank <= opened[agent].severity.rank:
                lasting.append(opened[agent].id)
                continue
            details = Details(f"The watch {name} was tripped", f"{threshold.text}. Now: {_latest(found)}.")
            tripped.append(NewAlert(tenant, name, f"watch:{name}:{agent}", severity, details, agent))
        elif agent in opened and now - opened[agent].seen >= alerts.config.calm_minutes * MINUTE:
            is_measured = watch.covers(tenant, agent) and not any(math.isnan(_last(m)) for m in found.values())
            endings[opened[agent].id] = f"Recovered: {_latest(found)}." if is_measured else "It is no longer measured."
    if lasting:
        with database.transaction() as connection:
            mark_seen(connection, lasting, now)
    # A transaction each, as checks wait for them on SQLite.
    for new in tripped:
        with database.transaction() as connection:
            alerts.open(connection, new, now, counts=False)
    for id, ending in endings.items():
        with database.transaction() as connection:
            alerts.end(connection, held(connection, id=id), ending, now)


def _severity(threshold: Threshold, found: Mapping[str, Measure]) -> Severity | None:
    """Step by step, since `unmeasured` outranks amber, and a missing `with` metric must not hide what does hold."""
    holding = (Severity(level.value) for condition, level in threshold.steps if condition.holds(found, 0))
    return max(holding, key=lambda severity: severity.rank, default=None)


def _last(measure: Measure) -> float:
    return measure.values if isinstance(measure.values, int | float) else measure.values[-1]


def _latest(found: Mapping[str, Measure]) -> str:
    def worded(value: float, unit: str) -> str:
        if math.isnan(value):
            return "unmeasured"
        if unit == "fraction":
            value, unit = 100 * value, "%"
        number = f"{value:,.2f}".rstrip("0").removesuffix(".")
        return number + {"count": "", "currency": "", "%": "%"}.get(unit, f" {unit}")

    return ", ".join(f"{name.replace('_', ' ')} {worded(_last(m), m.unit)}" for name, m in found.items())


def _end_the_rest(connection: Connection, alerts: Alerts, now: float) -> None:
    calm, a_while_ago = now - alerts.config.calm_minutes * MINUTE, now - _BAD_FILE_SECONDS
    answered = held_answered(connection, Event.APPROVAL, now)
    alerts.end(connection, answered, "It no longer waits: it was answered, or has expired.", now)
    for sources, since, ending in (
        ((Event.DENIAL, Event.WOULD_STOP), calm, ""),
        ((Event.PLAYBOOK_FAILED,), now - 24 * HOUR, ""),
        ((Event.GUARD_ERROR,), calm, "It has not happened again."),
        ((Event.BAD_FILE,), a_while_ago, "No replica reports it any longer."),
    ):
        alerts.end(connection, held_unseen(connection, since, *sources), ending, now)
    # A replica that has yet to read a new watch must not end its alerts, hence the wait.
    orphans = held_unseen(connection, a_while_ago, *Event, *alerts.config.watches, others=True)
    alerts.end(connection, orphans, "The watch was removed.", now)
