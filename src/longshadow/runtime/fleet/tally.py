"""Following the log into summaries and counts, so that no page or alert has to read a million events.

It runs beside the checks, and also sees what hooks and other processes wrote straight to the store.
"""

import logging
from collections.abc import Callable, Iterator, Sequence

from msgspec import DecodeError, msgpack

from longshadow.core.model.verdicts import Decision
from longshadow.core.shadow import facts
from longshadow.runtime.fleet.counts import metrics_of, objection_in, was_stopped
from longshadow.store import locks
from longshadow.store.database import Connection, Database
from longshadow.store.server import log, stops, summaries
from longshadow.store.server.summaries import Summary
from longshadow.store.server.tallies import Sample, add_samples
from longshadow.store.upkeep import Logged

_BATCH_EVENTS = 200
_DECODER = msgpack.Decoder(facts.AnyFact)
_log = logging.getLogger("longshadow.server")


Listener = Callable[[Connection, Summary, Logged], None]


def catch_up(database: Database, listeners: Sequence[Listener] = (), stop: Callable[[], bool] = lambda: False) -> None:
    """Tally what has been logged so far. Each event counts once, however many replicas do this together.

    A session that fails holds up no other. Its error is raised at the end.
    """
    behind, failure = summaries.behind(database), None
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
    if (summary := summaries.of_session(connection, number)) is None:
        return 0, 0  # erased meanwhile
    rows = log.undecoded(connection, number, summary.through, most)
    for seq, moment, body in rows:
        summary.through, summary.updated = seq, max(summary.updated, moment)
        if body is not None and (fact := _decoded(body, summary)) is not None:
            entry = Logged(seq, moment, fact)
            for metric, value in _apply(connection, summary, entry):
                samples.append(Sample(summary.tenant, summary.agent, metric, moment, value))
            for listener in listeners:
                listener(connection, summary, entry)
    summaries.save(connection, summary)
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
            yield from _called(connection, summary, entry, fact)
        case facts.Resumed():
            summary.halted = 0
        case facts.Ordered():
            # Lifting one pause may leave another, or a halt, so only the session's own state can tell.
            summary.halted = int(bool(log.state(connection, summary.session).halted))
        case facts.Marked():
            stops.mark(connection, summary.session, fact)
        case _:
            yield from metrics_of(fact)


def _called(connection: Connection, summary: Summary, entry: Logged, call: facts.Called) -> Iterator[tuple[str, float]]:
    verdict, objection = call.record.verdict, objection_in(call.record.verdict)
    summary.halted |= verdict.decision is Decision.HALT and call.enforced
    is_new_stop = objection is not None and stops.add(connection, summary, entry, call, objection)
    if verdict.step > summary.calls:  # a call judged again after an answer keeps its step
        summary.calls, summary.risk = verdict.step, max(summary.risk, verdict.risk)
        summary.stopped += was_stopped(call)
        summary.observed += is_new_stop and not was_stopped(call)
        yield from metrics_of(call)
    elif is_new_stop and was_stopped(call):
        yield verdict.decision.value, 1
