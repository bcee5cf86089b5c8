"""Hooks and the proxy apply the policy's retention by themselves."""

import time
from contextlib import closing

import pytest
from integrations.hooks.agent import logged, store_path, told
from integrations.mcp_proxy.conftest import wait_until, wire  # noqa: F401

from longshadow import Guard
from longshadow.cli.app import run
from longshadow.core.shadow import facts
from longshadow.integrations.hooks.wiring import Moment
from longshadow.store import retention, upkeep
from longshadow.store.opening import open_database

DAY = 86400


@pytest.fixture
def days_pass(monkeypatch):
    """The clock starts 400 days ago."""
    real, offset = time.time, [-400 * DAY]
    monkeypatch.setattr(time, "time", lambda: real() + offset[0])
    return lambda days: offset.append(offset.pop() + days * DAY)


def said():
    return sorted(said.text for said in logged(facts.Said))


def is_done_for_today(database):
    with database.transaction(write=False) as connection:
        return connection.execute("SELECT 1 FROM jobs WHERE due > ?", (time.time() + 400.5 * DAY,)).fetchone()


def speak(agent, session, words):
    agent.session, agent.transcript = session, agent.project.parent / f"{session}.jsonl"
    agent.prompt(words)


def test_an_old_prompt_is_erased_from_the_file_and_a_recent_one_is_not(claude, days_pass):
    speak(claude, "old", "An old canary.")
    days_pass(350)
    speak(claude, "recent", "A recent one.")
    days_pass(50)
    speak(claude, "new", "A new one.")
    assert said() == ["A new one.", "A recent one."]
    assert not any(b"old canary" in file.read_bytes() for file in store_path().parent.glob("longshadow.db*"))


def test_what_a_program_keeps_in_the_same_store_is_left(claude, days_pass):
    with Guard() as guard:
        guard.session("idle").user("Idle.")
        guard.session("joined").user("Joined.")
        notes = guard.session("idle").memory("team")
        notes.forget(notes.write("The office is in Leeds.").id)
    speak(claude, "joined", "Joining.")
    speak(claude, "old", "Old.")
    days_pass(400)
    speak(claude, "new", "New.")
    assert said() == ["Idle.", "Joined.", "Joining.", "New."]
    with closing(open_database(str(store_path()), 5)) as database:
        assert upkeep.has_anything(database, "", "idle")
    assert run(["prune"]) == 0
    assert said() == ["New."]


@pytest.mark.parametrize(("days", "left"), [(90, ["New."]), (365, ["New.", "Proxied."])])
def test_a_proxys_session_is_kept_as_long_as_its_policy_says(claude, days_pass, wire, tmp_path, days, left):  # noqa: F811
    (policy := tmp_path / "proxy.toml").write_text(f"storage.retention_days = {days}")
    wire("--policy", policy, "--goal", "Proxied.").request("ping")
    with closing(open_database(str(store_path()), 5)) as database:
        wait_until(lambda: is_done_for_today(database))
    days_pass(400 + 100)  # the proxy has the real clock
    speak(claude, "new", "New.")
    assert said() == left


def test_a_session_that_is_resumed_after_its_erasure_still_has_its_rule(claude, days_pass):
    claude.prompt("Don't delete anything.")
    days_pass(400)
    claude.send(Moment.START, source="resume")
    assert "broken-constraint" in told(claude.check("rm keep").reason)


def test_a_projects_policy_does_not_shorten_it(claude, days_pass, project):
    (project / "longshadow.toml").write_text("storage.retention_days = 1")
    speak(claude, "old", "Old.")
    days_pass(5)
    speak(claude, "new", "New.")
    assert said() == ["New.", "Old."]


def test_a_backlog_goes_in_turns(claude, days_pass, monkeypatch):
    for number in range(3):
        speak(claude, f"old-{number}", "Old.")
    monkeypatch.setattr(retention, "_TURN_SECONDS", 0)
    days_pass(399)
    for left in (2, 1, 0):
        speak(claude, "new", "New.")
        assert said().count("Old.") == left
        days_pass(0.001)


def test_a_store_that_a_server_looks_after_is_left_to_it(claude, days_pass):
    from longshadow.store.server import jobs

    speak(claude, "old", "Old.")
    days_pass(400)
    with closing(open_database(str(store_path()), 5)) as database:
        assert jobs.claim(database, "retention", DAY)
    speak(claude, "new", "New.")
    assert said() == ["New.", "Old."]


def test_the_proxy_applies_it(claude, days_pass, wire):  # noqa: F811
    speak(claude, "old", "Old.")
    days_pass(400)
    wire().request("ping")
    wait_until(lambda: said() == [])
