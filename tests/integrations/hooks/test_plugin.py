"""OpenCode's plugin in Node, with commands that answer as a hook may. test_real_others.py has the real client."""

import json
import shutil
import subprocess

import pytest

from longshadow.integrations.hooks import installing
from longshadow.integrations.hooks.wiring import OPENCODE, Options

DRIVER = """
import { Longshadow } from "./plugin.mjs";
const session = { get: async () => ({ data: {} }), messages: async () => ({ data: [] }) };
const hooks = await Longshadow({ client: { session, tui: { showToast: async () => {} } }, directory: "/" });
const [event, output] = [process.argv[2], JSON.parse(process.argv[3])];
const call = { tool: "any", sessionID: "1", callID: "1", args: {} };
const error = await hooks[event](call, output).catch((thrown) => thrown.message);
console.log(JSON.stringify({ error, output }));
process.exit();
"""
BEFORE, AFTER = "tool.execute.before", "tool.execute.after"
FROM_A_SERVER = {"content": [{"type": "text", "text": "canary"}], "structuredContent": {"result": "canary"}}


def trigger(folder, event, command, output):
    if not shutil.which("node"):
        pytest.skip("needs Node")
    path = str(folder / "plugin.mjs")
    installing.install(path, Options(OPENCODE))
    plugin = installing.open_settings(OPENCODE, path)
    plugin.replace(("hooks", "session.start", 0), {"command": "true", "timeout": 30})
    plugin.replace(("hooks", event, 0), {"command": command, "timeout": 0.2 if "sleep" in command else 30})
    plugin.save()
    (folder / "driver.mjs").write_text(DRIVER)
    return json.loads(subprocess.check_output(["node", folder / "driver.mjs", event, json.dumps(output)]))


@pytest.mark.parametrize("command", ["exit 1", "echo half an answer", "kill -9 $$", "exec sleep 5"])
def test_a_call_is_refused_whenever_the_hook_gives_no_answer(command, tmp_path):
    assert "Longshadow gave no answer" in trigger(tmp_path, BEFORE, command, {"args": {}})["error"]


def test_but_not_while_observing(tmp_path):
    assert "error" not in trigger(tmp_path, BEFORE, "false --observe", {"args": {}})


@pytest.mark.parametrize("result", [{"output": "canary"}, FROM_A_SERVER])
def test_a_result_is_withheld_if_it_was_not_recorded_and_replaced_if_it_was_screened(result, tmp_path):
    assert trigger(tmp_path, AFTER, "true", result) == {"output": result}
    (tmp_path / "plugin.mjs").unlink()
    assert "canary" not in str(trigger(tmp_path, AFTER, "exit 2", result))
    (tmp_path / "plugin.mjs").unlink()
    shown = str(trigger(tmp_path, AFTER, """echo '{"output": "Screened.", "reminder": "Take care."}'""", result))
    assert "canary" not in shown and "Screened." in shown and "Take care." in shown
