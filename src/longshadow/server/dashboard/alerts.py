"""Alerts, and undoing what their playbooks did."""

from fastapi import APIRouter
from starlette.responses import Response

from longshadow.reports.filters import url
from longshadow.server.access import Approver
from longshadow.server.dashboard.pages import ROWS, PageNumber, PageRoute, TheVisit, missing, see
from longshadow.server.operations import recent_alerts, undo_playbooks
from longshadow.server.service import TheService

router = APIRouter(route_class=PageRoute)


@router.get("/alerts")
def alerts_page(visit: TheVisit, page: PageNumber = 1) -> Response:
    found = recent_alerts(visit.database, visit.tenant, page * ROWS + 1)
    return visit.render("alerts", found=found[(page - 1) * ROWS :], page=page)


@router.post("/alerts/undo")
def undo(service: TheService, token: Approver, id: str) -> Response:
    if (alert := undo_playbooks(service, token.tenant, id, token.name)) is None:
        raise missing("alert")
    # One that began while it was being cancelled is in force, and the page shows that.
    is_whole = not any(run.is_outlasted or run.can_undo or run.state == "running" for run in alert.runs)
    return see(url("/alerts", done="undone" if is_whole else "outlasted"))
