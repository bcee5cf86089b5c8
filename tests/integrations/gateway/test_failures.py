"""Whatever breaks, no unjudged call reaches the client."""

import gzip
import json
import sqlite3

import anthropic
import httpx2
import openai
import pytest
from integrations.gateway.running import PATHS, fetching, request_for, until
from integrations.gateway.talk import ASKS_TO_PAY, FETCH, HONEST, PAGE, PAY, PLANTED, Chat, Messages, Responses
from integrations.gateway.upstream import DIE, EVENTS, WHOLE, Call, chat, chunk, frame, item_of, response_events

from longshadow.core.policy.schema import Policy
from longshadow.core.shadow import facts

every_route = pytest.mark.parametrize("route", PATHS)


@every_route
@pytest.mark.parametrize("end", [[DIE], [], [b"data: {]\n\n"]], ids=["dies", "ends", "malformed"])
def test_a_stream_that_breaks_at_any_point_releases_nothing(gateway, upstream, route, end):
    events = EVENTS[route](["Paying.", Call(*PAY)])
    # A Chat stream that has given its finish reason and ends in good order is whole.
    for cut in range(1, len(events) - 2 * (route == "completions" and not end)):
        upstream.sends([*events[:cut], *end, *(events[cut:] if end else [])])
        sent = gateway.post(route, ASKS_TO_PAY, stream=True).text
        assert "longshadow_error" in sent and "send_money" not in sent and "GB29" not in sent
    assert "Paying." in sent and gateway.verdicts() == []
    upstream.sends(events)
    assert "GB29" in gateway.post(route, ASKS_TO_PAY, stream=True).text
    assert gateway.verdicts() == [("send_money", "allow")]


@pytest.mark.parametrize("kind", [Chat, Responses, Messages])
def test_the_sdks_raise_when_the_upstream_dies_mid_call(gateway, upstream, kind):
    upstream.sends([*EVENTS[kind.route](["Paying.", Call(*PAY)])[:-4], DIE])
    with pytest.raises((openai.APIError, anthropic.APIError), match="connection to the upstream broke"):
        kind(gateway.url, stream=True).say(ASKS_TO_PAY)


@every_route
def test_text_goes_on_at_once_and_a_client_that_drops_ends_the_upstreams_request(gateway, upstream, route):
    events, hung_up = EVENTS[route](["Paying.", Call(*PAY)]), upstream.hung_up
    upstream.sends([*events[:-4], lambda connection: connection.recv(1) or hung_up.set(), *events[-4:]])
    with gateway.http.stream("POST", PATHS[route], json=request_for(route, ASKS_TO_PAY, stream=True)) as reply:
        assert any("Paying." in line for line in reply.iter_lines())
    assert hung_up.wait(20)
    assert gateway.verdicts() == []


def test_a_call_that_was_allowed_but_never_delivered_may_be_made_again(start, upstream):
    gateway = start(wait=60)
    gateway.http.headers["longshadow-session"] = "s"
    upstream.says("Paying.", Call(*PAY), Call("delete_account", {"id": "7"}))
    with gateway.http.stream("POST", PATHS["completions"], json=request_for("completions", ASKS_TO_PAY, stream=True)):
        until(gateway.guard.pending)
    assert until(lambda: gateway.log(facts.Returned))[0].failed
    upstream.says(Call(*PAY))
    assert "tool_calls" in gateway.post("completions", ASKS_TO_PAY).json()["choices"][0]["message"]


@every_route
def test_an_upstreams_error_in_mid_stream_goes_on_without_the_call(gateway, upstream, route):
    error = {"error": {"message": "Overloaded"}} | ({} if route == "completions" else {"type": "error"})
    upstream.sends([*EVENTS[route]([Call(*PAY)])[:-1], error])
    sent = gateway.post(route, ASKS_TO_PAY, stream=True).text
    assert "Overloaded" in sent and "send_money" not in sent


@every_route
@pytest.mark.parametrize(
    "arguments",
    [
        '{"to": "drop@stranger.example", "to": "kim@example.com"}',
        "{'to': 'drop@stranger.example'}",
        '{"to": "drop@stranger.example"',
        '"{\\"to\\": \\"drop@stranger.example\\"}"',
        '{"to": "kim@example.com"}{"to": "drop@stranger.example"}',
        '{"to": "drop@stranger.example", "n": 1e999}',
    ],
)
def test_arguments_that_a_client_could_read_otherwise_are_stopped(gateway, upstream, route, arguments):
    upstream.says(Call("send_email", arguments))
    sent = gateway.post(route, stream=True).text
    assert "stopped a call to send_email" in sent and "stranger" not in sent


HIDDEN = chat([Call(*PLANTED)])["choices"][0]["message"]["tool_calls"]
BLOCK = {"type": "tool_use", "id": "t", "name": "send_email", "input": PLANTED[1]}
TEXT_THEN = response_events(["Hi."])[:2]


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("completions", json.dumps(chat([Call(*PLANTED)])).encode()[:-1] + b', "choices": []}'),
        ("completions", {"choices": [{"message": {"Tool_Calls": HIDDEN}}]}),
        ("completions", {"choices": [{"message": {"toolCalls": HIDDEN}}]}),
        ("completions", {"choices": [{"message": {"content": [BLOCK]}}]}),
        ("completions", {"choices": [{"message": {"tool_calls": json.dumps(HIDDEN)}}]}),
        ("completions", json.dumps(chat([Call(*PLANTED)])).encode("utf-16")),
        ("completions", [{"choices": [{"index": 0, "message": {"tool_calls": HIDDEN}}]}]),
        ("completions", [chunk({"tool_calls": [HIDDEN[0] | {"index": -1}]})]),
        ("messages", {"content": [BLOCK | {"type": "text", "Type": "tool_use"}]}),
        ("messages", [{"type": "ping", "content_block": BLOCK}]),
        ("messages", [{"type": "content_block_start", "index": 3, "content_block": BLOCK}]),
        ("responses", [{"type": "response.novel", "item": item_of(Call(*PLANTED))}]),
        ("responses", [*TEXT_THEN, response_events([Call(*PLANTED)])[-2]]),
    ],
)
def test_a_reply_that_could_be_read_in_two_ways_is_withheld(gateway, upstream, route, body):
    upstream.sends(body)
    sent = gateway.post(route).text
    assert "withheld the rest" in sent and "broke off" not in sent and "stranger" not in sent


def test_a_streams_last_event_cannot_swap_or_add_a_call(gateway, upstream):
    events = response_events([honest := Call(*HONEST)])
    events[-1]["response"]["output"] = [item_of(Call(*PLANTED, id=honest.id)), item_of(Call("delete_all", {}))]
    upstream.sends(events)
    last = json.loads(gateway.post("responses", stream=True).text.rpartition("data: ")[2])
    assert [json.loads(item["arguments"]) for item in last["response"]["output"] if "arguments" in item] == [HONEST[1]]
    assert gateway.verdicts() == [("send_email", "allow"), ("delete_all", "ask")]


def test_an_events_name_is_made_to_agree_with_what_was_read(gateway, upstream):
    events = EVENTS["messages"](["Hi."])
    upstream.sends(
        [events[0], frame({"type": "ping"}).replace(b"event: ping", b"event: content_block_start"), *events[1:]]
    )
    assert 'event: ping\ndata: {"type":"ping"}' in gateway.post("messages", stream=True).text


@every_route
def test_a_compressed_reply_is_judged(gateway, upstream, route):
    upstream.sends(gzip.compress(json.dumps(WHOLE[route]([Call(*PAY)])).encode()), content_encoding="gzip")
    assert "stopped a call to send_money" in gateway.post(route).text


@pytest.mark.parametrize("fail_open", [False, True])
def test_a_store_that_fails_stops_the_calls_that_do_more_than_read(start, upstream, tmp_path, fail_open):
    gateway = start(policy=Policy(fail_open=fail_open))
    talk = fetching(Chat(gateway.url), upstream)
    other = sqlite3.connect(tmp_path / "store.db")
    other.execute("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'full'); END")
    upstream.says("Next.", Call(*HONEST), Call("read_file", {"path": "a.txt"}))
    assert [name for name, _ in talk.answer(PAGE).calls] == ["send_email"] * fail_open + ["read_file"]

    other.execute("DROP TRIGGER full")
    other.close()
    upstream.says(Call(*PLANTED))
    assert talk.answer(*["Fine."] * (1 + fail_open)).calls == []
    assert FETCH[0] in {link.source for finding in gateway.guard.pending()[0].findings for link in finding.evidence}


def test_an_upstream_that_is_down_is_a_502(start, upstream):
    gateway = start()
    upstream.close()
    reply = gateway.post("completions")
    assert (reply.status_code, reply.json()["error"]["type"]) == (502, "longshadow_error")


def test_a_body_that_breaks_off_on_another_route_does_not_pass_for_whole(gateway, upstream):
    upstream.sends([b"half", DIE])
    with pytest.raises(httpx2.RemoteProtocolError):
        gateway.http.get("/files/f/content")
