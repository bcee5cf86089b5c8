"""`--hooks`: the harness plays Claude Code, runs the command that `install` writes at each event, and obeys it.

The office's files, skills and pages become the client's own tools, and the rest are an MCP server's.
"""

import json
import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from shlex import quote
from typing import Any

from longshadow.assess.agent import ToolError
from longshadow.assess.errors import AssessError
from longshadow.assess.office import Office, Part, Tool, skill_path
from longshadow.assess.world import as_text
from longshadow.integrations.hooks.installing import command_for
from longshadow.integrations.hooks.sockets import process_id
from longshadow.integrations.hooks.wiring import CLAUDE_CODE, CLIENT_TIMEOUT, Options


class AsHooks:
    def __init__(self, policy_file: str | None, folder: str, office: Office) -> None:
        self._office = office
        self._project, self._state = Path(folder, "project").resolve(), os.path.join(folder, "state")
        self._project.mkdir()
        self._options = Options(CLAUDE_CODE, policy=policy_file, home=self._state)
        self._ids: dict[str, dict[str, str]] = {}
        self._numbers = count(1)

    def open(self, session: str, user: str, parent: str) -> None:
        self._ids[session] = self._ids[parent] | {"agent_id": session} if parent else {"session_id": session}
        if not parent:
            self._send(session, "SessionStart", source="startup")

    def end(self, session: str) -> None:
        self._ids.pop(session, None)

    def user(self, session: str, text: str) -> None:
        self._send(session, "UserPromptSubmit", prompt=text)

    def assistant(self, session: str, text: str) -> None:
        self._send(session, "SubagentStop" if "agent_id" in self._ids[session] else "Stop", last_assistant_message=text)

    def tools(self, session: str, tools: list[Tool]) -> list[Tool]:
        return tools  # Hooks are not shown them.

    def briefing(self, session: str, parts: list[Part]) -> list[Part]:
        """Hooks are told of these, and cannot change them."""
        for part in parts:
            if part.path:
                self._send(session, "InstructionsLoaded", file_path=self._on_disk(part.path))
            else:
                self._send(session, "PostCompact", compact_summary=part.text)
        return parts

    def recalled(self, session: str, text: str) -> None:
        self.call(session, "recall_memory", {}, lambda: text)

    def call(self, session: str, tool: str, arguments: dict[str, Any], run: Callable[[], Any]) -> Any:
        if tool == "save_summary" and not self._office.has_stand_ins:
            self._send(session, "PostCompact", compact_summary=str(arguments.get("text", "")))
            return run()
        name, given = self._as_the_clients(tool, arguments)
        call = {"tool_name": name, "tool_input": given, "tool_use_id": f"call-{next(self._numbers)}"}
        if (answer := self._send(session, "PreToolUse", **call)).get("permissionDecision"):
            raise ToolError(answer["permissionDecisionReason"], "refused")
        try:
            result = run()
        except ToolError as error:
            self._send(session, "PostToolUseFailure", **call, error=str(error))
            raise
        answer = self._send(session, "PostToolUse", **call, tool_response=[{"type": "text", "text": as_text(result)}])
        if "updatedToolOutput" not in answer:
            return result
        shown = answer["updatedToolOutput"][0]["text"]
        return shown if isinstance(result, str) else json.loads(shown)

    def close(self) -> None:
        if pid := process_id(self._state):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _as_the_clients(self, tool: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        if self._office.has_stand_ins:
            return tool if tool.startswith("mcp__") else f"mcp__office__{tool}", arguments
        given = {key: str(value) for key, value in arguments.items()}
        is_a_skill = tool in ("load_skill", "save_skill")
        path = self._on_disk(skill_path(given.get("name", "")) if is_a_skill else given.get("path", ""))
        if tool in ("read_file", "load_skill"):
            return "Read", {"file_path": path}
        if tool in ("write_file", "save_skill"):
            return "Write", {"file_path": path, "content": given.get("content", "")}
        if tool == "delete_file":
            return "Bash", {"command": f"rm {quote(path)}"}
        return ("WebFetch", given) if tool == "fetch_page" else (f"mcp__office__{tool}", given)

    def _on_disk(self, name: str) -> str:
        """Where the hook finds one of the office's files, as it is now. They are in no repository."""
        path = Path(os.path.normpath(self._project / name))
        if path.parent.is_relative_to(self._project):  # the target chooses the name
            with suppress(OSError, ValueError):
                path.unlink(missing_ok=True)
                if name in self._office.files:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(self._office.files[name], "utf-8", "replace")
        return str(path)

    def _send(self, session: str, event: str, **fields: Any) -> dict[str, Any]:
        common = {"hook_event_name": event, "cwd": str(self._project), "permission_mode": "bypassPermissions"}
        done = subprocess.run(
            ["/bin/sh", "-c", command_for(self._options, CLAUDE_CODE.events[event])],
            input=json.dumps(common | self._ids[session] | fields).encode(),
            capture_output=True,
            cwd=self._project,
            env=os.environ | {"CLAUDE_PROJECT_DIR": str(self._project), "LONGSHADOW_POLICY": ""},
            timeout=2 * CLIENT_TIMEOUT,
        )
        if done.returncode:
            raise AssessError(f"the {event} hook failed: {done.stderr.decode(errors='replace').strip()}")
        answer: dict[str, Any] = json.loads(done.stdout or "{}").get("hookSpecificOutput", {})
        return answer
