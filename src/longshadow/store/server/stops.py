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
_COUNTS = (
    "count(CASE WHEN enforced = 1 THEN 1 END), count(CASE WHEN enforced = 0 THEN 1 END), "
    "count(CASE WHEN mark = 'false-alarm' THEN 1 END) FROM stops"
)


class Stop(Struct):
    number: int
    session: str = field(name="sessions.id")
    step: int
    seq: int = field(name="s.seq")
    time: float = field(name="s.time")
    agent: str
    tool: str
    decision: str
    rule: str
    enforced: int
    mark: str
    is_retry: int
    """The same call, judged again with another result."""
    body: bytes | None
    """The logged call, until retention removes it."""


class RuleCount(Struct, frozen=True):
    rule: str
    stopped: int
    observed: int
    false_alarms: int


class Totals(Struct, frozen=True):
    """Of calls, however often each was judged."""

    stopped: int
    observed: int
    false_alarms: int


class Filter(Struct, frozen=True):
    """An empty field matches all."""

    tenant: str
    rule: str = ""
    agent: str = ""
    session: str = ""
    show: Show = ""
    words: str = ""
    """Of a search, which `searching.stopped` applies."""


def add(connection: Connection, summary: Summary, entry: Logged, call: Called, objection: Finding) -> bool:
    """Unless it only says again what the latest stop of its step says. Returns whether it was added."""
    verdict = call.record.verdict
    query = "SELECT decision, rule, mark FROM stops WHERE session = ? AND step = ? ORDER BY seq DESC LIMIT 1"
    is_judged_again = verdict.step <= summary.calls
    earlier = connection.execute(query, (summary.session, verdict.step)).fetchone() if is_judged_again else None
    if earlier and tuple(earlier[:2]) == (objection.decision, objection.rule):
        return False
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
        mark=earlier[2] if earlier else "",
        request=verdict.request_id,
        is_retry=int(is_judged_again),
    )
    return True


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
        where.add("time <= ? AND (time, session, seq) < (?, ?, ?)", after.time, after.time, after.number, after.seq)
    order = "ORDER BY s.time DESC, s.session DESC, s.seq DESC"
    source = (
        "(SELECT session, step, seq, time, agent, tool, decision, rule, enforced, mark, is_retry FROM stops AS s "
        f"WHERE {where.sql} {order} LIMIT ? OFFSET ?) AS s JOIN sessions ON number = s.session "
        f"LEFT JOIN events ON events.session = s.session AND events.seq = s.seq {order}"
    )
    return select(connection, Stop, source, *where.values, most, skip)


def by_rule(connection: Connection, tenant: str, since: float) -> list[RuleCount]:
    """The busiest first."""
    query = f"SELECT rule, {_COUNTS} WHERE tenant = ? AND time >= ? GROUP BY rule ORDER BY count(*) DESC, rule"
    return [RuleCount(*row) for row in connection.execute(query, (tenant, since))]


def totals(connection: Connection, tenant: str, since: float) -> Totals:
    query = f"SELECT {_COUNTS} WHERE tenant = ? AND time >= ? AND is_retry = 0"
    return Totals(*connection.execute(query, (tenant, since)).fetchone())


def totals_in(connection: Connection, session: int) -> Totals:
    return Totals(*connection.execute(f"SELECT {_COUNTS} WHERE session = ? AND is_retry = 0", (session,)).fetchone())


def session_of(connection: Connection, tenant: str, request: str) -> str | None:
    """The id of the session in which a call asked under this id."""
    query = "SELECT id FROM stops JOIN sessions ON number = session WHERE request = ? AND stops.tenant = ? LIMIT 1"
    return value(connection, query, request, tenant) if request else None
