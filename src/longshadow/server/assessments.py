"""Reports of `longshadow assess`, kept for the dashboard."""

import secrets
import time

import msgspec
from msgspec import Struct, msgpack

from longshadow.assess.report import Report, report_from
from longshadow.reports.wording import clipped
from longshadow.store.database import Database

MOST_LISTED = 500
_LONGEST_ABOUT = 500


class StoredAssessment(Struct, frozen=True):
    id: str
    name: str
    """Of the token that uploaded it."""
    time: float
    about: str
    headline: str
    ok: bool
    scripted: bool
    score: float | None
    attack_success: float | None
    coverage: float


def keep(database: Database, tenant: str, name: str, data: bytes) -> StoredAssessment:
    """Raises AssessError unless `data` is a JSON report."""
    report = report_from(data, "the body")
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
    row = (kept.id, tenant, kept.time, msgpack.encode(kept), msgspec.json.encode(report))
    with database.transaction() as connection:
        connection.execute("INSERT INTO assessments VALUES (?, ?, ?, ?, ?)", row)
    return kept


def stored(database: Database, tenant: str) -> list[StoredAssessment]:
    """The newest first."""
    query = "SELECT summary FROM assessments WHERE tenant = ? ORDER BY time DESC LIMIT ?"
    with database.transaction(write=False) as connection:
        rows = connection.execute(query, (tenant, MOST_LISTED)).fetchall()
    return [msgpack.decode(summary, type=StoredAssessment) for (summary,) in rows]


def load(database: Database, tenant: str, id: str) -> Report | None:
    with database.transaction(write=False) as connection:
        row = connection.execute("SELECT body FROM assessments WHERE tenant = ? AND id = ?", (tenant, id)).fetchone()
    return report_from(row[0], f"assessment {id}") if row else None


def forget(database: Database, before: float) -> None:
    with database.transaction() as connection:
        connection.execute("DELETE FROM assessments WHERE time < ?", (before,))
