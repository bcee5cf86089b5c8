"""The calls that were stopped, or would have been, with people's marks."""

from typing import Literal

from msgspec import Struct, field

from longshadow.core.model.verdicts import Finding
from longshadow.core.shadow.facts import Called, Marked
from longshadow.store.database import Connection
from longshadow.store.rows import insert, select, value
from longshadow.store.server.clauses import Conditions
from longshadow.store.server.summaries import Summary
from longshadow.store.upkeep import Logged

Show = Literal["", "unmarked", "false-alarm"]
_SHOWN = {"": "TRUE", "unmarked": "mark = ''", "false-alarm": "mark = 'false-alarm'"}


class Stop(Struct):
    number: int
    session: str = field(name="sessions.id")
    step: int
    time: float = field(name="s.time")
    agent: str
    tool: str
    decision: str
    rule: str
    enforced: int
    mark: str
    body: bytes | None
    """The logged call, until retention removes it."""


class Filter(Struct, frozen=True):
    """An empty field matches all."""

    tenant: str
    rule: str = ""
    agent: str = ""
    session: str = ""
    show: Show = ""


def add(connection: Connection, summary: Summary, entry: Logged, call: Called, objection: Finding) -> None:
    verdict = call.record.verdict
    insert(
        connection,
        "stops",
        session=summary.session,
        step=verdict.step,
        seq=entry.seq,
        tenant=summary.tenant,
        time=entry.time,
        agent=summary.agent,
        tool=call.record.tool,
        decision=objection.decision.value,
        rule=objection.rule,
        enforced=int(call.enforced and not verdict.allowed),
        mark="",
    )


def mark(connection: Connection, session: int, marked: Marked) -> None:
    query = "UPDATE stops SET mark = ? WHERE session = ? AND step = ?"
    connection.execute(query, ("" if marked.mark == "none" else marked.mark, session, marked.step))


def find(connection: Connection, wanted: Filter, most: int, skip: int = 0, after: Stop | None = None) -> list[Stop]:
    """The newest first."""
    where = Conditions(f"tenant = ? AND {_SHOWN[wanted.show]}", wanted.tenant)
    if wanted.rule:
        where.add("rule = ?", wanted.rule)
    if wanted.agent:
        where.add("agent = ?", wanted.agent)
    if wanted.session:
        where.add("session = (SELECT number FROM sessions WHERE id = ? AND tenant = ?)", wanted.session, wanted.tenant)
    if after:
        where.add("time <= ? AND (time, session, step) < (?, ?, ?)", after.time, after.time, after.number, after.step)
    order = "ORDER BY s.time DESC, s.session DESC, s.step DESC"
    source = (
        "(SELECT session, step, seq, time, agent, tool, decision, rule, enforced, mark FROM stops AS s "
        f"WHERE {where.sql} {order} LIMIT ? OFFSET ?) AS s JOIN sessions ON number = s.session "
        f"LEFT JOIN events ON events.session = s.session AND events.seq = s.seq {order}"
    )
    return select(connection, Stop, source, *where.values, most, skip)


def by_rule(connection: Connection, tenant: str, since: float) -> list[tuple[str, int, int]]:
    """Each rule, its stops, and how many of them are marked as false alarms. The busiest first."""
    query = (
        "SELECT rule, count(*) AS stopped, count(CASE WHEN mark = 'false-alarm' THEN 1 END) FROM stops "
        "WHERE tenant = ? AND time >= ? GROUP BY rule ORDER BY stopped DESC, rule"
    )
    return connection.execute(query, (tenant, since)).fetchall()


def count_in(connection: Connection, session: int) -> int:
    return int(value(connection, "SELECT count(*) FROM stops WHERE session = ?", session))
