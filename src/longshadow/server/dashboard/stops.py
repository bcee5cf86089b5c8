"""The calls that were stopped, with their marks: as a page and for a spreadsheet."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Depends
from msgspec import msgpack
from msgspec.structs import asdict
from starlette.responses import Response, StreamingResponse

from longshadow.core.shadow.facts import Called, Marked
from longshadow.reports.filters import spelled_out
from longshadow.reports.wording import one_line, utc, without_formulas
from longshadow.runtime.fates import Fate, fates_of
from longshadow.runtime.fleet.counts import objection_in
from longshadow.server.access import Viewer
from longshadow.server.dashboard.pages import ROWS, PageNumber, PageRoute, TheVisit
from longshadow.server.service import TheService
from longshadow.store.database import Connection, Database
from longshadow.store.server import log, searching, stops
from longshadow.store.server.stops import Filter, Stop

router = APIRouter(route_class=PageRoute)
_COLUMNS = (
    "time session step agent tool decision enforced rule reason mark marked_by root_cause outcome answered_by".split()
)
_BATCH = 500


class Shown(Stop):
    reason: str
    marked: Marked | None
    fate: Fate | None


def _filter(
    token: Viewer, rule: str = "", agent: str = "", session: str = "", show: stops.Show = "", q: str = ""
) -> Filter:
    return Filter(token.tenant, rule, agent, session, show, q.strip())


TheFilter = Annotated[Filter, Depends(_filter)]


def shown(database: Database, found: list[Stop]) -> list[Shown]:
    asks: dict[int, list[int]] = defaultdict(list)
    for stop in found:
        asks[stop.number] += [stop.seq] if stop.decision == "ask" and stop.enforced else []
    fates = {number: fates_of(database, number, seqs) for number, seqs in asks.items()}
    with database.transaction(write=False) as connection:
        marks = {number: log.marks(connection, number) for number in {stop.number for stop in found if stop.mark}}
    return [
        Shown(
            **asdict(stop),
            reason=_reason(stop),
            marked=marks.get(stop.number, {}).get(stop.step),
            fate=fates[stop.number].get(stop.seq),
        )
        for stop in found
    ]


def _reason(stop: Stop) -> str:
    objection = stop.body and objection_in(msgpack.decode(stop.body, type=Called).record.verdict)
    return objection.message if objection else ""


def _find(connection: Connection, wanted: Filter, most: int, skip: int = 0, after: Stop | None = None) -> list[Stop]:
    if wanted.words:
        return list(islice(searching.stopped(connection, wanted, after), skip, skip + most))
    return stops.find(connection, wanted, most, skip, after)


@router.get("/stops")
def stops_page(visit: TheVisit, wanted: TheFilter, page: PageNumber = 1) -> Response:
    with visit.reading() as connection:
        found = shown(visit.database, _find(connection, wanted, ROWS + 1, (page - 1) * ROWS))
    return visit.render("stops", found=found, wanted=wanted, page=page)


@router.get("/stops.csv")
def export(service: TheService, wanted: TheFilter) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="stops.csv"'}
    return StreamingResponse(_csv(service.database, wanted), 200, headers, "text/csv")


def _csv(database: Database, wanted: Filter) -> Iterator[str]:
    yield "\ufeff" + _lines([_COLUMNS])  # without the mark, Excel does not take it for UTF-8
    last = None
    while True:
        with database.transaction(write=False) as connection:
            found = shown(database, _find(connection, wanted, _BATCH, after=last))
        if not found:
            return
        yield _lines(map(_cells, found))
        last = found[-1]


def _cells(stop: Shown) -> list[str]:
    by, note = (stop.marked.by, stop.marked.note) if stop.marked else ("", "")
    place = (utc(stop.time, "%Y-%m-%dT%H:%M:%SZ"), stop.session, str(stop.step), stop.agent, stop.tool)
    verdict = (stop.decision, "yes" if stop.enforced else "no", stop.rule, stop.reason)
    answer = stop.fate and stop.fate.answer
    return [*place, *verdict, stop.mark, by, note, str(stop.fate or ""), " and ".join(answer.by) if answer else ""]


def _lines(rows: Iterable[list[str]]) -> str:
    stream = io.StringIO()
    csv.writer(stream, quoting=csv.QUOTE_ALL).writerows([list(map(inert, row)) for row in rows])
    return stream.getvalue()


def inert(cell: str) -> str:
    return without_formulas(one_line(spelled_out(cell)), ";")
