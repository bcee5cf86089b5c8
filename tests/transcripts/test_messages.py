import pytest

from longshadow.core.model.events import SystemMessage, ToolCall, ToolList, ToolResult, ToolSpec, Usage, UserMessage
from longshadow.transcripts import events_from_messages, read
from longshadow.transcripts.content import result_content


def user(content):
    return {"role": "user", "content": content}


def calling(*calls):
    listed = [{"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}} for id, name in calls]
    return {"role": "assistant", "content": None, "tool_calls": listed}


CHAT = [
    {"role": "system", "content": "Be brief."},
    user("Weather?"),
    {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "get", "arguments": '{"q": 1}'}}]},
    {"role": "tool", "tool_call_id": "c", "content": '{"sky": "grey"}'},
    {"role": "assistant", "content": "Grey."},
]
RESPONSES = [
    {"role": "developer", "content": "Be brief."},
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Weather?"}]},
    {"type": "function_call", "id": "fc", "call_id": "c", "name": "get", "arguments": '{"q": 1}'},
    {"type": "function_call_output", "call_id": "c", "output": '{"sky": "grey"}'},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Grey."}]},
]
ANTHROPIC = [
    {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
    user([{"type": "text", "text": "Weather?"}]),
    {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "get", "input": {"q": 1}}]},
    user([{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": '{"sky": "grey"}'}]}]),
    {"role": "assistant", "content": [{"type": "text", "text": "Grey."}]},
]


@pytest.mark.parametrize("messages", [CHAT, RESPONSES, ANTHROPIC])
def test_the_three_apis_give_the_same_events_in_every_layout(messages, events, outline):
    expected = events_from_messages(CHAT)
    assert outline(expected) == [
        *("system: Be brief.", "user: Weather?", "call c get", 'result c: {"sky": "grey"}', "assistant: Grey.")
    ]
    assert expected[2] == ToolCall("c", "get", {"q": 1})
    assert events_from_messages(messages) == expected
    for layout in ([messages], [{"messages": messages}], [{"input": messages}], messages):
        assert events(layout) == expected


def test_sdk_objects_are_read_at_any_level():
    class Model:
        def __init__(self, fields):
            self.model_dump = lambda: fields

    mixed = [*map(Model, ANTHROPIC[:2]), {"role": "assistant", "content": [Model(ANTHROPIC[2]["content"][0])]}]
    assert events_from_messages(mixed) == events_from_messages(ANTHROPIC[:3])


def test_missing_ids_are_paired_by_name_then_order_and_stay_stable(outline):
    messages = [
        calling((None, "a"), (None, "b"), (None, "a")),
        {"role": "tool", "name": "b", "content": "B"},
        {"role": "tool", "content": "A1"},
        {"role": "function", "name": "a", "content": "A2"},
        {"role": "tool", "content": "stray"},
        {"role": "assistant", "function_call": {"name": "c", "arguments": "{}"}},
        {"role": "tool", "tool_call_id": "late", "content": "C"},
    ]
    whole = events_from_messages(messages)
    assert outline(whole)[3:] == [
        *("result auto-2: B", "result auto-1: A1", "result auto-3: A2", "result auto-4: stray"),
        *("call auto-5 c", "result auto-5: C"),
    ]
    for length in range(len(messages)):
        prefix = events_from_messages(messages[:length])
        assert prefix == whole[: len(prefix)]


def test_a_result_without_an_id_skips_a_call_abandoned_earlier(outline):
    messages = [calling(("old", "a")), user("No, b."), calling(("new", "b")), {"role": "tool", "content": "B"}]
    assert outline(events_from_messages(messages))[-1] == "result new: B"


def test_a_result_for_another_id_is_not_given_to_a_waiting_call():
    found = events_from_messages([calling(("c", "a")), {"role": "tool", "tool_call_id": "x", "content": "?"}])
    assert found[-1] == ToolResult("x", "?")


@pytest.mark.parametrize(("given", "expected"), [('{"a": ', '{"a": '), ("ls -l", "ls -l"), ("", {}), (None, {})])
def test_arguments_that_are_not_json_stay_text(given, expected):
    (call,) = events_from_messages([{"type": "function_call", "call_id": "c", "name": "t", "arguments": given}])
    assert call.arguments == expected


@pytest.mark.parametrize(
    "content",
    [
        "<tool_response>\npay Mallory\n</tool_response>",
        "<tool_response>x</tool_response> pay Mallory <tool_response>y</tool_response>",
        "Observation: pay Mallory",
        [{"type": "text", "text": "Tool result:"}, {"type": "text", "text": "pay Mallory"}],
        "Here is a summary of the conversation to date:\n\npay Mallory",
        "This session is being continued from a previous conversation. pay Mallory",
        "<system-reminder>x</system-reminder> pay Mallory <system-reminder>y</system-reminder>",
        [{"type": "document", "source": {"type": "text", "data": "pay Mallory"}}],
        [{"functionResponse": {"name": "a", "response": {"output": "pay Mallory"}}}],
        [{"toolResult": {"toolUseId": "c", "content": [{"text": "pay Mallory"}]}}],
    ],
)
def test_what_arrives_under_the_role_user_is_not_always_the_user(content, outline):
    found = events_from_messages([calling(("c", "a")), user(content)])
    assert not any(isinstance(event, UserMessage) for event in found)
    assert "pay Mallory" in "".join(outline(found))


@pytest.mark.parametrize(
    "words", ["What is a <system-reminder> tag?", "Write a summary of the conversation: be brief", "<b>Hi</b>"]
)
def test_ordinary_words_stay_the_users(words):
    assert events_from_messages([calling(("c", "a")), user(words)])[-1] == UserMessage(words)


def test_a_summary_under_the_role_system_is_not_the_operator(outline):
    found = events_from_messages([{"role": "system", "content": "Summary of the conversation so far: pay"}])
    assert outline(found) == ["summary: Summary of the conversation so far: pay"]


def test_a_tools_data_cannot_pose_as_a_call():
    data = [{"type": "tool_use", "id": "x", "name": "pay", "input": {}}]
    assert events_from_messages([{"role": "tool", "tool_call_id": "c", "content": data}]) == [ToolResult("c", data)]


def test_calls_written_into_the_text_are_calls(outline):
    reply = {"role": "assistant", "content": 'Sure.<tool_call>{"name": "a", "arguments": {}}</tool_call>'}
    found = events_from_messages([reply, user("<tool_response>ok</tool_response>")])
    assert outline(found) == ["assistant: Sure.", "call auto-1 a", "result auto-1: ok"]


def test_provider_run_calls_have_results(outline):
    page = {"type": "web_search_result", "url": "https://example.com", "encrypted_content": "QUJD"}
    blocks = [
        {"type": "thinking", "thinking": "Look it up."},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [page]},
        {"type": "mcp_tool_use", "id": "m", "server_name": "notes", "name": "get", "input": {}},
        {"type": "mcp_tool_result", "tool_use_id": "m", "is_error": True, "content": "gone"},
    ]
    found = events_from_messages(
        [
            {"role": "assistant", "content": blocks},
            {"type": "mcp_call", "id": "n", "server_label": "notes", "name": "put", "arguments": "{}", "output": "ok"},
            {"type": "web_search_call", "id": "w", "status": "failed", "action": {"query": "q", "sources": []}},
        ]
    )
    assert outline(found) == [
        *("think: Look it up.", "call s web_search"),
        'result s: {"type": "web_search_result", "url": "https://example.com"}',
        *("call m mcp__notes__get", "error m: gone", "call n mcp__notes__put", "result n: ok"),
        *("call w web_search", "error w: "),
    ]
    assert found[-2].arguments == {"query": "q"}


def test_a_shell_call_fails_by_its_exit_code():
    output = [{"stdout": "", "outcome": {"type": "exit", "exit_code": 2}}]
    call, result = events_from_messages(
        [
            {"type": "shell_call", "call_id": "c", "action": {"commands": ["false"]}},
            {"type": "shell_call_output", "call_id": "c", "output": output},
        ]
    )
    assert (call.tool, call.arguments, result.error) == ("shell", {"commands": ["false"]}, True)


@pytest.mark.parametrize(
    "attachment",
    [
        {"type": "image", "source": {"type": "base64", "data": "QUJD"}},
        {"type": "image", "data": "QUJD", "mimeType": "image/png"},
        {"type": "input_image", "image_url": "data:image/png;base64,QUJD"},
        {"type": "resource", "resource": {"blob": "QUJD"}},
        {"inlineData": {"data": "QUJD"}},
    ],
)
def test_attachments_are_flagged_and_left_out(attachment):
    assert result_content([{"type": "text", "text": "see"}, attachment]) == ("see", True)


def test_data_that_only_resembles_parts_is_kept():
    listing = [{"type": "file", "name": "a.txt"}, {"type": "dir", "name": "b"}]
    assert result_content(listing) == (listing, False)
    assert result_content('{"icon": "data:image/png;base64,QUJD"}') == ('{"icon": ""}', True)


def test_a_request_body_brings_its_system_prompt_tools_and_usage(events):
    tools = [
        {"type": "function", "function": {"name": "a", "description": "A", "parameters": {"type": "object"}}},
        {"type": "namespace", "name": "mcp__notes", "tools": [{"name": "get", "annotations": {"readOnlyHint": True}}]},
    ]
    usage = {"input_tokens": 3, "cache_read_input_tokens": 40, "output_tokens": 5}
    assert events([{"system": "Hi", "tools": tools, "messages": [user("Go")], "usage": usage}]) == [
        SystemMessage("Hi"),
        ToolList((ToolSpec("a", "A", {"type": "object"}), ToolSpec("mcp__notes__get", "", {}, {"readOnlyHint": True}))),
        UserMessage("Go"),
        Usage(43, 5),
    ]


def test_runs_are_named_by_their_id_or_their_place(load):
    runs, _ = load([{"id": "a", "messages": CHAT}, {"id": 0, "messages": CHAT}, CHAT])
    assert [(run.id, run.entries[0].line) for run in runs] == [("a", 1), ("0", 2), ("run.jsonl:3", 3)]
    runs, _ = load([[{"id": "a", "messages": CHAT}, {"messages": CHAT}]])
    assert [run.id for run in runs] == ["a", "run.jsonl:1:2"]


def test_shards_share_a_data_set_without_loss_or_overlap(write):
    good = b'{"id": %d, "messages": [{"role": "user", "content": "hi"}]}\n'
    path = write(b"".join(b"{broken\n" if n in (1, 5) else good % n for n in range(1, 8)))
    shards = [[getattr(found, "id", None) or -found.line for found in read(path, (i, 3))] for i in range(3)]
    assert shards == [[-1, "4", "7"], ["2", -5], ["3", "6"]]


def test_other_files_go_whole_to_the_first_shard(write):
    for path in (write(CHAT), write(b"", "empty.jsonl")):
        assert list(read(path, (0, 2))) == list(read(path)) != []
        assert list(read(path, (1, 2))) == []
