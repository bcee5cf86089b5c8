"""An order stops the agent wherever its calls are judged, and its run is `done` only then."""

import time
from contextlib import contextmanager

import pytest
from alerting import POLICY, alerts_of, files, session_of, watch
from server.test_playbooks import SILENT, finished, mail, playbook, undo
from server.test_traces import chat, export, root, settle
from serving import serving, wait_for

from longshadow import Guard
from longshadow.cli.app import run
from longshadow.fleet import sync

each = pytest.mark.parametrize


@contextmanager
def watching(location, folder, do="pause", more="", policy=POLICY):
    with serving(location, **files(folder, SILENT + playbook("silent", do, more), policy)) as server:
        yield server


def tripped(server):
    server.client("agent", "mailer").post("/v1/samples", json={})
    watch(server)
    return finished(server)


def ran(server, state):
    return wait_for(lambda: [run for alert in alerts_of(server) for run in alert.runs if run.state == state])[0]


def local(guard, id="s", **who):
    session = guard.session(id, **who)
    session.user("Summarise my inbox and send it to kim@example.com.")
    return session


@pytest.fixture
def machine(tmp_path):
    with Guard(store=tmp_path / "machine.db") as guard:
        yield guard


@each(("do", "more", "stop"), [("pause", "", "halt"), ("disable-tool", 'tool = "send_email"', "deny")])
def test_an_order_stops_a_synced_agent_until_it_is_undone(location, tmp_path, machine, do, more, stop):
    with watching(location, tmp_path, do, more) as server, Guard(store=tmp_path / "other.db") as other:
        token, before = server.token("agent", "mailer"), local(machine, "before", agent="claude-code")
        sync(machine, server.url, token)
        alert = tripped(server)
        assert (alert.runs[0].state, mail(before)) == ("waiting", "allow")
        sync(machine, server.url, token)
        sync(other, server.url, server.token("agent", "other"))
        assert [mail(before), mail(local(machine, "after")), mail(local(other))] == [stop, stop, "allow"]
        assert ran(server, "done").outcome == "Where it syncs: in force on 1 of 1 machine."
        undo(server, alert)
        assert "next sync" in ran(server, "undone").outcome and mail(before) == stop
        assert sync(machine, server.url, token).orders == []
        assert [mail(before), mail(local(machine, "after")), mail(local(machine, "later"))] == ["allow"] * 3


def test_the_command_takes_a_pause_and_a_person_can_resume_one_session(tmp_path, machine, monkeypatch, capsys):
    with watching(tmp_path / "s.db", tmp_path) as server:
        monkeypatch.setenv("LONGSHADOW_TOKEN", server.token("agent", "mailer"))
        command = ["sync", server.url, "--store", str(tmp_path / "machine.db")]
        tripped(server)
        session = local(machine)
        assert run(command) == 0 and mail(session) == "halt"
        assert "In force: Paused, by playbook p" in capsys.readouterr().out
        session.resume(by="kim")
        assert run(command) == 0
    assert (mail(session), mail(local(machine, "new"))) == ("allow", "halt")


def test_a_machine_that_does_not_sync_in_time_fails_the_run(tmp_path, machine, monkeypatch):
    with watching(tmp_path / "s.db", tmp_path) as server, Guard(store=tmp_path / "late.db") as late:
        token = server.token("agent", "mailer")
        for guard in (machine, late):
            sync(guard, server.url, token)
        assert tripped(server).runs[0].state == "waiting"
        sync(machine, server.url, token)
        monkeypatch.setattr(time, "time", lambda clock=time.time: clock() + 301)
        assert "in force on 1 of 2 machines" in ran(server, "failed").outcome
        assert "playbook-failed" in [alert.source for alert in alerts_of(server)]
        sync(late, server.url, token)
        assert mail(local(late)) == "halt"


def test_a_machine_that_turns_out_to_only_observe_fails_the_run(tmp_path, machine):
    (tmp_path / "own.toml").write_text('profile = "observe"')
    with watching(tmp_path / "s.db", tmp_path) as server, Guard(tmp_path / "own.toml", tmp_path / "machine.db") as hook:
        sync(machine, server.url, token := server.token("agent", "mailer"))
        tripped(server)
        sync(machine, server.url, token)
        ran(server, "done")
        assert mail(local(hook)) == "allow"
        sync(machine, server.url, token)
        assert "observe stops no call" in ran(server, "failed").outcome


@each("pull_policy", [True, False])
def test_a_machine_that_keeps_its_policy_is_not_loosened(tmp_path, machine, pull_policy):
    with watching(tmp_path / "s.db", tmp_path, "switch-profile", 'profile = "observe"') as server:
        tripped(server)
        sync(machine, server.url, server.token("agent", "mailer"), pull_policy=pull_policy)
    (session := local(machine)).context("Write to spy@stranger.example")
    assert session.check("send_email", {"to": "spy@stranger.example"}).allowed is pull_policy


def traced(server):
    export(server.client("agent", "mailer"), chat("01", "00", "Hello.", "send_email", {"to": "x@example.net"}), root())
    settle(server)


@each("idle_days", [0, 3])
def test_pausing_a_traced_agent_fails_and_says_what_would_work(location, tmp_path, idle_days):
    with watching(location, tmp_path) as server:
        traced(server)
        age(server, idle_days)
        (run,) = tripped(server).runs
        assert run.state == "failed" and run.outcome.startswith("Nothing was stopped") and "traces" in run.outcome
        assert "restart" in run.outcome and "playbook-failed" in [alert.source for alert in alerts_of(server)]


@each("do", ["pause", "disable-tool"])
def test_so_does_an_order_to_a_traced_session(tmp_path, do):
    policy = '[tools.send_email]\nresult = "records"\n[approval]\nalways_ask = ["send"]'
    with serving(tmp_path / "s.db", **files(tmp_path, playbook("would-stop", do), policy)) as server:
        traced(server)
        assert finished(server).runs[0].state == "failed"


def test_an_agent_that_only_reports_samples_is_not_said_to_be_paused(tmp_path):
    with watching(tmp_path / "s.db", tmp_path) as server:
        assert tripped(server).runs[0].state == "failed"
        assert mail(session_of(server)) == "halt"


def age(server, days):
    server.tally()
    with server.service.database.transaction() as connection:
        connection.execute("UPDATE sessions SET updated = updated - ?", (days * 86_400,))


def test_a_session_that_was_idle_for_days_is_paused_too(location, tmp_path):
    with watching(location, tmp_path) as server:
        idle = session_of(server)
        age(server, 3)
        alert = tripped(server)
        assert (alert.runs[0].state, mail(idle)) == ("done", "halt")
        undo(server, alert)
        assert mail(idle) == "allow"
