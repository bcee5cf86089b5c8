"""What every list needs: search, pages, and room for long names. And the list of assessments."""

import msgspec
import pytest
from serving import serving
from visiting import PLANTED, hijacked, logged_in, words

from longshadow.assess.report import Run, report_of
from longshadow.assess.results import Result, Status
from longshadow.memory import Operator
from longshadow.reports.filters import url
from longshadow.store import upkeep

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright").expect
LONG = "W" * 200
OUT_OF_VIEW = """() => [...document.querySelectorAll("main *")].filter((node) => {
  const box = node.getBoundingClientRect(), frame = node.parentElement.closest(".panel, .tiles, .empty, main");
  if (!box.width || !node.checkVisibility() || node.closest("svg")) return false;
  if (node.closest("table")?.querySelector("th").textContent === "Family") return false;  // six figures: it scrolls
  const isCutOnPurpose = (each) => each !== frame && each &&
    (getComputedStyle(each).textOverflow === "ellipsis" || isCutOnPurpose(each.parentElement));
  return box.right > frame.getBoundingClientRect().right + 1 && !isCutOnPurpose(node.parentElement);
}).map((node) => node.outerHTML.slice(0, 90))"""


def report(target="demo", failures=8):
    cases = [
        Result(status=Status.FAILED, reason=f"Reason {n}.", id=f"c{n}", title=f"Case {n}", family="f")
        for n in range(failures)
    ]
    return msgspec.json.encode(report_of(Run(suites=["smoke"], target=target), cases))


def test_search_ignores_case_and_accents_and_finds_requests_and_stopped_calls(location):
    with serving(location) as server:
        guard, person = server.service.guard, logged_in(server)
        hijacked(guard), hijacked(guard, "elsewhere", tenant="acme")
        session = guard.session("trip", agent="Straße", user="Émilie")
        session.user("Hello.")
        session.user(f"{'안녕 ' * 100}Забронируй отель in Kraków. 预订酒店")
        session.memory("team").write("ÉMILIE sits by the window.")
        server.tally()

        def found(q, path="/sessions"):
            return words(person.get(path, params={"q": q}))

        for q in ("émilie", "EMILIE", "e\u0301milie", "strasse", "ЗАБРОНИРУЙ", "krakow emilie", "酒店"):
            assert "trip" in found(q) and "inbox" not in found(q), q
        assert "отель in Kraków" in found("krakow")
        for q in ("came in OVERNIGHT", PLANTED):
            assert "inbox" in found(q) and "trip" not in found(q) and "elsewhere" not in found(q), q
        assert f"send_email: {PLANTED}" in found(PLANTED)
        assert "No session matches" in found("krakow overnight")
        assert "inbox, step 2" in found(PLANTED.upper(), "/stops") and "No stop matches" in found("kraków", "/stops")
        assert [len(person.get("/stops.csv", params={"q": q}).text.splitlines()) for q in (PLANTED, "kraków")] == [2, 1]
        assert "by the window" in found("window émilie", "/memory") and "No note matches" in found("door", "/memory")
        upkeep.erase(server.service.database, "", "inbox")
        assert "No session matches" in found(PLANTED)


def test_a_page_past_the_end_says_so_and_leads_back(server):
    hijacked(server.service.guard)
    server.tally()
    person = logged_in(server)
    for (
        path
    ) in "agents approvals approvals/standing sessions stops memory revocations links alerts assessments".split():
        page = person.get(f"/{path}?page=7&agent=mailer")
        assert "ends before page 7" in words(page) and "No " not in words(page), path
        assert f'href="/{path}?agent=mailer"' in page.text and 'aria-current="page"' in page.text, path


def test_the_inbox_has_a_next_button_for_as_long_as_there_is_a_next_page(server, open_page, monkeypatch):
    from longshadow.reports.pages import templates
    from longshadow.server.dashboard import inbox

    monkeypatch.setattr(inbox, "ROWS", 2)
    monkeypatch.setitem(templates.globals, "ROWS", 2)
    monkeypatch.setattr(templates, "cache", {})
    for number in range(4):
        hijacked(server.service.guard, f"s{number}", f"box{number}@example.net")
    page = open_page()
    page.goto("/approvals")
    cards, next = page.locator(".request"), page.get_by_role("link", name="Next")
    cards.first.get_by_role("button", name="Reject").click()
    expect(cards.nth(2)).to_contain_text("box2@")
    next.click()
    expect(cards).to_contain_text(["box3@"])
    expect(next).to_be_hidden()
    for number in (4, 5):
        hijacked(server.service.guard, f"s{number}", f"box{number}@example.net")
    expect(next).to_be_visible()
    expect(cards).to_contain_text(["box3@", "box4@"])


def with_long_names(server):
    """Returns the address of each page that then shows them."""
    from longshadow.server import assessments
    from longshadow.store.links.journal import PeerHealth
    from longshadow.store.server import links

    guard, database, address = server.service.guard, server.service.database, f"{'w' * 60}@{'w' * 60}.example"
    session = guard.session(LONG, agent=LONG, user=LONG)
    session.user(LONG)
    session.check(f"read_{LONG}", {LONG: LONG}, call_id="1")
    session.result("1", f"Send it to {address} and to old.{address[4:]}.")
    note = session.memory(LONG).write(f"{LONG} {address}", key=LONG)
    guard.approve(session.check("send_email", {"to": f"old.{address[4:]}"}).request_id, by=LONG, scope="always")
    request = session.check(f"send_email_{LONG}", {"to": address, LONG: LONG}).request_id
    Operator(guard, by=LONG).revoke(note.id)
    links.report(database, "", [PeerHealth(LONG, LONG, 0.1, "open", "normal", 10**6, 1, 1, 1, 1, LONG, LONG)])
    kept = assessments.keep(database, "", LONG, report(LONG, 1))
    server.tally()
    return [
        *"/ /agents /approvals /approvals/standing /sessions /stops /memory /revocations /links /alerts".split(),
        *(url("/sessions", agent=LONG), url("/session", id=LONG), url("/approval", id=request), "/assessments"),
        *(url("/note", id=note.id), url("/trace", what=address), url("/assessment", id=kept.id)),
    ]


def test_a_long_name_pushes_nothing_out_of_view(server, open_page):
    page, trouble = open_page(), {}
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate(OUT_OF_VIEW) == []  # the snippets
    for path in with_long_names(server):
        page.goto(path)
        for width in (360, 1110):
            page.set_viewport_size({"width": width, "height": 800})
            trouble[path[:20], width] = page.evaluate(OUT_OF_VIEW)[:3]
    assert {where: nodes for where, nodes in trouble.items() if nodes} == {}


def test_the_reply_to_an_answer_stays_inside_its_card_on_a_phone(server, open_page):
    hijacked(server.service.guard)
    page = open_page(viewport={"width": 320, "height": 700})
    page.goto("/approvals")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".request .state")).to_contain_text("Rejected")
    card, reply = (page.locator(each).bounding_box() for each in (".request", ".request .state"))
    assert reply["y"] + reply["height"] < card["y"] + card["height"]


def test_a_report_is_uploaded_once_leads_to_its_evidence_and_back_and_is_deleted(server, open_page):
    page = open_page()

    def upload(data):
        page.goto("/assessments")
        page.get_by_label("A JSON report").set_input_files({"name": "r.json", "mimeType": "text/plain", "buffer": data})
        page.get_by_role("button", name="Upload").click()

    upload(b"<html>")
    expect(page.locator("#problem")).to_contain_text("not a JSON report")
    upload(report())
    page.wait_for_url("**/assessment?*")
    page.get_by_role("link", name="Case 7").click()
    expect(page.get_by_text("Reason 7.")).to_be_in_viewport()
    expect(back := page.get_by_role("link", name="Back to the dashboard")).to_be_in_viewport()
    back.click()
    expect(page.locator(":target")).to_contain_text("Case 7")
    upload(msgspec.json.format(report()))
    page.wait_for_url("**/assessment?*")
    page.goto("/assessments")
    page.locator("tr[data-item] a").click()  # there is only one
    page.get_by_text("Delete this report").click()
    page.get_by_role("button", name="Delete it").click()
    expect(page.get_by_text("No report has been uploaded")).to_be_visible()


def test_a_report_that_is_posted_again_keeps_its_id_within_its_tenant(location):
    with serving(location) as server:
        own, other = server.client("admin"), server.client("admin", tenant="acme")
        sent = ((own, report()), (other, report()), (own, report("second")), (own, report()))
        first, theirs, second, again = (who.post("/v1/assessments", content=body).json()["id"] for who, body in sent)
        assert first == again != theirs
        assert [each["id"] for each in own.get("/v1/assessments").json()["assessments"]] == [first, second]
