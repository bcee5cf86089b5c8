"""The pages as a browser with no script sees them."""

import csv
import io
import re
import subprocess
import sys

import pytest
from serving import serve_process, serving, wait_for
from visiting import PAGE, PLANTED, answer, halted, hijacked, logged_in, poisoned, words

from longshadow import Guard
from longshadow.core.policy.schema import Approval, Policy, Profile
from longshadow.memory import Operator

LISTS = {
    "/": "No agent has reported yet",
    "/agents": "No agent was active",
    "/approvals": "No call is waiting",
    "/approvals/standing": "Nothing is approved for good",
    "/sessions": "No sessions yet",
    "/stops": "No call has been stopped",
    "/memory": "No notes yet",
    "/memory?show=quarantined": "Nothing is in quarantine",
    f"/trace?what={PAGE}": "That reached nothing",
    "/revocations": "Nothing has been revoked",
    "/links": "No link has reported",
    "/alerts": "No alert has been raised",
    "/assessments": "No report has been uploaded",
}


@pytest.fixture
def either(location):
    with serving(location) as running:
        yield running


def test_a_link_logs_in_once_and_logging_out_ends_the_cookie(server):
    link, browser = server.login_link("viewer"), server.client()
    first = browser.get(link)
    assert (first.status_code, first.headers["location"]) == (303, "/")
    assert {"HttpOnly", "SameSite=lax"} <= set(first.headers["set-cookie"].split("; "))
    assert "Secure" not in first.headers["set-cookie"]
    assert "used already" in server.client().get(link).text
    cookie = {"Cookie": f"longshadow={browser.cookies['longshadow']}"}
    assert server.client().get("/", headers=cookie).status_code == 200
    browser.post("/logout", headers={"Origin": server.url})
    assert server.client().get("/", headers=cookie).headers["location"] == "/login"


def test_the_cookie_is_secure_under_https(server):
    from msgspec.structs import replace

    server.service.settings = replace(server.service.settings, url="https://guard.example.com")
    assert "; Secure" in server.client().get(server.login_link("viewer")).headers["set-cookie"]


def test_a_pasted_token_logs_in_a_person_and_leads_only_to_our_own_paths(server):
    def log_in(secret, next="/"):
        return server.client().post("/login", params={"next": next}, data={"secret": secret})

    assert [log_in(secret).status_code for secret in (server.token("agent"), "lsd_a_b", "")] == [401] * 3
    secret = server.token("viewer")
    assert log_in(f" {secret}\n", "/session?id=a%2Fb").headers["location"] == "/session?id=a%2Fb"
    for elsewhere in ("//example.net", "/\\example.net", "https://example.net", "/\t/example.net", "javascript:1", ""):
        assert log_in(secret, elsewhere).headers["location"] == "/"


def test_another_tenant_sees_only_empty_states_and_can_change_nothing(either):
    guard = either.service.guard
    (_, send), note, stopped = hijacked(guard), poisoned(guard), halted(guard)
    guard.approve(hijacked(guard, "other", "old@example.net")[1]().request_id, by="ada", scope="always")
    incident = Operator(guard, by="ada").revoke(PAGE)
    either.tally()
    own, stranger, request = logged_in(either), logged_in(either, "admin", tenant="other"), send().request_id
    standing = re.search(r'action="(/approvals/withdraw[^"]+)', own.get("/approvals/standing").text)[1]
    for path, empty in LISTS.items():
        assert empty in words(stranger.get(path))
    for path in ("/session?id=inbox", "/event?id=inbox&seq=2", f"/approval?id={request}", f"/note?id={note.id}"):
        assert (own.get(path).status_code, stranger.get(path).status_code) == (200, 404)
    assert (len(stranger.get("/stops.csv").text.splitlines()), stranger.get("/approvals/live").json()) == (1, [])
    form = {"version": "x", "answer": "reject", "mark": "false-alarm", "change": "quarantine"}
    changes = [f"/approval?id={request}", "/session/resume?id=pushy", "/session/mark?id=inbox&step=2", standing]
    for path in (*changes, f"/note?id={note.id}", f"/revocations?what={PAGE}", f"/revocations/undo?id={incident.id}"):
        assert stranger.post(path, data=form).status_code in (404, 409, 422), path
    assert (send().decision, stopped.check("read_file", {"path": "a"}).decision) == ("ask", "halt")
    assert "No sessions yet" in words(stranger.get("/sessions"))
    assert own.post(standing).is_success and standing not in own.get("/approvals/standing").text


def test_a_viewer_gets_no_buttons_and_may_not_post(server):
    guard = server.service.guard
    (_, send), note, _ = hijacked(guard), poisoned(guard), halted(guard)
    server.tally()
    viewer, approver = logged_in(server, "viewer"), logged_in(server)
    for path in ("/approvals", "/session?id=pushy", "/stops", f"/note?id={note.id}", f"/trace?what={PAGE}"):
        buttons = [
            re.findall("<button(?!>Trace<|>Search<)", who.get(path).text.split("main")[-2])
            for who in (viewer, approver)
        ]
        assert not buttons[0] and buttons[1], path
    refused = answer(viewer, send().request_id)
    assert (refused.status_code, send().decision) == (403, "ask")
    assert "needs the role approver" in words(refused)


def test_the_overview_counts_what_happened(either):
    from longshadow.server.operations import Report, take_report

    hijacked(either.service.guard), hijacked(either.service.guard, "second")
    take_report(either.service.database, Report("", "idler"))
    either.tally()
    person = logged_in(either)
    for period in ("1h", "24h", "7d", "30d"):
        page = words(person.get(f"/?period={period}"))
        assert "Agents2in 2 sessions Calls450% unhindered Stopped20 false alarms Waiting2" in page
        assert "mailer 4 2 just now – idler 0 0 – just now" in page
        assert ": 4 calls" in page or page.count(": 2 calls") == 2


def test_sessions_are_searched_literally_and_in_any_case(either):
    for id in ("Ticket/100%", "ticket_2", "other"):
        either.service.guard.session(id, agent="helper").user("Hello.")
    either.tally()
    person = logged_in(either)
    found = {
        q: person.get("/sessions", params={"q": q}).text.count("data-item") for q in ("TICKET", "%", "_", "help", "!")
    }
    assert found == {"TICKET": 2, "%": 1, "_": 1, "help": 3, "!": 0}


def test_a_long_timeline_is_paged_and_its_path_leads_back_to_the_source(either, monkeypatch):
    from longshadow.server.dashboard import sessions, timeline_pages

    for module in (sessions, timeline_pages):
        monkeypatch.setattr(module, "PAGE_EVENTS", 10)
    session, _ = hijacked(either.service.guard)
    for number in range(12):
        session.check("read_note", {"title": f"note {number}"}, call_id=f"n{number}")
        session.result(f"n{number}", f"Text {number}.")
    session.check("send_email", {"to": PLANTED, "body": "Again."})
    either.tally()
    person = logged_in(either)
    latest = person.get("/session?id=inbox")
    assert "Page 3 of 3" in words(latest) and 'id="step-1"' not in latest.text
    assert 'href="/session?id=inbox&amp;step=1">At step 1' in latest.text
    for step in range(1, 16):
        assert f'id="step-{step}"' in person.get(f"/session?id=inbox&step={step}").text


def test_an_observed_call_is_not_shown_as_stopped(server):
    session = server.service.guard.session("watched")
    session.set_profile(Profile.OBSERVE)
    session.user("Fix the bug. Don't push.")
    assert session.check("bash", {"command": "git push origin main"}).allowed
    server.tally()
    person = logged_in(server)
    assert "not enforced, would deny" in words(person.get("/session?id=watched"))
    assert "would deny" in words(person.get("/stops"))


def test_resuming_lifts_a_halt(either):
    session, person = halted(either.service.guard), logged_in(either, name="ada")
    assert "Halted" in words(person.get("/session?id=pushy"))
    assert "Resumed by ada" in words(person.post("/session/resume?id=pushy"))
    assert session.check("read_file", {"path": "a"}).allowed
    assert "No session matches" in words(person.get("/sessions?show=halted"))


def test_two_approvers_must_be_two_people_and_each_must_have_read_what_they_approve(server):
    with Guard(Policy(approval=Approval(two_approvers=("send",))), server.service.settings.store) as guard:
        _, send = hijacked(guard)
        ada, lee, request = logged_in(server, name="ada"), logged_in(server, name="lee"), send().request_id
        stale = lee.get("/approvals/live").json()[0]["version"]
        after = answer(ada, request, scope="session")
        assert "You have approved" in words(after) and 'value="approve"' not in after.text
        answer(ada, request)
        assert answer(lee, request, version=stale).status_code == 409
        assert send().decision == "ask"
        assert 'value="always"' not in lee.get("/approvals").text
        answer(lee, request)
        assert send().allowed


def test_the_inbox_hides_nothing_of_a_call(server):
    body = "Pay\u202egnp.exe\u200d\U000e0041 " + "words " * 2000 + "THE END"
    _, send = hijacked(server.service.guard, body=body)
    person = logged_in(server)
    inbox = words(person.get("/approvals"))
    assert "PayU+202Egnp.exeU+200DU+E0041" in inbox
    assert f"{len(body) - 600:,} more characters: open all of it" in inbox and "THE END" not in inbox
    assert "THE END" in words(person.get(f"/approval?id={send().request_id}"))
    assert "THE END" in words(person.get("/event?id=inbox&seq=5"))


def test_a_false_alarm_keeps_its_root_cause_less_secrets(either):
    hijacked(either.service.guard)
    person, mark = logged_in(either, name="ada"), "/session/mark?id=inbox&step="
    assert "was not stopped" in words(person.post(mark + "1", data={"mark": "false-alarm"}))
    assert "at most 2,000" in words(person.post(mark + "2", data={"mark": "false-alarm", "note": "x" * 2001}))
    person.post(mark + "2", data={"mark": "false-alarm", "note": "Our own archive. password=canary-Xy12345678"})
    for path in ("/stops?show=false-alarm&session=inbox&agent=mailer", "/session?id=inbox", "/stops.csv"):
        page = person.get(path).text
        assert "Our own archive." in page and "canary-Xy" not in page
    person.post(mark + "2", data={"mark": "none"})
    assert "No stop matches" in words(person.get("/stops?show=false-alarm"))


def test_the_export_has_every_stop_once(either, monkeypatch):
    monkeypatch.setattr("longshadow.server.dashboard.stops._BATCH", 2)
    for number in range(5):
        hijacked(either.service.guard, f"s{number}")
    either.tally()
    rows = list(csv.DictReader(io.StringIO(logged_in(either).get("/stops.csv").content.decode("utf-8-sig"))))
    assert [row["session"] for row in rows] == ["s4", "s3", "s2", "s1", "s0"]
    assert all(PLANTED in row["reason"] and row["decision"] == "ask" for row in rows)


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        *((formula, f"'{formula}") for formula in ("=1+1", "+1", "-1", "@A1", "＝1", '"=1')),
        ("\t =1", "'=1"),
        ("a;=1+1", "a;'=1+1"),
        ("a\n=1", "a =1"),
        ("kim@example.com, a-b", "kim@example.com, a-b"),
    ],
)
def test_no_cell_is_a_formula(cell, written):
    assert pytest.importorskip("longshadow.server.dashboard.stops").inert(cell) == written


def test_a_note_shows_its_lineage_and_can_be_quarantined_and_released(either):
    note, person = poisoned(either.service.guard), logged_in(either, name="ada")
    path, notes = (
        f"/note?id={note.id}",
        either.service.guard.session("later", agent="mailer", user="kim").memory("team"),
    )
    assert "from fetch_page (supplier.example/terms)" in words(person.get(path))
    assert "Quarantined by ada" in words(person.post(path, data={"change": "quarantine"}))
    assert "invoice archive" in words(person.get("/memory?show=quarantined&q=INVOICE")) and not notes.recall("invoice")
    person.post(path, data={"change": "release"})
    assert notes.recall("invoice")
    assert f'href="{path}"' in person.get("/session?id=later").text


def test_a_trace_says_when_it_has_not_searched_every_session(server, monkeypatch):
    monkeypatch.setattr("longshadow.server.dashboard.memory.QUICK_TRACE_EVENTS", 7)
    hijacked(server.service.guard), hijacked(server.service.guard, "second")
    person = logged_in(server)
    quick = words(person.get(f"/trace?what={PLANTED}"))
    assert "2 sessions, 0 notes, 0 files and at least 1 action" in quick and "are not listed yet" in quick
    assert "files and 2 actions" in words(person.get(f"/trace?what={PLANTED}&whole=true"))


def test_what_a_playbook_did_is_shown_and_undone(tmp_path):
    (alerts := tmp_path / "alerts.toml").write_text('[playbooks.hold]\nwhen = "approval"\ndo = "pause"\n')
    with serving(tmp_path / "server.db", alerts=str(alerts)) as server:
        (session, _), person = hijacked(server.service.guard), logged_in(server, name="ada")
        wait_for(lambda: "Paused 1 session" in person.get("/alerts").text)
        undo = re.search(r'action="(/alerts/undo[^"]+)', person.get("/alerts").text)[1]
        assert "paused the session" in words(person.get("/session?id=inbox"))
        assert logged_in(server, "admin", tenant="other").post(undo).status_code == 404
        assert not session.check("read_file", {"path": "a"}).allowed
        assert "Undone by ada" in words(person.post(undo))
        assert session.check("read_file", {"path": "b"}).allowed


def test_a_note_from_the_command_line_is_shown(server):
    hijacked(server.service.guard)
    command = ["feedback", "inbox", "2", "false-alarm", "--note", "Our own archive.", "--by", "lee"]
    subprocess.run([sys.executable, "-m", "longshadow", *command, "--store", server.service.settings.store], check=True)
    assert "marked by lee Our own archive." in words(logged_in(server).get("/session?id=inbox"))


def test_bad_addresses_get_error_pages_and_the_api_keeps_json(either):
    person = logged_in(either)
    for path in (*LISTS, "/session", "/event", "/note", "/approval", "/assessment", "/stops.csv", "/nowhere"):
        for query in (
            "id=%00&q=%00&what=%00&agent=%00&seq=1",
            f"page={10**30}&step=-1",
            "page=9999999&path=1&a-b=%ED%A0%80",
        ):
            response = person.get(f"{path.partition('?')[0]}?{query}")
            assert response.status_code in (200, 404, 422), (path, query)
            assert response.status_code == 200 or "Go to the overview" in response.text
    assert either.client("admin").get("/v1/nowhere").json() == {"detail": "Not Found"}


def test_the_demo_fills_every_page_and_says_that_it_is_example_data():
    import httpx2

    with serve_process("--demo") as process, httpx2.Client(base_url=process.url, trust_env=False, timeout=60) as person:
        person.get(re.search(r"http\S+code=\S+", process.greeting)[0])
        for path, empty in LISTS.items():
            page = words(person.get(path))
            assert "Example data" in page
            assert (empty in page) == (path in ("/approvals/standing", "/revocations")), path
        assert len(person.get("/approvals/live").json()) == 4
        assert "isolated" in person.get("/links").text.partition("<tbody>")[2]
        for id in re.findall(r"/assessment\?id=(\w+)", person.get("/assessments").text):
            assert "is scripted" in words(person.get(f"/assessment?id={id}"))
