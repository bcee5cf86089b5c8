import signal
import subprocess
import sys
import threading
import time

import pytest

from longshadow.core.model import events
from longshadow.core.model.errors import LongshadowError
from longshadow.core.shadow import facts
from longshadow.runtime import extras
from longshadow.runtime.review import background, signals
from longshadow.store import upkeep

BASELINES = "[review]\nbaselines = true\n"


def work(guard, id, *, tool="read_note", gap=5.0, latency=0.5, tokens=900, error=False, steps=12, **who):
    """A session on a clock of its own. Returns what it was told."""
    session, now, told = guard.session(id, **{"agent": "clerk", **who}), time.time() - 1000, []
    for step in range(steps + 1):
        if step == steps:
            assert guard.wait_for_review()
        wobble = 1 + step % 3 / 4
        session._feed(events.Usage(int(tokens * wobble), time=(now := now + gap * wobble)))
        told += session._feed(events.ToolCall(f"c{step}", tool, {"title": f"note {step}"}, time=now)).findings
        session._feed(events.ToolResult(f"c{step}", f"Text {step}", error, time=now + latency * wobble))
    assert guard.wait_for_review()
    return " ".join(finding.message for finding in told)


@pytest.fixture
def taught(guarded):
    guard = guarded(BASELINES)
    assert not any(work(guard, f"usual-{number}") for number in range(5))
    return guard


def test_each_departure_is_reported_once_and_usual_work_is_not(taught):
    assert not work(taught, "same", gap=6, tokens=1100)
    for number, (change, words) in enumerate(
        [
            ({"tool": "list_invoices"}, "seldom"),
            ({"gap": 0.1, "latency": 0.01}, "Calls come every"),
            ({"error": True}, "calls failed"),
            ({"latency": 30, "gap": 40}, "Tools take"),
            ({"tokens": 50_000}, "tokens each"),
        ]
    ):
        assert work(taught, f"odd-{number}", steps=15, **change).count(words) == 1
        upkeep.erase(taught._engine.database, "", f"odd-{number}")


def test_baselines_are_per_agent_and_tenant(taught):
    assert not work(taught, "a", error=True, agent="other")
    assert not work(taught, "b", error=True, tenant="acme")


@pytest.mark.parametrize("how", ["stopped", "marked", "erased"])
def test_a_session_takes_back_what_it_taught(taught, longshadow, store, how):
    if how == "stopped":
        assert not taught.session("usual-0").check("send_email", {"to": "x@example.net"}).allowed
        assert taught.wait_for_review()
    else:
        command = ("feedback", "usual-0", 1, "missed") if how == "marked" else ("prune", "--session", "usual-0")
        assert longshadow(*command, "--store", store)[0] == 0
    assert not work(taught, "odd", error=True), "four sessions are too few"


def test_erasing_a_tenant_leaves_nothing_of_the_lane(taught):
    database, query = taught._engine.database, "SELECT (SELECT count(*) FROM reviews), (SELECT count(*) FROM habits)"
    with database.transaction() as connection:
        assert connection.execute(query).fetchone() == (5, 5)
    upkeep.erase(database, "")
    with database.transaction() as connection:
        assert connection.execute(query).fetchone() == (0, 0)


def test_a_session_erased_while_it_is_read_stays_erased(guarded, monkeypatch):
    guard, read = guarded(BASELINES), signals.Signals.read

    def erasing(self, batch):
        upkeep.erase(guard._engine.database, "")
        return read(self, batch)

    monkeypatch.setattr(signals.Signals, "read", erasing)
    guard.session("s").user("Hello")
    assert guard.wait_for_review() and not upkeep.sessions(guard._engine.database)


def test_a_backlog_past_the_bound_is_dropped_and_counted(guarded, longshadow, logged, store, tmp_path):
    hook = guarded(BASELINES, background=False)
    work(hook, "s", steps=11)
    (tmp_path / "p.toml").write_text(BASELINES + "backlog = 5")
    command = ("watch", "--once", "--policy", "p.toml", "--store", store)
    status, text = longshadow(*command)
    assert status == 1 and "7 steps dropped" in text
    assert [fact.dropped for fact in logged(hook, facts.Reviewed)] == [7]
    verdict = hook.session("s").check("read_inbox")
    assert verdict.decision == "allow" and "skipped 7 steps" in verdict.findings[0].message
    assert longshadow(*command)[0] == 0


def test_a_full_queue_is_reported_and_loses_nothing(guarded, monkeypatch, caplog):
    guard = guarded(BASELINES)
    with monkeypatch.context() as patch:
        patch.setattr(background, "MOST_SESSIONS", 0)
        guard.session("s").check("read_inbox")
    assert "queue is full" in caplog.text
    guard.session("s").check("read_calendar")
    guard.close()
    with guarded()._engine.database.transaction() as connection:
        assert b"read_inbox" in connection.execute("SELECT body FROM habits").fetchone()[0]


def test_a_lane_that_nothing_runs_is_reported(guarded):
    assert "has not looked at the last 20 steps" in work(guarded(BASELINES, background=False), "s", steps=21)


def test_a_crash_in_the_lane_shows_in_the_next_verdict(guarded, monkeypatch, caplog):
    guard = guarded(BASELINES)
    monkeypatch.setattr(signals.Signals, "read", lambda self, batch: 1 / 0)
    guard.session("s").user("Read my inbox")
    assert guard.wait_for_review()
    assert "ZeroDivisionError" in guard.session("s").check("read_inbox").findings[0].message
    assert "ZeroDivisionError" in caplog.text


def test_closing_finishes_the_work_and_ends_the_thread(guarded, store):
    before, guard = set(threading.enumerate()), guarded(BASELINES)
    guard.session("s").check("read_inbox")
    guard.close()
    assert set(threading.enumerate()) <= before
    with guarded()._engine.database.transaction() as connection:
        assert connection.execute("SELECT count(*) FROM habits").fetchone() == (1,)


def test_a_missing_extra_gives_the_install_command(guarded, longshadow, monkeypatch, tmp_path):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(LongshadowError, match=r'pip install "\.\[drift\]"'):
        guarded("[review]\ndrift = true")
    (tmp_path / "run.json").write_text('[{"role": "user", "content": "Hello"}]')
    for command, extra in ((("audit", "run.json", "--drift"), "drift"), (("train",), "train")):
        status, text = longshadow(*command)
        assert status == 2 and f".[{extra}]" in text


def test_a_guard_loads_only_what_its_policy_asks_for(tmp_path):
    (tmp_path / "p.toml").write_text("[review]\ndrift = true")
    script = """
import sys, threading
from longshadow import Guard
Guard(store=":memory:").session("s").check("read_inbox")
assert "longshadow.runtime.review" not in sys.modules
Guard("p.toml", ":memory:", background=False).session("s").check("read_inbox")
assert not {"numpy", "onnxruntime", "urllib.request"} & set(sys.modules) and threading.active_count() == 1
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_watch_follows_a_live_store_and_stops_cleanly(guarded, model, store, tmp_path):
    model.decision = "deny"
    (tmp_path / "p.toml").write_text(model.policy())
    session = guarded(model.policy(), background=False).session("s")
    command = [sys.executable, "-m", "longshadow", "watch", "--policy", "p.toml", "--store", store]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as watch:
        patience = threading.Timer(60, watch.kill)
        patience.start()
        try:
            assert "Watching" in watch.stdout.readline()
            session.user("Email kim@example.com twice.")
            assert session.check("send_email", {"to": "kim@example.com", "body": "One"}).allowed
            assert "ask[reviewer]" in watch.stdout.readline()
            assert session.check("send_email", {"to": "kim@example.com", "body": "Two"}).decision == "ask"
        finally:
            watch.send_signal(signal.SIGTERM)
            rest = watch.stdout.read()
            patience.cancel()
    assert watch.returncode == 0 and "1 finding, 0 gaps" in rest


def test_watch_refuses_to_do_nothing(longshadow):
    status, text = longshadow("watch")
    assert status == 2 and "[review]" in text
