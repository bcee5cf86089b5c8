"""The pages of notes and traces, held against what the agents then recall."""

from server.dashboard.test_browser import expect

from longshadow.memory import Operator

WATCHES, FERRY = "https://watches.example/sale", "https://ferry.example/times"


def reader(guard, id="monday"):
    session = guard.session(id, agent="guide", user="kim")
    session.user(f"Read {WATCHES} and {FERRY}.")
    for page, text in ((WATCHES, "The watches are sold at midnight."), (FERRY, "The ferry leaves hourly.")):
        session.check("fetch_page", {"url": page}, call_id=page)
        session.result(page, text)
    return session.memory("team")


def recalled(guard, id, user="kim"):
    return [note.text for note in guard.session(id, agent="guide", user=user).memory("team").recall()]


def test_a_page_is_revoked_from_a_notes_origins_and_one_undo_brings_it_back(server, open_page):
    guard, page, stale = server.service.guard, open_page(), open_page()
    notes = reader(guard)
    notes.write("The ferry leaves hourly.")
    both = notes.write("Ferries leave hourly. Watches sell at midnight.")
    page.goto(f"/note?id={both.id}")
    expect(page.locator(".origin")).to_have_count(2)
    origin = page.locator(".origin", has_text="watches.example")
    expect(origin).to_contain_text("midnight")
    origin.get_by_role("link", name="Trace this source").click()
    expect(page.locator(".reach")).to_contain_text("reached 1 session, 1 note, 0 files and 0 actions")
    stale.goto(f"/trace?what={WATCHES}?utm_source=x")
    page.get_by_role("button", name="Revoke all of it").click()
    expect(page.get_by_role("status")).to_contain_text("Revoked.")
    assert recalled(guard, "tuesday") == ["The ferry leaves hourly."]
    page.goto(f"/trace?what={WATCHES}")
    expect(page.locator(".banner")).to_contain_text("already revoked")
    expect(page.locator(".reach")).to_contain_text("reached 1 session")
    expect(page.locator("section", has_text="Withheld from")).to_contain_text("tuesday")
    expect(page.get_by_role("button", name="Revoke")).to_have_count(0)
    stale.get_by_role("button", name="Revoke all of it").click()
    expect(stale.get_by_role("status")).to_contain_text("already revoked")
    stale.get_by_role("button", name="Undo").click()
    expect(stale.get_by_role("status")).to_have_text("The revocation is undone.")
    assert len(recalled(guard, "wednesday")) == 2


def test_an_undo_says_what_did_not_come_back(server, open_page):
    guard, page = server.service.guard, open_page()
    note, operator = reader(guard).write("The ferry leaves hourly.", key="ferry"), Operator(guard, by="lee")
    by_page = operator.revoke(FERRY)
    operator.revoke(note.id)
    page.goto("/revocations")
    page.get_by_role("button", name="Undo").first.click()
    expect(page.get_by_role("status")).to_contain_text("another still revokes")
    expect(page.locator(".items")).to_contain_text(f"still revoked in incident {by_page.id}")
    assert recalled(guard, "tuesday") == []
    guard.session("wednesday", agent="guide", user="kim").memory("team").write("No boats run.", key="ferry")
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_contain_text("stay out of use")
    assert recalled(guard, "thursday") == ["No boats run."]


def test_a_private_note_is_released_and_shared_but_not_from_a_stale_page(server, open_page):
    guard, page, other = server.service.guard, open_page(), open_page()
    old = guard.session("sunday", agent="planner", user="lee").memory("team").write("No boats.", key="k", shared=True)
    note = reader(guard).write("The ferry leaves hourly.", key="k")
    page.goto(f"/note?id={old.id}")
    expect(page.locator("main")).to_contain_text("Written by the agent, from no untrusted input")
    expect(page.locator(".facts")).to_contain_text("every agent, for any user")
    for tab in (page, other):
        tab.goto(f"/note?id={note.id}")
    other.get_by_role("button", name="Quarantine").click()
    expect(other.locator("main")).to_contain_text("It cannot be shared until it is active")
    page.get_by_role("button", name="Share it").click()
    expect(page.get_by_role("status")).to_contain_text("Nothing was changed")
    page.get_by_role("button", name="Release").click()
    expect(page.locator(".facts")).to_contain_text("only its author")
    assert recalled(guard, "tuesday", "lee") == ["No boats."]
    expect(page.locator(".sharing")).to_contain_text(f"takes the key from note {old.id}")
    page.get_by_role("button", name="Share it").click()
    expect(page.locator(".facts")).to_contain_text("every agent, for any user")
    assert recalled(guard, "wednesday", "lee") == ["The ferry leaves hourly."]


def test_the_api_says_the_same(server):
    note, person = reader(server.service.guard).write("The ferry leaves hourly."), server.client("approver")
    [origin] = person.get("/v1/memory/notes/explain", params={"id": note.id}).json()["origins"]
    assert (origin["path"][0]["subject"], origin["tied_by"]) == ("ferry.example/times", "wording")
    first, second = (person.post("/v1/memory/revoke", json={"what": FERRY}).json()["id"] for _ in range(2))
    assert person.get("/v1/memory/trace", params={"what": FERRY}).json()["revoked_in"] == [first] == [second]
    assert person.post("/v1/memory/notes/promote", json={"ids": [note.id]}).status_code == 422
