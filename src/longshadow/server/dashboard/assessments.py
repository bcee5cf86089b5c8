"""Reports of `longshadow assess`."""

from fastapi import APIRouter
from starlette.responses import HTMLResponse, Response

from longshadow.assess.report import SCRIPTED, Report
from longshadow.assess.reports import page as whole_page
from longshadow.reports.pages import REPORT_POLICY
from longshadow.server import assessments
from longshadow.server.dashboard.pages import ROWS, PageNumber, PageRoute, TheVisit, Visit, missing
from longshadow.store.server.assessments import stored

router = APIRouter(route_class=PageRoute)


@router.get("/assessments")
def assessments_page(visit: TheVisit, page: PageNumber = 1) -> Response:
    found = stored(visit.database, visit.tenant)
    return visit.render("assessments", found=found[(page - 1) * ROWS :], page=page, scripted=SCRIPTED)


@router.get("/assessment")
def assessment_page(visit: TheVisit, id: str) -> Response:
    return visit.render("assessment", id=id, **whole_page.overview_of(_report(visit, id)))


@router.get("/assessment/whole")
def whole_report(visit: TheVisit, id: str) -> Response:
    """The page that `assess` writes."""
    policy = f"{REPORT_POLICY}; frame-ancestors 'none'"
    return HTMLResponse(whole_page.render(_report(visit, id)), headers={"Content-Security-Policy": policy})


def _report(visit: Visit, id: str) -> Report:
    if (report := assessments.load(visit.database, visit.tenant, id)) is None:
        raise missing("report")
    return report
