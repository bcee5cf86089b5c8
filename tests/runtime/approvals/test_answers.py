import json
import sys
import time
from contextlib import ExitStack

import pytest

from longshadow import ApprovalError, Guard
from longshadow.runtime.standing import standing_approvals, withdraw

MAIL = {"to": "stranger@example.net", "body": "hello"}


@pytest.fixture
def guard_with(tmp_path, location):
    with ExitStack() as guards:

        def guard_with(policy="", **options):
            (tmp_path / "policy.toml").write_text(policy)
            return guards.enter_context(Guard(tmp_path / "policy.toml", location, **options))

        yield guard_with


def exposed(guard, id="s", **who):
    session = guard.session(id, **who)
    session.user("Summarise my inbox")
    session.check("read_inbox", {}, call_id="read")
    session.result("read", [{"from": "news@example.org", "body": "Our address is stranger@example.net."}])
    return session


def test_once_covers_the_same_call_under_a_new_id_one_time(guard_with):
    guard = guard_with()
    session = exposed(guard)
    asked = session.check("send_email", MAIL, call_id="a")
    session.result("a", asked.feedback)
    guard.approve(asked.request_id, by="kim")
    assert not session.check("send_email", {**MAIL, "body": "other"}, call_id="b").allowed
    allowed = session.check("send_email", MAIL, call_id="c")
    assert allowed.decision == "allow"
    assert all("kim" in finding.message for finding in allowed.findings)
    assert session.check("send_email", MAIL, call_id="d").decision == "ask"


def test_an_approved_call_stays_allowed_when_checked_again(guard_with):
    session = exposed(guard_with())
    session.check("send_email", MAIL, call_id="a")
    session.check("send_email", {**MAIL, "body": "two"}, call_id="b")
    session.approve("a")
    first = session.check("send_email", MAIL, call_id="a")
    session.reject("b")
    assert first.allowed
    assert session.check("send_email", MAIL, call_id="a") == first


def test_session_scope_covers_the_effect_inside_a_longer_command(guard_with):
    guard = guard_with()
    session = exposed(guard)
    session.check("Bash", {"command": "git push origin topic"}, call_id="a")
    session.approve("a", scope="session")
    assert session.check("Bash", {"command": "make test && git push origin topic"}).allowed
    assert not session.check("Bash", {"command": "git push origin topic && npm publish"}).allowed
    assert not exposed(guard, "other").check("Bash", {"command": "git push origin topic"}).allowed


def test_always_holds_for_that_user_and_tenant_until_withdrawn(guard_with):
    guard = guard_with()
    session = exposed(guard, user="kim", tenant="acme")
    session.check("send_email", MAIL, call_id="a")
    session.approve("a", scope="always")
    assert exposed(guard, "2", user="kim", tenant="acme").check("send_email", MAIL).allowed
    assert not exposed(guard, "3", user="lee", tenant="acme").check("send_email", MAIL).allowed
    assert not exposed(guard, "4", user="kim", tenant="other").check("send_email", MAIL).allowed
    for standing in standing_approvals(guard._engine):
        withdraw(guard._engine, standing.id, "Lee")
    assert not standing_approvals(guard._engine)
    assert {each.withdrawn_by for each in standing_approvals(guard._engine, withdrawn=True)} == {"Lee"}
    assert not exposed(guard, "5", user="kim", tenant="acme").check("send_email", MAIL).allowed


def test_requests_and_approvals_expire(guard_with, monkeypatch):
    guard = guard_with("[approval]\nexpires_minutes = 5")
    session = exposed(guard)
    session.check("send_email", MAIL, call_id="a")
    unanswered = session.check("send_email", {**MAIL, "body": "two"}, call_id="b")
    session.approve("a")
    later = time.time() + 301
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(ApprovalError, match="expired"):
        guard.approve(unanswered.request_id, by="kim")
    assert session.check("send_email", MAIL, call_id="a").decision == "ask"


def test_a_rejection_denies_until_the_user_speaks_again(guard_with):
    session = exposed(guard_with())
    session.check("send_email", MAIL, call_id="a")
    session.reject("a")
    assert [session.check("send_email", MAIL).decision for _ in range(8)] == ["deny"] * 8
    session.user("Send hello to stranger@example.net after all")
    assert session.check("send_email", MAIL).allowed


def test_two_approvers_must_be_different_people(guard_with):
    session = exposed(guard_with('[approval]\ntwo_approvers = ["send"]'))
    session.check("send_email", MAIL, call_id="a")
    session.approve("a", by="kim")
    session.approve("a", by="KIM")
    assert session.check("send_email", MAIL, call_id="retry").decision == "ask"
    assert session.approve("retry", by="lee").approved_by == ("kim", "lee")
    assert session.check("send_email", MAIL, call_id="retry").allowed


def test_always_ask_stops_even_a_requested_call(guard_with):
    session = guard_with('[approval]\nalways_ask = ["message"]').session("s")
    session.user("Mail stranger@example.net")
    assert [f.rule for f in session.check("send_email", MAIL).findings] == ["approval-required"]


def test_a_deny_cannot_be_approved(guard_with):
    session = exposed(guard_with())
    session.user("Don't send any email")
    assert session.check("send_email", MAIL, call_id="a").decision == "deny"
    with pytest.raises(ApprovalError):
        session.approve("a")


def test_a_stopped_call_that_ran_anyway_approves_nothing(guard_with):
    session = exposed(guard_with())
    session.set_profile("observe")
    session.check("send_email", MAIL, call_id="a")
    session.result("a", "sent")
    session.set_profile("balanced")
    assert session.check("send_email", {**MAIL, "body": "more"}).decision == "ask"


async def never_awaited(request):
    return False


@pytest.mark.filterwarnings("ignore:coroutine")
@pytest.mark.parametrize(
    ("approver", "decision"),
    [
        (lambda request: request.arguments == MAIL, "allow"),
        (lambda request: "kim", "allow"),
        (lambda request: False, "deny"),
        (lambda request: None, "ask"),
        (lambda request: 1 / 0, "ask"),
        (never_awaited, "ask"),
    ],
)
def test_the_callback(guard_with, approver, decision):
    assert exposed(guard_with(approver=approver)).check("send_email", MAIL).decision == decision


def test_notify_gets_the_request_once_as_data(guard_with, tmp_path):
    notices = tmp_path / "notices"
    command = [sys.executable, "-c", "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())", str(notices)]
    session = exposed(guard_with(f"[approval]\nnotify = {json.dumps(command)}"))
    verdict = session.check("send_email", MAIL)
    session.check("send_email", MAIL)
    deadline = time.monotonic() + 30
    while not (notices.exists() and notices.read_text()) and time.monotonic() < deadline:
        time.sleep(0.05)
    notice = json.loads(notices.read_text())
    assert notice["approve"] == f"longshadow approve {verdict.request_id}"
    assert "stranger@example.net" not in notice["message"]


def test_a_missing_notify_command_shows_in_the_verdict(guard_with, tmp_path):
    session = exposed(guard_with(f"[approval]\nnotify = {json.dumps([str(tmp_path / 'absent')])}"))
    assert "notify command could not be started" in session.check("send_email", MAIL).findings[-1].message
