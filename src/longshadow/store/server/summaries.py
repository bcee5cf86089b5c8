"""What is worked out from each session's log: one row for the whole, and one for each page of its timeline."""

from typing import Literal

from msgspec import Struct, field

from longshadow.store.database import Connection
from longshadow.store.rows import select
from longshadow.store.server.clauses import Conditions, greater

Show = Literal["", "stopped", "halted"]
_SHOWN = {"": "TRUE", "stopped": "stopped > 0", "halted": "halted > 0"}


class Summary(Struct):
    session: int
    tenant: str
    id: str
    agent: str = ""
    user: str = field(default="", name="user_name")
    through: int = 0
    calls: int = 0
    stopped: int = 0
    risk: float = 0.0
    halted: int = 0
    updated: float = 0.0


class TimelinePage(Struct, frozen=True):
    session: int
    page: int
    last_step: int
    risk: float
    severity: int


def search(
    connection: Connection, tenant: str, most: int, skip: int = 0, show: Show = "", agent: str = "", words: str = ""
) -> list[Summary]:
    """The most recently used first."""
    where = Conditions(f"tenant = ? AND {_SHOWN[show]}", tenant)
    if agent:
        where.add("agent = ?", agent)
    where.search(words, "id", "agent", "user_name")
    source = f"summaries WHERE {where.sql} ORDER BY updated DESC LIMIT ? OFFSET ?"
    return select(connection, Summary, source, *where.values, most, skip)


def raise_page(connection: Connection, page: TimelinePage) -> None:
    """To at least these figures."""
    connection.execute(
        "INSERT INTO stretches (session, page, last_step, risk, severity) VALUES (?, ?, ?, ?, ?) "
        f"ON CONFLICT (session, page) DO UPDATE SET {greater('stretches', 'last_step', 'risk', 'severity')}",
        (page.session, page.page, page.last_step, page.risk, page.severity),
    )


def pages(connection: Connection, session: int) -> list[TimelinePage]:
    return select(connection, TimelinePage, "stretches WHERE session = ? ORDER BY page", session)
