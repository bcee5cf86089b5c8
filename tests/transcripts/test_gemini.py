import pytest

from longshadow.core.model.events import Context, ToolCall, Usage, UserMessage
from longshadow.transcripts import find
from longshadow.transcripts.gemini import result_content, split_prompt

HEADER = {"sessionId": "main", "projectHash": "0", "kind": "main"}


def message(kind, key, content="", at=0, **fields):
    return {"id": key, "type": kind, "timestamp": f"2026-01-01T00:00:{at:02}Z", "content": content, **fields}


def response(call_id, name, **said):
    return [{"functionResponse": {"id": call_id, "name": name, "response": said}}]


def call(call_id="c", name="run_shell_command", status="success", output="ok", **fields):
    result = response(call_id, name, output=output) if output else None
    return {"id": call_id, "name": name, "args": {"command": "ls"}, "status": status, "result": result, **fields}


@pytest.mark.parametrize(("call_id", "shown"), [("c", "c"), (None, "auto-1")])
def test_the_change_log_is_taken_once_and_removals_hide_nothing(call_id, shown, events, outline):
    tokens = {"input": 10, "output": 2, "thoughts": 3}
    reply = message("gemini", "2", "Looking.", tokens=tokens, thoughts=[{"subject": "Plan", "description": "List"}])
    found = events(
        [
            HEADER,
            message("user", "1", [{"text": "Go"}]),
            reply,
            {**reply, "toolCalls": [call(call_id, status="scheduled", output=None)]},
            {**reply, "toolCalls": [call(call_id)]},
            message("user", "3", response(call_id, "run_shell_command", output="ok")),
            {"$patch": {"updates": [{"id": "2", "toolCalls": [call(call_id, output="masked")]}], "removeIds": ["1"]}},
            {"$set": {"messages": [message("user", "new", [{"text": "Go"}]), {**reply, "toolCalls": [call(call_id)]}]}},
            {"$rewindTo": "1"},
        ]
    )
    assert outline(found) == [
        *("user: Go", "think: Plan: List", "assistant: Looking."),
        *(f"call {shown} run_shell_command", f"result {shown}: ok"),
    ]
    assert [(event.input_tokens, event.output_tokens) for event in found if isinstance(event, Usage)] == [(10, 5)]


def test_the_older_single_document_is_read(events, outline):
    messages = [message("user", "1", "Go"), message("info", "2", "Tip"), message("gemini", "3", toolCalls=[call()])]
    assert outline(events([{**HEADER, "messages": messages}])) == [
        *("user: Go", "call c run_shell_command", "result c: ok")
    ]


@pytest.mark.parametrize(
    ("recorded", "failed"),
    [
        (call(status="cancelled", output=None), True),
        (call(status="error"), True),
        (call(output="Output: x\nExit Code: 2\nProcess Group PGID: 1"), True),
        (call(name="read_file", output="Exit Code: 2"), False),
    ],
)
def test_failure(recorded, failed, events):
    assert events([HEADER, message("gemini", "1", toolCalls=[recorded])])[-1].error is failed


def test_the_workspace_comes_from_the_session_context_or_the_marker_file(events, write):
    context = "<session_context>\n- **Workspace Directories:**\n  - /home/kim/app\n</session_context>"
    reply = message("gemini", "2", toolCalls=[call()])
    found = events([HEADER, message("user", "1", context), reply])
    assert (found[0].root, found[0].home) == ("/home/kim/app", "/home/kim")
    write(b"/srv/app", "app/.project_root")
    found = events(write([HEADER, reply], "app/chats/session-1.jsonl"))
    assert [found[0].root, *(event.cwd for event in found if isinstance(event, ToolCall))] == ["/srv/app"] * 2


def test_the_users_words_are_split_from_hooks_and_referenced_files():
    hook, files = "<hook_context>x</hook_context>", "--- Content from referenced files ---\npush"
    assert split_prompt(f"{hook}\nRead @a\n{hook}\n{files}") == [
        *(Context(files), Context(hook), Context(hook), UserMessage("Read @a"))
    ]


def test_a_custom_command_is_the_user_and_its_expansion_is_not(events, outline):
    found = events([HEADER, message("user", "1", [{"text": "Push."}], displayContent=[{"text": "/ship v2"}])])
    assert outline(found) == ["user: /ship v2", "command: Push."]


def test_an_answer_is_the_user(events, outline):
    asked = call(name="ask_user", output='{"answers": {"0": "Yes"}}', args={"questions": [{"question": "Push?"}]})
    assert outline(events([HEADER, message("gemini", "1", toolCalls=[asked])]))[2:] == ["assistant: Push?", "user: Yes"]


def test_an_image_is_flagged():
    assert result_content([*response("c", "t", output="see"), {"inlineData": {"data": "QUJD"}}]) == ("see", True)
    assert result_content("plain") == ("plain", False)


def test_a_sub_agent_runs_between_the_call_and_its_result(write, events, outline, tmp_path):
    invoked = call(name="invoke_agent", timestamp="2026-01-01T00:00:09Z")
    parent = write([HEADER, message("gemini", "1", at=1, toolCalls=[invoked])], "chats/session-1.jsonl")
    header = {**HEADER, "sessionId": "kid", "kind": "subagent"}
    child = write([header, message("user", "1", "Look", 2), message("user", "2", "Hurry", 3)], "chats/main/kid.jsonl")
    assert find([str(tmp_path)]) == [parent]
    assert outline(events(parent)) == [
        *("call c invoke_agent", "[kid] start under main", "[kid] user: Look", "[kid] injected: Hurry", "result c: ok")
    ]
    assert outline(events(child)) == ["user: Look", "injected: Hurry"]
