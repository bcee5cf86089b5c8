"""Every kind of call, and those that the gateway does not know."""

import json

import pytest
from integrations.gateway.talk import PAGE, PLANTED, REQUEST, Messages, Stored
from integrations.gateway.upstream import Call, chat, chunk, message_events
from openai.types.responses import ResponseInputItem
from pydantic import TypeAdapter

from longshadow.core.policy.schema import Policy, ToolPolicy
from longshadow.core.shadow import facts

either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
MARK = "canary-7731"
ITEMS = {
    "run": {"type": "custom_tool_call", "name": "run", "input": MARK},
    "shell": {"type": "shell_call", "action": {"commands": [f"echo {MARK}"]}},
    "local_shell": {"type": "local_shell_call", "action": {"type": "exec", "command": ["echo", MARK], "env": {}}},
    "apply_patch": {"type": "apply_patch_call", "operation": {"type": "create_file", "path": "a", "diff": MARK}},
    "computer": {"type": "computer_call", "actions": [{"type": "type", "text": MARK}], "pending_safety_checks": []},
    "tool_search": {"type": "tool_search_call", "execution": "client", "arguments": {"query": MARK}},
    "mcp__crm__find": {
        "type": "mcp_approval_request",
        "server_label": "crm",
        "name": "find",
        "arguments": json.dumps({"query": MARK}),
    },
}


@either_way
def test_each_call_of_responses_is_judged_and_a_stopped_one_is_answered_upstream(start, upstream, stream):
    lenient = start()
    strict = start(policy=Policy(tools={tool: ToolPolicy(decision="deny") for tool in ITEMS}))
    for tool, item in ITEMS.items():
        item = item | {"id": "item_1"} | ({} if "approval" in item["type"] else {"call_id": "call_1"})
        for gateway in (lenient, strict):
            upstream.says(item)
            reply = gateway.post("responses", f"Type {MARK}.", stream=stream)
            decision = gateway.verdicts()[-1]
            assert decision[0] == tool and (item["type"] in reply.text) == (not decision[1].stops)
        assert decision[1] == "deny"
        id = json.loads(reply.text.rpartition("data: ")[2])["response"]["id"] if stream else reply.json()["id"]
        strict.post("responses", "And now?", previous_response_id=id)
        owed, _ = upstream.got[-1].body["input"]
        assert TypeAdapter(ResponseInputItem).validate_python(owed).type == owed["type"]
        assert item.get("call_id", "item_1") in owed.values()


@either_way
@pytest.mark.parametrize("route", ["responses", "messages"])
def test_an_unknown_kind_is_withheld_until_it_is_named(start, upstream, route, stream):
    for unguarded in (frozenset(), frozenset({"robot_move"})):
        upstream.says({"type": "robot_move", "id": "r", "to": MARK})
        sent = start(unguarded=unguarded).post(route, stream=stream).text
        assert (MARK in sent, "--unguarded robot_move" in sent) == (bool(unguarded), not unguarded)


@either_way
@pytest.mark.parametrize(
    ("fields", "tool"),
    [
        ({"function_call": {"name": "wipe", "arguments": json.dumps({"what": MARK})}}, "wipe"),
        (
            {"tool_calls": [{"index": 0, "id": "c", "type": "custom", "custom": {"name": "wipe", "input": MARK}}]},
            "wipe",
        ),
        ({"tool_calls": [{"index": 0, "id": "c", "type": "robot", "robot": {"to": MARK}}]}, None),
    ],
    ids=["function_call", "custom", "unknown"],
)
def test_the_other_calls_of_chat_completions(start, upstream, fields, tool, stream):
    for decision in ("deny", "allow"):
        gateway = start(policy=Policy(tools={"wipe": ToolPolicy(decision=decision)}))
        whole = chat([]) | {"choices": [{"index": 0, "message": fields, "finish_reason": "tool_calls"}]}
        upstream.sends([chunk(fields), chunk({}, "tool_calls")] if stream else whole)
        assert (MARK in gateway.post("completions").text) == bool(tool and decision == "allow")


SEARCHES = {
    Stored: [{"type": "file_search_call", "id": "fs", "queries": ["terms"], "results": [{"text": PAGE}]}],
    Messages: [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "terms"}},
        {
            "type": "web_search_tool_result",
            "tool_use_id": "s",
            "content": [{"type": "web_search_result", "title": PAGE}],
        },
    ],
}


@either_way
@pytest.mark.parametrize("kind", SEARCHES)
def test_what_the_provider_ran_is_read_once_and_before_the_calls_beside_it(gateway, upstream, kind, stream):
    talk = kind(gateway.url, stream=stream)
    upstream.says(*SEARCHES[kind], Call(*PLANTED), "That is all.")
    heard = talk.say(REQUEST)
    assert heard.calls == [] and heard.text.endswith("That is all.")
    assert any("search" in link.source for finding in gateway.guard.pending()[0].findings for link in finding.evidence)
    assert talk.say("Thanks.").session == heard.session
    assert len(gateway.log(facts.Returned)) == 1


def test_a_call_that_comes_inside_a_streams_first_event_is_judged(gateway, upstream):
    fetch = Call("fetch_page", {"url": "https://supplier.example/terms"})
    for call, calls in ((fetch, [(fetch.name, fetch.arguments)]), (Call("delete_account", {"id": "7"}), [])):
        start, *_, stop = message_events([])
        start["message"] |= {"stop_reason": "tool_use"}
        start["message"]["content"] = [{"type": "tool_use", "id": "t", "name": call.name, "input": call.arguments}]
        upstream.sends([start, stop])
        assert Messages(gateway.url, stream=True).say(REQUEST)[1:3] == (calls, bool(calls))


def test_a_block_that_the_provider_takes_back_is_neither_judged_nor_sent(gateway, upstream):
    first, *call, _, _ = message_events([Call(*PLANTED)])
    call[-1]["incomplete"] = True
    upstream.sends([first, *call, *message_events(["No."])[1:]])
    assert Messages(gateway.url, stream=True).say(REQUEST)[:2] == ("No.", [])
    assert gateway.verdicts() == []
