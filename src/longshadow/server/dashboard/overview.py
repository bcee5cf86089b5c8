"""The fleet at a glance. It reads the tally's counts, never the log."""

import time
from collections import Counter
from typing import Literal, NamedTuple

from fastapi import APIRouter
from starlette.responses import Response

from longshadow.core.model.verdicts import Decision
from longshadow.reports.plots import Bar, Line, Plot
from longshadow.reports.wording import utc
from longshadow.runtime.fleet.tally import HOUR, MINUTE
from longshadow.server.dashboard import memory, sessions, stops
from longshadow.server.dashboard.pages import ROWS, PageNumber, PageRoute, TheVisit, Visit
from longshadow.server.operations import heartbeats, recent_alerts
from longshadow.store.database import Connection
from longshadow.store.server import summaries

router = APIRouter(route_class=PageRoute)
PeriodName = Literal["1h", "24h", "7d", "30d"]
_FEW = 5
_OBJECTIONS = [str(decision) for decision in Decision if decision is not Decision.ALLOW]


class Period(NamedTuple):
    label: str
    bars: int
    seconds: int
    """Of one bar."""
    labelled_every: int
    form: str

    @property
    def span(self) -> int:
        return MINUTE if self.seconds < HOUR else HOUR

    def start(self, now: float) -> int:
        return (int(now) // self.seconds - self.bars + 1) * self.seconds


PERIODS = {
    "1h": Period("hour", 60, MINUTE, 10 * MINUTE, "%H:%M"),
    "24h": Period("24 hours", 24, HOUR, 4 * HOUR, "%H:%M"),
    "7d": Period("7 days", 42, 4 * HOUR, 24 * HOUR, "%a %d"),
    "30d": Period("30 days", 30, 24 * HOUR, 5 * 24 * HOUR, "%d %b"),
}


class AgentRow(NamedTuple):
    name: str
    calls: float
    stopped: float
    trend: Line
    last_event: float | None
    heartbeat: float | None


@router.get("/")
def overview_page(visit: TheVisit, period: PeriodName = "7d") -> Response:
    chosen, tenant = PERIODS[period], visit.tenant
    start = chosen.start(time.time())
    with visit.reading() as connection:
        series = {metric: _series(connection, tenant, chosen, start, metric) for metric in ("calls", *_OBJECTIONS)}
        agent_count, agents = _agents(visit, connection, chosen, start, _FEW + 3, 0)
        rules = connection.execute(
            "SELECT rule, count(*), count(CASE WHEN mark = 'false-alarm' THEN 1 END) FROM stops "
            "WHERE tenant = ? AND time >= ? GROUP BY rule ORDER BY 2 DESC, 1",
            (tenant, start),
        ).fetchall()
        ever, active, halted_count = connection.execute(
            "SELECT count(*), count(CASE WHEN updated >= ? THEN 1 END), count(CASE WHEN halted > 0 THEN 1 END) "
            "FROM summaries WHERE tenant = ?",
            (start, tenant),
        ).fetchone()
        halted = summaries.search(connection, tenant, _FEW, show="halted") if halted_count else []
        return visit.render(
            "overview",
            period=period,
            periods=PERIODS,
            is_new=not (ever or agent_count),
            sessions=active,
            calls=sum(series["calls"]),
            stopped=sum(count for _, count, _ in rules),
            false_alarms=sum(count for _, _, count in rules),
            call_plot=_plot(chosen, start, {"calls": series["calls"]}),
            objection_plot=_plot(chosen, start, {metric: series[metric] for metric in _OBJECTIONS}),
            agents=agents,
            agent_count=agent_count,
            rules=rules,
            halted=sessions.listed(connection, halted),
            halted_count=halted_count,
            quarantined=memory.counts_in(connection, tenant)["quarantined"],
            latest=stops.found_in(connection, tenant, "", (), _FEW),
            alerts=recent_alerts(visit.database, tenant, _FEW),
        )


@router.get("/agents")
def agents_page(visit: TheVisit, period: PeriodName = "7d", page: PageNumber = 1) -> Response:
    chosen = PERIODS[period]
    with visit.reading() as connection:
        _, found = _agents(visit, connection, chosen, chosen.start(time.time()), ROWS + 1, (page - 1) * ROWS)
    return visit.render("agents", found=found, period=period, periods=PERIODS, page=page)


def _series(connection: Connection, tenant: str, period: Period, start: int, metric: str) -> list[float]:
    query = (
        "SELECT start, sum(total) FROM tallies WHERE tenant = ? AND span = ? AND metric = ? "
        "AND start >= ? AND start < ? GROUP BY start"
    )
    values = [0.0] * period.bars
    bounds = (start, start + period.bars * period.seconds)
    for moment, total in connection.execute(query, (tenant, period.span, metric, *bounds)):
        values[(moment - start) // period.seconds] += total
    return values


def _plot(period: Period, start: int, series: dict[str, list[float]]) -> Plot:
    bars = []
    for index in range(period.bars):
        moment, parts = start + index * period.seconds, [(name, values[index]) for name, values in series.items()]
        counts = ", ".join(f"{value:,.0f} {name}" for name, value in parts if value) or "none"
        label = utc(moment, period.form) if moment % period.labelled_every == 0 else ""
        bars.append(Bar(f"From {utc(moment, '%a %d %b, %H:%M')}: {counts}", parts, label))
    return Plot.of_counts(bars)


def _agents(
    visit: Visit, connection: Connection, period: Period, start: int, most: int, skip: int
) -> tuple[int, list[AgentRow]]:
    """How many were heard of in the period, and some of them: those with the most stops first."""
    tenant = visit.tenant
    # `stopped` has a sample for each call, so one pass gives both counts.
    counted = "FROM tallies WHERE tenant = ? AND span = ? AND metric = 'stopped' AND start >= ?"
    values = (tenant, period.span, start)
    rows = connection.execute(f"SELECT agent, sum(samples), sum(total) {counted} GROUP BY agent", values).fetchall()
    calls, stopped = Counter({row[0]: int(row[1]) for row in rows}), Counter({row[0]: int(row[2]) for row in rows})
    query = "SELECT agent, max(updated) FROM summaries WHERE tenant = ? AND updated >= ? GROUP BY agent"
    last_events = dict(connection.execute(query, (tenant, start)).fetchall())
    beats = heartbeats(visit.database, tenant)
    names = sorted({*calls, *last_events, *beats}, key=lambda name: (-stopped[name], -calls[name], name))
    trends = {name: [0.0] * period.bars for name in names[skip : skip + most]}
    if trends:
        query = f"SELECT agent, start, samples {counted} AND agent IN ({', '.join('?' * len(trends))})"
        for name, moment, samples in connection.execute(query, (*values, *trends)):
            trends[name][min((moment - start) // period.seconds, period.bars - 1)] += samples
    return len(names), [
        AgentRow(
            name, calls[name], stopped[name], Line.through([*enumerate(trend)]), last_events.get(name), beats.get(name)
        )
        for name, trend in trends.items()
    ]
