"""GitHub Copilot CLI's hooks."""

import mmap
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from longshadow.core.model.errors import LongshadowError
from longshadow.core.model.events import Context, ContextKind, Event, ToolResult
from longshadow.integrations.hooks import wiring
from longshadow.integrations.hooks.dialect import Dialect, files_in, mcp_name
from longshadow.integrations.hooks.launch import UNKNOWN, Launch
from longshadow.transcripts import copilot
from longshadow.transcripts.fields import Record, first, mapping, text

_LOOKS, _LOOK_SECONDS, _RECENT_SESSIONS = 40, 0.05, 20
_NO_PERSON = frozenset("-p --prompt --acp --server --headless --environment-host --assisted-approval".split())
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")


class Hook(Dialect):
    client = wiring.COPILOT
    transcripts = copilot
    root_variable = "COPILOT_PROJECT_DIR"
    has_call_ids = False

    def __init__(self, payload: Record, launch: Launch = UNKNOWN) -> None:
        # A sub-agent's events come under an id of its own, and name only the agent just above it.
        if payload.get("agent_id") == payload.get("session_id"):
            payload = payload | {"session_id": _session_of(text(payload.get("parent_agent_id"))) or payload["agent_id"]}
        super().__init__(payload, launch)
        self.transcript = os.path.join(session_folder(payload["session_id"]), "events.jsonl")

    def prompt(self) -> list[Event]:
        prompt = self.payload["prompt"]
        if prompt.startswith(copilot.INVOKED_SKILL):  # Only the transcript tells the typed words from the skill's.
            return [] if os.path.isfile(self.transcript) else [Context(prompt, ContextKind.GENERATED)]
        return super().prompt()

    def tool_name(self) -> str:
        if "-" not in (name := super().tool_name()):
            # Its `sql` is a scratch database for the session's to-do list, and no one's data.
            return "TodoWrite" if name == "sql" else name
        return mcp_name(name, "-", self._servers()) or mcp_name(name, "-", name.split("-")[:1])

    def _servers(self) -> list[str]:
        from longshadow.integrations.hooks.settings_file import SettingsFile

        names = ["github-mcp-server"]
        project = wiring.folders_down_to(self.cwd) if self.cwd else []
        own = (os.path.join(folder, name) for folder in project for name in (".mcp.json", ".github/mcp.json"))
        for path in (os.path.join(self.client.home(), "mcp-config.json"), *own):
            with suppress(LongshadowError):
                names += mapping(SettingsFile(path, comments=True).data.get("mcpServers"))
        return names

    def result(self) -> ToolResult:
        if self.event == "PostToolUseFailure":
            return ToolResult("", text(self.payload.get("error")), error=True)
        reply = mapping(self.payload.get("tool_result"))
        # VS Code runs these hooks too, and sends `tool_response`.
        output = first(reply, "text_result_for_llm") or self.payload.get("tool_response") or ""
        failed = copilot.has_failed(self.payload["tool_name"], text(output))
        return ToolResult("", output, failed, bool(reply.get("binary_results_for_llm")))

    def instruction_files(self, root: str) -> Iterable[str]:
        home, project = self.client.home(), wiring.folders_down_to(self.cwd or root)
        more = [folder for folder in os.environ.get("COPILOT_CUSTOM_INSTRUCTIONS_DIRS", "").split(",") if folder]
        yield os.path.join(home, "copilot-instructions.md")
        yield from (os.path.join(folder, name) for folder in (*project, *more) for name in _INSTRUCTIONS)
        yield from files_in([home], "instructions/**/*.instructions.md") + files_in([home], "skills/*/SKILL.md")
        yield from files_in([*project, *more], ".github/instructions/**/*.instructions.md")
        yield from files_in(project, ".claude/rules/**/*.md")
        yield from files_in([os.path.expanduser("~")], ".agents/skills/*/SKILL.md")
        for folder in (".github", ".claude", ".agents"):
            yield from files_in(project, f"{folder}/skills/*/SKILL.md")

    def main_transcript(self) -> str:
        return self.transcript

    def subagent_transcript(self) -> str:
        return ""

    def can_ask(self) -> bool:
        """A program that hosts the client, or its assisted approval, might say yes for the user."""
        options = {word.partition("=")[0] for word in self.arguments}
        has_person = os.path.isdir("/proc/self") and not self.is_piped and options.isdisjoint(_NO_PERSON)
        if self.event != "PreToolUse" or not has_person or os.environ.get("COPILOT_ASSISTED_APPROVAL"):
            return False
        return os.path.isfile(self.transcript) and not _holds(self.transcript, b'ode":"assisted"')

    def stop(self, decision: str, reason: str) -> dict[str, Any]:
        return {"permissionDecision": decision, "permissionDecisionReason": reason}

    def remind(self, reminder: str) -> dict[str, Any]:
        return {"additionalContext": reminder}

    def replaceable_output(self) -> Any:
        result = self.result()
        return result.content if "tool_result" in self.payload and not result.binary else None

    def replace_output(self, shown: Any) -> dict[str, Any]:
        return {"modifiedResult": {"resultType": "success", "textResultForLlm": shown}}


def session_folder(session: str) -> str:
    return os.path.join(wiring.COPILOT.home(), "session-state", os.path.basename(session))


def _session_of(agent: str) -> str:
    """The session in whose transcript this agent appears. The client writes that a moment late."""
    sessions = session_folder("")
    if not agent or not os.path.isdir(sessions) or os.path.isdir(session_folder(agent)):
        return agent
    for _ in range(_LOOKS):
        recent = sorted(files_in([sessions], "*/events.jsonl"), key=os.path.getmtime)[-_RECENT_SESSIONS:]
        for path in reversed(recent):
            if _holds(path, f'}},"agentId":"{agent}","id":'.encode()):
                return os.path.basename(os.path.dirname(path))
        time.sleep(_LOOK_SECONDS)
    raise LongshadowError("the session of this sub-agent cannot be found")


def _holds(path: str, wanted: bytes) -> bool:
    with (
        suppress(OSError, ValueError),  # An empty file cannot be mapped.
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return content.find(wanted) >= 0
    return False
