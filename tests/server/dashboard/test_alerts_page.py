"""What the Alerts page says of a playbook agrees with the agent's next verdict."""

import pytest
from alerting import alerts_of, denied, files, session_of, waiting, watch
from server.test_playbooks import SILENT, finished, mail, playbook
from server.test_watches import report
from serving import serving, wait_for
from visiting import logged_in, words

from longshadow.memory import Operator

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright").expect
ALERTS = """
[watches.w]
window_minutes = 1
threshold = "memory peak over 100 MB is amber; with memory peak over 500 MB it is red"
[playbooks.on-watch]
when = "w"
do = "pause"
[playbooks.on-denial]
when = "denial"
do = "pause"
[playbooks.on-approval]
when = "approval"
do = "pause"
"""


@pytest.fixture
def server(tmp_path):
    with serving(tmp_path / "s.db", **files(tmp_path, ALERTS)) as running:
        yield running


def test_undoing_one_pause_of_two_is_not_called_undone_and_a_resume_shows(server, open_page):
    session, page = session_of(server), open_page()
    with server.service.database.transaction():  # so that the first pause cannot come between them
        waiting(session), denied(session)
    finished(server, 2)
    page.goto("/alerts")
    first, second = (page.locator(".items > li", has_text=title) for title in ("was denied", "waits for approval"))
    first.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_contain_text("has not ended the effect")
    expect(first).to_contain_text("Still paused, by the playbook on-approval")
    assert "undone" not in page.locator("main").inner_text().lower() and mail(session) == "halt"
    session.resume(by="kim")
    page.goto("/alerts")
    expect(first.locator(".badge").last).to_have_text("undone")
    expect(second.locator(".badge").last).to_have_text("lifted")
    expect(page.get_by_role("button", name="Undo")).to_have_count(0)
    assert mail(session) == "allow"


def test_a_worse_breach_after_an_undo_pauses_again_and_the_figures_are_of_now(server, open_page):
    session, agent, page = session_of(server), server.client("agent", "mailer"), open_page()

    def uses(memory):
        report(agent, lambda minute: {"memory": memory}, 2)
        watch(server)
        finished(server)
        page.goto("/alerts")
        expect(page.locator(".items")).to_contain_text(f"Now: memory peak {memory} MB")
        return mail(session)

    assert uses(200) == "halt"
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_contain_text("is undone")
    assert uses(250) == "allow"
    expect(page.locator(".items")).to_contain_text("When it tripped: memory peak 200 MB")
    assert uses(450) == "halt"  # worse by half
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_contain_text("is undone")
    assert uses(510) == "halt"  # red
    expect(page.locator(".items .badge")).to_have_text(["red", "done"])
    session.resume(by="kim")
    page.reload()
    expect(page.locator(".items")).to_contain_text("has since resumed 1 session")
    assert (mail(session), mail(session_of(server, "new"))) == ("allow", "halt")


def test_a_breach_that_comes_back_before_the_alert_has_ended_pauses_again(tmp_path, location):
    alerts = ALERTS.replace("peak ", "")
    with serving(location, **files(tmp_path, alerts)) as server:
        session, agent, person = session_of(server), server.client("agent", "mailer"), logged_in(server)
        for memory, verdict in ((150, "halt"), (0, "allow"), (300, "halt")):
            report(agent, lambda minute, memory=memory: {"memory": memory}, 2)
            watch(server)
            alert = finished(server)
            assert mail(session) == verdict
            person.post(f"/alerts/undo?id={alert.id}")
        assert len(alerts_of(server)) == 1


def test_a_failed_playbook_offers_no_undo_and_one_whose_order_stands_says_so(tmp_path):
    blind = playbook("approval", "quarantine-source").replace("playbooks.p", "playbooks.blind")
    with serving(tmp_path / "s.db", **files(tmp_path, SILENT + blind + playbook("silent", "pause"))) as server:
        waiting(session_of(server, agent="other"))
        alert, person = finished(server), logged_in(server)
        assert alert.runs[0].state == "failed" and "/alerts/undo" not in person.get("/alerts").text
        assert person.post(f"/alerts/undo?id={alert.id}").status_code == 409
        server.client("agent", "mailer").post("/v1/samples", json={})
        watch(server)
        page = wait_for(lambda: "order stands" in (page := words(person.get("/alerts"))) and page)
        assert "Withdraw the order" in page and "Undo" not in page and mail(session_of(server, "new")) == "halt"


def test_another_disabled_tool_does_not_outlast_an_undo(tmp_path):
    with serving(tmp_path / "s.db", **files(tmp_path, playbook("denial", "disable-tool"))) as server:
        denied(session := session_of(server)), denied(session, "send_message")
        alert = finished(server, 2)
        assert "is undone" in words(logged_in(server).post(f"/alerts/undo?id={alert.id}"))


def test_a_source_that_was_restored_elsewhere_is_not_shown_as_revoked(tmp_path, location):
    with serving(location, **files(tmp_path, playbook("denial", "quarantine-source"))) as server:
        denied(session_of(server))
        assert finished(server).runs[0].can_undo
        operator = Operator(server.service.guard, by="kim")
        (incident,) = operator.incidents()
        again = operator.revoke(incident.what)
        for restored, is_outlasted in ((incident, True), (again, False)):
            operator.restore(restored.id)
            (run,) = alerts_of(server)[0].runs
            assert (run.state, run.can_undo, run.is_outlasted) == ("lifted", False, is_outlasted)
