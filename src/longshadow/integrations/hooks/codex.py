"""Codex's hooks."""

import os
import re
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from longshadow.core.model.events import ToolResult
from longshadow.integrations.hooks import wiring
from longshadow.integrations.hooks.dialect import Dialect, files_in
from longshadow.integrations.hooks.tail import last_records, size_of
from longshadow.transcripts import codex
from longshadow.transcripts.content import has_failed, result_content
from longshadow.transcripts.fields import as_json, first, mapping, text

if TYPE_CHECKING:
    from longshadow.transcripts.forks import Base

_LOOKS, _LOOK_SECONDS = 20, 0.05
_THREAD_ID = re.compile(r"[0-9a-f-]{36}")


class Hook(Dialect):
    client = wiring.CODEX
    transcripts = codex
    hides_typed_input = True
    points_to_history = True
    # Codex injects text under the role `user`. This shows the reader that typed words get an event of their own.
    opening_records = ({"type": "event_msg", "payload": {"type": "user_message", "message": ""}},)

    def result(self) -> ToolResult:
        response = self.payload.get("tool_response")
        reply = mapping(response)
        content, binary = result_content(reply.get("content") or first(reply, "structuredContent") or response)
        return ToolResult("", content, reply.get("isError") is True or self._has_failed(), binary)

    def replaceable_output(self) -> Any:
        result = self.result()
        return None if result.binary else result.content

    def replace_output(self, shown: Any) -> dict[str, Any]:
        return {"decision": "block", "reason": text(shown) or as_json(shown)}

    def _has_failed(self) -> bool:
        """The payload has no exit code, but the transcript does."""
        call_id = text(self.payload.get("tool_use_id"))
        for _ in range(_LOOKS):
            records = [mapping(record.get("payload")) for record in last_records(self.transcript, mentioning=call_id)]
            if ends := [item for record in records if (item := mapping(record.get("item"))).get("id") == call_id]:
                return any(map(has_failed, ends))
            if self.tool_name() != "Bash" or not records or records[-1].get("type") != "function_call":
                break
            time.sleep(_LOOK_SECONDS)  # It has the call, and the outcome is being written.
        return False

    def instruction_files(self, root: str) -> Iterable[str]:
        home, project = self.client.home(), wiring.folders_down_to(root)
        for folder in (home, *project):
            override = os.path.join(folder, "AGENTS.override.md")
            overrides = os.path.isfile(override) and os.path.getsize(override)
            yield override if overrides else os.path.join(folder, "AGENTS.md")
        yield from files_in([home], "memories/*.md") + files_in([home], "skills/*/SKILL.md")
        yield from files_in([os.path.expanduser("~"), *project], ".agents/skills/*/SKILL.md")
        yield from files_in(project, ".codex/skills/*/SKILL.md")

    def bases(self, is_fork: bool) -> "list[Base]":
        from longshadow.transcripts.forks import Base, bases_of, rollout_in

        if size_of(self.transcript):
            return bases_of(self.transcript)
        if not is_fork:
            return []
        # An ephemeral fork has no rollout, so only the command line can name its parent.
        for thread in filter(_THREAD_ID.fullmatch, self.arguments):
            if path := rollout_in(self.client.home(), thread):
                return [*bases_of(path), Base(thread, path, None)]
        return [Base("", "", None)]

    def subagent_transcript(self) -> str:
        return super().subagent_transcript() or ("" if self.event == "SubagentStop" else self.transcript)
