"""A row for each page of a session's timeline, so that a page of a long session reads no other."""

from msgspec import Struct

from longshadow.core.model.verdicts import Decision, Verdict
from longshadow.core.shadow import facts
from longshadow.runtime.fleet.tally import Summary
from longshadow.store.database import Connection
from longshadow.store.upkeep import Logged

PAGE_EVENTS = 200
_GREATER = "{0} = CASE WHEN excluded.{0} > stretches.{0} THEN excluded.{0} ELSE stretches.{0} END"
_ADD = (
    "INSERT INTO stretches (session, page, last_step, risk, severity) VALUES (?, ?, ?, ?, ?) "
    f"ON CONFLICT (session, page) DO UPDATE SET {', '.join(map(_GREATER.format, ('last_step', 'risk', 'severity')))}"
)


class Stretch(Struct, frozen=True):
    page: int
    last_step: int
    risk: float
    severity: int


def page_of(seq: int) -> int:
    return max(seq - 1, 0) // PAGE_EVENTS + 1


def strictest(verdict: Verdict) -> Decision:
    """What the call would have got, had the session not only been observed."""
    return max((verdict.decision, *(f.decision for f in verdict.findings)), key=lambda decision: decision.severity)


def follow(connection: Connection, summary: Summary, entry: Logged) -> None:
    if isinstance(entry.fact, facts.Called):
        verdict = entry.fact.record.verdict
        row = (summary.session, page_of(entry.seq), verdict.step, float(verdict.risk), strictest(verdict).severity)
        connection.execute(_ADD, row)


def of_session(connection: Connection, session: int) -> list[Stretch]:
    query = "SELECT page, last_step, risk, severity FROM stretches WHERE session = ? ORDER BY page"
    return [Stretch(*row) for row in connection.execute(query, (session,))]
