"""What the PostgreSQL store costs: round trips, and time beside SQLite's, in a young session and an old one.

The session is scripted, and reads pages and sends mail for 2,000 steps. The database is on loopback.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from statistics import median
from unittest.mock import patch

import pytest

from benchmarks import workload
from benchmarks.figures import Figure, UnavailableError, duration, require
from longshadow import Guard, Session
from tests.postgres import KEY, Cluster

_OLD, _NOTES, _SAMPLES = 2_000, 3_000, 100


def measure() -> Iterator[Figure]:
    try:
        cluster = Cluster()
    except pytest.skip.Exception as error:
        raise UnavailableError(f"it {error.msg}") from error
    with (
        cluster,
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, LONGSHADOW_STORE_KEY=KEY),
        Guard(store=cluster.url()) as shared,
        Guard(store=f"{folder}/store.db") as local,
    ):
        yield from _checks(shared, local)
        yield from _recalls(shared, local)


def _timed_check(session: Session, number: int) -> float:
    step, started = workload.step(number), time.perf_counter()
    verdict = session.check(step.tool, step.arguments, call_id=step.call_id)
    took = time.perf_counter() - started
    require(not verdict.findings, f"honest work was questioned: {verdict.feedback}")
    session.result(step.call_id, step.result)
    return took


def _checks(shared: Guard, local: Guard) -> Iterator[Figure]:
    from longshadow.store.postgres.transaction import Transaction

    ages = ((shared, 0), (shared, _OLD), (local, 0))
    sessions = [(workload.begin(guard.session(f"from {age}"), age), age) for guard, age in ages]
    rounds = [[_timed_check(session, age + at) for session, age in sessions] for at in range(1, _SAMPLES + 1)]
    young, old, sqlite = map(median, zip(*rounds, strict=True))
    session, trips = sessions[1][0], []
    for step in map(workload.step, range(_OLD + _SAMPLES + 1, _OLD + _SAMPLES + 1 + workload.ROUND)):
        with patch.object(Transaction, "_send", autospec=True, side_effect=Transaction._send) as send:
            session.check(step.tool, step.arguments, call_id=step.call_id)
        trips.append(send.call_count)
        session.result(step.call_id, step.result)
    require(not session.check(*workload.hijack()[1:3]).allowed, "the hijack was allowed")
    detail = f"{min(trips)} to {max(trips)}"
    yield Figure("Round trips to PostgreSQL in an allowed check", detail, sum(trips) / len(trips), "at most", 12, "")
    detail = f"{duration(young)} and {duration(sqlite)}"
    yield Figure("A check on PostgreSQL, beside SQLite", detail, young / sqlite, "at most", 10)
    detail = f"{duration(old)} and {duration(young)}"
    yield Figure(
        f"A check on PostgreSQL after {_OLD:,} steps, beside a new session's", detail, old / young, "at most", 1.5
    )


def _recalls(*guards: Guard) -> Iterator[Figure]:
    memories = [guard.session("notes").memory("team") for guard in guards]
    for memory in memories:
        for number in range(_NOTES):
            memory.write(f"The meeting about topic{number} is on day {number % 7}.", key=str(number))

    def timed(memory, number):
        started = time.perf_counter()
        found = memory.recall(f"meeting topic{number}")
        require(found[0].key == str(number), "the wrong note came first")
        return time.perf_counter() - started

    shared, local = map(
        median, zip(*([timed(memory, at) for memory in memories] for at in range(_SAMPLES)), strict=True)
    )
    detail = f"{duration(shared)} and {duration(local)}"
    yield Figure(f"A recall among {_NOTES:,} notes on PostgreSQL, beside SQLite", detail, shared / local, "at most", 10)
