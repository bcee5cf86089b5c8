"""What is worked out from each session's log: one row for the whole, and one for each page of its timeline."""

from typing import Literal

from msgspec import Struct, field

from longshadow.store.database import Connection, Database
from longshadow.store.rows import column, columns_of, mapping, select, upsert
from longshadow.store.server.clauses import Conditions, greater

Show = Literal["", "stopped", "halted"]
_SHOWN = {"": "TRUE", "stopped": "stopped + observed > 0", "halted": "halted > 0"}
_WITH_SESSIONS = "sessions LEFT JOIN summaries ON session = number"
_IS_BEHIND = "length > coalesce(through, 0)"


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
    observed: int = 0
    """Calls that would have been stopped, and ran."""


class TimelinePage(Struct, frozen=True):
    session: int
    page: int
    last_step: int
    risk: float
    severity: int


class Counts(Struct, frozen=True):
    ever: int
    active: int
    halted: int


def of_session(connection: Connection, session: int) -> Summary | None:
    """Blank if none of its log has been tallied, and None if it was erased."""
    for summary in select(connection, Summary, "summaries WHERE session = ?", session):
        return summary
    names = connection.execute("SELECT tenant, id FROM sessions WHERE number = ?", (session,)).fetchone()
    return Summary(session, *names) if names else None


def save(connection: Connection, summary: Summary) -> None:
    columns = columns_of(summary)
    upsert(connection, "summaries", {"session": columns.pop("session")}, **columns)


def behind(database: Database) -> list[tuple[int, int]]:
    """The number and length of each session whose log is ahead of its summary. The most recently used first."""
    query = f"SELECT number, length FROM {_WITH_SESSIONS} WHERE {_IS_BEHIND} ORDER BY sessions.updated DESC"
    with database.transaction(write=False) as connection:
        return connection.execute(query).fetchall()


def maybe_of_agent(connection: Connection, tenant: str, agent: str, since: float) -> list[str]:
    """The ids of sessions in use since then. One that is not yet tallied may be this agent's too."""
    query = (
        f"SELECT sessions.id FROM {_WITH_SESSIONS} WHERE sessions.tenant = ? AND sessions.updated >= ? "
        f"AND (agent = ? OR {_IS_BEHIND}) ORDER BY number"
    )
    return column(connection, query, tenant, since, agent)


def maybe_halted(
    connection: Connection, tenant: str, agent: str, since: float, most: int, *, halted: bool
) -> list[int]:
    """The numbers of an agent's sessions in use since then that are halted, or are not; or whose tally is behind."""
    query = (
        f"SELECT number FROM {_WITH_SESSIONS} WHERE sessions.tenant = ? AND agent = ? AND sessions.updated >= ? "
        f"AND (halted = ? OR {_IS_BEHIND}) ORDER BY sessions.updated DESC LIMIT ?"
    )
    return column(connection, query, tenant, agent, since, int(halted), most)


def latest_of(connection: Connection, tenant: str, agent: str) -> Summary | None:
    source = "summaries WHERE tenant = ? AND agent = ? ORDER BY updated DESC LIMIT 1"
    return next(iter(select(connection, Summary, source, tenant, agent)), None)


def last_events(connection: Connection, tenant: str, since: float) -> dict[str, float]:
    """By agent."""
    query = "SELECT agent, max(updated) FROM summaries WHERE tenant = ? AND updated >= ? GROUP BY agent"
    return mapping(connection, query, tenant, since)


def counts(connection: Connection, tenant: str, since: float = 0.0) -> Counts:
    query = (
        "SELECT count(*), count(CASE WHEN updated >= ? THEN 1 END), count(CASE WHEN halted > 0 THEN 1 END) "
        "FROM summaries WHERE tenant = ?"
    )
    return Counts(*connection.execute(query, (since, tenant)).fetchone())


def newest(connection: Connection, tenant: str, before: int, agents: list[str], most: int) -> list[Summary]:
    """Of those with a number below `before`, whose agent is each of `agents`."""
    source = f"summaries WHERE tenant = ? AND session < ?{' AND agent = ?' * len(agents)} ORDER BY session DESC LIMIT ?"
    return select(connection, Summary, source, tenant, before, *agents, most)


def search(
    connection: Connection, tenant: str, most: int, skip: int = 0, show: Show = "", agent: str = ""
) -> list[Summary]:
    """The most recently used first."""
    where = Conditions(f"tenant = ? AND {_SHOWN[show]}", tenant)
    if agent:
        where.add("agent = ?", agent)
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
