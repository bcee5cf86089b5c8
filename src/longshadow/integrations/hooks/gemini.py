"""Gemini CLI's hooks."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any

from longshadow.core.model.errors import LongshadowError
from longshadow.core.model.events import AssistantMessage, Event, ToolResult
from longshadow.integrations.hooks import wiring
from longshadow.integrations.hooks.dialect import Dialect, files_in
from longshadow.transcripts import gemini
from longshadow.transcripts.fields import Record, as_json, items, mapping, text


class Hook(Dialect):
    """It never asks: without a terminal `ask` hangs, and it overrides the user's own rules that deny."""

    client = wiring.GEMINI
    transcripts = gemini
    root_variable = "GEMINI_PROJECT_DIR"
    has_call_ids = False
    reminds_before_a_call = False

    def typed_beside_pipe(self) -> str:
        # The client rewrites a prompt that mentions a file, so a named argument counts without a match.
        words = [part for word in self.arguments for part in (word.split("=", 1) if word[:1] == "-" else [word])]
        named = next((value for option, value in pairwise(words) if option in ("-p", "--prompt")), "")
        if self.is_piped and named.strip() and named[:1] not in "-/":
            return "" if named.strip() == self.payload["prompt"].strip() else named
        return super().typed_beside_pipe()

    def is_joined(self, argument: str, prompt: str) -> bool:
        opening, mention, _ = argument.partition("@")
        ending = r"\\?@" if mention else rf"(?:{gemini.REFERENCED_FILES}|\Z)"
        opening = re.escape(opening.removesuffix("\\" if mention else "").strip())
        return re.search(rf"\n\n[ \t]*+{opening}(?<!\n)\s*+{ending}", prompt) is not None

    def tool_name(self) -> str:
        # In `mcp_server_tool`, nothing shows where the server's name ends.
        origin = mapping(self.payload.get("mcp_context"))
        server, tool = text(origin.get("server_name")), text(origin.get("tool_name"))
        return f"mcp__{server}__{tool}" if server and tool else super().tool_name()

    def result(self) -> ToolResult:
        response = self.payload.get("tool_response")
        reply = mapping(response)
        content, binary = gemini.result_content(reply.get("llmContent", response))
        is_shell = self.tool_name() == "run_shell_command"
        codes = re.findall(r"(?m)^Exit Code: (\d+)$", text(content)[-500:]) if is_shell else []
        return ToolResult("", content, bool(reply.get("error")) or codes[-1:] not in ([], ["0"]), binary)

    def replaceable_output(self) -> Any:
        result = self.result()
        return None if result.binary else result.content

    def replace_output(self, shown: Any) -> dict[str, Any]:
        return {"decision": "deny", "reason": text(shown) or as_json(shown)}

    def news(self) -> list[Event]:
        said = text(self.payload.get("prompt_response"))
        return [AssistantMessage(said)] if said else []

    def instruction_files(self, root: str) -> Iterable[str]:
        home = self.client.home()
        for name in self._context_names(root):
            yield from (os.path.join(folder, name) for folder in (home, *wiring.folders_down_to(root)))
        if self.transcript:
            yield os.path.join(os.path.dirname(os.path.dirname(self.transcript)), "memory", "MEMORY.md")
        for folder in (".gemini", ".agents"):
            yield from files_in([os.path.dirname(home), root], f"{folder}/skills/*/SKILL.md")

    def _context_names(self, root: str) -> list[str]:
        from longshadow.integrations.hooks.settings_file import SettingsFile

        names = ["GEMINI.md"]
        for folder in (self.client.home(), os.path.join(root, ".gemini")):
            with suppress(LongshadowError):  # The client would not have started.
                settings = SettingsFile(os.path.join(folder, "settings.json"), comments=True).data
                chosen = mapping(settings.get("context")).get("fileName")
                names += filter(None, map(text, items(chosen) or [chosen]))
        return names

    def repeats_history(self, record: Record) -> bool:
        return "$set" in record or "$patch" in record

    def stop(self, decision: str, reason: str) -> dict[str, Any]:
        return {"decision": decision, "reason": reason}
