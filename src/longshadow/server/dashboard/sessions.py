"""The list of sessions, and one session's timeline."""

import math
import time
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Form, Query
from msgspec import Struct
from starlette.responses import Response

from longshadow.core.model.verdicts import Decision
from longshadow.core.shadow.facts import Called
from longshadow.reports.filters import url
from longshadow.reports.plots import Bar, Plot, grouped
from longshadow.reports.timeline import LEAST_RISK_DRAWN, risk_plot
from longshadow.runtime import obstacles
from longshadow.runtime.engine import Identity
from longshadow.runtime.fates import Fate, fates_of
from longshadow.runtime.fleet import tally
from longshadow.runtime.review.marks import Mark, mark_step
from longshadow.server.access import Approver
from longshadow.server.dashboard import timeline
from longshadow.server.dashboard.pages import ROWS, PageNumber, PageRoute, TheVisit, missing, see
from longshadow.server.dashboard.timeline_pages import PAGE_EVENTS, page_of
from longshadow.server.service import Service, TheService
from longshadow.store import upkeep
from longshadow.store.database import Connection, Database
from longshadow.store.server import log, searching, stops, summaries
from longshadow.store.server.summaries import Summary, TimelinePage

router = APIRouter(route_class=PageRoute)
Position = Annotated[int, Query(ge=0, le=2**31 - 1)]
_MOST_BARS = 125


class Listed(Struct, frozen=True):
    summary: Summary
    request: str


def listed(connection: Connection, found: list[Summary]) -> list[Listed]:
    return [Listed(each, log.first_request(connection, each.session)) for each in found]


@router.get("/sessions")
def sessions_page(
    visit: TheVisit, q: str = "", agent: str = "", show: summaries.Show = "", page: PageNumber = 1
) -> Response:
    with visit.reading() as connection:
        if words := searching.Words(q):
            matches = searching.sessions(connection, visit.tenant, words, show, agent)
            found = [
                Listed(summary, passage or log.first_request(connection, summary.session))
                for summary, passage in islice(matches, (page - 1) * ROWS, page * ROWS + 1)
            ]
        else:
            found = listed(
                connection, summaries.search(connection, visit.tenant, ROWS + 1, (page - 1) * ROWS, show, agent)
            )
        return visit.render("sessions", found=found, q=q, agent=agent, show=show, page=page)


@router.get("/session")
def session_page(visit: TheVisit, id: str = "", page: Position = 0, step: Position = 0) -> Response:
    """With neither a page nor a step, the latest page."""
    engine = visit.service.engine
    with visit.reading() as connection:
        stored = _stored(visit.database, visit.tenant, id)
        pages = summaries.pages(connection, stored.number)
        first, last = page_of(stored.pruned + 1), page_of(stored.length)
        if step:
            page = next((each.page for each in pages if each.last_step >= step), last)
            return see(url("/session", f"step-{step}", id=id, page=page))
        page = min(max(page or last, first), last)
        events = log.between(connection, stored.number, (page - 1) * PAGE_EVENTS + 1, page * PAGE_EVENTS)
        state = obstacles.next_state(engine, connection, visit.tenant, stored.number)
        request, marks = log.first_request(connection, stored.number), log.marks(connection, stored.number)
        totals = stops.totals_in(connection, stored.number)
    steps_before = max((each.last_step for each in pages if each.page < page), default=0)
    rows = timeline.rows_of(events, stored.id, steps_before, _fates(visit.database, stored, events), marks)
    return visit.render(
        "session",
        session=stored,
        state=state,
        profile=state.profile_under(engine.policy_of(visit.tenant)),
        obstacles=obstacles.obstacles(engine.policy_of(visit.tenant), state, time.time()),
        request=request,
        totals=totals,
        rows=rows,
        marks=marks,
        risk=risk_plot(rows),
        whole=_whole(id, [each for each in pages if each.page >= first], page) if last > first else None,
        page=page,
        first=first,
        last=last,
    )


@router.get("/event")
def event_page(visit: TheVisit, seq: Position, id: str = "") -> Response:
    with visit.reading() as connection:
        stored = _stored(visit.database, visit.tenant, id)
        events = log.between(connection, stored.number, seq, seq)
    rows = timeline.rows_of(events, stored.id, fates=_fates(visit.database, stored, events))
    if not rows:
        raise missing("event")
    return visit.render("event", session=stored, row=rows[0], seq=seq, page=page_of(seq))


@router.post("/session/resume")
def resume(service: TheService, token: Approver, id: str = "") -> Response:
    with service.database.transaction():
        _stored(service.database, token.tenant, id)
        cause, tools, left = obstacles.resume(service.engine, Identity(id, token.tenant), token.name)
    tally_briefly(service)
    return see(
        url("/session", id=id, done="not-halted" if not (cause or tools) else "still-denied" if left else "resumed")
    )


@router.post("/session/mark")
def mark(
    service: TheService,
    token: Approver,
    step: Position,
    mark: Annotated[Mark, Form()],
    note: Annotated[str, Form()] = "",
    id: str = "",
    next: str = "",
) -> Response:
    stored = _stored(service.database, token.tenant, id)
    mark_step(service.engine, stored, step, mark, token.name, "" if mark == "none" else note)
    tally_briefly(service)
    return see(next or url("/session", id=id, step=step))


def tally_briefly(service: Service) -> None:
    """So that the next page shows what was just done."""
    deadline = time.monotonic() + 0.5
    tally.catch_up(service.database, service.listeners, lambda: time.monotonic() > deadline)


def _stored(database: Database, tenant: str, id: str) -> upkeep.StoredSession:
    for stored in upkeep.sessions(database, tenant, id):
        return stored
    raise missing("session")


def _fates(database: Database, stored: upkeep.StoredSession, events: list[upkeep.Logged]) -> dict[int, Fate]:
    asks = [each.seq for each in events if isinstance(each.fact, Called) and each.fact.record.verdict.request_id]
    return fates_of(database, stored.number, asks)


def _whole(id: str, whole: list[TimelinePage], page: int) -> Plot:
    """Each bar is the worst of one or more pages, and leads to that one."""
    groups = grouped(whole, _MOST_BARS)
    bars, every = [], math.ceil(len(groups) / 6)
    for index, group in enumerate(groups):
        worst = max(group, key=lambda each: (each.severity, each.risk))
        decision, risk, step = list(Decision)[worst.severity], max(each.risk for each in group), group[-1].last_step
        bars.append(
            Bar(
                f"Up to step {step:,}: at worst {decision}, risk {risk:.2f}",
                [(decision, max(risk, LEAST_RISK_DRAWN))],
                f"{step:,}" if index % every == every // 2 else "",
                url("/session", id=id, page=worst.page),
                group[0].page <= page <= group[-1].page,
            )
        )
    return Plot(bars, 1)
