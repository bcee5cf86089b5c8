"""Hooks and the proxy apply the policy's retention by themselves."""

import time
from contextlib import closing

import pytest
from hooks.agent import logged, store_path
from mcp_proxy.conftest import wait_until, wire  # noqa: F401

from longshadow import Guard
from longshadow.integrations.hooks.wiring import Moment
from longshadow.shadow import facts
from longshadow.store import retention
from longshadow.store.database import open_database

DAY = 86400


@pytest.fixture
def days_pass(monkeypatch):
    """The clock starts 400 days ago."""
    real, offset = time.time, [-400 * DAY]
    monkeypatch.setattr(time, "time", lambda: real() + offset[0])
    return lambda days: offset.append(offset.pop() + days * DAY)


def said():
    return sorted(said.text for said in logged(facts.Said))


def speak(agent, session, words):
    agent.session, agent.transcript = session, agent.project.parent / f"{session}.jsonl"
    agent.prompt(words)


def test_an_old_prompt_is_erased_from_the_file_and_a_recent_one_is_not(claude, days_pass):
    speak(claude, "old", "An old canary.")
    days_pass(350)
    with Guard() as guard:
        guard.session("recent").user("A recent one.")
    days_pass(50)
    speak(claude, "new", "A new one.")
    assert said() == ["A new one.", "A recent one."]
    assert not any(b"old canary" in file.read_bytes() for file in store_path().parent.glob("longshadow.db*"))


def test_a_session_that_is_resumed_after_its_erasure_still_has_its_rule(claude, days_pass):
    claude.prompt("Don't delete anything.")
    days_pass(400)
    claude.send(Moment.START, source="resume")
    assert "delete anything" in claude.check("rm keep").reason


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
    from longshadow.server.jobs import Jobs

    speak(claude, "old", "Old.")
    days_pass(400)
    with closing(open_database(str(store_path()), 5)) as database:
        assert Jobs(database).claim("retention", DAY)
    speak(claude, "new", "New.")
    assert said() == ["New.", "Old."]


def test_the_proxy_applies_it(claude, days_pass, wire):  # noqa: F811
    speak(claude, "old", "Old.")
    days_pass(400)
    wire().request("ping")
    wait_until(lambda: said() == [])
