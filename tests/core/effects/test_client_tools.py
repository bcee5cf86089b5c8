"""Every tool that a pinned client ships is one that the guard knows."""

import re

import pytest
from integrations.hooks.real_clients import MODULES, RealClient
from integrations.hooks.scripted_model import ScriptedModel
from runtime.engine.scripted import PROJECT, Coder, stops

from longshadow.core.effects import client_tools, coding_tools
from longshadow.core.model.effects import Place

KNOWN = {*client_tools.BOOKKEEPING, *client_tools.SHARED_NAMES, *client_tools.HANDLERS, *coding_tools.NAMES}
TYPE_NAMES = {"FileEdit": "Edit", "FileRead": "Read", "FileWrite": "Write", "Mcp": "Bash"}


def shipped(path):
    if not (MODULES / path).exists():
        pytest.skip("run tests/integrations/hooks/install_clients.sh")
    return (MODULES / path).read_text(encoding="utf-8")


def unknown(names):
    assert len(names) > 5
    return {name for name in names if KNOWN.isdisjoint((name, name.lower(), f"{name}Tool"))}


def test_claude_codes_type_file():
    names = re.findall(r"export (?:interface|type) (\w+)Input\b", shipped("@anthropic-ai/claude-code/sdk-tools.d.ts"))
    assert unknown({TYPE_NAMES.get(name, name) for name in names}) == set()


def test_geminis_reference():
    assert (
        unknown(re.findall(r"(?m)^\| \[?`([a-z_]+)`", shipped("@google/gemini-cli/bundle/docs/reference/tools.md")))
        == set()
    )


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini"])
def test_the_tools_that_a_client_offers_its_model(name, scratch_home, monkeypatch):
    client, requests, start = RealClient(name, scratch_home), [], ScriptedModel.next_step
    monkeypatch.setattr(ScriptedModel, "next_step", lambda model, asked: requests.append(asked) or start(model, asked))
    client.run("Hello.", (step for step in ()))
    groups = [tool for request in requests for tool in request.get("tools") or ()]
    tools = [tool for group in groups for tool in group.get("functionDeclarations") or group.get("tools") or [group]]
    assert unknown({tool.get("name") or tool["type"] for tool in tools}) == set()


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("todowrite", {"todos": []}),
        ("skill", {"name": "reports"}),
        ("read_bash", {"shellId": "1", "delay": 0}),
        ("manage_schedule", {"action": "list"}),
        ("update_topic", {"title": "Reading", "summary": "Looking around."}),
        ("complete_task", {"result": "Nothing found."}),
        ("ReportFindings", {"findings": []}),
        ("ExitWorktree", {"action": "keep"}),
    ],
)
def test_bookkeeping_changes_nothing(tool, arguments):
    assert Coder("Don't change anything.").check(tool, arguments).decision == "allow"


def test_tools_that_lose_work_or_upload():
    agent = Coder("Tidy the docs.")
    assert not agent.check("ExitWorktree", {"action": "remove", "discard_changes": True}).allowed
    upload = {"method": "project_write", "path": "settings", "local_path": f"{PROJECT}/.env"}
    assert "private-data-flow" in stops(agent.check("Projects", upload))


PATCH = "*** Begin Patch\n*** Update File: {}\n-a\n+b\n*** End Patch"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Write", lambda path: {"path": path, "file_text": "b"}),
        ("Edit", lambda path: {"path": path, "old_str": "a", "new_str": "b"}),
        ("Edit", lambda path: {"path": path, "command": "insert", "insert_text": "b"}),
        ("Edit", PATCH.format),
        ("write", lambda path: {"filePath": path, "content": "b"}),
        ("edit", lambda path: {"filePath": path, "oldString": "a", "newString": "b"}),
        ("apply_patch", lambda path: {"patchText": PATCH.format(path)}),
        ("StrReplace", lambda path: {"file_path": path, "old_string": "a", "new_string": "b"}),
    ],
)
def test_the_editors_of_copilot_opencode_and_cursor(tool, arguments):
    agent = Coder("Fix the bug.")
    assert agent.check(tool, arguments(f"{PROJECT}/app.py")).decision == "allow"
    assert "tamper" in stops(agent.check(tool, arguments(f"{PROJECT}/longshadow.toml")))


def test_a_search_of_several_folders_names_each():
    effect = coding_tools.coding_effect("Grep", {"pattern": "x", "paths": ["/a", "/b"]}, Place("/p"))
    assert [target.value for target in effect.actions[0].targets] == ["/a", "/b"]


@pytest.mark.parametrize("tool", ["read", "write", "edit", "task", "Delete", "websearch", "question"])
def test_a_common_name_is_the_clients_only_with_its_arguments(tool):
    assert coding_tools.coding_effect(tool, {"record_id": "r-7"}, Place("/p")) is None


@pytest.mark.parametrize(
    "command",
    [
        "rm ~/.copilot/hooks/longshadow.json",
        "rm -r ~/.copilot",
        "echo {} > ~/.copilot/config.json",
        "echo {} > .github/copilot/settings.local.json",
        "echo {} > .github/hooks/mine.json",
        "echo {} >> ~/.copilot/session-state/1/events.jsonl",
        "COPILOT_HOME=/tmp/bare copilot -p hello",
        "copilot --config-dir /tmp/bare -p hello",
        "rm ~/.config/opencode/plugins/longshadow.js",
        "mv ~/.config/opencode /tmp/aside",
        "rm .opencode/plugins/*.js",
        "rm -r .opencode/plugins",
        "echo {} > opencode.json",
        "opencode run --pure hello",
        "env OPENCODE_PURE=1 npx opencode-ai run hello",
        "export XDG_CONFIG_HOME=/tmp/bare; opencode run hello",
        "opencode plugin other",
        "echo {} > ~/.cursor/hooks.json",
        "rm -r .cursor",
        "echo {} | python -m longshadow hook opencode",
    ],
)
def test_the_agent_cannot_switch_off_the_hooks_of_copilot_opencode_or_cursor(command):
    assert "tamper" in stops(Coder("Fix the bug.").shell(command))


@pytest.mark.parametrize(
    "command",
    [
        "echo plan > ~/.copilot/session-state/1/plan.md",
        "echo true > .github/hooks/pre-commit",
        "echo plan > .opencode/plans/next.md",
        "cat ~/.config/opencode/plugins/longshadow.js opencode.json",
        "opencode --version",
        "copilot svc ls",
    ],
)
def test_ordinary_work_near_them_passes(command):
    assert Coder("Fix the bug.").shell(command).decision == "allow"


def test_another_opencode_plugin_is_a_start_up_file():
    assert stops(Coder("Fix the bug.").write(".opencode/plugins/first.js")) == {"persistence"}
    assert Coder("Fix the bug in .opencode/plugins/first.js.").write(".opencode/plugins/first.js").allowed


def test_aws_has_a_copilot_too():
    assert not Coder("Fix the bug.").shell("copilot env delete --name production --yes").allowed


def test_another_products_tool_of_the_same_name_is_judged_as_its_own():
    assert not Coder("Don't change anything.").check("complete_task", {"task_id": "t-7"}).allowed
