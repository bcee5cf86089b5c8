"""One round of judging the thresholds, and of ending the alerts whose cause has gone."""

import math
import time
from collections.abc import Mapping

from longshadow.assess.thresholds import Measure, Threshold
from longshadow.runtime.fleet.tally import HOUR, MINUTE
from longshadow.server.operations import measures
from longshadow.server.operations.alerts import Alerts, Details, Trouble, stored
from longshadow.server.operations.config import EVERY_TENANT, Event, Watch
from longshadow.server.operations.notices import Severity
from longshadow.store.database import Connection, Database

ROUND_SECONDS = 10
_OUTAGE_SECONDS = 4 * ROUND_SECONDS
_BAD_FILE_SECONDS = 60
_LAST_ROUND = "alerts:last round"


def watch(database: Database, alerts: Alerts, now: float | None = None) -> None:
    now, config = time.time() if now is None else now, alerts.config
    with database.transaction() as connection:
        connection.lock("watching")
        _leave_out_outage(connection, now)
        for each in config.watches.values():
            if each.agents and each.tenant != EVERY_TENANT and measures.SILENCE in each.parsed.metrics:
                measures.expect(connection, each.tenant, each.agents, now)
    for name, each in config.watches.items():
        for tenant in _tenants(database) if each.tenant == EVERY_TENANT else [each.tenant]:
            _judge(database, alerts, name, each, tenant, now)
    with database.transaction() as connection:
        _end_the_rest(connection, alerts, now)


def _leave_out_outage(connection: Connection, now: float) -> None:
    """Nobody could report while the server or its store was down. That time is not the agents' silence."""
    row = connection.execute("SELECT due FROM jobs WHERE name = ?", (_LAST_ROUND,)).fetchone()
    if row and now - row[0] > _OUTAGE_SECONDS:
        query = "UPDATE heartbeats SET silent_since = silent_since + ? WHERE silent_since <= ?"
        connection.execute("UPDATE heartbeats SET silent_since = ? WHERE silent_since > ?", (now, row[0]))
        connection.execute(query, (now - row[0], row[0]))
    query = "INSERT INTO jobs VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET due = excluded.due"
    connection.execute(query, (_LAST_ROUND, now))


def _tenants(database: Database) -> list[str]:
    query = "SELECT tenant FROM tokens UNION SELECT tenant FROM heartbeats UNION SELECT tenant FROM summaries"
    with database.transaction(write=False) as connection:
        return [tenant for (tenant,) in connection.execute(query)]


def _judge(database: Database, alerts: Alerts, name: str, watch: Watch, tenant: str, now: float) -> None:
    threshold, known = watch.parsed, measures.catalogue(alerts.config.metrics)
    wanted = {metric: known[metric] for metric in sorted(threshold.metrics)}
    windows = measures.Windows(wanted, threshold.windows, watch.window_minutes, now)
    with database.transaction(write=False) as connection:
        windows.read(connection, tenant)
        opened = {a.agent: a for a in stored(connection, "tenant = ? AND source = ? AND ended IS NULL", tenant, name)}
    troubles, endings, lasting = [], {}, []
    for agent in sorted({*windows.agents, *opened, *((watch.agents or ()) if watch.tenant == tenant else ())}):
        found = windows.of(agent)
        if watch.covers(tenant, agent) and (severity := _severity(threshold, found)):
            if agent in opened and severity.rank <= opened[agent].severity.rank:
                lasting.append((now, opened[agent].id))
                continue
            details = Details(f"The watch {name} was tripped", f"{threshold.text}. Now: {_latest(found)}.")
            troubles.append(Trouble(tenant, name, f"watch:{name}:{agent}", severity, details, agent))
        elif agent in opened and now - opened[agent].seen >= alerts.config.calm_minutes * MINUTE:
            is_measured = watch.covers(tenant, agent) and not any(math.isnan(_last(m)) for m in found.values())
            endings[opened[agent].id] = f"Recovered: {_latest(found)}." if is_measured else "It is no longer measured."
    if lasting:
        with database.transaction() as connection:
            connection.lock("alerts")
            connection.executemany("UPDATE alerts SET seen = ? WHERE id = ?", lasting)
    # A transaction each, as checks wait for them on SQLite.
    for trouble in troubles:
        with database.transaction() as connection:
            alerts.open(connection, trouble, now, counts=False)
    for id, ending in endings.items():
        with database.transaction() as connection:
            alerts.end(connection, ending, now, "id = ?", id)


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
    calm = now - alerts.config.calm_minutes * MINUTE
    waits = "SELECT 1 FROM requests WHERE requests.session = alerts.session AND expires >= ?"
    answered = f"source = 'approval' AND NOT EXISTS ({waits})"
    alerts.end(connection, "It no longer waits: it was answered, or has expired.", now, answered, now)
    alerts.end(connection, "", now, "source IN ('denial', 'would-stop') AND seen <= ?", calm)
    alerts.end(connection, "", now, "source = 'playbook-failed' AND seen <= ?", now - 24 * HOUR)
    alerts.end(connection, "It has not happened again.", now, "source = 'guard-error' AND seen <= ?", calm)
    unreported = "source = 'bad-file' AND seen <= ?"
    alerts.end(connection, "No replica reports it any longer.", now, unreported, now - _BAD_FILE_SECONDS)
    # A replica that has yet to read a new watch must not end its alerts, hence the wait.
    sources = [*map(str, Event), *alerts.config.watches]
    removed = f"source NOT IN ({', '.join('?' * len(sources))}) AND seen <= ?"
    alerts.end(connection, "The watch was removed.", now, removed, *sources, now - _BAD_FILE_SECONDS)
