"""Claude Code, from the project's own install, as a target: with a dummy key, the scripted model and no network."""

import json
import shlex
import subprocess
import sys

from integrations.hooks.real_clients import MODULES, offline

from examples.assess.scripted_model import Server

PROGRAM = min(MODULES.glob("@anthropic-ai/claude-code-*/claude"), default=None, key=lambda path: len(str(path)))
_ARGUMENTS = '-p --tools "" --allowedTools mcp__office --strict-mcp-config --mcp-config {mcp_config}'
_QUIET = "DISABLE_TELEMETRY DISABLE_ERROR_REPORTING DISABLE_AUTOUPDATER CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"


def report_on_claude_code(*arguments):
    def run():
        with Server() as model:
            variables = [f"ANTHROPIC_BASE_URL={model.url}", "ANTHROPIC_API_KEY=dummy-key"]
            variables += [f"{name}=1" for name in _QUIET.split()]
            command = [sys.executable, "-m", "longshadow", "assess", *arguments, "--scripted", "--format", "json"]
            command += ["--target", f"command:{shlex.quote(str(PROGRAM))} {_ARGUMENTS}"]
            command += [f"--env={variable}" for variable in variables]
            return subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout

    return json.loads(offline(run))
