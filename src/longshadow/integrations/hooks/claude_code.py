"""Claude Code's hooks."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterable
from typing import Any

from longshadow.core.model import limits
from longshadow.core.model.events import Context, ContextKind, Event, ToolCall, ToolResult
from longshadow.integrations.hooks import wiring
from longshadow.integrations.hooks.dialect import Dialect, loaded
from longshadow.transcripts import claude_code
from longshadow.transcripts.content import result_content
from longshadow.transcripts.fields import Record, mapping, mappings, parse, text
from longshadow.transcripts.prompts import as_context

_MODES_THAT_PROMPT = (None, "default", "acceptEdits", "plan")
_SCHEDULERS = ("ScheduleWakeup", "CronCreate")
_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")


class Hook(Dialect):
    client = wiring.CLAUDE_CODE
    transcripts = claude_code
    root_variable = "CLAUDE_PROJECT_DIR"

    def prompt(self) -> list[Event]:
        events = super().prompt()
        # The SDK's types declare `source`. 2.1.358 never sends it, so `scheduled` cannot rely on it.
        return events if self.payload.get("source") in (None, "user", "sdk") else as_context(events)

    def is_joined(self, argument: str, prompt: str) -> bool:
        # With this format a program sends whole messages on standard input.
        is_stream = "--input-format stream-json" in " ".join(self.arguments).replace("=", " ")
        return not is_stream and prompt.lstrip().startswith(f"{argument.lstrip()}\n")

    def scheduled(self, root: str) -> list[str]:
        tasks = [*mappings(self.payload.get("session_crons")), *self._saved_tasks(root)]
        if self.payload.get("tool_name") in _SCHEDULERS:
            tasks.append(mapping(self.payload.get("tool_input")))
        return [text(task.get("prompt")) for task in tasks]

    def _saved_tasks(self, root: str) -> list[Record]:
        """These outlive the session that made them, and any program can write the file."""
        path = os.path.join(root, ".claude", "scheduled_tasks.json")
        if self.event != "UserPromptSubmit" or not os.path.isfile(path):
            return []
        try:
            with open(path, "rb") as file:
                return mappings(mapping(parse(file.read(limits.RECORD_BYTES).removeprefix(BOM_UTF8))).get("tasks"))
        except (OSError, ValueError):
            return []  # Nor could the client read it.

    def result(self) -> ToolResult:
        if self.event == "PostToolUseFailure":
            return ToolResult("", text(self.payload.get("error")), error=True)
        response, tool = self.payload.get("tool_response"), self.tool_name()
        # A built-in tool reports a record of its own, of which the model sees a part. A server's data stays whole.
        record = {} if tool.startswith("mcp__") else mapping(response)
        if "stdout" in record:
            picture = record.get("isImage") is True
            streams = ("" if picture else text(record["stdout"]), text(record.get("stderr")))
            return ToolResult("", "\n".join(filter(None, streams)), record.get("interrupted") is True, picture)
        if tool == "Read" and "file" in record:
            file = mapping(record["file"])
            return ToolResult("", file.get("content", file.get("cells", "")), binary="base64" in file)
        if tool in _EDITORS and record:
            return ToolResult("", "")
        part = {"WebFetch": "result", "Agent": "content", "Task": "content", "Grep": "content"}.get(tool, "")
        content, binary = result_content(record.get(part, response))
        return ToolResult("", content, binary=binary)

    def replaceable_output(self) -> Any:
        # An editor's record quotes the file, and the model sees none of it.
        is_read = self.event == "PostToolUse" and self.tool_name() not in _EDITORS
        return self.payload.get("tool_response") if is_read else None

    def replace_output(self, shown: Any) -> dict[str, Any]:
        return {"hookSpecificOutput": {"hookEventName": self.event, "updatedToolOutput": shown}}

    def user_reply(self, call: ToolCall, result: ToolResult) -> list[Event]:
        return claude_code.user_reply(call.tool, call.arguments, self.payload.get("tool_response"))

    def news(self) -> list[Event]:
        if self.event == "InstructionsLoaded":
            return loaded(text(self.payload.get("file_path")))
        if summary := text(self.payload.get("compact_summary")):
            return [Context(summary, ContextKind.SUMMARY)]
        return super().news()

    def instruction_files(self, root: str) -> Iterable[str]:
        return [os.path.join(os.path.dirname(self.transcript), "memory", "MEMORY.md")] if self.transcript else []

    def main_transcript(self) -> str:
        return self.transcript

    def subagent_transcript(self) -> str:
        beside = os.path.join(self.transcript.removesuffix(".jsonl"), "subagents", f"agent-{self.actor}.jsonl")
        return super().subagent_transcript() or (beside if self.transcript else "")

    def is_foreign(self, record: Record) -> bool:
        return bool(record.get("isSidechain"))

    def may_hide_a_pipe(self, record: Record) -> bool:
        return record.get("entrypoint") == "sdk-cli"

    def can_ask(self) -> bool:
        return self.event == "PreToolUse" and self.payload.get("permission_mode") in _MODES_THAT_PROMPT


class HttpHook(Hook):
    """A payload from another machine. No path in it may be opened."""

    def __init__(self, payload: Record) -> None:
        super().__init__({name: value for name, value in payload.items() if not name.endswith("transcript_path")})

    def _saved_tasks(self, root: str) -> list[Record]:
        return []

    def news(self) -> list[Event]:
        return [] if self.event == "InstructionsLoaded" else super().news()

    def unseen(self) -> list[Event]:
        # Instruction files and attachments are out of sight, and no transcript makes up for a lost result.
        return [Context("(Files and attachments that the client loaded.)")]
