"""One round of judging the thresholds, and of ending the alerts whose cause has gone."""

import math
import time
from collections.abc import Mapping

from longshadow.assess.thresholds import Measure, Threshold
from longshadow.server.operations import measures
from longshadow.server.operations.alerts import NOW, Alerts, NewAlert
from longshadow.server.operations.config import EVERY_TENANT, Event, Watch
from longshadow.store.database import Connection, Database
from longshadow.store.server import heartbeats, jobs
from longshadow.store.server.alerts import (
    Breach,
    Details,
    Severity,
    StoredAlert,
    held,
    held_answered,
    held_unseen,
    mark_seen,
    open_of,
    save,
)
from longshadow.store.server.tallies import HOUR, MINUTE

ROUND_SECONDS = 10
_OUTAGE_SECONDS = 4 * ROUND_SECONDS
_BAD_FILE_SECONDS = 60
_WORSE_BY = 0.5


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
    changed: dict[str, Breach] = {}
    for agent in sorted({*windows.agents, *opened, *((watch.agents or ()) if watch.tenant == tenant else ())}):
        found, alert = windows.of(agent), opened.get(agent)
        severity = _severity(threshold, found) if watch.covers(tenant, agent) else None
        if not (severity or alert):
            continue
        values = {metric: last for metric, measure in found.items() if not math.isnan(last := _last(measure))}
        breach = Breach(severity, _latest(found), values)
        if severity and (alert is None or _is_worse(alert, breach, threshold, found)):
            details = Details(
                f"The watch {name} was tripped", f"{threshold.text}.{NOW}{breach.figures}.", breach=breach
            )
            tripped.append(NewAlert(tenant, name, f"watch:{name}:{agent}", severity, details, agent, is_worse=True))
        elif alert and not severity and now - alert.seen >= alerts.config.calm_minutes * MINUTE:
            is_measured = watch.covers(tenant, agent) and len(values) == len(found)
            endings[alert.id] = f"Recovered: {breach.figures}." if is_measured else "It is no longer measured."
        elif alert:
            lasting += [alert.id] if severity else []
            changed |= {alert.id: breach} if breach != alert.details.breach else {}
    if lasting or changed:
        with database.transaction() as connection:
            _keep_breaches(connection, tenant, name, changed)
            mark_seen(connection, lasting, now)
    # A transaction each, as checks wait for them on SQLite.
    for new in tripped:
        with database.transaction() as connection:
            alerts.open(connection, new, now, counts=False)
    for id, ending in endings.items():
        with database.transaction() as connection:
            alerts.end(connection, held(connection, id=id), ending, now)


def _is_worse(alert: StoredAlert, breach: Breach, threshold: Threshold, found: Mapping[str, Measure]) -> bool:
    """It has come back, has turned red, or is worse by half than when its playbooks were undone."""
    last, undone_at = alert.details.breach, alert.details.undone_at
    before = last.severity if last.figures else alert.severity
    if before is None or (breach.severity and breach.severity.rank > before.rank):
        return True
    for each in (each for condition, _ in threshold.steps for each in condition.comparisons()):
        # Silence grows by merely going on.
        if each.metric in undone_at and each.metric != measures.SILENCE and each.holds(found, 0):
            then, sign = undone_at[each.metric], 1 if each.relation in ("over", "at least") else -1
            if sign * (breach.values[each.metric] - then) > abs(then) * _WORSE_BY:
                return True
    return False


def _keep_breaches(connection: Connection, tenant: str, name: str, changed: dict[str, Breach]) -> None:
    for alert in held(connection, tenant=tenant, source=name) if changed else ():
        if alert.id in changed:
            alert.details.breach = changed[alert.id]
            save(connection, alert)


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
