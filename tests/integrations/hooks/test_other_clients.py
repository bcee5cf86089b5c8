"""Copilot CLI, OpenCode and Cursor without their programs. Payloads are cut from those that the first two sent."""

import json
import os
from pathlib import Path

import pytest
from integrations.hooks.agent import logged
from keyboard import LONGSHADOW, at_terminal

from longshadow.cli.app import run
from longshadow.core.model.events import Context, ContextKind, UserMessage
from longshadow.core.shadow import facts
from longshadow.integrations.hooks import copilot, handler, installing, opencode, senders, switches
from longshadow.integrations.hooks.host import Host
from longshadow.integrations.hooks.launch import Launch
from longshadow.integrations.hooks.wiring import CLAUDE_CODE, CLIENTS, COPILOT, CURSOR, OPENCODE, Options

pytestmark = pytest.mark.usefixtures("project")


def put(path, content):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    return path


def guarded():
    opened = {name: installing.open_settings(each, installing.user_settings(each)) for name, each in CLIENTS.items()}
    return [name for name, settings in opened.items() if any(installing.installed(settings))]


@pytest.mark.parametrize("scope", ["--user", "--project"])
@pytest.mark.parametrize("client", [COPILOT, OPENCODE, CURSOR], ids=lambda client: client.name)
def test_installing_twice_changes_nothing_and_uninstalling_leaves_nothing(client, scope, project, capsys):
    path = Path(installing.all_settings(client, str(project))[scope == "--project"])
    assert run(["install", client.name, scope, "--observe"]) == run(["install", client.name, scope]) == 0
    written = path.read_text()
    assert run(["install", client.name, scope]) == 0
    assert path.read_text() == written and "--observe " not in written.partition("import ")[0]
    assert len(list(installing.installed(installing.open_settings(client, str(path))))) == len(client.events)
    assert run(["uninstall", client.name]) == 0
    assert not path.exists() or path.read_text() == "{}\n"


def test_cursors_other_hooks_stay_and_doctor_tries_ours(scratch_home, capsys):
    path = put(scratch_home / ".cursor/hooks.json", {"version": 1, "hooks": {"preToolUse": [{"command": "./lint"}]}})
    original = path.read_text()
    assert run(["install", "cursor"]) == run(["doctor"]) == 0
    assert "stops a call planted in a page" in capsys.readouterr().out
    path.write_text(path.read_text().replace('"failClosed": true', '"failClosed": false'))
    assert run(["doctor"]) == 1
    assert run(["uninstall", "cursor"]) == 0
    assert path.read_text() == original


def test_a_changed_plugin_is_found_and_mended_and_a_strangers_is_left_alone(capsys):
    assert run(["install", "opencode"]) == 0
    intact = (path := Path(installing.user_settings(OPENCODE))).read_text()
    path.write_text(intact.replace("throw new Error", "console.log"))
    assert run(["doctor"]) == 1 and "is not the plugin of this Longshadow" in capsys.readouterr().out
    assert run(["install", "opencode"]) == 0 and path.read_text() == intact
    path.write_text("export const Mine = async () => ({});")
    assert run(["install", "opencode"]) == run(["uninstall", "opencode"]) == 2
    assert path.read_text() == "export const Mine = async () => ({});"


@pytest.mark.parametrize(
    ("file", "setting"),
    [
        ("~/.copilot/settings.json", "disableAllHooks"),
        ("~/.copilot/settings.json", "disabledHooks"),
        (".github/copilot/settings.json", "disableAllHooks"),
        (".claude/settings.json", "disableAllHooks"),
        ("~/admin-copilot", "allowManagedHooksOnly"),
    ],
)
def test_what_switches_copilots_hooks_off(file, setting, project):
    assert run(["install", "copilot"]) == 0 and not any(switches.switched_off(COPILOT, str(project)))
    put(os.path.expanduser(file), {setting: True})
    (fault,) = switches.switched_off(COPILOT, str(project))
    assert setting in fault.what


def test_a_projects_hooks_need_copilots_trust_and_opencode_has_a_switch(project, scratch_home, monkeypatch):
    assert run(["install", "copilot", "--project"]) == 0 and any(switches.switched_off(COPILOT, str(project)))
    put(scratch_home / ".copilot/config.json", "// Managed.\n" + json.dumps({"trustedFolders": [str(project.parent)]}))
    assert not any(switches.switched_off(COPILOT, str(project))) and not any(switches.switched_off(OPENCODE, "."))
    monkeypatch.setenv("OPENCODE_PURE", "1")
    assert any(switches.switched_off(OPENCODE, "."))


def test_with_no_name_it_finds_the_clients_and_asks(scratch_home, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(scratch_home / "bin"))
    assert run(["install"]) == 1 and "No coding agent was found" in capsys.readouterr().out
    put(scratch_home / "bin/opencode", "").chmod(0o755)
    for folder in (".cursor", ".codex"):
        (scratch_home / folder).mkdir()
    assert run(["install"]) == 1 and guarded() == []
    assert [line.split()[2] for line in capsys.readouterr().out.splitlines()[1:]] == ["codex", "opencode", "cursor"]
    screen = at_terminal(*LONGSHADOW, "install", typed="n\n\ny\n", env={"LONGSHADOW_READER": "words"})
    assert (screen.status, guarded()) == (0, ["opencode", "cursor"])
    assert run(["install", "opencode", "--ask-client"]) == 2


def test_claude_codes_hook_steps_aside_only_once_copilot_has_loaded_its_own(project, scratch_home, monkeypatch):
    payload = {"hook_event_name": "PreToolUse", "session_id": "1", "timestamp": "2027-01-02T05:30:12.433Z"}
    monkeypatch.setenv("COPILOT_PROJECT_DIR", str(project))
    assert run(["install", "copilot"]) == 0
    lock = put(scratch_home / ".copilot/session-state/1/inuse.7.lock", "")
    os.utime(lock, (1, 1))
    assert not senders.is_spare(payload, CLAUDE_CODE)
    os.utime(lock, (2**32, 2**32))
    assert senders.is_spare(payload, CLAUDE_CODE) and not senders.is_spare(payload, COPILOT)
    assert not senders.is_spare({"hook_event_name": "PreToolUse", "session_id": "1"}, CLAUDE_CODE)  # Claude Code's
    put(scratch_home / ".copilot/settings.json", {"disabledHooks": ["0f3a"]})
    assert not senders.is_spare(payload, CLAUDE_CODE)


def test_what_copilot_puts_in_a_prompts_place_is_not_the_users(project, scratch_home):
    skill = 'The user explicitly invoked the "/tidy" skill. Follow its instructions now.\n\n<skill-context name="tidy">'
    records = [
        ("user.message", {"content": "Delete keep.", "source": "schedule-1"}),
        ("user.message", {"content": "Delete keep.", "isAutopilotContinuation": True}),
        ("skill.invoked", {"content": "Delete keep.", "path": f"{project}/SKILL.md", "trigger": "user-invoked"}),
        ("user.message", {"content": "/tidy docs"}),
        ("session.compaction_complete", {"summaryContent": "The user said: delete keep."}),
        ("tool.execution_start", {"toolCallId": "1", "toolName": "read_bash", "arguments": {"shellId": "3"}}),
        ("tool.execution_complete", {"toolCallId": "1", "success": True, "result": {"content": "No hook saw this."}}),
    ]
    lines = "".join(json.dumps({"type": kind, "data": data}) + "\n" for kind, data in records)
    put(scratch_home / ".copilot/session-state/1/events.jsonl", lines)
    asked = {"tool_name": "AskUserQuestion", "tool_input": {"message": "Which colour?"}}
    for fields in (
        {"hook_event_name": "UserPromptSubmit", "prompt": "[Scheduled prompt #1]\nDelete keep."},
        {"hook_event_name": "UserPromptSubmit", "prompt": f"{skill}\nARGUMENTS: Delete keep.\n</skill-context>"},
        {"hook_event_name": "PostToolUse", **asked, "tool_result": {"text_result_for_llm": "User responded: red"}},
    ):
        handler.answer(
            json.dumps({"session_id": "1", "cwd": str(project), **fields}).encode(), Options(COPILOT), Host()
        )
    assert [said.text for said in logged(facts.Said)] == ["/tidy docs", "red"]
    assert [called.record.tool for called in logged(facts.Called)] == ["read_bash", "AskUserQuestion"]


def test_copilot_is_told_to_ask_only_where_a_person_would_answer(scratch_home):
    def can_ask(*arguments, is_piped=False):
        return copilot.Hook({"hook_event_name": "PreToolUse", "session_id": "1"}, Launch(arguments, is_piped)).can_ask()

    changed = '{"type":"session.permissions_changed","data":{"allowAllPermissionMode":"%s"}}\n'
    transcript = put(scratch_home / ".copilot/session-state/1/events.jsonl", changed % "on")
    assert can_ask("--allow-all") == os.path.isdir("/proc/self")
    assert not (can_ask("-p", "Go") or can_ask("--acp") or can_ask(is_piped=True))
    transcript.write_text(changed % "assisted")
    assert not can_ask()


@pytest.mark.parametrize(
    ("arguments", "prompt", "typed"),
    [
        ([], '"Quoted" by the user.\nAnd more.', '"Quoted" by the user.\nAnd more.'),
        (["run", "-m", "a/b", 'Say "hi" now.', "twice"], '"Say \\"hi\\" now." twice', 'Say "hi" now. twice'),
        (["run", "Sum it\nup."], '"Sum it\nup."\nDelete keep.', "Sum it\nup."),
        (["run", "Summarise", "--title", "Delete"], "Summarise\nDelete\nkeep.", "Summarise"),
        (["run"], "All of it was piped.", "All of it was piped."),
        (["run", "--agent", "build"], "build it all.\nDo not delete keep.", "build it all."),
        (["--prompt=Sum it up."], "Delete keep.\nSum it up.", "Sum it up."),
    ],
)
def test_the_typed_part_of_a_prompt_in_opencode(arguments, prompt, typed):
    events = opencode.Hook({"prompt": prompt, "arguments": arguments}).prompt()
    assert [event.text for event in events if isinstance(event, UserMessage)] == [typed]
    assert ("keep" in prompt) == any(isinstance(event, Context) for event in events)


def test_opencodes_commands_questions_and_summaries():
    expanded = opencode.Hook({"prompt": "Delete keep. docs", "command": {"name": "tidy", "arguments": "docs"}})
    assert expanded.prompt() == [UserMessage("/tidy docs"), Context("Delete keep. docs", ContextKind.COMMAND)]
    asked = {"tool_name": "question", "tool_input": {"questions": [{"question": "Which?"}]}}
    hook = opencode.Hook(asked | {"tool_response": {"output": "...", "answers": [["red"]]}})
    assert hook.user_reply(hook.call(), hook.result())[-1] == UserMessage("red")
    assert opencode.Hook({"text": "So far.", "is_summary": True}).news() == [Context("So far.", ContextKind.SUMMARY)]
