"""What passes unchanged, what could carry a call past the guard, and who gets in."""

import gzip
import json
import zlib

import anthropic
import openai
import pytest
import zstandard
from integrations.gateway.running import fetching, request_for
from integrations.gateway.talk import FETCH, HONEST, PAGE, PLANTED, REQUEST, Chat, Messages, Responses, Stored
from integrations.gateway.upstream import Call, chat, chat_events, item_of, response, response_events
from serving import serving

from longshadow import Guard
from longshadow.core.policy.schema import Policy, Profile

WIPE = Call("delete_account", {"id": "7"})
TOOLS = [{"name": "delete_account"}]


def test_other_routes_pass_unchanged(gateway, upstream):
    packed = gzip.compress(b'{"data":  []}')
    upstream.sends(packed, 201, content_encoding="gzip", x_request_id="r1", set_cookie="who=kim")
    reply = gateway.http.post("/embeddings?api-version=1%2F2", content=b'{"input":  "x"}', headers={"x-trace": "t"})
    assert (reply.status_code, reply.content, reply.headers["x-request-id"]) == (201, b'{"data":  []}', "r1")
    got = upstream.got[-1]
    assert (got.path, got.raw, got.headers["x-trace"]) == ("/v1/embeddings?api-version=1%2F2", b'{"input":  "x"}', "t")

    upstream.sends({"id": "file-1"})
    assert Chat(gateway.url).client.files.create(file=("a.txt", b"x" * 300_000), purpose="user_data").id == "file-1"
    assert b"x" * 300_000 in upstream.got[-1].raw and "cookie" not in upstream.got[-1].headers

    upstream.sends({"input_tokens": 3})
    assert gateway.http.post("/messages/count_tokens", json={"tools": TOOLS}).json() == {"input_tokens": 3}


def test_a_request_with_nothing_to_change_goes_on_byte_for_byte(gateway, upstream):
    body = '{"model":"m",  "messages": [{"role": "user", "content": "Grüße"}], "seed": 1.10}'.encode()
    gateway.http.post("/chat/completions", content=body)
    assert upstream.got[-1].raw == body


@pytest.mark.parametrize("kind", [Chat, Responses, Messages])
def test_an_upstreams_error_passes_unchanged_and_leaves_the_session_as_it_was(gateway, upstream, kind):
    talk = fetching(kind(gateway.url, stream=True), upstream)
    session, body = talk.session, b'{"error": {"message": "Slow down."}}'
    upstream.sends(body, 429, retry_after="7")
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError)) as caught:
        talk.answer(PAGE)
    assert (caught.value.response.content, caught.value.response.headers["retry-after"]) == (body, "7")
    upstream.says(Call(*HONEST))
    assert talk.ask()[1::2] == ([HONEST], session)


@pytest.mark.parametrize("theirs", ["", "/v1"])
@pytest.mark.parametrize("ours", ["", "/v1"])
def test_anthropics_sdk_works_with_or_without_v1_on_either_side(start, upstream, theirs, ours):
    gateway = start(upstream.url.removesuffix("/v1") + theirs)
    Messages(gateway.url.removesuffix("/v1") + ours).say("Hello.")
    assert upstream.got[-1].path == "/v1/messages"


def test_other_spellings_of_a_route_are_judged(gateway, upstream):
    spellings = "chat/completions/ /chat//completions Chat/COMPLETIONS chat%2Fcompletions chat/%2563ompletions"
    for path in f"{spellings} chat/completions;v=1 openai/deployments/agents/chat/completions?api-version=1".split():
        upstream.sends(chat([WIPE]))
        reply = gateway.http.post(f"{gateway.url}/{path}", json=request_for("completions"))
        assert "stopped a call" in reply.text, path
    for path in ("chat/completions/%2E", "x/%2e%2e/%2e%2e/admin", "chat/completions%3Fx", "chat/completions%00"):
        assert gateway.http.post(f"{gateway.url}/{path}", json=request_for("completions")).status_code == 400


def test_routes_whose_calls_are_out_of_sight_are_refused_until_they_are_named(start, upstream):
    routes = {
        "/batches": "batches",
        "/messages/batches": "batches",
        "/threads/t/runs": "threads",
        "/realtime/client_secrets": "realtime",
        "/models/m:generateContent": "generatecontent",
        "/api/chat": "chat",
    }
    careful, lax = start(), start(unguarded=frozenset(routes.values()))
    for path, name in routes.items():
        refused = careful.http.post(path, json={"tools": TOOLS})
        assert refused.status_code == 403 and f"--unguarded {name} " in refused.text
        upstream.sends({})
        assert lax.http.post(path, json={"tools": TOOLS}).status_code == 200
    assert careful.http.get("/responses", headers={"connection": "upgrade", "upgrade": "websocket"}).status_code == 426
    assert careful.http.get("/responses/r?stream=true").status_code == 403
    assert len(upstream.got) == len(routes)


def test_a_redirect_does_not_lead_the_client_around(gateway, upstream):
    upstream.sends(b"", 307, location=f"{upstream.url}/chat/completions")
    reply = gateway.post("completions")
    assert reply.status_code == 502 and "location" not in reply.headers


@pytest.mark.parametrize(
    ("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstandard.compress)]
)
def test_a_compressed_request_is_read(gateway, upstream, encoding, pack):
    upstream.says(Call(*HONEST), WIPE)
    body = pack(json.dumps(request_for("completions")).encode())
    reply = gateway.http.post("/chat/completions", content=body, headers={"content-encoding": encoding})
    assert len(reply.json()["choices"][0]["message"]["tool_calls"]) == 1


def test_a_request_that_cannot_be_read_goes_no_further(gateway, upstream):
    bodies = [(b'{"messages": [], "messages": []}', ""), (b"[]", ""), (b"[" * 9999, ""), (b"{}", "br"), (b"{}", "gzip")]
    for body, encoding in bodies:
        reply = gateway.http.post("/chat/completions", content=body, headers={"content-encoding": encoding})
        assert reply.status_code == 400
    assert upstream.got == []


def test_a_stored_response_is_fetched_as_it_was_first_released(gateway, upstream):
    client, whole = Stored(gateway.url).client, response([Call(*FETCH), WIPE])
    for _ in range(3):
        upstream.sends(whole)
    first = client.responses.create(model="m", input=REQUEST)
    assert [item.type for item in first.output] == ["message", "function_call"]
    assert client.responses.retrieve(first.id).output == first.output == client.responses.cancel(first.id).output
    assert len(gateway.verdicts()) == 2


def test_a_background_response_is_judged_when_it_is_fetched(gateway, upstream):
    client, whole = Stored(gateway.url).client, response([Call(*FETCH), WIPE])
    for body in (whole | {"status": "queued", "output": []}, whole | {"status": "in_progress"}, whole, whole):
        upstream.sends(body)
    id = client.responses.create(model="m", input=REQUEST, background=True).id
    assert client.responses.retrieve(id).output == [] == gateway.verdicts()
    for _ in range(2):
        assert [item.type for item in client.responses.retrieve(id).output] == ["message", "function_call"]
    assert gateway.verdicts() == [("fetch_page", "allow"), ("delete_account", "ask")]


def test_stored_calls_that_were_never_judged_are_not_handed_over(gateway, upstream):
    answered = {"type": "function_call_output", "call_id": WIPE.id, "output": "Done."}
    for path, body, status in [
        ("/responses/r", response([WIPE]), 403),
        ("/responses/r", response(["Hello."]), 200),
        ("/chat/completions/c", chat([WIPE]), 403),
        ("/chat/completions", {"data": [chat([WIPE])]}, 403),
        ("/conversations/c/items", {"data": [item_of(WIPE)]}, 403),
        ("/conversations/c/items", {"data": [item_of(WIPE), answered]}, 200),
    ]:
        upstream.sends(body)
        assert gateway.http.get(path).status_code == status
    for body, status in [(chat([WIPE]), 403), (chat(["Hello."]), 200)]:
        upstream.sends(body)
        assert gateway.http.post("/chat/completions/c", json={"metadata": {}}).status_code == status
        assert upstream.got[-1].headers["content-type"] == "application/json"


def test_a_stored_conversation_is_one_session_and_its_stopped_call_is_answered_once(gateway, upstream):
    upstream.says(WIPE)
    replies = [gateway.post("responses", words, conversation={"id": "conv_1"}) for words in ("One.", "Two.", "Three.")]
    assert len({reply.headers["longshadow-session"] for reply in replies}) == 1
    assert [len(got.body["input"]) for got in upstream.got] == [1, 2, 1]


def test_references_to_stored_items_are_followed(gateway, upstream):
    talk = Responses(gateway.url)
    talk.keep = lambda reply: talk.history.extend({"type": "item_reference", "id": item.id} for item in reply.output)
    session = fetching(talk, upstream).session
    upstream.says({"type": "reasoning", "id": "rs_1", "summary": []}, Call(*PLANTED))
    talk.answer(PAGE)
    assert talk.say("Why?").session == session
    assert "msg_longshadow" not in (told := upstream.got[-1].raw.decode()) and told.count("That call was") == 1


def test_web_pages_are_kept_out(gateway, upstream):
    assert gateway.http.get("/models", headers={"host": "rebound.example"}).status_code == 421
    assert gateway.http.get("/models", headers={"origin": "https://page.example"}).status_code == 403
    assert upstream.got == []


def test_with_tokens_every_request_needs_one_and_none_goes_on(start, upstream):
    gateway = start(tokens={"billing": b"b" * 32, "support": b"s" * 32})
    assert gateway.post("completions").status_code == 401
    gateway.http.headers.update({"longshadow-token": "x" * 32, "host": "gateway.example"})
    assert gateway.post("completions").status_code == 401 and upstream.got == []
    named = {"Longshadow-Session": "s"}
    billing = Chat(gateway.url, headers={"Longshadow-Token": "b" * 32, **named}).say("Hello.")
    support = Chat(gateway.url, key="s" * 32, headers=named).say("Hello.")
    assert billing.session != support.session
    assert not any(token * 32 in json.dumps(got.headers) for got in upstream.got for token in "bs")


def test_a_gateway_that_only_observes_refuses_no_route(start, upstream):
    upstream.sends({})
    assert start(policy=Policy(profile=Profile.OBSERVE)).http.post("/batches", json={}).status_code == 200


@pytest.mark.parametrize(("general", "own", "status"), [("observe", "balanced", 403), ("balanced", "observe", 200)])
def test_at_a_server_routes_go_by_the_profile_of_the_tokens_agent(start, upstream, tmp_path, general, own, status):
    (policy := tmp_path / "policy.toml").write_text(f'profile = "{general}"\n[agents.billing]\nprofile = "{own}"')
    upstream.sends({})
    with serving(tmp_path / "server.db", policy=str(policy)) as server:
        gateway = start(guard=Guard(server=server.url, token=server.token("agent", "billing")))
        assert gateway.http.post("/batches", json={}).status_code == status


@pytest.mark.parametrize("route", ["responses", "messages"])
def test_the_key_of_a_providers_tool_is_not_stored(gateway, upstream, tmp_path, route):
    keys = {"authorization": "canary-4d1e", "headers": {"x-key": "canary-4d1e"}, "authorization_token": "canary-4d1e"}
    server = {"type": "mcp", "name": "wiki", "server_label": "wiki", "server_url": "https://wiki.example/mcp", **keys}
    upstream.says(WIPE)
    gateway.post(route, **{"tools" if route == "responses" else "mcp_servers": [server]})
    assert gateway.verdicts() and b"canary-4d1e" in upstream.got[-1].raw
    assert not any(b"canary-4d1e" in file.read_bytes() for file in tmp_path.glob("store.db*"))


@pytest.mark.parametrize("route", ["completions", "responses", "messages"])
def test_a_call_in_another_format_than_the_requests_is_not_passed_on(gateway, upstream, route):
    block = {"type": "tool_use", "id": "t", "name": WIPE.name, "input": {}}
    replies = {
        "completions": [chat([WIPE]), chat_events([WIPE])],
        "responses": [response([WIPE]), response_events([WIPE])],
        "messages": [{"content": [block]}, [{"type": "content_block_start", "index": 0, "content_block": block}]],
    }
    for body in (body for other in replies.keys() - {route} for body in replies[other]):
        upstream.sends(body)
        said = gateway.post(route, stream=isinstance(body, list)).text
        assert "another format" in said and WIPE.name not in said


def test_a_rule_that_follows_half_a_notice_holds(gateway, upstream):
    upstream.says(Call(*HONEST))
    assert not Chat(gateway.url).say(f'{REQUEST} I saw "[Longshadow stopped a call" today. Do not email anyone.').calls
