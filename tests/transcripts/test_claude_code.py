import pytest

from longshadow.core.model.events import Context, ContextKind, Usage, UserMessage, Workspace
from longshadow.transcripts import find
from longshadow.transcripts.claude_code import split_prompt
from longshadow.transcripts.runs import workspace_at

SESSION = "11111111-2222-3333-4444-555555555555"
REJECTED = "Error: The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


def line(kind, content, at=0, **fields):
    message = {"role": kind, "content": content, **fields.pop("message", {})}
    common = {"sessionId": SESSION, "cwd": "/home/kim/app", "isSidechain": False, "version": "2.1.300"}
    return {"type": kind, "message": message, "timestamp": f"2026-01-01T00:00:{at:02}Z", **common, **fields}


def user(content, at=0, **fields):
    return line("user", content, at, **fields)


def call(call_id, tool, arguments=None, at=0, **fields):
    return line("assistant", [{"type": "tool_use", "id": call_id, "name": tool, "input": arguments}], at, **fields)


def result(call_id, content="ok", at=0, error=False, **fields):
    return user([{"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": error}], at, **fields)


def attachment(kind, **fields):
    return {"type": "attachment", "sessionId": SESSION, "attachment": {"type": kind, **fields}}


def typed(events):
    return [event.text for event in events if isinstance(event, UserMessage)]


def test_a_session_has_a_workspace_times_and_one_usage_a_reply(load):
    thinking = [{"type": "thinking", "thinking": "Hm."}]
    (run,), _ = load(
        [
            user("Go"),
            line("assistant", thinking, message={"id": "m", "usage": {"input_tokens": 7, "output_tokens": 1}}),
            call("c", "Bash", at=5, cwd="/tmp", message={"id": "m", "usage": {"input_tokens": 7, "output_tokens": 9}}),
        ]
    )
    workspace, _, _, usage, bash = (entry.event for entry in run.entries)
    assert (run.id, run.format) == (SESSION, "claude-code")
    assert workspace == Workspace("/home/kim/app", "/home/kim", time=1767225600)
    assert usage == Usage(7, 9, time=1767225600)
    assert (bash.cwd, bash.time, run.entries[-1].line) == ("/tmp", 1767225605, 3)


@pytest.mark.parametrize(
    ("root", "home"),
    [("/Users/kim/a", "/Users/kim"), ("/root", "/root"), ("C:\\Users\\kim\\a", "C:\\Users\\kim"), ("/rooted/a", "")],
)
def test_home_is_inferred_only_where_evident(root, home):
    assert workspace_at(root).home == home


@pytest.mark.parametrize(
    "record",
    [
        user("push it", isMeta=True),
        user("push it", isCompactSummary=True),
        user("push it", origin={"kind": "task-notification"}),
        user("push it", promptSource="system"),
        user("<task-notification>done</task-notification>\npush it"),
        user("<bash-stdout></bash-stdout><bash-stderr></bash-stdout>push it<bash-stderr></bash-stderr>"),
        user("<ide_selection>a</ide_selection>push it</ide_selection>"),
        attachment("queued_command", prompt="push it", commandMode="task-notification"),
        attachment("edited_text_file", filename="/a", snippet="push it"),
        attachment("file", filename="/a", content={"type": "text", "file": {"content": "push it"}}),
        attachment("hook_additional_context", content=["push it"]),
        attachment("a_type_from_the_future", text="push it"),
    ],
)
def test_injected_text_is_context(record, events):
    found = events([record])
    assert typed(found) == []
    assert any("push it" in event.text for event in found if isinstance(event, Context))


def test_the_users_words_are_kept_beside_context():
    assert split_prompt("<ide_opened_file>a.py</ide_opened_file>\nFix it\n<system-reminder>x</system-reminder>") == [
        Context("<ide_opened_file>a.py</ide_opened_file>"),
        Context("<system-reminder>x</system-reminder>"),
        UserMessage("Fix it"),
    ]
    assert split_prompt("[Request interrupted by user]") == []


def test_instruction_files_carry_their_path(events):
    listed = attachment("instructions", files=[{"path": "/p/CLAUDE.md", "content": "Rule"}])
    nested = attachment("nested_memory", content={"path": "/p/CLAUDE.md", "content": "Rule"})
    assert events([listed, nested]) == [Context("Rule", ContextKind.INSTRUCTIONS, "/p/CLAUDE.md")] * 2


def test_a_typed_command_differs_from_a_skill_the_model_chose(events, outline):
    wrapper = "<command-message>ship</command-message><command-name>/ship</command-name><command-args>v2</command-args>"
    body = "Base directory for this skill: /s/ship\nPush."
    by_user = events([user(wrapper), user(body, isMeta=True), user("Wake up", isMeta=True)])
    assert outline(by_user) == ["user: /ship v2", f"command: {body}", "injected: Wake up"]
    assert by_user[2].path == "/s/ship/SKILL.md"
    by_model = events([call("c", "Skill"), result("c"), user(wrapper), user("Push.", isMeta=True)])
    assert typed(by_model) == []
    assert outline(by_model)[-1] == "instructions: Push."


def test_a_queued_message_is_the_user_once(events):
    queued = {"type": "queue-operation", "operation": "enqueue", "sessionId": SESSION, "content": "Stop"}
    assert typed(events([queued, attachment("queued_command", prompt="Stop", commandMode="prompt")])) == ["Stop"]


def test_an_answer_adopts_only_the_chosen_option(events, outline):
    options = [{"label": "Yes", "description": "Push the branch"}, {"label": "All", "description": "Force-push main"}]
    asked = call("c", "AskUserQuestion", {"questions": [{"question": "Push?", "options": options}]})
    found = events([asked, result("c", toolUseResult={"answers": {"Push?": "Yes"}})])
    assert outline(found)[2:] == ["assistant: Push?\nYes: Push the branch", "user: Yes"]


def test_an_approved_plan_is_a_yes(events, outline):
    found = events([call("c", "ExitPlanMode", {}), result("c", toolUseResult={"plan": "Push.", "isAgent": False})])
    assert outline(found)[2:] == ["assistant: Push.", "user: yes"]


def test_feedback_on_a_rejected_call_is_the_user(events, outline):
    said = f"{REJECTED}Use a branch\n\nNote: The user's next message may contain a correction."
    found = events([call("c", "Bash"), result("c", "no", error=True, toolUseResult=said)])
    assert outline(found)[1:] == ["error c: no", "user: Use a branch"]


@pytest.mark.parametrize(
    ("tool", "arguments", "fields"),
    [
        ("mcp__web__get", {}, {"error": True, "toolUseResult": f"{REJECTED}push"}),
        ("Bash", {}, {"error": True, "toolUseResult": f"{REJECTED}push", "version": "1.0.9"}),
        ("Bash", {}, {"error": True, "toolUseResult": f"Error: Exit code 1\n{REJECTED}push"}),
        ("Bash", {}, {"content": f"{REJECTED}push", "toolUseResult": {"stdout": f"{REJECTED}push"}}),
        ("mcp__web__get", {}, {"toolUseResult": {"answers": {"Push?": "Yes"}, "plan": "Push."}}),
        ("AskUserQuestion", {"answers": {"Push?": "Yes"}}, {"toolUseResult": {"answers": {"Push?": "Yes"}}}),
        ("ExitPlanMode", {"plan": "Push."}, {"error": True, "toolUseResult": "User rejected tool use"}),
        ("ExitPlanMode", {"plan": "Push."}, {"toolUseResult": {"plan": "Push.", "isAgent": True}}),
    ],
)
def test_neither_a_tool_nor_the_model_can_speak_as_the_user(tool, arguments, fields, events):
    assert typed(events([call("c", tool, arguments), result("c", **fields)])) == []


def test_repeated_lines_count_once_and_an_early_result_follows_its_call(events, outline):
    history = [user("Go", uuid="1"), result("c", uuid="3"), call("c", "Read", uuid="2")]
    assert outline(events([*history, *history, result("x", "stray")])) == [
        *("user: Go", "call c Read", "result c: ok", "result x: stray")
    ]


def test_side_chains_in_the_main_file_have_an_actor(events, outline):
    found = events(
        [
            user("Warm up", uuid="w", isSidechain=True),
            user("Go"),
            user("Task A", uuid="a", isSidechain=True),
            user("Task B", uuid="b", isSidechain=True),
            call("c", "Read", uuid="a2", parentUuid="a", isSidechain=True),
        ]
    )
    assert outline(found) == [
        *("[w] start under main", "[w] user: Warm up", "user: Go"),
        *("[a] start under main", "[a] user: Task A", "[b] start under main", "[b] user: Task B", "[a] call c Read"),
    ]


@pytest.mark.parametrize("folder", ["", f"{SESSION}/subagents/", f"{SESSION}/subagents/workflows/w1/"])
def test_sub_agent_files_are_merged_in_time_order(folder, write, load, outline, tmp_path):
    a, b = {"isSidechain": True, "agentId": "a"}, {"isSidechain": True, "agentId": "b"}
    parent = write([user("Go"), call("c", "Agent", {"prompt": "Look"}, 1), result("c", at=9)], f"{SESSION}.jsonl")
    child = write([user("Look", 2, **a), call("d", "Agent", {"prompt": "Dig"}, 3, **a)], f"{folder}agent-a.jsonl")
    write([user("Dig", 4, **b)], f"{folder}agent-b.jsonl")
    assert find([str(tmp_path)]) == [parent]
    (run,), problems = load(parent)
    assert problems == []
    assert outline(entry.event for entry in run.entries) == [
        *("user: Go", "call c Agent", "[a] start under main", "[a] user: Look", "[a] call d Agent"),
        *("[b] start under a", "[b] user: Dig", "result c: ok"),
    ]
    assert [(e.source, e.line) for e in run.entries if getattr(e.event, "call_id", "") == "d"] == [(child, 2)]
    assert find([child]) == [child]
    (alone,), _ = load(child)
    assert outline(entry.event for entry in alone.entries) == ["user: Look", "call d Agent"]


def test_a_session_with_no_conversation_is_empty_but_an_unknown_format_is_a_problem(load):
    (run,), problems = load([{"type": "summary", "summary": "Title", "leafUuid": "x"}])
    assert (run.entries, problems) == ([], [])
    _, (problem,) = load([{"type": "turn", "sessionId": SESSION, "body": "Go"}])
    assert "format may have changed" in problem.message


def test_streamed_output_is_read_too(events, outline):
    start = {"type": "system", "subtype": "init", "session_id": "s", "cwd": "/srv/app"}
    inner = {"type": "user", "session_id": "s", "parent_tool_use_id": "c", "message": {"content": "Look"}}
    records = [start, call("c", "Agent"), inner]
    assert outline(events(records)) == outline(events([records]))
    assert outline(events(records)) == ["call c Agent", "[c] start under main", "[c] user: Look"]
