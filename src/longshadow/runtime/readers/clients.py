"""Putting one question to the user's own coding client: headless, in an empty folder, with no tools and no hooks."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress

from longshadow.core.policy.schema import Reader
from longshadow.runtime.endpoint import EndpointError

NESTED = "LONGSHADOW_READING"
"""Set for the client, so that a hook which it runs all the same cannot start another."""
_PROGRAMS = {"claude-code": "claude", "codex": "codex", "gemini": "gemini"}
_CODEX_FEATURES = (
    "hooks shell_tool unified_exec view_image multi_agent goals apps plugins image_generation sleep_tool browser_use "
    "computer_use tool_suggest"
)
# Nothing takes its patch tool away, but the sandbox lets it write nowhere.
_CODEX_SETTINGS = ('web_search="disabled"', "tools.experimental_request_user_input.enabled=false", "mcp_servers={}")
_GEMINI_SETTINGS = {"hooksConfig": {"enabled": False}, "tools": {"core": []}}
_GEMINI_POLICY = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'


def ask_client(settings: Reader, instructions: str, question: str) -> str:
    """What it printed. Raises EndpointError."""
    client = settings.client or ""
    if os.environ.get(NESTED) or not (program := shutil.which(_PROGRAMS[client])):
        raise EndpointError(f"{_PROGRAMS[client]} cannot be started")
    with tempfile.TemporaryDirectory(prefix="longshadow-") as folder:
        arguments = _invocation(client, folder, instructions)
        arguments += ["--model", settings.model] if settings.model else []
        # JSON spells an @ this way too, and the clients then take nothing for the name of a file to attach.
        prompt = question.replace("@", "\\u0040")
        prompt = prompt if client == "claude-code" else f"{instructions}\n\n{prompt}"
        return _printed([program, *arguments], prompt, folder, settings.timeout_seconds)


def _invocation(client: str, folder: str, instructions: str) -> list[str]:
    if client == "claude-code":
        quiet = ["--safe-mode", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"]
        return ["--print", "--tools", "", *quiet, "--system-prompt", instructions]
    if client == "codex":
        off = [word for feature in _CODEX_FEATURES.split() for word in ("-c", f"features.{feature}=false")]
        alone = ["--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]
        return ["exec", *alone, *off, *(word for setting in _CODEX_SETTINGS for word in ("-c", setting))]
    os.mkdir(os.path.join(folder, ".gemini"))
    settings, policy = os.path.join(folder, ".gemini", "settings.json"), os.path.join(folder, "policy.toml")
    for path, text in ((settings, json.dumps(_GEMINI_SETTINGS)), (policy, _GEMINI_POLICY)):
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
    arguments = ["--skip-trust", "--extensions", "none", "--allowed-mcp-server-names", "none", "--policy", policy]
    return [*arguments, "--prompt", "Reply now."]


def _printed(command: list[str], prompt: str, folder: str, seconds: float) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "CLAUDECODE"}
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**environment, NESTED: "1", "GEMINI_CLI_TRUST_WORKSPACE": "true"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        raise EndpointError(f"it could not be started ({error.strerror})") from None
    with process:
        try:
            printed, _ = process.communicate(prompt.encode(errors="replace"), timeout=seconds)
        except subprocess.TimeoutExpired:
            raise EndpointError(f"it did not answer within {seconds:g} seconds") from None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise EndpointError(f"it ended with status {process.returncode}")
    return printed.decode(errors="replace")
