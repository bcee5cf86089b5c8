"""A row for each page of a session's timeline, so that a page of a long session reads no other."""

from longshadow.core.shadow import facts
from longshadow.reports.evidence import strictest
from longshadow.store.database import Connection
from longshadow.store.server import summaries
from longshadow.store.server.summaries import Summary, TimelinePage
from longshadow.store.upkeep import Logged

PAGE_EVENTS = 200


def page_of(seq: int) -> int:
    return max(seq - 1, 0) // PAGE_EVENTS + 1


def follow(connection: Connection, summary: Summary, entry: Logged) -> None:
    if isinstance(entry.fact, facts.Called):
        verdict = entry.fact.record.verdict
        figures = (verdict.step, float(verdict.risk), strictest(verdict).severity)
        summaries.raise_page(connection, TimelinePage(summary.session, page_of(entry.seq), *figures))
