"""One damaged or refused row must not stop the background work for everyone else."""

import time
from contextlib import closing

import pytest
from serving import need_server, wait_for

need_server()

from longshadow import Guard, LimitError, StoreError  # noqa: E402
from longshadow.runtime.fleet import tally  # noqa: E402
from longshadow.server import jobs, traces  # noqa: E402
from longshadow.server.operations import alerts  # noqa: E402
from longshadow.server.operations.config import Config  # noqa: E402
from longshadow.store.server.alerts import Severity, held  # noqa: E402
from longshadow.transcripts.spans import Span  # noqa: E402


@pytest.fixture
def guard(location):
    with Guard(store=location) as opened:
        yield opened


def rows(guard, statement, *given):
    with guard._engine.database.transaction() as connection:
        return connection.execute(statement, given).fetchall()


def make_calls(guard, *ids):
    for id in ids:
        for number in range(2):
            guard.session(id).check("list_files", {"page": number}, call_id=str(number))


def test_the_tally_passes_over_a_damaged_event_and_says_so(guard, caplog):
    make_calls(guard, "a", "b")
    rows(guard, "UPDATE events SET body = ? WHERE seq = 1 AND session = (SELECT min(number) FROM sessions)", b"\xc1")
    tally.catch_up(guard._engine.database)
    assert rows(guard, "SELECT sum(total) FROM tallies WHERE metric = 'calls' AND span = 60") == [(3,)]
    assert "Event 1 of session 'a' is damaged" in caplog.text


def test_a_session_that_cannot_be_tallied_holds_up_no_other_and_loses_nothing(guard):
    def listener(connection, summary, entry):
        if summary.id == "b":
            raise StoreError("canary")

    make_calls(guard, "a", "b", "c")
    with pytest.raises(StoreError, match="canary"):
        tally.catch_up(guard._engine.database, [listener])
    assert rows(guard, "SELECT id, calls FROM summaries ORDER BY id") == [("a", 2), ("c", 2)]
    tally.catch_up(guard._engine.database)
    assert rows(guard, "SELECT sum(total) FROM tallies WHERE metric = 'calls' AND span = 60") == [(6,)]


def test_a_damaged_alert_can_still_be_listed_and_ended(guard):
    database, book = guard._engine.database, alerts.Alerts(Config(), "")
    with database.transaction() as connection:
        book.open(connection, alerts.NewAlert("", "halt", "cause", Severity.RED, alerts.Details("Halted")), 1.0)
        connection.execute("UPDATE alerts SET body = ?", (b"\xc1",))
        book.end(connection, held(connection, source="halt"), "Over.", 2.0)
    assert [(a.title, a.ended) for a in alerts.recent_alerts(database, "")] == [
        ("The record of this alert is damaged", 2.0)
    ]


def send(guard, agent, trace, start=1.0):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "list_files", "session.id": "c"}
    attributes["gen_ai.tool.call.arguments"] = "{}"
    traces.accept(guard._engine.database, "", agent, [Span(trace, "1", "", "", start, 9.0, False, attributes, [], 0)])


def called(guard):
    query = "SELECT id FROM sessions JOIN events ON session = number WHERE kind = 'called' ORDER BY id"
    return [id for (id,) in rows(guard, query)]


def test_a_damaged_span_leaves_a_gap_and_holds_up_no_other_trace(guard):
    send(guard, "a", "first")
    send(guard, "a", "second", 2.0)
    rows(guard, "UPDATE spans SET body = ? WHERE trace = 'first'", b"{")
    traces.judge_due(guard._engine)
    assert called(guard) == ["a/c"]
    assert rows(guard, "SELECT 1 FROM spans") == []
    assert rows(guard, "SELECT 1 FROM sessions WHERE id = 'a/first' AND length > 1")


def test_a_trace_that_the_store_refuses_is_kept_for_a_while_and_holds_up_no_other_agent(guard, monkeypatch):
    take = guard._engine.take_past_call

    def refuse_one(who, event):
        if who.agent == "a":
            raise StoreError("canary")
        take(who, event)

    monkeypatch.setattr(guard._engine, "take_past_call", refuse_one)
    send(guard, "a", "first")
    send(guard, "b", "second", 2.0)
    with pytest.raises(StoreError, match="canary"):
        traces.judge_due(guard._engine)
    assert (called(guard), rows(guard, "SELECT agent FROM spans")) == (["b/c"], [("a",)])
    rows(guard, "UPDATE spans SET due = ?", time.time() - traces.GIVE_UP_SECONDS)
    traces.judge_due(guard._engine)
    assert rows(guard, "SELECT agent FROM spans") == []


def test_waiting_spans_are_bounded_in_bytes(guard, monkeypatch):
    send(guard, "a", "1")
    size = rows(guard, "SELECT length(body) FROM spans")[0][0]  # give or take the digits of its time
    monkeypatch.setattr(traces, "MOST_WAITING_BYTES", size * 3 // 2)
    send(guard, "b", "1")
    with pytest.raises(LimitError):
        send(guard, "a", "2")


def test_a_daily_job_that_failed_is_tried_again_and_fails_until_it_succeeds(monkeypatch):
    def work():
        failing.append(runner.listed["daily"].is_failing)
        if len(failing) < 3:
            raise StoreError("canary")

    monkeypatch.setattr(jobs, "_POLL_SECONDS", 0.01)
    with closing(Guard(store=":memory:")) as guard:
        runner, failing = jobs.Jobs(guard._engine.database), []
        runner.every(86400, "daily", work)
        runner.start()
        try:
            wait_for(lambda: len(failing) == 3 and not runner.listed["daily"].is_failing)
        finally:
            runner.stop()
    assert failing == [False, True, True]
