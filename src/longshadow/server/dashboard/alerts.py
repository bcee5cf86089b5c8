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
    if undo_playbooks(service, token.tenant, id, token.name) is None:
        raise missing("alert")
    return see(url("/alerts", done="undone"))
