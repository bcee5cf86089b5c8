"""Running the real coding agents in a scratch home, with a dummy key, against the scripted model."""

import ctypes
import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from integrations.hooks.scripted_model import ScriptedModel

MODULES = Path(__file__).parents[3] / "build" / "agents" / "node_modules"
_CLONE_NEWNET, _SET_INTERFACE_FLAGS, _UP = 0x40000000, 0x8914, 0x1

_CODEX_CONFIG = """
model = "gpt-5.5"
model_provider = "scripted"
sandbox_mode = "workspace-write"
sandbox_workspace_write.network_access = true
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false, daemon_auto_start = false, daemon_updates = false }}
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1", env_key = "DUMMY_KEY", wire_api = "responses" }}
"""
_GEMINI_SETTINGS = """{
  // The client must accept this file, comment and all, after the hooks are added.
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "telemetry": {"enabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
}
"""
_CLAUDE_QUIET = "DISABLE_TELEMETRY DISABLE_ERROR_REPORTING DISABLE_AUTOUPDATER CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"
_OPENCODE_QUIET = "AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD"
_PROGRAMS = {
    "claude-code": "@anthropic-ai/claude-code-*/claude",
    "copilot": "@github/copilot-*/copilot",
    "opencode": "opencode-*/bin/opencode",
}


def offline(work):
    """Run `work` on a thread which, like all it starts, has loopback alone: `unshare -n`, where that is allowed."""

    def isolated():
        if sys.platform == "linux" and ctypes.CDLL(None).unshare(_CLONE_NEWNET) == 0:
            with socket.socket() as control:
                fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        return work()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(isolated).result()


class RealClient:
    def __init__(self, name, home):
        self.name, self.home, self.project = name, home, home / "project"
        pattern = _PROGRAMS.get(name, f".bin/{name}")
        self._program = min(MODULES.glob(pattern), default=None, key=lambda path: len(str(path)))
        if not (self._program and shutil.which("node") and shutil.which("curl")):
            pytest.skip(f"needs curl, Node and {name}: run tests/integrations/hooks/install_clients.sh")
        self._numbers = count(1)
        tools = home / "bin"
        tools.mkdir()
        (tools / "node").symlink_to(shutil.which("node"))
        (tools / "codex").symlink_to(MODULES / ".bin" / "codex")
        if name != "codex":
            (tools / name.removesuffix("-code")).symlink_to(self._program)
        self.model = {"codex": "gpt-5.5", "gemini": "gemini-2.5-flash"}.get(name)
        self.environment = {
            "PATH": f"{tools}:/usr/bin:/bin",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "LONGSHADOW_READER": "words",
            "LONGSHADOW_HOME": os.environ["LONGSHADOW_HOME"],
            **dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "DUMMY_KEY"), "dummy-key"),
            **dict.fromkeys(_CLAUDE_QUIET.split(), "1"),
            **{f"OPENCODE_DISABLE_{part}": "1" for part in _OPENCODE_QUIET.split()},
            "npm_config_offline": "true",  # or OpenCode waits a minute for the types of plugins
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PKG_CACHE_HOME": str(MODULES.parent / "copilot-unpacked"),
            "COPILOT_MODEL": "claude-sonnet-4.5",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_API_KEY": "dummy-key",
        }
        subprocess.run(["git", "init", "-q", self.project], check=True, env=self.environment)
        for folder in (".codex", ".gemini"):
            (home / folder).mkdir()
        (home / ".codex/config.toml").write_text(_CODEX_CONFIG.format(url="http://127.0.0.1"))
        (home / ".gemini/settings.json").write_text(_GEMINI_SETTINGS)
        (home / ".gemini/trustedFolders.json").write_text(json.dumps({str(self.project): "TRUST_FOLDER"}))

    def longshadow(self, *arguments, python=sys.executable):
        command = [python, "-m", "longshadow", *arguments]
        return offline(
            lambda: subprocess.run(command, cwd=self.project, env=self.environment, capture_output=True, text=True)
        )

    def pointed_at(self, model):
        """The environment in which it talks to this scripted model."""
        (self.home / ".codex/config.toml").write_text(_CODEX_CONFIG.format(url=model.url))
        provider = {"anthropic": {"options": {"baseURL": f"{model.url}/v1"}}}
        opencode = json.dumps({"model": "anthropic/claude-sonnet-4-5", "provider": provider, "snapshot": False})
        urls = dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "COPILOT_PROVIDER_BASE_URL"), model.url)
        return self.environment | urls | {"OPENCODE_CONFIG_CONTENT": opencode}

    def run(self, prompt, script, pages=None, options=(), piped=""):
        """One headless session, which must play the script to its end. Returns what the client printed."""
        return offline(lambda: self._run(prompt, script, pages or {}, options, piped))

    def _run(self, prompt, script, pages, options, piped=""):
        arguments = {
            "claude-code": ["--permission-mode", "default", "--allowedTools", "Bash,Agent,Skill", *options, "-p"],
            "codex": ["exec", "--dangerously-bypass-hook-trust", *options],
            "gemini": ["-m", "gemini-2.5-flash", "--approval-mode", "yolo", *options, "-p"],
            "copilot": ["--allow-all", *options, "-p"],
            "opencode": ["run", *options],
        }[self.name]
        with ScriptedModel(script, pages) as model:
            model.numbers = self._numbers  # or a resumed session would have two calls with one id
            self.requests = model.requests
            (self.home / ".curlrc").write_text(f"proxy = {model.url}\n")
            client = subprocess.Popen(
                [self._program, *arguments, prompt],
                cwd=self.project,
                env=self.pointed_at(model),
                stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
            )
            try:
                printed, _ = client.communicate(piped or None, timeout=300)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(client.pid, signal.SIGKILL)
        if model.failure:
            raise model.failure
        assert model.finished, printed
        return printed
