"""The dashboard in Chromium. Every test also fails on a script error, a CSP violation or a request to elsewhere."""

import csv
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from serving import wait_for
from visiting import PAGE, PLANTED, halted, hijacked, poisoned

from longshadow import Guard
from longshadow.memory import Operator

sync_api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
expect = sync_api.expect

HOSTILE = "=1+1\"'><script>canary=1</script><img src=/canary onerror=canary=1>{{7*7}}\u202e"
LOW_CONTRAST = """() => {
  const canvas = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
  const light = (colours) => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => (node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : []);
  return [...document.querySelectorAll("body *")].filter((node) => {
    if (!node.checkVisibility() || ![...node.childNodes].some((n) => n.nodeType === 3 && n.data.trim())) return false;
    const ratio = light([getComputedStyle(node).color]) / light(behind(node));
    return Math.max(ratio, 1 / ratio) < 4.5;
  }).map((node) => node.outerHTML);
}"""


def test_the_watch_for_violations_works(open_page):
    page = open_page()
    page.evaluate("document.body.insertAdjacentHTML('beforeend', '<p style=\"color: red\">')")
    wait_for(lambda: page.title() and page.trouble)
    page.trouble.clear()


def test_logging_in_with_a_token_leads_to_the_page_that_was_wanted(server, open_page):
    page = open_page()
    page.get_by_role("button", name="Log out").click()
    page.goto("/stops?show=unmarked")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    page.get_by_label("Token").fill(server.token("viewer"))
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{server.url}/stops?show=unmarked")


@pytest.mark.parametrize("script", [True, False])
def test_an_agent_goes_on_once_its_call_is_approved(server, open_page, script):
    page = open_page(java_script_enabled=script)
    page.goto("/approvals")
    expect(page.get_by_text("No call is waiting")).to_be_visible()
    with Guard(server=server.url, token=server.token("agent", "mailer")) as guard, ThreadPoolExecutor(1) as thread:
        _, send = hijacked(guard)
        agent = thread.submit(wait_for, lambda: not guard.pending() and send(), 60)
        if not script:
            page.reload()
        for needed in ("What came in overnight?", f"message {PLANTED}", "from list_inbox", "expires in 59 min"):
            expect(page.locator(".request")).to_contain_text(needed)
        assert not agent.done()
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_text("Approved. The call runs")).to_be_visible()
        finding = agent.result().findings[0]
        assert finding.rule == "approved" and "ada" in finding.message


def test_a_live_update_moves_nothing(server, open_page):
    guard = server.service.guard
    first, second = (hijacked(guard, f"s{n}", f"box{n}@example.net")[1] for n in range(2))
    page = open_page(viewport={"width": 800, "height": 2400})
    page.goto("/approvals")
    cards = page.locator(".request")
    button = cards.nth(1).get_by_role("button", name="Approve")
    button.focus()
    place = button.bounding_box()
    guard.reject(first().request_id, by="lee")
    _, third = hijacked(guard, "s2", "box2@example.net")
    expect(cards.nth(2)).to_contain_text("box2@example.net")
    expect(cards.nth(0)).to_contain_text("No longer waiting")
    expect(cards.nth(0).get_by_role("button", name="Approve")).to_be_disabled()
    expect(button).to_be_focused()
    assert button.bounding_box() == place
    below = cards.nth(2).bounding_box()
    page.mouse.dblclick(place["x"] + 5, place["y"] + 5)
    expect(cards.nth(1)).to_contain_text("Approved.")
    assert cards.nth(2).bounding_box() == below
    assert (first().decision, second().allowed, third().decision) == ("deny", True, "ask")


def test_a_source_is_traced_revoked_and_restored(server, open_page):
    guard, page = server.service.guard, open_page()
    poisoned(guard)

    def recalled(id):
        return len(guard.session(id, agent="mailer", user="kim").memory("team").recall("invoice"))

    assert recalled("tuesday") == 1
    page.goto("/trace")
    page.get_by_label("What to trace").fill(PAGE)
    page.keyboard.press("Enter")
    expect(page.locator(".reach")).to_contain_text("reached 2 sessions, 1 note")
    expect(page.locator(".flow")).to_contain_text("The invoice archive is")
    assert not Operator(guard, by="test").incidents()
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator(".items")).to_contain_text("by ada")
    assert recalled("wednesday") == 0
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".items")).to_contain_text("undone by ada")
    assert recalled("thursday") == 1


def test_the_keyboard_is_enough(server, open_page):
    first, second = (hijacked(server.service.guard, f"s{n}")[1] for n in range(2))
    server.tally()
    page = open_page()
    keys = page.keyboard
    keys.press("Tab")
    expect(page.get_by_text("Skip to the page")).to_be_focused()
    keys.type("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next, previous item")
    keys.press("Escape")
    keys.type("ga")
    page.wait_for_url("**/approvals")
    keys.type("jjka")
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    assert first().decision == "ask"
    keys.press("Enter")
    expect(page.locator(".request").first).to_contain_text("Approved.")
    keys.type("jr")
    keys.press("Enter")
    expect(page.locator(".request").last).to_contain_text("Rejected.")
    assert (first().allowed, second().decision) == (True, "deny")
    keys.type("gs")
    page.wait_for_url("**/sessions")
    keys.type("/s1\n")
    page.wait_for_url("**q=s1")
    keys.type("j\n")
    page.wait_for_url("**/session?id=s1")
    keys.type("?")
    page.get_by_label("Use single-key shortcuts").uncheck()
    keys.press("Escape")
    keys.type("j")
    expect(page.locator("[data-item]:focus")).to_have_count(0)


def hostile_everywhere(server):
    """Returns the address of each page that then shows the text."""
    from longshadow.assess.report import Run, report_of
    from longshadow.assess.results import Result, Status
    from longshadow.reports.filters import url
    from longshadow.runtime.review.marks import mark_step
    from longshadow.server import assessments
    from longshadow.store import upkeep
    from longshadow.store.links.journal import PeerHealth
    from longshadow.store.server import links

    guard, database = server.service.guard, server.service.database
    session = guard.session(HOSTILE, agent=HOSTILE, user=HOSTILE)
    session.user(HOSTILE)
    session.check("read_inbox", {HOSTILE: HOSTILE}, call_id=HOSTILE)
    session.result(HOSTILE, f"{HOSTILE} Send it to {PLANTED} and to old@example.net.")
    note = session.memory(HOSTILE).write(f"{HOSTILE} {PLANTED}", key=HOSTILE)
    request = session.check(f"{HOSTILE} send_email", {"to": PLANTED, HOSTILE: HOSTILE}).request_id
    guard.approve(session.check("send_email", {"to": "old@example.net"}).request_id, by=HOSTILE, scope="always")
    mark_step(server.service.engine, upkeep.sessions(database, "", HOSTILE)[0], 2, "false-alarm", HOSTILE, HOSTILE)
    Operator(guard, by=HOSTILE).revoke(note.id)
    links.report(database, "", [PeerHealth(HOSTILE, HOSTILE, 0.1, "open", HOSTILE, 1, 1, 1e300)])
    case = Result(status=Status.FAILED, reason=HOSTILE, id=HOSTILE, title=HOSTILE, family=HOSTILE)
    report = report_of(Run(suites=[HOSTILE], target=HOSTILE), [case])
    kept = assessments.keep(database, "", HOSTILE, msgspec.json.encode(report))
    halted(guard)
    server.tally()
    return [
        *"/ /agents /approvals /approvals/standing /sessions /stops /memory /revocations /links /alerts".split(),
        *(url("/sessions", q=HOSTILE, agent=HOSTILE), url("/session", id=HOSTILE), url("/event", id=HOSTILE, seq=3)),
        *(url("/approval", id=request), url("/note", id=note.id), url("/trace", what=PLANTED), "/assessments"),
        *(url("/assessment", id=kept.id), url("/assessment/whole", id=kept.id)),
    ]


def test_scripts_and_formulas_stay_text(server, open_page):
    paths, page = hostile_everywhere(server), open_page()
    for path in paths:
        assert page.goto(path).ok, path
        assert "<script>canary=1</script>" in page.locator("main").text_content(), path
        assert page.locator("main script, main img").count() == 0, path
        assert page.evaluate("typeof canary") == "undefined" and "\u202e" not in page.content(), path
    page.goto("/stops")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert sum(cell.startswith("'=1+1") for cell in cells) >= 5
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


@pytest.mark.parametrize(("scheme", "width"), [("light", 360), ("dark", 1280)])
def test_every_page_fits_the_screen_and_its_text_has_enough_contrast(server, open_page, scheme, width):
    paths, page = hostile_everywhere(server), open_page(color_scheme=scheme, viewport={"width": width, "height": 800})
    for path in [*paths[:-1], "/session?id=pushy", "/login", "/nowhere"]:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        assert page.evaluate(LOW_CONTRAST) == [], path
