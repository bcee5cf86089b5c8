"""The events that our plugin, opencode_plugin.js, sends from inside OpenCode."""

import os
from collections.abc import Iterable
from typing import Any

from longshadow.core.model.events import (
    AssistantMessage,
    Context,
    ContextKind,
    Event,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
)
from longshadow.integrations.hooks import wiring
from longshadow.integrations.hooks.dialect import Dialect, files_in, mcp_name
from longshadow.transcripts.content import result_content
from longshadow.transcripts.fields import as_json, items, mapping, mappings, number, text
from longshadow.transcripts.prompts import answered


class Hook(Dialect):
    """It never asks: a plugin cannot raise OpenCode's prompt. There is no transcript to follow."""

    client = wiring.OPENCODE
    reminds_before_a_call = False

    def prompt(self) -> list[Event]:
        attached: list[Event] = [Context(text(part)) for part in items(self.payload.get("attached"))]
        prompt, command = self.payload["prompt"], mapping(self.payload.get("command"))
        typed, rest = self._as_typed(text(command.get("arguments")) if command else prompt)
        is_piped = bool(rest.text.strip())
        attached += [rest] if is_piped else []
        if not command:
            return attached + ([UserMessage(typed)] if typed.strip() else [])
        # A command's template may place its arguments anywhere, and with them what was piped.
        expansion = Context(prompt, ContextKind.INJECTED if is_piped else ContextKind.COMMAND)
        return [*attached, UserMessage(f"/{text(command.get('name'))} {typed}".strip()), expansion]

    def _as_typed(self, prompt: str) -> tuple[str, Context]:
        """What was typed, and what was piped beside it."""
        arguments = [text(word) for word in items(self.payload.get("arguments"))] or list(self.arguments)
        options = [part for word in arguments for part in (word.split("=", 1) if word[:1] == "-" else [word])]
        if "--prompt" in options[:-1] and prompt.endswith(f"\n{(named := options[options.index('--prompt') + 1])}"):
            return named, Context(prompt.removesuffix(named))
        if "run" not in arguments:
            return prompt, Context("")
        # `run` quotes each word that has a space, joins them, and puts what was piped on the next line.
        words: list[str] = []
        rest = prompt
        for word in arguments[arguments.index("run") + 1 :]:
            spelled = '"{}"'.format(word.replace('"', '\\"')) if " " in word else word
            if word and rest.startswith(spelled) and (gap := rest[len(spelled) :][:1]) in ("", " ", "\n"):
                words, rest = [*words, word], rest[len(spelled) + 1 :]
                if gap != " ":
                    return " ".join(words), Context(rest)
        if not words and not prompt.startswith('"'):
            return prompt, Context("")  # All of it was piped, so it is the prompt.
        # That, or the words were spelled in some other way. Only the first line is surely the user's.
        typed, _, rest = _unquoted(prompt).partition("\n")
        return typed, Context(rest, ContextKind.GENERATED)

    def history(self) -> list[Event]:
        if not (earlier := items(self.payload.get("earlier_prompts"))):
            return []
        # Nothing shows now which parts of them were piped.
        rules = (Context(_unquoted(text(prompt)), ContextKind.GENERATED) for prompt in earlier)
        return [Context("(What was read before the guard joined this session.)"), *rules]

    def tool_name(self) -> str:
        name = super().tool_name()
        return mcp_name(name, "_", map(text, items(self.payload.get("mcp_servers")))) or name

    def result(self) -> ToolResult:
        if "error" in self.payload:
            return ToolResult("", text(self.payload["error"]), error=True)
        reply = mapping(self.payload.get("tool_response"))
        content, binary = result_content(reply.get("content", reply.get("output")))
        failed = reply.get("isError") is True or reply.get("exit", 0) != 0
        return ToolResult("", content, failed, binary or reply.get("has_attachments") is True)

    def user_reply(self, call: ToolCall, result: ToolResult) -> list[Event]:
        questions = mappings(mapping(call.arguments).get("questions")) if call.tool == "question" else []
        answers = items(mapping(self.payload.get("tool_response")).get("answers"))
        pairs = zip(questions, answers, strict=False)
        return [event for asked, chosen in pairs for event in answered(asked, ", ".join(map(text, items(chosen))))]

    def news(self) -> list[Event]:
        if tokens := mapping(self.payload.get("tokens")):
            cache = mapping(tokens.get("cache"))
            read = number(tokens.get("input")) + number(cache.get("read")) + number(cache.get("write"))
            written = number(tokens.get("output")) + number(tokens.get("reasoning"))
            return [Usage(int(read), int(written), number(self.payload.get("cost")))]
        if not (said := text(self.payload.get("text"))):
            return []
        return [Context(said, ContextKind.SUMMARY) if self.payload.get("is_summary") else AssistantMessage(said)]

    def instruction_files(self, root: str) -> Iterable[str]:
        home, own, project = os.path.expanduser("~"), self.client.home(), wiring.folders_down_to(root)
        # Of each of these two lists, it loads the first that it finds.
        yield from (files_in([own], "AGENTS.md") or files_in([home], ".claude/CLAUDE.md"))
        yield from next(
            filter(None, (files_in(project, name) for name in ("AGENTS.md", "CLAUDE.md", "CONTEXT.md"))), []
        )
        for pattern in self._configured():
            yield from files_in(project, os.path.expanduser(pattern))
        yield from files_in([own], "skill*/*/SKILL.md") + files_in(project, ".opencode/skill*/*/SKILL.md")
        for folder in (".claude", ".agents"):
            yield from files_in([home, *project], f"{folder}/skills/*/SKILL.md")

    def unseen(self) -> list[Event]:
        return [Context(f"(Instructions from {url}.)") for url in self._configured() if "://" in url]

    def _configured(self) -> list[str]:
        return [text(entry) for entry in items(self.payload.get("instructions"))]

    def stop(self, decision: str, reason: str) -> dict[str, Any]:
        return {"decision": decision, "reason": reason}

    def remind(self, reminder: str) -> dict[str, Any]:
        return {"reminder": reminder}

    def replaceable_output(self) -> Any:
        return None if "error" in self.payload else self.result().content

    def replace_output(self, shown: Any) -> dict[str, Any]:
        return {"output": text(shown) or as_json(shown)}


def _unquoted(prompt: str) -> str:
    """Quoted words would not be read as the user's own, and `run` quotes them all."""
    opening, _, rest = prompt.partition("\n")
    return f"{opening[1:-1]}\n{rest}".strip() if opening[:1] == opening[-1:] == '"' else prompt
