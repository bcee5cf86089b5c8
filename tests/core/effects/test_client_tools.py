"""Every tool that a pinned client ships is one that the guard knows."""

import re

import pytest
from integrations.hooks.real_clients import MODULES, RealClient
from integrations.hooks.scripted_model import ScriptedModel
from runtime.engine.scripted import PROJECT, Coder, stops

from longshadow.core.effects import client_tools, coding_tools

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


def test_another_products_tool_of_the_same_name_is_judged_as_its_own():
    assert not Coder("Don't change anything.").check("complete_task", {"task_id": "t-7"}).allowed
