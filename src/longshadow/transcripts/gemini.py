"""Gemini CLI's chat records, and the prompts its hooks report.

The file is a log of changes to the history. Removals and rewinds are not applied: those calls did run.
"""

import os
import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from longshadow.core.model.events import (
    AssistantMessage,
    Context,
    ContextKind,
    Event,
    Reasoning,
    ToolCall,
    Usage,
    UserMessage,
)
from longshadow.store.scratch import Shelf
from longshadow.transcripts import content
from longshadow.transcripts.fields import Record, embedded, first, identifier, items, mapping, mappings, number, text
from longshadow.transcripts.messages import block_text, blocks_of
from longshadow.transcripts.prompts import answered, as_context, split_tagged
from longshadow.transcripts.runs import ClientReader, Identity, Timeline, workspace_at

_TAGS = {
    "hook_context": ContextKind.INJECTED,
    "session_context": ContextKind.INJECTED,
    "loaded_context": ContextKind.INSTRUCTIONS,
    "state_snapshot": ContextKind.SUMMARY,
}
_ESCAPED = frozenset({"hook_context"})
_NOTICES = (
    *("This is the Gemini CLI. We are setting up the context", "Here is the user's editor context"),
    *("Here is a summary of changes in the user's editor context", "I ran the following shell command:\n"),
    *("User has manually exited Plan Mode", "- **Workspace Directories:**", "System: ", "[System: "),
)
REFERENCED_FILES = "--- Content from referenced files ---"
_INSTRUCTION_FILE = re.compile(r"^--- Context from: (.+) ---$", re.MULTILINE)
_ROOT = re.compile(r"\*\*Workspace Directories:\*\*\n\s*+- (.+)|I'm currently working in the directory: (.+)")
_EXIT_CODE = re.compile(r"^Exit Code: (\S+)$", re.MULTILINE)


def recognises(record: Record) -> bool:
    return ("projectHash" in record and "sessionId" in record) or record.get("type") == "gemini" or "$set" in record


def identify(head: Iterable[Record], path: str) -> Identity | None:
    for record in head:
        if "projectHash" in record:
            folder = os.path.basename(os.path.dirname(os.path.abspath(path)))
            return Identity(text(record.get("sessionId")), folder if record.get("kind") == "subagent" else "")
    return None


def split_prompt(prompt: str) -> list[Event]:
    """A prompt as the Context that the client added, then the user's own words, if there are any."""
    if prompt.lstrip().startswith(_NOTICES):
        return [Context(prompt)]
    words, marker, files = prompt.partition(REFERENCED_FILES)
    events: list[Event] = [Context(marker + files)] if marker else []
    for event in split_tagged(words, _TAGS, _ESCAPED):
        is_instructions = isinstance(event, Context) and event.kind == ContextKind.INSTRUCTIONS
        if is_instructions and len(paths := _INSTRUCTION_FILE.findall(words)) == 1:
            event = replace(event, path=paths[0])
        events.append(event)
    return events


def result_content(value: object) -> tuple[Any, bool]:
    """What the model read in a result's parts, and whether an image or another attachment came with it."""
    parts: list[Any] = []
    for part in items(value) or [value]:
        if reply := mapping(mapping(part).get("functionResponse")):
            response = mapping(reply.get("response"))
            said = [response[key] for key in ("output", "content", "error") if response.get(key) is not None]
            for piece in said or [response]:
                parts += [{"text": piece}] if isinstance(piece, str) else items(piece) or [piece]
            parts += items(reply.get("parts"))
        elif part is not None:
            parts.append({"text": part} if isinstance(part, str) else part)
    return content.result_content(parts[0] if len(parts) == 1 else parts or None)


def user_reply(tool: str, arguments: object, response: object) -> list[Event]:
    """What the user said through a call. The client writes all of this tool's result."""
    if tool != "ask_user":
        return []
    answers = mapping(mapping(embedded(response)).get("answers"))
    questions = mappings(mapping(arguments).get("questions"))
    return [event for at, question in enumerate(questions) for event in answered(question, text(answers.get(str(at))))]


def _project_root(source: str) -> str:
    """The client notes the project's path beside its `chats` folder."""
    chats = os.path.dirname(os.path.abspath(source))
    marker = os.path.join(os.path.dirname(chats), ".project_root")
    if source == "-" or os.path.basename(chats) != "chats" or not os.path.isfile(marker):
        return ""
    try:
        with open(marker, encoding="utf-8", errors="replace") as file:
            return file.readline(4096).strip()
    except OSError:
        return ""


class Reader(ClientReader):
    def __init__(self, timeline: Timeline) -> None:
        super().__init__(timeline)
        self._is_subagent = False
        self._has_task = False
        self._prompts: Shelf[str, bool] = Shelf(timeline.scratch)
        self._said: Shelf[str, bool] = Shelf(timeline.scratch)
        self._calls: Shelf[tuple[str, str | int], int] = Shelf(timeline.scratch)
        self._answered: Shelf[str, bool] = Shelf(timeline.scratch)
        self._answered_tools: set[str] = set()

    def feed(self, record: Record) -> None:
        timeline = self.timeline
        if "projectHash" in record:
            self.session_id = self.session_id or text(record.get("sessionId"))
            self._is_subagent = record.get("kind") == "subagent"
            timeline.cwd = timeline.cwd or text(next(iter(items(record.get("directories"))), ""))
            timeline.advance(record.get("startTime"))
            for message in mappings(record.get("messages")):
                self._message(message)
        elif "$set" in record:
            # The whole history, written again after a compression or a resume, perhaps under new ids.
            for message in mappings(mapping(record["$set"]).get("messages")):
                self._message(message, repeated=True)
        elif "$patch" in record:
            for update in mappings(mapping(record["$patch"]).get("updates")):
                self._tool_calls(text(update.get("id")), update, repeated=True)
        elif "$rewindTo" not in record:
            self._message(record)

    def finish(self) -> None:
        timeline = self.timeline
        if not timeline.entries:
            return
        root = timeline.cwd or _project_root(timeline.source)
        for place, entry in enumerate(timeline.entries):
            if isinstance(entry.event, ToolCall):
                timeline.amend(place, replace(entry.event, cwd=root))
        timeline.precede(0, workspace_at(root))

    def _message(self, message: Record, *, repeated: bool = False) -> None:
        timeline, kind = self.timeline, "gemini" if "toolCalls" in message else message.get("type")
        if kind not in ("user", "gemini"):
            self.met_unknown |= kind not in ("info", "warning", "error")
            return
        timeline.advance(message.get("timestamp"))
        key = identifier(message.get("id")) or f"{timeline.line}:{len(timeline.entries)}"
        parts = blocks_of(timeline, message.get("content"))
        words = "\n".join(block_text(part) for part in parts if block_text(part) and not part.get("thought"))
        is_new = not (repeated and words in self._said)
        self._said[words] = True
        if kind == "user":
            self._responses(parts)
            if words and is_new and key not in self._prompts:
                self._prompts[key] = True
                timeline.extend(self._prompt(parts, words, message))
            return
        thoughts = mappings(message.get("thoughts"))
        if thoughts and not repeated:
            lines = (f"{text(thought.get('subject'))}: {text(thought.get('description'))}" for thought in thoughts)
            timeline.put((key, "thoughts"), Reasoning("\n".join(lines)))
        if words.strip() and is_new:
            timeline.put((key, "words"), AssistantMessage(words))
        if (tokens := mapping(message.get("tokens"))) and not repeated:
            written = int(number(tokens.get("output"))) + int(number(tokens.get("thoughts")))
            timeline.put((key, "usage"), Usage(int(number(tokens.get("input"))), written))
        self._tool_calls(key, message, repeated=repeated)

    def _prompt(self, parts: list[Record], words: str, message: Record) -> list[Event]:
        if not self.timeline.cwd and not self._has_task and (root := _ROOT.search(words)):
            self.timeline.cwd = (root[1] or root[2]).strip()
        # Referenced files follow their marker in parts of their own.
        pieces = [words] if REFERENCED_FILES in words else map(block_text, parts)
        events = [event for piece in pieces for event in split_prompt(piece)]
        if shown := content.content_text(message.get("displayContent")):
            # What the user typed, where the client sent the model something else.
            typed = [event for event in split_prompt(shown) if isinstance(event, UserMessage)]
            is_command = bool(typed) and typed[0].text.startswith("/")
            added = [event for event in events if event not in typed]
            events = [*typed, *as_context(added, ContextKind.COMMAND)] if is_command else [*as_context(added), *typed]
        if self._is_subagent and self._has_task:
            return as_context(events)
        self._has_task |= any(isinstance(event, UserMessage) for event in events)
        return events

    def _tool_calls(self, key: str, message: Record, *, repeated: bool) -> None:
        timeline = self.timeline
        listed = mappings(message.get("toolCalls"))
        if message.get("toolCalls") and len(listed) != len(items(message["toolCalls"]) or [None]):
            timeline.problem("an entry of `toolCalls` is not an object")
        calls = listed or mappings([part.get("functionCall") for part in mappings(message.get("content"))])
        ids = [self._call(key, position, call, repeated=repeated) for position, call in enumerate(calls)]
        for call_id, call in zip(ids, calls, strict=True):
            failed = call.get("status") in ("error", "cancelled")
            if call_id in timeline.pending and (failed or call.get("result") or call.get("status") == "success"):
                timeline.advance(call.get("timestamp"))
                self._result(call_id, text(call.get("name")), call.get("result"), failed=failed)

    def _call(self, key: str, position: int, call: Record, *, repeated: bool) -> str:
        timeline, call_id = self.timeline, identifier(call.get("id"))
        slot = (key, call_id or position)
        place = self._calls.get(slot)
        if place is not None and isinstance(known := timeline.entries[place].event, ToolCall):
            if "args" in call and not repeated:
                timeline.amend(place, replace(known, arguments=content.arguments_of(call["args"])))
            return known.call_id
        if repeated and (call_id in timeline.calls or "name" not in call):
            return call_id
        call_id = timeline.call(call_id, text(call.get("name")), content.arguments_of(call.get("args")))
        self._calls[slot] = timeline.last
        return call_id

    def _responses(self, parts: list[Record]) -> None:
        """Results recur as parts of the next `user` message."""
        for part in parts:
            reply = mapping(part.get("functionResponse"))
            call_id, tool = identifier(reply.get("id")), text(reply.get("name"))
            waiting = self.timeline.answered_by(call_id, tool) in self.timeline.pending
            is_repeat = call_id in self._answered if call_id else tool in self._answered_tools
            if reply and (waiting or not is_repeat):
                self._result(call_id, tool, [part], failed=False)

    def _result(self, call_id: str, tool: str, parts: object, *, failed: bool) -> None:
        timeline = self.timeline
        output, binary = result_content(parts)
        replies = mappings([part.get("functionResponse") for part in mappings(parts)])
        failed = failed or any(first(mapping(reply.get("response")), "error") for reply in replies)
        if tool == "run_shell_command" and (codes := _EXIT_CODE.findall(text(output)[-500:])):
            failed = failed or codes[-1] not in ("0", "(none)")
        call_id = timeline.result(call_id, output, error=failed, binary=binary, tool=tool)
        self._answered[call_id] = True
        self._answered_tools.add(tool)
        if not failed and (call := timeline.calls.get(call_id)):
            timeline.extend(user_reply(call.tool, call.arguments, output))
