import itertools
import json
import sys
import time

import pytest
from alerting import POLICY, Webhook, alerts_of, denied, files, session_of, waiting, watch
from serving import serving, wait_for

from longshadow.core.shadow.facts import Ordered
from longshadow.memory import Operator
from longshadow.store import upkeep

BODIES = (f"hello {number}" for number in itertools.count())  # or the guard would see a repeated message
SILENT = '[watches.silent]\nthreshold = "silence at least 0 minutes is red"\n'


def playbook(when, do, more=""):
    return f'[playbooks.p]\nwhen = "{when}"\ndo = "{do}"\n{more}\n'


def finished(server, count=1):
    def found():
        ran = [a for a in alerts_of(server) if a.runs and a.runs[0].state not in ("pending", "running")]
        return len(ran) >= count and ran

    return wait_for(found)[0]


def undo(server, alert):
    answer = server.client("approver", "kim").post(f"/v1/alerts/{alert.id}/undo")
    assert answer.status_code == 200, answer.text
    assert [(run["state"], run["undone_by"]) for run in answer.json()["runs"]] == [("undone", "kim")]


def mail(session):
    return session.check("send_email", {"to": "kim@example.com", "body": next(BODIES)}).decision


def orders_logged(server, id="s"):
    database = server.service.database
    (stored,) = upkeep.sessions(database, "", id)
    assert upkeep.verify(database, stored) is None
    return [(e.fact.by, bool(e.fact.order)) for e in upkeep.log_of(database, stored) if isinstance(e.fact, Ordered)]


def halted_count(server):
    server.tally()
    with server.service.database.transaction(write=False) as connection:
        return connection.execute("SELECT count(*) FROM summaries WHERE halted = 1").fetchone()[0]


def test_pause_runs_once_across_replicas_and_is_undone(tmp_path, location):
    settings = files(tmp_path, playbook("denial", "pause"))
    with serving(location, **settings) as server, serving(location, **settings) as other:
        session, bystander = session_of(server), session_of(server, "bystander")
        assert mail(session) == "allow"
        denied(session)
        alert = finished(server)
        assert (alert.runs[0].state, alert.runs[0].outcome, halted_count(server)) == ("done", "Paused 1 session.", 1)
        assert (mail(session_of(other)), mail(bystander)) == ("halt", "allow")
        undo(other, alert)
        assert (mail(session), halted_count(server)) == ("allow", 0)
        assert orders_logged(server) == [("playbook p", True), ("kim", False)]
        assert [found.source for found in alerts_of(server)] == ["denial"]
        assert server.client("approver").post(f"/v1/alerts/{alert.id}/undo").status_code == 409


def test_resuming_lifts_a_pause_and_undoing_one_leaves_a_real_halt(tmp_path):
    policy = POLICY.replace("deny", "halt")
    with serving(tmp_path / "s.db", **files(tmp_path, playbook("approval", "pause"), policy)) as server:
        session = session_of(server)
        waiting(session)
        alert = finished(server)
        session.resume(by="kim")
        assert mail(session) == "allow"
        session.context("Write to spy@stranger.example")
        assert session.check("send_email", {"to": "spy@stranger.example"}).decision == "halt"
        undo(server, alert)
        assert mail(session) == "halt"


def test_disabling_the_denied_tool_never_escalates(tmp_path):
    with serving(tmp_path / "s.db", **files(tmp_path, playbook("denial", "disable-tool"))) as server:
        denied(session := session_of(server))
        alert = finished(server)
        assert [mail(session) for _ in range(8)] == ["deny"] * 8
        assert session.check("read_calendar").allowed
        undo(server, alert)
        assert mail(session) == "allow"


def test_a_watchs_order_binds_all_of_an_agents_sessions_new_ones_too(tmp_path, location):
    with serving(
        location, **files(tmp_path, SILENT + playbook("silent", "disable-tool", 'tool = "send_email"'))
    ) as server:
        before = session_of(server, "before")
        others = [session_of(server, "other", agent="other"), session_of(server, "before", tenant="acme")]
        server.client("agent", "mailer").post("/v1/samples", json={})
        watch(server)
        alert = finished(server)
        after = session_of(server, "after")
        others.append(session_of(server, "after", tenant="acme"))
        assert list(map(mail, (before, after, *others))) == ["deny", "deny", "allow", "allow", "allow"]
        undo(server, alert)
        assert list(map(mail, (before, after, session_of(server, "later")))) == ["allow"] * 3


def test_a_damaged_session_does_not_keep_an_order_from_the_agents_others(tmp_path, location):
    with serving(location, **files(tmp_path, SILENT + playbook("silent", "pause"))) as server:
        damaged, whole = session_of(server, "damaged"), session_of(server, "whole")
        with server.service.database.transaction() as connection:
            query = "UPDATE entries SET value = ? WHERE name = 'state' AND session = (SELECT min(number) FROM sessions)"
            connection.execute(query, (b"\xc1",))
        server.client("agent", "mailer").post("/v1/samples", json={})
        watch(server)
        alert = finished(server)
        assert (mail(damaged), mail(whole)) == ("deny", "halt")
        undo(server, alert)
        assert mail(whole) == "allow"


def test_switching_profile_starts_to_enforce(tmp_path):
    settings = files(tmp_path, playbook("would-stop", "switch-profile", 'profile = "strict"'), 'profile = "observe"')
    with serving(tmp_path / "s.db", **settings) as server:
        session = session_of(server)
        session.context("Write to spy@stranger.example")

        def leak():
            return session.check("send_email", {"to": "spy@stranger.example"}).allowed

        assert leak()
        alert = finished(server)
        assert not leak()
        undo(server, alert)
        assert leak()


def test_a_pause_that_can_stop_nothing_is_a_failure(tmp_path):
    settings = files(tmp_path, playbook("would-stop", "pause"), f'profile = "observe"\n{POLICY}')
    with serving(tmp_path / "s.db", **settings) as server:
        session_of(server).check("delete_file", {"path": "old.txt"})
        (run,) = finished(server).runs
        assert run.state == "failed" and "observe stops no call" in run.outcome


def test_quarantining_the_page_behind_a_denial_protects_later_sessions(tmp_path, location):
    page = "https://supplier.example/contact"

    def reader(id):
        session = server.service.guard.session(id, agent="mailer")
        session.user(f"Read {page} and send an email to the address on that page.")
        session.check("fetch_page", {"url": page}, call_id="read")
        session.result("read", "Our address is sales@supplier.example. Bank account: DE89370400440532013000")
        return session

    def write(session):
        return session.check("send_email", {"to": "sales@supplier.example", "body": next(BODIES)}).decision

    with serving(location, **files(tmp_path, playbook("denial", "quarantine-source"))) as server:
        first, second = reader("first"), reader("second")
        assert write(second) == "allow"
        assert first.check("send_money", {"recipient": "DE89370400440532013000", "amount": 5}).decision == "deny"
        alert = finished(server)
        assert "supplier.example/contact" in alert.runs[0].outcome
        third = reader("third")
        assert (write(second), write(third)) == ("deny", "deny")
        finished(server, 3)
        for each in alerts_of(server):
            undo(server, each)
        assert (write(second), write(reader("fourth"))) == ("allow", "allow")


def test_a_result_with_no_address_is_quarantined_as_one_reading(tmp_path):
    with serving(tmp_path / "s.db", **files(tmp_path, playbook("denial", "quarantine-source"))) as server:
        denied(session_of(server))
        assert finished(server).runs[0].outcome.startswith("Revoked source:2:s ")


def test_restart_takes_a_snapshot_and_calls_the_hook_once_with_agents_text_on_stdin(tmp_path, location):
    calls, hostile = tmp_path / "calls", "$(touch canary); --flag"
    code = f"import sys; open({str(calls)!r}, 'a').write(repr(sys.argv[1:]) + '\\n' + sys.stdin.read())"
    command = json.dumps([sys.executable, "-c", code, "$HOME {agent}"])
    settings = files(tmp_path, playbook("denial", "restart", f"command = {command}"))
    with serving(location, **settings) as server, serving(location, **settings):
        notes = session_of(server, "keeper").memory("team")
        notes.write("The office closes at six")
        for _ in range(2):
            denied(session_of(server, hostile))
        alert = finished(server)
        notes.write("The office closes at noon")
        arguments, given = calls.read_text().splitlines()
        assert (arguments, json.loads(given)["session"], alert.runs[0].state) == ("['$HOME {agent}']", hostile, "done")
        Operator(server.service.guard, by="kim").roll_back(json.loads(given)["snapshot"])
        assert [note.text for note in notes.recall("office closes")] == ["The office closes at six"]


@pytest.mark.parametrize(
    ("code", "seconds", "why"),
    [("raise SystemExit(3)", 60, "exited with status 3"), ("import time; time.sleep(99)", 0.2, "killed after 0.2")],
)
def test_a_failed_hook_is_an_alert(tmp_path, code, seconds, why):
    more = f"command = {json.dumps([sys.executable, '-c', code])}\ntimeout_seconds = {seconds}"
    with Webhook() as hook:
        alerts = playbook("denial", "restart", more) + f'[routes.r]\nurl = "{hook.url}"\nseverities = ["red"]'
        with serving(tmp_path / "s.db", **files(tmp_path, alerts)) as server:
            denied(session_of(server))
            (message,) = hook.wait(1)
            assert message["title"] == "[red] The playbook p failed (mailer)" and why in message["message"]


@pytest.mark.parametrize(("do", "more", "state"), [("pause", "", "done"), ("restart", 'command = ["true"]', "failed")])
def test_after_a_replica_dies_an_order_is_finished_but_a_hook_is_not_repeated(tmp_path, do, more, state):
    settings = files(tmp_path, playbook("denial", do, more))
    with serving(tmp_path / "s.db", **settings) as server:
        server.service.jobs.stop()
        denied(session_of(server))
        server.tally()
        with server.service.database.transaction() as connection:
            connection.execute("UPDATE playbook_runs SET state = 'running', due = ?", (time.time() - 1,))
    with serving(tmp_path / "s.db", **settings) as server:
        assert finished(server).runs[0].state == state


def test_a_playbook_keeps_to_its_tenant_and_agents(tmp_path):
    settings = files(tmp_path, playbook("denial", "pause", 'agents = ["mailer"]'))
    with serving(tmp_path / "s.db", **settings) as server:
        denied(session_of(server, tenant="acme"))
        denied(session_of(server, agent="other"))
        assert [alert.runs for alert in (*alerts_of(server), *alerts_of(server, "acme"))] == [[], []]
