"""Codex CLI's rollout files, and the prompts its hooks report."""

import re
import shlex
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from longshadow.core.model.events import Context, ContextKind, Event, UserMessage
from longshadow.store.scratch import Row, Shelf
from longshadow.transcripts import responses
from longshadow.transcripts.content import (
    arguments_of,
    attachment_in,
    content_text,
    has_failed,
    mcp_namespace,
    qualified,
    result_content,
    usage_of,
)
from longshadow.transcripts.fields import Record, embedded, first, identifier, items, mapping, mappings, text
from longshadow.transcripts.messages import add_assistant_blocks, block_text, blocks_of
from longshadow.transcripts.prompts import answered, as_context, split_tagged
from longshadow.transcripts.runs import ClientReader, Identity, Timeline, workspace_at

_RECORDS = {"session_meta", "response_item", "event_msg", "turn_context", "compacted", "token_usage_record"}
_TAGS = {
    **dict.fromkeys(
        (
            *("environment_context", "turn_aborted", "subagent_notification", "user_shell_command", "user_action"),
            *("hook_prompt", "hook_context", "goal_context", "codex_internal_context"),
        ),
        ContextKind.INJECTED,
    ),
    "user_instructions": ContextKind.INSTRUCTIONS,
}
_STDIN = "\n\n<stdin>\n"
_INSTRUCTIONS = re.compile(r"# AGENTS\.md instructions(?: for (.+))?")
_SKILL = re.compile(r"<skill>\s*+<name>[^<]*+</name>\s*+(?:<path>([^<]*+)</path>)?")
_IDE_OPENINGS = ("# Context from my IDE setup:", "# Files mentioned by the user:")
_IDE_REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_IMAGE_LABEL = re.compile(r"</?image(?: [^<>]*+)?>")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)
_REFUSAL = re.compile(
    r"(?:\w+ ){1,3}(?:failed|rejected|blocked by)\b|aborted\b|rejected\b"
    r"|failed (?:to|in)\b|unsupported call|execution error"
)
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]")
_COMMANDS = ("CommandExecution", "exec_command_end")
_PATCHES = ("FileChange", "patch_apply_end")
_MCP_CALLS = ("McpToolCall", "mcp_tool_call_end")


def recognises(record: Record) -> bool:
    return text(record.get("type")) in _RECORDS and "payload" in record


def identify(head: Iterable[Record], path: str) -> Identity | None:
    for record in head:
        if record.get("type") == "session_meta":
            meta = mapping(record.get("payload"))
            spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
            return Identity(text(meta.get("id")), text(meta.get("parent_thread_id") or spawn.get("parent_thread_id")))
    return None


def split_prompt(prompt: str) -> list[Event]:
    """A prompt as the Context that the client added, then the user's own words, if there are any."""
    typed, mark, piped = prompt.partition(_STDIN)
    if mark:  # What `codex exec` was piped ends the prompt, whatever tags it holds.
        return [Context(mark.lstrip() + piped), *split_prompt(typed)]
    opening = prompt.lstrip()
    if heading := _INSTRUCTIONS.match(opening):
        return [Context(prompt, ContextKind.INSTRUCTIONS, f"{heading[1].strip()}/AGENTS.md" if heading[1] else "")]
    if skill := _SKILL.match(opening):
        # The client adds a skill only when the user names it; the model reads others with the shell.
        return [Context(prompt, ContextKind.COMMAND, skill[1] or "")]
    if opening.startswith(_IDE_OPENINGS):
        # The last heading: the selected text above it could hold one too.
        end = max((heading.end() for heading in _IDE_REQUEST.finditer(prompt)), default=len(prompt))
        return [Context(prompt[:end]), *split_tagged(prompt[end:], _TAGS)]
    return split_tagged(prompt, _TAGS)


def user_reply(tool: str, arguments: object, response: object) -> list[Event]:
    """What the user said through a call. The client writes all of this tool's result."""
    if tool != "request_user_input":
        return []
    answers = mapping(mapping(embedded(response)).get("answers"))
    events: list[Event] = []
    for question in mappings(mapping(arguments).get("questions")):
        chosen = items(mapping(answers.get(text(question.get("id")))).get("answers"))
        if not question.get("isSecret"):
            events += answered(question, "\n".join(text(answer).removeprefix("user_note: ") for answer in chosen))
    return events


def _output_shows_failure(output: str) -> bool:
    """Codex writes the outcome above the tool's own output, or in JSON around it."""
    if output.startswith('{"output"'):
        return has_failed(mapping(mapping(embedded(output)).get("metadata")))
    header, has_output, _ = output.partition("\nOutput:")
    if has_output and (codes := _EXIT_CODE.findall(header)):
        return bool(codes[-1] != "0")
    return _REFUSAL.match(output) is not None


def script_of(command: object) -> str:
    words = [text(word) for word in items(command)]
    if len(words) == 3 and words[1] in ("-lc", "-c"):
        return words[2]
    return text(command) or shlex.join(words)


def patch_of(changes: object) -> str:
    lines = ["*** Begin Patch"]
    for path, described in mapping(changes).items():
        change = mapping(described)
        if change.get("type") == "add":
            lines += [f"*** Add File: {path}", *(f"+{line}" for line in text(change.get("content")).splitlines())]
        elif change.get("type") == "delete":
            lines.append(f"*** Delete File: {path}")
        else:
            lines.append(f"*** Update File: {path}")
            if moved := text(change.get("move_path")):
                lines.append(f"*** Move to: {moved}")
            lines += text(change.get("unified_diff")).splitlines()
    return "\n".join([*lines, "*** End Patch"])


def _folder(value: object) -> str:
    location = text(value)
    if not location.startswith("file://"):
        return location
    path = unquote(location.removeprefix("file://"))
    return path[1:] if path[2:3] == ":" else path


class Reader(ClientReader):
    def __init__(self, timeline: Timeline) -> None:
        super().__init__(timeline)
        self._root = ""
        self._typed = ""
        self._marks_typing = False
        self._unconfirmed: Row[int] = Row(timeline.scratch)
        """The places of words under the role `user` that no event has yet shown to be typed."""
        self._checked = 0
        self._from_events: Shelf[str, bool] = Shelf(timeline.scratch)
        self._failed: set[str] = set()
        self._has_usage_records = False
        self._total_usage: object = None

    def feed(self, record: Record) -> None:
        kind, timeline = text(record.get("type")), self.timeline
        if kind not in _RECORDS:
            self.met_unknown |= kind != "world_state"
            return
        timeline.advance(record.get("timestamp"))
        payload = mapping(record.get("payload"))
        if not payload:
            timeline.problem(f"a record of type {kind} has no payload")
        elif kind == "response_item":
            self._item(payload)
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "compacted":
            timeline.add(Context(text(payload.get("message")), ContextKind.SUMMARY))
        elif kind == "token_usage_record":
            self._has_usage_records = True
            timeline.add_usage(payload.get("usage"))
        else:
            # A fork repeats its parent's session_meta after its own.
            self.session_id = self.session_id or text(payload.get("id"))
            if (root := text(payload.get("cwd"))) and root != self._root:
                self._root = timeline.cwd = root
                timeline.add(workspace_at(root))

    def finish(self) -> None:
        if not self._marks_typing:
            return
        for place in self._unconfirmed:
            if isinstance(event := self.timeline.entries[place].event, UserMessage):
                self.timeline.amend(place, Context(event.text, time=event.time))

    def _item(self, item: Record) -> None:
        kind, timeline = text(item.get("type")), self.timeline
        if kind.endswith("_call_output"):
            self._output(item)
        elif kind in ("function_call", "custom_tool_call"):
            if (call_id := responses.call_id_of(item)) not in self._from_events:
                arguments = arguments_of(first(item, "arguments", "input"))
                workdir = text(mapping(arguments).get("workdir"))
                tool = qualified(item.get("namespace"), item.get("name"))
                timeline.call(call_id, tool, arguments, workdir if _ABSOLUTE.match(workdir) else "")
        elif responses.is_item(item):
            responses.add_item(timeline, item)
        elif item.get("role") == "assistant":
            add_assistant_blocks(timeline, item.get("content"))
        elif "role" in item:
            self._message(item)
        elif kind == "agent_message":
            timeline.add(Context(content_text(item.get("content"))))
        else:
            self.met_unknown = True

    def _message(self, item: Record) -> None:
        timeline = self.timeline
        notes = mapping(item.get("internal_chat_message_metadata_passthrough"))
        origins = [mapping(mapping(note).get("provenance")) for note in items(notes.get("content_item_metadata"))]
        for position, block in enumerate(blocks_of(timeline, item.get("content"))):
            words = block_text(block)
            origin = origins[position] if position < len(origins) else {}
            if not words.strip() or _IMAGE_LABEL.fullmatch(words):
                timeline.extend([] if words else attachment_in(block))
                continue
            if item.get("role") != "user":
                # Where no origin is noted, the client's own instructions are known by their tags.
                if origin.get("hook") if origin else not words.lstrip().startswith("<"):
                    timeline.add(Context(words))
                continue
            events = split_prompt(words)
            for event in events if origin.get("type") in (None, "user") else as_context(events):
                if not isinstance(event, UserMessage):
                    timeline.add(event)
                elif event.text == self._typed:
                    self._typed = ""
                else:
                    timeline.add(event)
                    self._unconfirmed.append(timeline.last)

    def _prompt(self, prompt: str) -> None:
        """The client's record that a person typed this. The same words as a message are then a repeat."""
        self._marks_typing = True
        recent, self._checked = self._unconfirmed[self._checked :], len(self._unconfirmed)
        said = ((place, self.timeline.entries[place].event) for place in recent)
        repeats = [place for place, event in said if isinstance(event, UserMessage) and event.text in prompt]
        for place in repeats:
            self.timeline.retract(place)
        for event in split_prompt(prompt):
            if isinstance(event, UserMessage):
                self.timeline.add(event)
                self._typed = "" if repeats else event.text

    def _output(self, item: Record) -> None:
        timeline = self.timeline
        call_id = identifier(item.get("call_id"))
        output = item.get("output")
        wrapper = mapping(output)  # Early versions wrote {content, success}.
        content, binary = result_content(wrapper.get("content", output))
        error = call_id in self._failed or wrapper.get("success") is False or _output_shows_failure(text(content))
        self._failed.discard(call_id)
        call = timeline.calls.get(timeline.result(call_id, content, error=error, binary=binary))
        if call and not error:
            timeline.extend(user_reply(call.tool, call.arguments, content))

    def _event(self, event: Record) -> None:
        if event.get("type") == "item_completed":
            event = mapping(event.get("item"))
        kind = event.get("type")
        if kind == "user_message":
            if event.get("kind") in (None, "plain"):
                self._prompt(text(event.get("message")))
        elif kind == "UserMessage":
            self._prompt("\n".join(filter(None, map(block_text, mappings(event.get("content"))))))
        elif kind == "token_count":
            # Sent again, unchanged, whenever the rate limits move.
            info = mapping(event.get("info"))
            total, usage = info.get("total_token_usage"), usage_of(info.get("last_token_usage"))
            if usage and not self._has_usage_records and (total is None or total != self._total_usage):
                self._total_usage = total
                self.timeline.add(usage)
        elif kind in (*_COMMANDS, *_PATCHES, *_MCP_CALLS) and event.get("source") != "user_shell":
            self._finished(event)

    def _finished(self, event: Record) -> None:
        """A tool has run. In code mode a script called it, and this is the only record of the call."""
        timeline, call_id = self.timeline, responses.call_id_of(event)
        outcome = mapping(event.get("result"))
        reply = mapping(outcome.get("Ok")) or outcome
        failed = has_failed(event) or has_failed(reply) or "Err" in outcome or event.get("success") is False
        if call_id in timeline.calls:
            if failed:
                self._failed.add(call_id)
            return
        arguments: Any
        output: Any = event.get("aggregated_output") or text(event.get("stdout")) + text(event.get("stderr"))
        if event["type"] in _COMMANDS:
            tool, arguments = "exec_command", {"cmd": script_of(event.get("command"))}
        elif event["type"] in _PATCHES:
            tool, arguments = "apply_patch", patch_of(event.get("changes"))
        else:
            invocation = mapping(event.get("invocation")) or event
            tool = qualified(mcp_namespace(invocation.get("server")), invocation.get("tool"))
            arguments = arguments_of(invocation.get("arguments"))
            output = reply.get("content") or first(reply, "structuredContent", "Err") or event.get("error")
        call_id = timeline.call(call_id, tool, arguments, _folder(event.get("cwd")))
        self._from_events[call_id] = True
        content, binary = result_content(output)
        timeline.result(call_id, content, error=failed, binary=binary)
