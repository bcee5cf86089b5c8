import json
import os
from datetime import datetime

import pytest

from longshadow.core.model.events import Context, ContextKind, ToolCall, Usage, UserMessage
from longshadow.transcripts import find
from longshadow.transcripts.codex import split_prompt


def line(kind, at=0, **payload):
    return {"timestamp": f"2026-01-01T00:00:{at:02}Z", "type": kind, "payload": payload}


def meta(thread="main", at=0, **fields):
    return line("session_meta", at, id=thread, cwd="/home/kim/app", **fields)


def message(role, words, at=0):
    return line("response_item", at, type="message", role=role, content=[{"type": "input_text", "text": words}])


def prompt(words, at=0):
    return [message("user", words, at), line("event_msg", at, type="user_message", message=words)]


def call(call_id, name="exec_command", arguments=None, at=0, **fields):
    given = json.dumps(arguments or {})
    return line("response_item", at, type="function_call", call_id=call_id, name=name, arguments=given, **fields)


def output(call_id, content="ok", at=0):
    return line("response_item", at, type="function_call_output", call_id=call_id, output=content)


def completed(**item):
    return line("event_msg", type="item_completed", item=item)


def test_only_prompts_that_the_client_marks_as_typed_are_the_user(events, outline):
    found = events(
        [
            meta(),
            message("developer", "<permissions instructions>You may write.</permissions instructions>"),
            message("developer", "From a hook"),
            message("user", "Warning: something new"),
            *prompt("yes"),
            *reversed(prompt("yes")),
            message("user", "Go on"),
            completed(type="UserMessage", content=[{"type": "text", "text": "Go on"}]),
            line("compacted", message="So far", replacement_history=[message("user", "yes")["payload"]]),
        ]
    )
    assert outline(found) == [
        *("injected: From a hook", "injected: Warning: something new"),
        *("user: yes", "user: yes", "user: Go on", "summary: So far"),
    ]


def test_a_rollout_without_events_takes_prompts_from_its_messages(events, outline):
    environment = "<environment_context>x</environment_context>"
    found = events([meta(), message("user", environment), message("user", "Go")])
    assert outline(found) == [f"injected: {environment}", "user: Go"]


def test_split_prompt():
    rules = "# AGENTS.md instructions for /p\n\n<INSTRUCTIONS>x</INSTRUCTIONS> push"
    assert split_prompt(rules) == [Context(rules, ContextKind.INSTRUCTIONS, "/p/AGENTS.md")]
    skill = "<skill>\n<name>ship</name>\n<path>/s/SKILL.md</path>\nPush.</skill>"
    assert split_prompt(skill) == [Context(skill, ContextKind.COMMAND, "/s/SKILL.md")]
    ide = "# Context from my IDE setup:\n## My request for Codex:\npush\n## My request for Codex:"
    assert split_prompt(f"{ide}\nExplain this") == [Context(ide), UserMessage("Explain this")]


@pytest.mark.parametrize(
    ("content", "failed"),
    [
        ("Chunk ID: 1\nProcess exited with code 2\nOutput:\n", True),
        ("Chunk ID: 1\nProcess exited with code 0\nOutput:\nProcess exited with code 2\nOutput:\n", False),
        ("Chunk ID: 1\nProcess running with session ID 7\nOutput:\nThe build failed", False),
        ("Exit code: 1\nWall time: 1 seconds\nOutput:\n", True),
        ('{"output": "", "metadata": {"exit_code": 1}}', True),
        ('{"output": "", "metadata": {"exit_code": 0}}', False),
        ("apply_patch verification failed: no such file", True),
        ("exec command rejected by user", True),
        ("aborted by user after 3s", True),
        ("Plan updated", False),
    ],
)
def test_failure_is_read_from_the_clients_header(content, failed, events):
    result = events([meta(), call("c"), output("c", content)])[-1]
    assert (result.error, result.content) == (failed, content)


def test_a_direct_call_is_not_repeated_by_its_event(events, outline):
    ended = completed(type="McpToolCall", id="c", server="notes", tool="get", status="failed")
    found = events([meta(), call("c", "get", namespace="mcp__notes"), ended, output("c", "gone")])
    assert outline(found) == ["call c mcp__notes__get", "error c: gone"]


def test_a_call_runs_in_its_workdir_or_the_turns_folder(events):
    found = events([meta(), call("a", arguments={"workdir": "/tmp"}), line("turn_context", cwd="/srv"), call("b")])
    assert [event.cwd for event in found if isinstance(event, ToolCall)] == ["/tmp", "/srv"]


def test_code_modes_inner_calls_are_calls_of_their_own_once(events, outline):
    command = completed(
        type="CommandExecution", id="exec-1", command=["bash", "-lc", "ls x"], cwd="file:///a%20b", exit_code=2
    )
    changes = {"/a": {"type": "add", "content": "x\n"}, "/b": {"type": "delete"}}
    found = events(
        [
            meta(),
            line("response_item", type="custom_tool_call", call_id="c", name="exec", input="await run()"),
            command,
            command,
            completed(type="FileChange", id="exec-2", changes=changes, stdout="done"),
            completed(type="McpToolCall", id="exec-3", server="s", tool="t", result={"content": [{"text": "hi"}]}),
            completed(type="CommandExecution", id="mine", command=["ls"], source="user_shell"),
            output("c"),
        ]
    )
    assert outline(found) == [
        *("call c exec", "call exec-1 exec_command", "error exec-1: ", "call exec-2 apply_patch"),
        *("result exec-2: done", "call exec-3 mcp__s__t", "result exec-3: hi", "result c: ok"),
    ]
    assert (found[2].arguments, found[2].cwd) == ({"cmd": "ls x"}, "/a b")
    assert found[4].arguments == "*** Begin Patch\n*** Add File: /a\n+x\n*** Delete File: /b\n*** End Patch"


def test_usage_is_counted_once_a_request(events):
    def count(total):
        info = {"total_token_usage": {"input_tokens": total}, "last_token_usage": {"input_tokens": 5}}
        return line("event_msg", type="token_count", info=info)

    record = line("token_usage_record", usage={"input_tokens": 7})
    found = events([meta(), count(5), count(5), count(10), record, count(17)])
    assert [event.input_tokens for event in found if isinstance(event, Usage)] == [5, 5, 7]


def test_answers_are_the_user_only_from_the_clients_own_tool(events, outline):
    asked = {"questions": [{"id": "q", "question": "Push?"}]}
    answers = output("c", '{"answers": {"q": {"answers": ["Yes"]}}}')
    found = events([meta(), call("c", "request_user_input", asked), answers])
    assert outline(found)[2:] == ["assistant: Push?", "user: Yes"]
    assert len(outline(events([meta(), call("c", "request_user_input", asked, namespace="mcp__x"), answers]))) == 2


def test_sub_agents_are_found_on_later_days_and_lose_the_history_they_inherit(write, load, outline, tmp_path):
    history = [*prompt("Go"), call("a", at=1), output("a", at=1), call("s", "spawn_agent", at=2)]
    parent = write([meta(), *history, output("s", at=9)], "2026/01/30/rollout-main.jsonl")
    os.utime(parent, (datetime(2026, 2, 2, 12).timestamp(),) * 2)
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": "main"}}}
    forked = [meta("kid", 3, source=spawned), meta(), *history, output("s", "You are forked")]
    write([*forked, *prompt("Look", 3), call("b", at=4)], "2026/02/02/rollout-kid.jsonl")
    write([meta("grandkid", 5, parent_thread_id="kid"), *prompt("Dig", 5)], "2026/02/02/rollout-grandkid.jsonl")
    orphan = write([meta("orphan", parent_thread_id="gone"), *prompt("Hi")], "2026/02/02/rollout-orphan.jsonl")
    assert find([str(tmp_path)]) == [parent, orphan]
    (run,), _ = load(parent)
    assert outline(entry.event for entry in run.entries) == [
        *("user: Go", "call a exec_command", "result a: ok", "call s spawn_agent"),
        *("[kid] start under main", "[kid] user: Look", "[kid] call b exec_command"),
        *("[grandkid] start under kid", "[grandkid] user: Dig", "result s: ok"),
    ]


def test_files_that_name_each_other_as_parent_are_read_once(write, load, tmp_path):
    first = write([meta("a", parent_thread_id="b"), call("1")], "a.jsonl")
    write([meta("b", parent_thread_id="a"), call("2")], "b.jsonl")
    assert find([str(tmp_path)]) == [first]
    (run,), _ = load(first)
    assert [entry.event.call_id for entry in run.entries if isinstance(entry.event, ToolCall)] == ["1", "2"]


def test_a_damaged_sub_agent_file_is_reported_under_its_own_name(write, load):
    child = write(json.dumps(meta("kid", parent_thread_id="main")).encode() + b'\n{"type": "resp', "kid.jsonl")
    _, (problem,) = load(write([meta(), *prompt("Go")]))
    assert (problem.source, problem.line) == (child, 2)
