"""The calls that were stopped, with their marks: as a page and for a spreadsheet."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from fastapi import APIRouter, Depends
from msgspec import Struct, msgpack
from starlette.responses import Response, StreamingResponse

from longshadow.core.shadow.facts import Called, Marked
from longshadow.reports.filters import spelled_out
from longshadow.reports.wording import utc, without_formulas
from longshadow.runtime.fleet.tally import objection_in
from longshadow.server.access import Viewer
from longshadow.server.dashboard.pages import ROWS, PageNumber, PageRoute, TheVisit
from longshadow.server.service import TheService
from longshadow.store.database import Connection, Database
from longshadow.store.server import log

router = APIRouter(route_class=PageRoute)
_COLUMNS = "time session step agent tool decision enforced rule reason mark marked_by root_cause".split()
_BATCH = 500


class Stop(Struct):
    number: int
    session: str
    step: int
    time: float
    agent: str
    tool: str
    decision: str
    rule: str
    enforced: int
    mark: str
    reason: str
    marked: Marked | None


class Wanted:
    """The filters in an address, as SQL."""

    def __init__(
        self,
        token: Viewer,
        rule: str = "",
        agent: str = "",
        session: str = "",
        show: Literal["", "unmarked", "false-alarm"] = "",
    ) -> None:
        conditions = {
            "rule = ?": [rule],
            "agent = ?": [agent],
            "session = (SELECT number FROM sessions WHERE id = ? AND tenant = ?)": [session, token.tenant],
            "mark = ''" if show == "unmarked" else "mark = 'false-alarm'": [],
        }
        given = {sql: values for sql, values in conditions.items() if (values[0] if values else show)}
        self.show, self.where = show, "".join(f" AND {sql}" for sql in given)
        self.values = [value for values in given.values() for value in values]


TheWanted = Annotated[Wanted, Depends()]


def found_in(
    connection: Connection, tenant: str, where: str, values: Iterable[object], most: int, skip: int = 0
) -> list[Stop]:
    """The newest first."""
    order = "ORDER BY {0}time DESC, {0}session DESC, {0}step DESC"
    rows = connection.execute(
        "SELECT s.session, sessions.id, s.step, s.time, s.agent, s.tool, s.decision, s.rule, s.enforced, s.mark, body "
        f"FROM (SELECT * FROM stops WHERE tenant = ?{where} {order.format('')} LIMIT ? OFFSET ?) AS s "
        "JOIN sessions ON number = s.session LEFT JOIN events ON events.session = s.session AND events.seq = s.seq "
        + order.format("s."),
        (tenant, *values, most, skip),
    ).fetchall()
    marks = {session: log.marks(connection, session) for session in {row[0] for row in rows if row[9]}}
    found = []
    for *row, body in rows:
        objection = body and objection_in(msgpack.decode(body, type=Called).record.verdict)
        row += [objection.message if objection else "", marks.get(row[0], {}).get(row[2])]
        found.append(Stop(*row))
    return found


@router.get("/stops")
def stops_page(visit: TheVisit, wanted: TheWanted, page: PageNumber = 1) -> Response:
    with visit.reading() as connection:
        found = found_in(connection, visit.tenant, wanted.where, wanted.values, ROWS + 1, (page - 1) * ROWS)
    return visit.render("stops", found=found, wanted=wanted, page=page)


@router.get("/stops.csv")
def export(service: TheService, token: Viewer, wanted: TheWanted) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="stops.csv"'}
    return StreamingResponse(_csv(service.database, token.tenant, wanted), 200, headers, "text/csv")


def _csv(database: Database, tenant: str, wanted: Wanted) -> Iterator[str]:
    yield "\ufeff" + _lines([_COLUMNS])  # without the mark, Excel does not take it for UTF-8
    where, before = f"{wanted.where} AND time <= ? AND (time, session, step) < (?, ?, ?)", (math.inf, 0, 0)
    while True:
        with database.transaction(write=False) as connection:
            found = found_in(connection, tenant, where, (*wanted.values, before[0], *before), _BATCH)
        if not found:
            return
        yield _lines(map(_cells, found))
        before = (found[-1].time, found[-1].number, found[-1].step)


def _cells(stop: Stop) -> list[str]:
    by, note = (stop.marked.by, stop.marked.note) if stop.marked else ("", "")
    place = (utc(stop.time, "%Y-%m-%dT%H:%M:%SZ"), stop.session, str(stop.step), stop.agent, stop.tool)
    return [*place, stop.decision, "yes" if stop.enforced else "no", stop.rule, stop.reason, stop.mark, by, note]


def _lines(rows: Iterable[list[str]]) -> str:
    stream = io.StringIO()
    csv.writer(stream, quoting=csv.QUOTE_ALL).writerows([list(map(inert, row)) for row in rows])
    return stream.getvalue()


def inert(cell: str) -> str:
    return without_formulas(" ".join(spelled_out(cell).split()), ";")
