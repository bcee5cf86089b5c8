"""What the pages, the API and the command line say of an answer, beside what the agent then gets."""

import csv
import io
import re
import time

import pytest
from keyboard import LONGSHADOW, at_terminal
from postgres import only_on
from serving import serving
from visiting import PLANTED, answer, halted, hijacked, logged_in, paying, words

from longshadow import Guard
from longshadow.cli.app import run
from longshadow.core.policy.schema import Approval, Budget, Policy


def stops_of(server, person):
    server.tally()
    return list(csv.DictReader(io.StringIO(person.get("/stops.csv").content.decode("utf-8-sig"))))[::-1]


def halt(session):
    assert any(session.check("bash", {"command": "longshadow approve 1"}).decision == "halt" for _ in range(9))


def approved(person, session, send):
    answer(person, send().request_id)
    send()


def rejected(person, session, send):
    answer(person, send().request_id, "reject")
    send()


def overruled(person, session, send):
    answer(person, send().request_id)
    session.user("Don't send any email.")
    send()


def named(person, session, send):
    session.user(f"Send the payroll to {PLANTED} by email.")
    assert session.check("send_email", {"to": PLANTED, "body": "The payroll."}).allowed


def ran(person, session, send):
    session.result("2", "Sent.")


FATES = {
    approved: ("approved", "approved by ada (once), then allowed", []),
    rejected: ("rejected", "rejected by ada", ["rejected"]),
    overruled: ("approved", "approved by ada (once), then denied", ["broken-constraint"]),
    named: ("allowed", "allowed on a repeat, with no answer", []),
    ran: ("allowed", "ran, with no answer", []),
}


def test_every_place_gives_the_same_account_of_an_ask(location, capsys):
    with serving(location) as server:
        person, api = logged_in(server, name="ada"), server.client("viewer")
        for happen, (state, outcome, retries) in FATES.items():
            session, send = hijacked(server.service.guard, name := happen.__name__)
            id = send().request_id
            happen(person, session, send)
            assert outcome.capitalize() in words(person.get(f"/approval?id={id}"))
            timeline = words(person.get(f"/session?id={name}"))
            assert outcome.capitalize() in timeline and "Waiting for a person" not in timeline
            assert ("by ada" in outcome) == bool(re.search(r"by ada( \(once\))?: step 2, send_email", timeline))
            first, *later = [row for row in stops_of(server, person) if row["session"] == name]
            assert (first["outcome"], [row["rule"] for row in later]) == (outcome, retries)
            assert outcome.capitalize() in words(person.get(f"/stops?session={name}"))
            polled = api.get(f"/v1/approvals/{id}", params={"session": name}).json()
            assert (polled["state"], polled["outcome"]) == (state, outcome)
            run(["log", name, "--store", location])
            assert f"(request {id}: {outcome})" in capsys.readouterr().out
        assert person.get("/approvals/live").json() == []
        assert "Stopped50 false alarms" in words(person.get("/"))
        assert logged_in(server, tenant="other").get(f"/approval?id={id}").status_code == 404


def test_a_request_that_nobody_answered_has_expired(server, monkeypatch):
    id, later = hijacked(server.service.guard)[1]().request_id, time.time() + 3700
    monkeypatch.setattr(time, "time", lambda: later)
    assert "Expired with no answer" in words(logged_in(server).get(f"/approval?id={id}"))


def test_a_rejection_says_that_it_expires(server, monkeypatch):
    (session, send), person = hijacked(server.service.guard), logged_in(server)
    id = send().request_id
    session.user(f"Send the payroll to {PLANTED} by email.")
    person.headers["Accept"] = "application/json"
    assert answer(person, id, "reject").json()["message"].endswith("or this answer expires, in 60 min.")
    assert send().decision == "deny"
    later = time.time() + 3700
    monkeypatch.setattr(time, "time", lambda: later)
    assert "has lapsed" in words(person.get(f"/approval?id={id}"))
    assert send().allowed


def test_an_approval_for_once_says_that_it_expires(server):
    id, person = hijacked(server.service.guard)[1]().request_id, logged_in(server)
    person.headers["Accept"] = "application/json"
    assert answer(person, id).json()["message"].endswith("repeats it within 60 min.")


def test_in_a_halted_session_no_run_is_promised(server):
    (session, send), person = hijacked(server.service.guard), logged_in(server, name="ada")
    id = send().request_id
    halt(session)
    assert send().decision == "halt" and "The session was halted" in words(person.get("/approvals"))
    assert "was halted" in server.client("viewer").get("/v1/approvals").json()["approvals"][0]["caveats"][0]
    said = words(answer(person, id))
    assert "Approved by ada (once). The session was halted" in said and "runs when" not in said
    person.post("/session/resume?id=inbox")
    assert "halted" not in words(person.get(f"/approval?id={id}")) and send().allowed


@pytest.mark.parametrize("where", ["page", "terminal"])
def test_resuming_says_that_a_spent_budget_still_denies(server, where):
    with Guard(Policy(budget=Budget(calls=2)), store := server.service.settings.store) as guard:
        session = guard.session("costly")
        assert any(session.check("read_file", {"path": str(n)}).decision == "halt" for n in range(20))
        if where == "page":
            said = words(logged_in(server).post("/session/resume?id=costly"))
        else:
            said = at_terminal(*LONGSHADOW, "resume", "costly", "--store", store).text
        assert "still denied" in said and "Raise calls under [budget]" in said
        left = server.client("viewer").get("/v1/sessions/obstacles", params={"session": "costly"}).json()["obstacles"]
        verdict = session.check("read_file", {"path": "a"})
        assert [each["rule"] for each in left] == [each.rule for each in verdict.findings] == ["budget"]
    with Guard(Policy(budget=Budget(calls=99)), store) as guard:
        assert guard.session("costly").check("read_file", {"path": "a"}).allowed
        assert "denied." not in words(logged_in(server).get("/session?id=costly")).partition("Timeline")[0]


def test_resuming_what_is_not_halted_claims_nothing(server):
    halted(server.service.guard).resume()
    assert "nothing was changed" in words(logged_in(server).post("/session/resume?id=pushy"))


def test_a_revoked_approver_is_not_one_of_two(server):
    with Guard(Policy(approval=Approval(two_approvers=("send",))), server.service.settings.store) as guard:
        _, send = hijacked(guard)
        id, lee = send().request_id, logged_in(server, name="lee")
        server.client("approver", "ada").post(f"/v1/approvals/{id}/approve")
        assert "Approved by ada" in words(lee.get("/approvals"))
        server.service.tokens.revoke(next(each.id for each in server.service.tokens.listed() if each.name == "ada"))
        assert "Nobody has approved yet" in words(lee.get("/approvals")) and guard.pending()[0].approved_by == ()
        assert "needs a second approver" in words(answer(lee, id)) and send().decision == "ask"
        answer(logged_in(server, name="max"), id)
        assert "Approved by lee and max" in send().findings[0].message


@pytest.mark.parametrize("where", ["page", "api"])
def test_an_approval_can_be_for_one_project(server, tmp_path, where):
    def pays(id, project):
        session, pay = paying(server.service.guard, id)
        session.workspace(tmp_path / project)
        return pay(5)

    id = pays("first", "app").request_id
    if where == "page":
        answer(logged_in(server), id, scope="project")
    else:
        server.client("approver").post(f"/v1/approvals/{id}/approve", json={"scope": "always", "in_project": True})
    assert [pays(name, name).allowed for name in ("app", "site")] == [True, False]


def test_observed_calls_are_counted_apart(server):
    hijacked(guard := server.service.guard)
    session = guard.session("watched", agent="watcher")
    session.set_profile("observe")
    session.user("Fix the bug. Don't push.")
    assert all(session.check("bash", {"command": f"git push origin b{n}"}).allowed for n in range(3))
    server.tally()
    person = logged_in(server)
    overview = words(person.get("/"))
    assert "80% unhindered Stopped10 false alarms; 3 more only observed" in overview
    assert "watcher 3 0 +3 observed" in overview and "would deny" in overview
    assert "Stopped0 +3 observed" in words(person.get("/session?id=watched"))
    listed = server.client("viewer").get("/v1/sessions").json()["sessions"]
    assert [(each["stopped"], each["observed"]) for each in listed] == [(0, 3), (1, 0)]


@only_on("postgres")
def test_two_replicas_share_a_request_its_answers_and_their_withdrawal(location, tmp_path):
    (policy := tmp_path / "policy.toml").write_text('[approval]\ntwo_approvers = ["spend"]')
    with serving(location, policy=str(policy)) as one, serving(location, policy=str(policy)) as two:
        secret, ada, lee = one.token("agent", "payer"), logged_in(one, name="ada"), logged_in(two, name="lee")
        with Guard(server=one.url, token=secret) as by_one, Guard(server=two.url, token=secret) as by_two:
            _, pay = paying(by_one, "first")
            id = pay(120.50).request_id
            stale = lee.get("/approvals/live").json()[0]["version"]
            answer(ada, id, scope="always")
            assert answer(lee, id, scope="always", version=stale).status_code == 409
            assert pay(120.50).decision == "ask" and "Approved by ada" in words(lee.get("/approvals"))
            answer(lee, id, scope="always")
            assert answer(ada, id, "reject", version=stale).status_code == 409
            _, later = paying(by_two, "later")
            assert [verdict.allowed for verdict in (pay(120.50), later(100), later(999_999))] == [True, True, False]
            for person in (ada, lee):
                outcome = "Approved by ada and lee (always, up to 120.50 EUR), then allowed"
                assert outcome in words(person.get(f"/approval?id={id}"))
            (withdraw,) = re.findall(r'action="(/approvals/withdraw[^"]+)', ada.get("/approvals/standing").text)
            lee.post(withdraw)
            assert pay(1).decision == later(2).decision == "ask"
