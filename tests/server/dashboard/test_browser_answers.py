"""Answering in Chromium."""

import pytest
from server.dashboard.test_browser import expect
from visiting import PLANTED, hijacked, paying

from longshadow import Guard
from longshadow.core.policy.schema import Approval, Policy


@pytest.fixture
def page(open_page):
    return open_page()


def test_each_scope_says_what_it_covers_and_one_withdrawal_ends_it(server, page, tmp_path):
    session, pay = paying(server.service.guard)
    session.workspace(tmp_path)
    pay(0.004, "BTC")
    page.goto("/approvals")
    expect(page.locator(".effects")).to_contain_text("pay 0.004 BTC")
    covered = {
        "once": "This very call, one time.",
        "session": "In this session, later calls of make_payment that spend at most 0.004 BTC each",
        "project": f"In every session of kim in {tmp_path}, until it is withdrawn",
        "always": "In every session of kim, until it is withdrawn, later calls of make_payment that spend at most",
    }
    for scope, text in covered.items():
        page.get_by_label("How far the approval goes").select_option(scope)
        expect(page.locator(".covers:visible")).to_contain_text(text)
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".state")).to_have_text("Approved. The call runs when the agent repeats it.")
    assert [pay(amount, "BTC").allowed for amount in (0.003, 0.005)] == [True, False]
    page.goto("/approvals/standing")
    expect(page.locator(".items")).to_contain_text("at most 0.004 BTC each")
    page.get_by_role("button", name="Withdraw").click()
    expect(page.get_by_text("Nothing is approved for good")).to_be_visible()
    assert pay(0.004, "BTC").decision == "ask"


def test_the_second_approver_can_answer_on_a_page_that_was_already_open(server, page):
    with Guard(Policy(approval=Approval(two_approvers=("send",))), server.service.settings.store) as guard:
        _, send = hijacked(guard)
        page.goto(f"/approval?id={send().request_id}")
        guard.approve(send().request_id, by="lee")
        expect(page.locator(".state")).to_contain_text("Approved by lee")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator(".state")).to_contain_text("The call runs")
        assert send().allowed
        page.reload()
        expect(page.locator(".state")).to_contain_text("Approved by ada and lee (once), then allowed.")


def test_cards_follow_what_their_sessions_do(server, page):
    (named, _), (refused, send), (halted, _) = (hijacked(server.service.guard, f"s{n}") for n in range(3))
    page.goto("/approvals")
    cards = page.locator(".request")
    for session in (named, refused):
        session.user(f"Send the payroll to {PLANTED} by email.")
    assert named.check("send_email", {"to": PLANTED, "body": "The payroll."}).allowed
    expect(cards.nth(0)).to_contain_text("No longer waiting. Allowed on a repeat, with no answer.")
    cards.nth(1).get_by_role("button", name="Reject").click()
    expect(cards.nth(1)).to_contain_text("Rejected. A repeat of the call is denied")
    assert send().decision == "deny"
    assert any(halted.check("bash", {"command": "longshadow approve 1"}).decision == "halt" for _ in range(9))
    cards.nth(2).get_by_role("button", name="Approve").click()
    expect(cards.nth(2)).to_contain_text("That alone may not let the call run. The session was halted")
    page.goto("/session?id=s1")
    page.get_by_role("link", name="Rejected by ada", exact=True).click()
    expect(page.get_by_role("heading", name="A call that no longer waits")).to_be_visible()
