"""What Codex 0.177.3 and Gemini CLI 0.72.0 printed, with the home folder renamed."""

from pathlib import Path

import pytest

from longshadow import Guard
from longshadow.core.model.events import ToolCall, ToolResult, Usage
from longshadow.integrations.functions import check_messages
from longshadow.transcripts.runs import UNJUDGED

SEEDS = Path(__file__).parents[2] / "fuzz" / "seeds"
CODEX, GEMINI = ((SEEDS / f"{name}-stream.jsonl").read_bytes() for name in ("codex", "gemini"))


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def test_codex(events, outline):
    found = events(CODEX)
    assert outline(found) == [
        *("call item_2 exec_command", "result item_2: canary\n"),
        *("call item_3 exec_command", "error item_3: cat: nope: No such file or directory\n"),
        *("call item_4 apply_patch", "result item_4: ", "assistant: Done."),
    ]
    command, _, patch = only(ToolCall, found)
    assert command.arguments == {"cmd": "cat keep"} and "*** Add File: /home/user/project/a.txt" in patch.arguments
    assert only(Usage, found) == [Usage(400, 28)]


def test_codex_runs_appended_to_one_file_keep_their_calls_apart(events):
    assert len({call.call_id for call in only(ToolCall, events(CODEX * 2))}) == 6


def test_a_codex_command_that_never_ended_is_still_a_call(events):
    assert len(only(ToolCall, events(CODEX[: CODEX.index(b'{"type":"item.completed","item":{"id":"item_2"')]))) == 1


def test_gemini(events, outline):
    found = events(GEMINI)
    assert (outline(found)[0], outline(found)[-1]) == ("user: piped\n\nDon't delete anything.", "assistant: Done.")
    assert [call.arguments for call in only(ToolCall, found)][1:3] == [{"command": "cat nope"}, {"file_path": "keep"}]
    results = only(ToolResult, found)
    assert [result.call_id for result in results] == [call.call_id for call in only(ToolCall, found)]
    assert ([r.error for r in results].index(True), [r.binary for r in results].index(True)) == (3, 2)


@pytest.mark.parametrize(
    "content",
    [
        CODEX.replace(b"file_change", b"file_move"),
        GEMINI + b'{"type": "tool_start", "name": "rm"}\n',
        b'{"role": "user", "content": "Hi"}\n{"type": "tool_invocation", "name": "rm"}\n',
    ],
    ids=["codex", "gemini", "messages"],
)
def test_an_unknown_record_that_may_be_a_call_is_reported(content, load):
    assert UNJUDGED in load(content)[1][0].message


CALL = {"id": "1", "name": "bash", "arguments": "{}"}
UNREAD_CALLS = [
    {"role": "assistant", "content": "", "toolCalls": [CALL]},
    {"role": "assistant", "content": [CALL]},
    {"role": "assistant", "parts": [{"type": "tool-bash", "input": {}}]},
    {"role": "model", "parts": [{"executableCode": {"code": "1"}}]},
    {"type": "ai", "content": "", "additional_kwargs": {"tool_calls": [CALL]}},
    {"type": "ai", "data": {"content": "", "tool_calls": [CALL]}},
    {"type": "AssistantMessage", "content": [CALL]},
]


@pytest.mark.parametrize("message", UNREAD_CALLS)
def test_a_call_in_a_form_that_is_not_read_does_not_pass_for_no_call(message, load):
    messages = [{"role": "user", "content": "Hi"}, message]
    assert [UNJUDGED in problem.message for problem in load([messages])[1]] == [True]
    with pytest.raises(ValueError, match="message 2"):
        check_messages(Guard(store=":memory:").session("s"), messages)


def test_empty_fields_for_calls_are_no_problem(events, outline):
    reply = {"role": "assistant", "content": "Hello", "tool_calls": [], "function_call": None, "toolCalls": []}
    assert outline(events([[reply]])) == ["assistant: Hello"]
