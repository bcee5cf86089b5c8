"""The stand-in client may send only fields that the real ones do. To list those anew: RECORD_FIELDS=1."""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from integrations.hooks.agent import CLIENTS, SENT, SENT_FILE
from integrations.hooks.real_clients import RealClient

from longshadow.integrations.hooks import installing, wiring

OFFICE = Path(__file__).parents[1] / "mcp_proxy" / "office.py"
STEPS = {
    "claude-code": [
        "ls missing",
        ("Skill", {"skill": "state"}),
        ("Agent", {"description": "Look", "prompt": "Look.", "run_in_background": False}),
        "ls",
        None,
        "ls",
    ],
    "gemini": ["ls", ("mcp_office_read_inbox", {})],
}


def with_a_codex_sub_agent():
    """The two take turns with the model in any order. The sub-agent is the one that has heard nothing yet."""
    heard = yield "multi_agent_v1.spawn_agent", {"message": "Look."}
    while "sub-agent here" not in (heard or ""):
        heard = yield "sleep 0.5" if heard else "echo sub-agent here"
    yield None
    yield "sleep 2"


def recording(name, home):
    client, kind = RealClient(name, home), wiring.CLIENTS[name]
    (home / "sent").mkdir()
    settings = installing.open_settings(kind, str(home / kind.folder / kind.user_file))
    handlers = [{"hooks": [{"type": "command", "command": f'cat > "$(mktemp {home}/sent/XXXXXX)"'}]}]
    settings.add((), dict.fromkeys(kind.events, handlers), "hooks")
    if name == "gemini":
        server = {"command": sys.executable, "args": [str(OFFICE), str(home / "ledger")]}
        settings.add((), {"office": server}, "mcpServers")
    settings.save()
    (client.project / "CLAUDE.md").write_text("Keep answers short.")
    (skill := client.project / ".claude/skills/state").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: state\ndescription: Shows the state.\n---\nState: !`ls`\n")
    return client


@pytest.mark.parametrize("name", CLIENTS)
def test_the_listed_fields_are_the_ones_that_the_client_sends(name, scratch_home):
    pytest.importorskip("mcp", reason="needs the mcp package")
    client = recording(name, scratch_home)
    client.run("Look around.", with_a_codex_sub_agent() if name == "codex" else (step for step in STEPS[name]))
    if name == "claude-code":
        client.run("/compact", (step for step in ()), options=["--continue"])
    sent = defaultdict(set)
    for payload in (json.loads(file.read_text()) for file in (scratch_home / "sent").iterdir()):
        sent[payload["hook_event_name"]] |= set(payload)
    if os.environ.get("RECORD_FIELDS"):
        SENT[name] = {event: " ".join(sorted(fields)) for event, fields in sorted(sent.items())}
        SENT_FILE.write_text(json.dumps(SENT, indent=2) + "\n")
    assert set(sent) == set(wiring.CLIENTS[name].events)
    assert [(event, field) for event in sent for field in SENT[name][event].split() if field not in sent[event]] == []
