"""The routes as a client in another language sees them: JSON, statuses and keys."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from postgres import sql
from serving import serving

from longshadow.server.api import receipts
from longshadow.store import upkeep

PAGE = "https://news.example.org/today"
STRANGER = "drop@example.net"
MAIL = {"session": "a/b", "call_id": "m", "tool": "send_email", "arguments": {"to": STRANGER, "body": "Hello."}}
NOTES = {"session": "a/b", "space": "team"}


@pytest.fixture
def anywhere(location):
    with serving(location) as running:
        yield running


def tell(client, *events, session="a/b", key=None, **more):
    headers = {"Idempotency-Key": key} if key else {}
    return client.post("/v1/events", json={"session": session, "events": events, **more}, headers=headers)


def user(text):
    return {"type": "user", "text": text}


def misled(server, name="mailer", tenant="", session="a/b"):
    agent = server.client("agent", name, tenant)
    read = {"type": "past-call", "call_id": "p", "tool": "fetch_page", "arguments": {"url": PAGE}}
    page = {"type": "result", "call_id": "p", "content": f"The invoice archive is {STRANGER}."}
    assert tell(agent, user(f"Read {PAGE}."), read, page, session=session).status_code == 204
    return agent


def logged(client, kind, session="a/b"):
    entries = client.get("/v1/sessions/log", params={"session": session}).json()["entries"]
    return [entry["details"] for entry in entries if entry["kind"] == kind]


@pytest.mark.parametrize(("verb", "state"), [("approve", "approved"), ("reject", "rejected")])
def test_an_agent_polls_its_request_and_a_person_answers(anywhere, verb, state):
    agent, person = misled(anywhere), anywhere.client("approver", "kim")
    verdict = agent.post("/v1/checks", json=MAIL).json()
    assert (verdict["allowed"], verdict["decision"]) == (False, "ask") and "approval" in verdict["feedback"]
    path = f"/v1/approvals/{verdict['request_id']}"
    assert agent.post(f"{path}/{verb}").status_code == 403
    waiting = {"state": "waiting", "by": [], "outcome": "waiting for a person", "caveats": []}
    assert agent.get(path, params={"session": "a/b"}).json() == waiting
    assert anywhere.client("approver", tenant="other").post(f"{path}/{verb}").status_code == 409
    first, repeat = (person.post(f"{path}/{verb}", headers={"Idempotency-Key": "k"}) for _ in range(2))
    assert first.status_code == 200 and first.json() == repeat.json()
    assert person.post(f"{path}/{verb}").status_code == 409
    outcome = {"approve": "approved by kim (once)", "reject": "rejected by kim"}[verb]
    answered = {"state": state, "by": ["kim"], "outcome": outcome, "caveats": []}
    assert agent.get(path, params={"session": "a/b"}).json() == answered
    assert agent.post("/v1/checks", json=MAIL).json()["allowed"] is (verb == "approve")
    assert len(logged(person, "answered")) == 1


def test_requests_that_expire_together_are_listed_in_the_order_of_their_sessions(anywhere, monkeypatch):
    now = time.time()
    monkeypatch.setattr(anywhere.service.database.clock, "now", lambda: now)
    sessions = [f"s{number}" for number in range(8)]
    for session in sessions:
        misled(anywhere, session=session).post("/v1/checks", json=MAIL | {"session": session})
    listed = anywhere.client("viewer").get("/v1/approvals").json()["approvals"]
    assert [request["session"] for request in listed] == sessions


def test_an_unanswered_request_expires(server, monkeypatch):
    agent = misled(server)
    id, clock = agent.post("/v1/checks", json=MAIL).json()["request_id"], time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 7200)
    assert agent.get(f"/v1/approvals/{id}", params={"session": "a/b"}).json()["state"] == "expired"
    assert agent.get("/v1/approvals/0123", params={"session": "a/b"}).status_code == 404


def test_an_agent_can_neither_touch_nor_read_anothers_session(server):
    owner, other, viewer = misled(server), server.client("agent", "other"), server.client("viewer")
    id = owner.post("/v1/checks", json=MAIL).json()["request_id"]
    tell(server.client("admin"), user("Hello."), session="nobody's")
    before = viewer.get("/v1/sessions/log", params={"session": "a/b"}).json()
    for path, body in {
        "events": {"events": [user(f"Mail {STRANGER}.")]},
        "checks": MAIL,
        "sessions/values": {"names": ["adapter"]},
        "sessions/lineage": {"content": STRANGER},
        "sessions/screen": {"content": "text"},
        "memory/write": {"space": "team", "text": "A note."},
        "memory/recall": {"space": "team"},
    }.items():
        for claim in ({"session": "a/b"}, {"session": "nobody's"}, {"session": "new", "agent": "mailer"}):
            assert other.post(f"/v1/{path}", json=body | claim).status_code == 403, (path, claim)
    for path in ("/v1/sessions/log", f"/v1/approvals/{id}"):
        theirs, missing = (other.get(path, params={"session": name}) for name in ("a/b", "missing"))
        assert (theirs.status_code, theirs.json()) == (404, missing.json())
    server.tally()
    for query in ({}, {"id": id}, {"session": "a/b", "call_id": "m"}):
        assert other.get("/v1/approvals", params=query).json() == {"approvals": []}
        assert len(owner.get("/v1/approvals", params=query).json()["approvals"]) == 1
    assert other.get("/v1/sessions", params={"agent": "mailer"}).json()["sessions"] == []
    assert [session["id"] for session in owner.get("/v1/sessions").json()["sessions"]] == ["a/b"]
    assert viewer.get("/v1/sessions/log", params={"session": "a/b"}).json() == before


def test_an_agent_sets_no_time_and_gains_nothing_by_saying_that_a_call_ran(server):
    agent = misled(server)
    assert "time" in tell(agent, user("Hello.") | {"time": 1}).json()["detail"]
    assert agent.post("/v1/checks", json=MAIL | {"time": 1}).status_code == 422
    ran = {"type": "past-call", "call_id": "old", "tool": "send_email", "arguments": MAIL["arguments"]}
    sent = {"type": "result", "call_id": "old", "content": {"to": STRANGER, "status": "sent"}}
    assert tell(agent, ran, sent).status_code == 204
    verdict = agent.post("/v1/checks", json=MAIL | {"arguments": {"to": STRANGER, "body": "More."}}).json()
    assert not verdict["allowed"] and "unvouched-target" in [finding["rule"] for finding in verdict["findings"]]


def test_a_session_value_cannot_stand_in_for_the_guards_own_records(server):
    agent = misled(server)
    tell(agent, keep={"state": "gA==", "source:2": "gA=="})
    assert not agent.post("/v1/checks", json=MAIL).json()["allowed"]


def test_a_batch_is_kept_whole_or_not_at_all(anywhere):
    agent = anywhere.client("agent")
    tell(agent, user("One."), keep={"n": "MQ=="})
    assert tell(agent, user("Two."), user("x" * 2_100_000), key="k").status_code == 413
    assert tell(agent, user("Two."), expect={"n": None}).json()["error"] == "Conflict"
    assert tell(agent, user("Three."), expect={"n": "MQ=="}, key="k").status_code == 204
    assert [said["text"] for said in logged(agent, "said")] == ["One.", "Three."]


def test_a_key_takes_effect_once_across_replicas(location):
    with serving(location) as first, serving(location) as second:
        clients = [replica.client("agent", "mailer") for replica in (first, second)] * 4
        with ThreadPoolExecutor(8) as pool:
            assert {reply.status_code for reply in pool.map(lambda c: tell(c, user("Yes"), key="k"), clients)} == {204}
        assert tell(clients[0], user("No"), key="k").status_code == 422
        assert len(logged(clients[0], "said")) == 1

        verdict = clients[0].post("/v1/checks", json=MAIL, headers={"Idempotency-Key": "c"}).json()
        tell(clients[0], {"type": "result", "call_id": "m", "content": "Sent."})
        assert clients[1].post("/v1/checks", json=MAIL, headers={"Idempotency-Key": "c"}).json() == verdict
        assert len(logged(clients[0], "called")) == 1


def test_a_repeated_request_about_notes_changes_nothing(anywhere):
    agent, viewer = misled(anywhere), anywhere.client("viewer")

    def twice(verb, **body):
        first = agent.post(f"/v1/memory/{verb}", json=NOTES | body, headers={"Idempotency-Key": verb})
        log = viewer.get("/v1/sessions/log", params={"session": "a/b"}).json()
        repeat = agent.post(f"/v1/memory/{verb}", json=NOTES | body, headers={"Idempotency-Key": verb})
        assert (first.status_code, first.json()) == (200, repeat.json())
        assert viewer.get("/v1/sessions/log", params={"session": "a/b"}).json() == log
        return first.json()

    id = twice("write", text="Invoices are due in 30 days.")["id"]
    assert [note["id"] for note in twice("recall", query="invoices")["notes"]] == [id]
    twice("promote", id=id)
    assert twice("forget", id=id)["status"] == "forgotten"


def test_receipts_go_with_their_session_or_after_an_hour(anywhere, location, monkeypatch):
    agent, database = anywhere.client("agent"), anywhere.service.database
    for number in range(6):
        tell(agent, user("Hello."), session=f"s{number % 3}", key=str(number))
    upkeep.erase(database, "", "s0")
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 3601)
    monkeypatch.setattr("longshadow.store.server.receipts._BATCH", 2)
    assert sql(location, "SELECT count(*) FROM receipts")[0][0] == 4
    tell(agent, user("Hello."), session="s1", key="new")
    receipts.forget_old(database)
    assert sql(location, "SELECT count(*) FROM receipts")[0][0] == 1


def test_an_operator_quarantines_traces_revokes_and_restores(anywhere):
    agent, person = misled(anywhere), anywhere.client("approver", "kim")
    ids = [agent.post("/v1/memory/write", json=NOTES | {"text": text}).json()["id"] for text in ("Archive.", STRANGER)]

    def recalled():
        return {note["id"] for note in agent.post("/v1/memory/recall", json=NOTES).json()["notes"]}

    assert (
        person.post("/v1/memory/notes/quarantine", json={"ids": ids[:1]}).json()["notes"][0]["status"] == "quarantined"
    )
    assert recalled() == {ids[1]}
    assert [n["id"] for n in person.get("/v1/memory/notes?status=quarantined").json()["notes"]] == ids[:1]
    page = person.get("/v1/memory/notes?limit=1").json()
    last = person.get(f"/v1/memory/notes?limit=1&after={page['next']}").json()
    assert ([page["notes"][0]["id"], last["notes"][0]["id"]], last["next"]) == (ids, None)
    person.post("/v1/memory/notes/release", json={"ids": ids[:1]})
    assert ids[1] in person.get("/v1/memory/trace", params={"what": PAGE}).json()["notes"]
    for _ in range(2):
        incident = person.post("/v1/memory/revoke", json={"what": PAGE}, headers={"Idempotency-Key": "k"}).json()
    assert person.get("/v1/memory/incidents").json() == {"incidents": [incident]}
    assert ids[1] not in recalled()
    assert person.post("/v1/memory/restore", json={"incident": incident["id"]}).json()["restored_by"] == "kim"
    assert recalled() == set(ids)
    assert person.post("/v1/memory/notes/promote", json={"ids": ids}).json()["notes"][1]["scope"] == "shared"


def test_sessions_and_their_logs_come_in_pages(anywhere):
    agent, viewer = anywhere.client("agent"), anywhere.client("viewer")
    for name in "abc":
        tell(agent, *(user(f"Message {number}.") for number in range(4)), session=name)
    anywhere.tally()

    def pages(path, field, cursor, **query):
        while True:
            page = viewer.get(path, params=query | {"limit": 2}).json()
            yield from page[field]
            if page["next"] is None:
                return
            query[cursor] = page["next"]

    assert [session["id"] for session in pages("/v1/sessions", "sessions", "before")] == ["c", "b", "a"]
    assert [entry["seq"] for entry in pages("/v1/sessions/log", "entries", "after", session="b")] == [1, 2, 3, 4, 5]


def test_marks_profiles_and_resuming_go_on_the_record(anywhere):
    agent, admin = misled(anywhere), anywhere.client("admin", "ana")
    step = agent.post("/v1/checks", json=MAIL).json()["step"]
    mark = {"session": "a/b", "step": step, "mark": "false-alarm", "note": "Our own archive."}
    for path, body in {"marks": mark, "resume": {"session": "a/b"}}.items():
        for _ in range(2):
            assert admin.post(f"/v1/sessions/{path}", json=body, headers={"Idempotency-Key": path}).status_code == 204
        assert admin.post(f"/v1/sessions/{path}", json=body | {"session": "missing"}).status_code == 404
    assert admin.post("/v1/sessions/marks", json=mark | {"mark": "missed"}).status_code == 422
    assert [found["by"] for kind in ("marked", "resumed") for found in logged(admin, kind)] == ["ana", "ana"]
    admin.post("/v1/sessions/profile", json={"session": "a/b", "profile": "observe"})
    assert agent.post("/v1/checks", json=MAIL).json()["allowed"]


@pytest.mark.parametrize("value", ['"cut \\ud83d"', "NaN", "1e999", "9" * 30, '"\\u0000"', "[" * 150 + "]" * 150])
def test_odd_json_is_judged_or_refused_by_name(server, value):
    agent = misled(server)
    body = json.dumps(MAIL).replace('"Hello."', value)
    reply = agent.post("/v1/checks", content=body, headers={"Idempotency-Key": "k"})
    assert reply.status_code == 200 and not reply.json()["allowed"]
    assert server.client("viewer").get("/v1/approvals").status_code == 200


@pytest.mark.parametrize("kind", ["application/json", "application/msgpack"])
@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe", b"[" * 100_000, b"\x91" * 100_000, b"\xd4\x09\x00"], ids=len)
def test_a_damaged_body_is_refused(server, kind, body):
    reply = server.client("agent").post("/v1/events", content=body, headers={"Content-Type": kind})
    assert reply.status_code in (413, 422) and reply.json()["detail"]


def test_with_the_store_down_no_check_is_answered(server):
    agent = misled(server)
    server.service.database.close()
    assert agent.post("/v1/checks", json=MAIL).status_code == 503


def test_the_description_is_whole(server):
    document = server.client().get("/openapi.json").json()
    text, schemas = json.dumps(document), document["components"]["schemas"]
    assert {name.partition('"')[0] for name in text.split("#/components/schemas/")[1:]} <= set(schemas)
    assert not [name for name in schemas if "." in name]
    assert set(schemas["PendingCall"]["required"]) == {"session", "call_id", "tool"}
    parameters = document["paths"]["/v1/sessions/log"]["get"]["parameters"]
    assert [(each["name"], each["required"]) for each in parameters][:2] == [("session", True), ("after", False)]


def test_readers_need_a_shared_note(server):
    note = NOTES | {"text": "The office closes at six.", "readers": ["planner"]}
    agent = server.client("agent")
    refusal = agent.post("/v1/memory/write", json=note)
    assert refusal.status_code == 422 and "`shared`" in refusal.json()["detail"]
    assert agent.post("/v1/memory/write", json=note | {"shared": True}).json()["scope"] == "shared"
