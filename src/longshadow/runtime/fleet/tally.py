"""Following the log into summaries and counts, so that no page or alert has to read a million events.

It runs beside the checks, and also sees what hooks and other processes wrote straight to the store.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import astuple

from longshadow.core.model.verdicts import Decision, Finding, Verdict
from longshadow.core.shadow import facts
from longshadow.core.shadow.state import State
from longshadow.store import locks
from longshadow.store.database import Connection, Database
from longshadow.store.server.summaries import Summary
from longshadow.store.upkeep import Logged

MINUTE, HOUR = 60, 3600
MINUTES_KEPT_SECONDS = 2 * 24 * HOUR
_BATCH_EVENTS = 200
_DECODER = msgpack.Decoder(facts.AnyFact)
_log = logging.getLogger("longshadow.server")


class Sample(Struct, frozen=True):
    """One value of a metric, or several already added up. A count is a metric whose values are 1."""

    tenant: str
    agent: str
    metric: str
    time: float
    total: float = 1.0
    samples: int = 1
    most: float | None = None


Listener = Callable[[Connection, Summary, Logged], None]


def add_samples(connection: Connection, samples: Iterable[Sample]) -> None:
    """Into the minute and the hour that each belongs to."""
    sums: dict[tuple[str, int, str, int, str], list[Sample]] = defaultdict(list)
    for sample in samples:
        for span in (MINUTE, HOUR):
            sums[sample.tenant, span, sample.metric, int(sample.time // span) * span, sample.agent].append(sample)
    connection.executemany(
        "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (tenant, span, metric, start, agent) DO UPDATE SET "
        "samples = tallies.samples + excluded.samples, total = tallies.total + excluded.total, "
        "most = CASE WHEN excluded.most > tallies.most THEN excluded.most ELSE tallies.most END",
        [
            (
                *key,
                sum(sample.samples for sample in found),
                float(sum(sample.total for sample in found)),
                float(max(sample.total if sample.most is None else sample.most for sample in found)),
            )
            for key, found in sorted(sums.items())  # in one order, so that two replicas cannot deadlock
        ],
    )


def forget_old_samples(database: Database, hours_before: float) -> None:
    with database.transaction() as connection:
        for span, before in ((MINUTE, time.time() - MINUTES_KEPT_SECONDS), (HOUR, hours_before)):
            connection.execute("DELETE FROM tallies WHERE span = ? AND start < ?", (span, int(before)))


def catch_up(database: Database, listeners: Sequence[Listener] = (), stop: Callable[[], bool] = lambda: False) -> None:
    """Tally what has been logged so far. Each event counts once, however many replicas do this together.

    A session that fails holds up no other. Its error is raised at the end.
    """
    with database.transaction(write=False) as connection:
        behind = connection.execute(
            "SELECT number, length FROM sessions LEFT JOIN summaries ON session = number "
            "WHERE length > coalesce(through, 0) ORDER BY sessions.updated DESC"
        ).fetchall()
    failure = None
    while behind and not stop():
        tried: list[tuple[int, int]] = []
        try:
            # Short transactions, as checks wait for them on SQLite.
            with database.transaction() as connection:
                locks.tally(connection)
                samples: list[Sample] = []
                room, has_more = _BATCH_EVENTS, False
                while behind and room > 0:
                    tried.append(behind.pop())
                    number, length = tried[-1]
                    through, taken = _advance(connection, number, room, samples, listeners)
                    room, has_more = room - taken - 1, taken > 0 and through < length
                add_samples(connection, samples)
            behind += tried[-1:] if has_more else []
        except Exception as error:
            if not tried:
                raise
            failure = error
            behind += reversed(tried[:-1])
    if failure:
        raise failure


def _advance(
    connection: Connection, number: int, most: int, samples: list[Sample], listeners: Sequence[Listener]
) -> tuple[int, int]:
    """Returns the last event reached, and how many were taken."""
    row = connection.execute("SELECT * FROM summaries WHERE session = ?", (number,)).fetchone()
    row = row or connection.execute("SELECT number, tenant, id FROM sessions WHERE number = ?", (number,)).fetchone()
    if row is None:
        return 0, 0  # erased meanwhile
    summary = Summary(*row)
    query = "SELECT seq, time, body FROM events WHERE session = ? AND seq > ? ORDER BY seq LIMIT ?"
    rows = connection.execute(query, (number, summary.through, most)).fetchall()
    for seq, moment, body in rows:
        summary.through, summary.updated = seq, max(summary.updated, moment)
        if body is not None and (fact := _decoded(body, summary)) is not None:
            entry = Logged(seq, moment, fact)
            for metric, value in _apply(connection, summary, entry):
                samples.append(Sample(summary.tenant, summary.agent, metric, moment, value))
            for listener in listeners:
                listener(connection, summary, entry)
    connection.execute("DELETE FROM summaries WHERE session = ?", (number,))
    connection.execute("INSERT INTO summaries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", astuple(summary))
    return summary.through, len(rows)


def _decoded(body: bytes, summary: Summary) -> facts.AnyFact | None:
    """The session goes on being judged, so its later events must still raise their alerts."""
    try:
        fact: facts.AnyFact = _DECODER.decode(body)
    except (DecodeError, ValueError, TypeError):
        _log.error("Event %d of session %r is damaged, and was not counted.", summary.through, summary.id)
        return None
    return fact


def _apply(connection: Connection, summary: Summary, entry: Logged) -> Iterator[tuple[str, float]]:
    match fact := entry.fact:
        case facts.Opened():
            summary.agent, summary.user = fact.agent, fact.user
        case facts.Called():
            verdict = fact.record.verdict
            summary.halted |= verdict.decision is Decision.HALT and fact.enforced
            if verdict.step > summary.calls:  # a call judged again after an answer keeps its step
                summary.calls, summary.risk = verdict.step, max(summary.risk, verdict.risk)
                yield from metrics_of(fact)
                if objection := objection_in(verdict):
                    summary.stopped += 1
                    _add_stop(connection, summary, entry, fact, objection)
        case facts.Resumed():
            summary.halted = 0
        case facts.Ordered():
            # Lifting one pause may leave another, or a halt, so only the session's own state can tell.
            query = "SELECT value FROM entries WHERE session = ? AND name = 'state'"
            state = msgpack.decode(connection.execute(query, (summary.session,)).fetchone()[0], type=State)
            summary.halted = int(bool(state.halted))
        case facts.Marked():
            query = "UPDATE stops SET mark = ? WHERE session = ? AND step = ?"
            connection.execute(query, ("" if fact.mark == "none" else fact.mark, summary.session, fact.step))
        case _:
            yield from metrics_of(fact)


def metrics_of(fact: facts.Fact) -> Iterator[tuple[str, float]]:
    """What one logged event adds to the counts. Nothing here holds any text of the session."""
    match fact:
        case facts.Called(record=record):
            yield from (("calls", 1), ("risk", record.verdict.risk), (record.verdict.decision.value, 1))
            yield "stopped", objection_in(record.verdict) is not None
            for rule in dict.fromkeys(f.rule for f in record.verdict.findings if f.decision is not Decision.ALLOW):
                yield f"rule:{rule}", 1
        case facts.Returned():
            yield "errors", fact.failed
        case facts.Used():
            yield from (("tokens", fact.input_tokens + fact.output_tokens), ("cost", fact.cost))
        case facts.Answered(complete=True):
            yield "approved" if fact.granted else "rejected", 1


def objection_in(verdict: Verdict) -> Finding | None:
    """The strictest finding that stops the call, or would have if the session were not only being observed."""
    stopping = (finding for finding in verdict.findings if finding.decision.stops)
    return max(stopping, key=lambda finding: finding.decision.severity, default=None)


def _add_stop(connection: Connection, summary: Summary, entry: Logged, call: facts.Called, objection: Finding) -> None:
    verdict = call.record.verdict
    place = (summary.session, verdict.step, entry.seq, summary.tenant, entry.time, summary.agent)
    what = (call.record.tool, objection.decision.value, objection.rule, int(call.enforced and not verdict.allowed))
    connection.execute("INSERT INTO stops VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '')", (*place, *what))
