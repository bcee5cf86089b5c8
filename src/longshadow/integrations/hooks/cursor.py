"""Cursor's hooks, from its documentation. It sends the same events to those in Claude Code's settings."""

import os
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from longshadow.core.model.events import AssistantMessage, Context, Event, ToolCall, ToolResult
from longshadow.integrations.hooks import wiring
from longshadow.integrations.hooks.dialect import Dialect, files_in
from longshadow.integrations.hooks.launch import UNKNOWN, Launch
from longshadow.transcripts import claude_code
from longshadow.transcripts.content import result_content
from longshadow.transcripts.fields import Record, embedded, first, items, mapping, text

_FILE_TOOLS = ("Read", "Write", "Edit", "StrReplace", "Delete")
_ARGUMENTS = {"path": "file_path", "contents": "content"}


class Hook(Dialect):
    """It never asks: Cursor does not enforce `ask` on this event."""

    client = wiring.CURSOR
    transcripts = claude_code
    root_variable = "CURSOR_PROJECT_DIR"
    reminds_before_a_call = False

    def __init__(self, payload: Record, launch: Launch = UNKNOWN) -> None:
        super().__init__(payload, launch)
        self.cwd = self.cwd or text(next(iter(items(payload.get("workspace_roots"))), ""))
        self.transcript = ""  # Its format is not Claude Code's.

    def is_joined(self, argument: str, prompt: str) -> bool:
        return prompt.lstrip().startswith(f"{argument}\n") or prompt.rstrip().endswith(f"\n{argument}")

    def call(self) -> ToolCall:
        call = super().call()
        arguments = embedded(call.arguments)
        if call.tool in _FILE_TOOLS and isinstance(arguments, dict):
            arguments = {_ARGUMENTS.get(name, name): value for name, value in arguments.items()}
        return replace(call, arguments=arguments)

    def tool_name(self) -> str:
        name = super().tool_name()  # The event does not say which server has the tool.
        return f"mcp__cursor__{name[4:]}" if name.startswith("MCP:") else name

    def result(self) -> ToolResult:
        if self.event == "postToolUseFailure":
            return ToolResult("", text(self.payload.get("error_message")), error=True)
        output = embedded(self.payload.get("tool_output"))
        record = mapping(output)
        if self.tool_name() == "Shell" and "exitCode" in record:
            streams = (text(first(record, "stdout", "output")), text(record.get("stderr")))
            return ToolResult("", "\n".join(filter(None, streams)), bool(record["exitCode"]))
        content, binary = result_content(record.get("content", output) if "isError" in record else output)
        return ToolResult("", content, record.get("isError") is True, binary)

    def news(self) -> list[Event]:
        said = text(self.payload.get("text")) if self.event == "afterAgentResponse" else ""
        return [AssistantMessage(said)] if said else []

    def instruction_files(self, root: str) -> Iterable[str]:
        yield from (os.path.join(root, name) for name in ("AGENTS.md", "CLAUDE.md", ".cursorrules"))
        yield from files_in([root], ".cursor/rules/**/*.md*")
        for folder in (".cursor", ".agents"):
            yield from files_in([os.path.expanduser("~"), root], f"{folder}/skills/*/SKILL.md")

    def unseen(self) -> list[Event]:
        return [Context("(Rules, files and attachments that the client loaded.)")]

    def subagent_transcript(self) -> str:
        return ""

    def stop(self, decision: str, reason: str) -> dict[str, Any]:
        return {"permission": decision, "user_message": reason, "agent_message": reason}

    def remind(self, reminder: str) -> dict[str, Any]:
        return {"additional_context": reminder}

    def replaceable_output(self) -> Any:
        return embedded(self.payload.get("tool_output")) if self.tool_name().startswith("mcp__") else None

    def replace_output(self, shown: Any) -> dict[str, Any]:
        parts = [{"type": "text", "text": shown}] if isinstance(shown, str) else shown
        return {"updated_mcp_tool_output": shown if isinstance(shown, dict) else {"content": parts}}
