"""Reports of `longshadow assess`, kept for the dashboard."""

import secrets
import time

import msgspec

from longshadow.assess.report import Report, report_from
from longshadow.reports.wording import clipped
from longshadow.store.database import Database
from longshadow.store.server.assessments import StoredAssessment, add, body_of

_LONGEST_ABOUT = 500


def keep(database: Database, tenant: str, name: str, data: bytes, source: str = "the body") -> StoredAssessment:
    """Raises AssessError unless `data` is a JSON report."""
    report = report_from(data, source)
    kept = StoredAssessment(
        secrets.token_hex(6),
        name,
        time.time(),
        clipped(report.about, _LONGEST_ABOUT),  # a list loads hundreds of these
        report.headline,
        report.ok,
        report.run.scripted,
        report.score,
        report.attack_success,
        report.coverage,
    )
    return add(database, tenant, kept, msgspec.json.encode(report))


def load(database: Database, tenant: str, id: str) -> Report | None:
    body = body_of(database, tenant, id)
    return None if body is None else report_from(body, f"assessment {id}")
