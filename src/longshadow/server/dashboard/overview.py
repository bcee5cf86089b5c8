"""The fleet at a glance. It reads the tally's counts, never the log."""

import time
from collections import Counter
from typing import Literal, NamedTuple

from fastapi import APIRouter
from starlette.responses import Response

from longshadow.core.model.verdicts import Decision
from longshadow.reports.plots import Bar, Line, Plot
from longshadow.reports.wording import utc
from longshadow.server.dashboard import sessions
from longshadow.server.dashboard.pages import ROWS, PageNumber, PageRoute, TheVisit
from longshadow.server.dashboard.stops import shown
from longshadow.server.operations import recent_alerts
from longshadow.store.database import Connection
from longshadow.store.server import heartbeats, stops, summaries, tallies
from longshadow.store.server.notes import count_notes
from longshadow.store.server.tallies import HOUR, MINUTE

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
    observed: float
    trend: Line
    last_event: float | None
    heartbeat: float | None


@router.get("/")
def overview_page(visit: TheVisit, period: PeriodName = "7d") -> Response:
    chosen, tenant = PERIODS[period], visit.tenant
    start = chosen.start(time.time())
    with visit.reading() as connection:
        series = {metric: _series(connection, tenant, chosen, start, metric) for metric in ("calls", *_OBJECTIONS)}
        agent_count, agents = _agents(connection, visit.tenant, chosen, start, _FEW + 3, 0)
        rules, counts = stops.by_rule(connection, tenant, start), summaries.counts(connection, tenant, start)
        halted = summaries.search(connection, tenant, _FEW, show="halted") if counts.halted else []
        return visit.render(
            "overview",
            period=period,
            periods=PERIODS,
            is_new=not (counts.ever or agent_count),
            sessions=counts.active,
            calls=sum(series["calls"]),
            totals=stops.totals(connection, tenant, start),
            call_plot=_plot(chosen, start, {"calls": series["calls"]}),
            objection_plot=_plot(chosen, start, {metric: series[metric] for metric in _OBJECTIONS}),
            agents=agents,
            agent_count=agent_count,
            rules=rules,
            halted=sessions.listed(connection, halted),
            halted_count=counts.halted,
            quarantined=count_notes(connection, tenant)["quarantined"],
            latest=shown(visit.database, stops.find(connection, stops.Filter(tenant), _FEW)),
            alerts=recent_alerts(visit.database, tenant, _FEW),
        )


@router.get("/agents")
def agents_page(visit: TheVisit, period: PeriodName = "7d", page: PageNumber = 1) -> Response:
    chosen = PERIODS[period]
    with visit.reading() as connection:
        _, found = _agents(connection, visit.tenant, chosen, chosen.start(time.time()), ROWS + 1, (page - 1) * ROWS)
    return visit.render("agents", found=found, period=period, periods=PERIODS, page=page)


def _series(connection: Connection, tenant: str, period: Period, start: int, metric: str) -> list[float]:
    values, end = [0.0] * period.bars, start + period.bars * period.seconds
    for moment, total in tallies.totals(connection, tenant, period.span, metric, start, end).items():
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
    connection: Connection, tenant: str, period: Period, start: int, most: int, skip: int
) -> tuple[int, list[AgentRow]]:
    """How many were heard of in the period, and some of them: those with the most stops first."""
    # `stopped` has a sample for each call, so one pass gives both counts. It takes in those that were only observed.
    counted = tallies.by_agent(connection, tenant, period.span, "stopped", start)
    calls = Counter({agent: samples for agent, (samples, _) in counted.items()})
    unenforced = tallies.by_agent(connection, tenant, period.span, "observed", start)
    observed = Counter({agent: samples for agent, (samples, _) in unenforced.items()})
    stopped = Counter({agent: int(total) for agent, (_, total) in counted.items()}) - observed
    last_events, beats = summaries.last_events(connection, tenant, start), heartbeats.latest(connection, tenant)
    names = sorted(
        {*calls, *last_events, *beats}, key=lambda name: (-stopped[name], -observed[name], -calls[name], name)
    )
    trends = {name: [0.0] * period.bars for name in names[skip : skip + most]}
    for name, moment, samples in tallies.samples_of(connection, tenant, period.span, "stopped", start, trends):
        trends[name][min((moment - start) // period.seconds, period.bars - 1)] += samples
    return len(names), [
        AgentRow(
            name,
            calls[name],
            stopped[name],
            observed[name],
            Line.through([*enumerate(trend)]),
            last_events.get(name),
            beats.get(name),
        )
        for name, trend in trends.items()
    ]
