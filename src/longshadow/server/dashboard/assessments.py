"""Reports of `longshadow assess`."""

from fastapi import APIRouter, UploadFile
from starlette.responses import HTMLResponse, Response

from longshadow.assess.report import SCRIPTED, Report
from longshadow.assess.reports import page as whole_page
from longshadow.reports.filters import url
from longshadow.reports.pages import REPORT_POLICY
from longshadow.server import assessments
from longshadow.server.access import Approver
from longshadow.server.dashboard.pages import ROWS, PageNumber, PageRoute, TheVisit, Visit, missing, see
from longshadow.server.service import TheService
from longshadow.store.server.assessments import delete, stored

router = APIRouter(route_class=PageRoute)


@router.get("/assessments")
def assessments_page(visit: TheVisit, page: PageNumber = 1) -> Response:
    found = stored(visit.database, visit.tenant, ROWS + 1, (page - 1) * ROWS)
    return visit.render("assessments", found=found, page=page, scripted=SCRIPTED)


@router.post("/assessments")
def upload(service: TheService, token: Approver, report: UploadFile) -> Response:
    kept = assessments.keep(service.database, token.tenant, token.name, report.file.read(), "that file")
    return see(url("/assessment", id=kept.id, done="uploaded"))


@router.post("/assessment/delete")
def remove(service: TheService, token: Approver, id: str) -> Response:
    if not delete(service.database, token.tenant, id):
        raise missing("report")
    return see(url("/assessments", done="deleted"))


@router.get("/assessment")
def assessment_page(visit: TheVisit, id: str) -> Response:
    return visit.render("assessment", id=id, **whole_page.overview_of(_report(visit, id)))


@router.get("/assessment/whole")
def whole_report(visit: TheVisit, id: str, case: int = 0) -> Response:
    """The page that `assess` writes. `case` counts those that failed or went unscored, from 1."""
    policy = f"{REPORT_POLICY}; frame-ancestors 'none'"
    page = whole_page.render(
        _report(visit, id), back=url("/assessment", f"case-{case}" if case else "", id=id), case=case
    )
    return HTMLResponse(page, headers={"Content-Security-Policy": policy})


def _report(visit: Visit, id: str) -> Report:
    if (report := assessments.load(visit.database, visit.tenant, id)) is None:
        raise missing("report")
    return report
