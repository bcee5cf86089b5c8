"""Claude Code's transcripts, and the prompts its hooks report."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from longshadow.core.model.events import (
    AssistantMessage,
    Context,
    ContextKind,
    Event,
    SubagentStart,
    ToolCall,
    UserMessage,
    Workspace,
)
from longshadow.store.scratch import Shelf
from longshadow.transcripts.content import attachment_in, content_text, result_content, usage_of
from longshadow.transcripts.fields import Record, as_json, first, identifier, items, mapping, mappings, text
from longshadow.transcripts.messages import add_assistant_blocks, block_text, blocks_of
from longshadow.transcripts.prompts import answered, as_context, split_tagged
from longshadow.transcripts.runs import ClientReader, Identity, Timeline, workspace_at

_TAGS = dict.fromkeys(
    (
        *("system-reminder", "task-notification", "bash-notification", "agent-notification", "teammate-message"),
        *("local-command-caveat", "local-command-stdout", "local-command-stderr"),
        *("bash-input", "bash-stdout", "bash-stderr"),
        *("ide_opened_file", "ide_selection", "ide_diagnostics"),
        *("user-prompt-submit-hook", "session-start-hook", "post-tool-use-hook", "channel", "cross-session-message"),
    ),
    ContextKind.INJECTED,
)
_SUMMARY = "This session is being continued from a previous conversation"
# A message that opens like this is the client's to its end, whatever tags the output inside it holds.
_NOTICES = (
    *("Caveat: The messages below were generated", "Stop hook feedback:", "<local-command-", "<bash-std"),
    *("<task-notification>", "<bash-notification>", "<agent-notification>", "<teammate-message"),
)
_INTERRUPTIONS = ("[Request interrupted by user]", "[Request interrupted by user for tool use]")
_SKILL_FOLDER = re.compile(r"Base directory for this skill: (.+)")
_FEEDBACK = re.compile(r"Error: The user doesn't want to proceed with this tool use\.[^\n]{0,300}the user said:\n")
_BEFORE_EXIT_CODES = ("0.", "1.", "2.0.")

# Records that a session with no conversation is made of.
_BOOKKEEPING = {
    *("summary", "system", "progress", "file-history-snapshot", "queue-operation", "last-prompt", "permission-mode"),
    *("mode", "ai-title", "custom-title", "agent-name", "bridge-session", "pr-link", "cost-state", "atis-latch"),
}
# Attachments that hold only the client's own words, or that the model is not shown.
_BOILERPLATE = {
    *("auto_mode", "auto_mode_exit", "plan_mode", "plan_mode_exit", "plan_mode_reentry", "command_permissions"),
    *("date", "date_change", "model", "environment", "prompt_snapshot", "remote_session_change"),
    *("deferred_tools_delta", "task_reminder", "todo_reminder", "silent_turn_reminder", "compact_file_reference"),
    *("hook_system_message", "hook_non_blocking_error", "hook_cancelled"),
}


def recognises(record: Record) -> bool:
    kind = text(record.get("type"))
    if kind in ("user", "assistant") and "message" in record:
        return True
    if kind == "system" and "session_id" in record:
        return True
    marked = "sessionId" in record or "leafUuid" in record or kind == "file-history-snapshot"
    return bool(kind) and marked and "role" not in record


def identify(head: Iterable[Record], path: str) -> Identity | None:
    for record in head:
        if "isSidechain" in record or "message" in record:
            session = text(first(record, "sessionId", "session_id"))
            if record.get("isSidechain"):
                return Identity(text(record.get("agentId")) or "sidechain", session)
            return Identity(session)
    return None


def split_prompt(prompt: str) -> list[Event]:
    """A prompt as the Context that the client added, then the user's own words, if there are any."""
    opening = prompt.lstrip()
    if opening.startswith(("<command-name>", "<command-message>")):
        if name := _between(opening, "command-name"):
            return [UserMessage(f"/{name.removeprefix('/')} {_between(opening, 'command-args')}".strip())]
        return [Context(prompt)]
    if opening.startswith(_SUMMARY):
        return [Context(prompt, ContextKind.SUMMARY)]
    if opening.startswith(_NOTICES):
        return [Context(prompt)]
    return [] if prompt.strip() in _INTERRUPTIONS else split_tagged(prompt, _TAGS)


def user_reply(tool: str, arguments: object, response: object) -> list[Event]:
    """What the user said through a call that succeeded. `response` is the client's record of it, not its text."""
    given, outcome = mapping(arguments), mapping(response)
    if tool == "AskUserQuestion":
        questions = {text(question.get("question")): question for question in mappings(given.get("questions"))}
        prefilled = mapping(given.get("answers"))
        return [
            event
            for question, answer in mapping(outcome.get("answers")).items()
            if prefilled.get(question) != answer
            for event in answered(
                questions.get(question, {"question": question}), text(answer) or ", ".join(map(text, items(answer)))
            )
        ]
    if tool == "ExitPlanMode" and outcome and not (outcome.get("isAgent") or outcome.get("awaitingLeaderApproval")):
        return _approval(text(outcome.get("plan")) or text(given.get("plan")))
    return []


def _approval(plan: str) -> list[Event]:
    return [AssistantMessage(plan), UserMessage("yes")] if plan else []


def _between(prompt: str, tag: str) -> str:
    return prompt.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def _feedback(call: ToolCall, record: Record) -> list[Event]:
    """What the user typed on rejecting a call."""
    outcome = text(first(record, "toolUseResult", "tool_use_result"))
    if not (opening := _FEEDBACK.match(outcome)):
        return []
    # These tools word their own errors from the first letter, so only the client's mark of a denial is proof.
    old_shell = call.tool == "Bash" and text(record.get("version")).startswith(_BEFORE_EXIT_CODES)
    if (old_shell or "mcp" in call.tool.lower()) and not record.get("toolDenialKind"):
        return []
    words = outcome[opening.end() :].partition("\n\nNote: The user's next message")[0].strip()
    return [UserMessage(words)] if words and not words.startswith("The user wants to clarify") else []


def _is_typed(record: Record) -> bool:
    origin = mapping(record.get("origin")).get("kind")
    flagged = record.get("isMeta") or record.get("isSynthetic") or record.get("sourceToolUseID")
    return not flagged and origin in (None, "human", "user") and record.get("promptSource") != "system"


def _attachment_events(attachment: Record, rendered: object) -> Iterator[Event]:
    kind = text(attachment.get("type"))
    if kind == "queued_command":
        typed = attachment.get("commandMode") in (None, "prompt") and _is_typed(attachment)
        events = split_prompt(content_text(attachment.get("prompt")))
        yield from events if typed else as_context(events)
    elif kind in ("instructions", "nested_memory", "invoked_skills"):
        for file in mappings(first(attachment, "files", "skills") or [attachment.get("content")]):
            yield Context(text(file.get("content")), ContextKind.INSTRUCTIONS, text(file.get("path")))
    elif kind not in _BOILERPLATE:
        body = first(attachment, "content", "snippet", "text", "addedBlocks", "files", "context", "blockingError")
        body = mapping(mapping(body).get("file")).get("content", "") if "file" in mapping(body) else body
        pieces = [part.get("content") for part in mappings(rendered)] or items(body) or [body]
        if words := "\n".join(text(piece) or as_json(piece) for piece in pieces if piece):
            yield Context(words, path=text(first(attachment, "filename", "path")))


class Reader(ClientReader):
    def __init__(self, timeline: Timeline) -> None:
        super().__init__(timeline)
        self._seen: Shelf[str, bool] = Shelf(timeline.scratch)
        self._actors: Shelf[str, str] = Shelf(timeline.scratch)
        self._started: set[str] = set()
        self._main_agent: str | None = None
        self._has_workspace = False
        self._early: Shelf[str, tuple[int, Record, Record]] = Shelf(timeline.scratch)
        """Results whose call has not been seen. The client sometimes writes a quick result first."""
        self._expansion = ContextKind.INJECTED
        """What a prompt that nobody typed would be at this point."""

    def feed(self, record: Record) -> None:
        kind, timeline = text(record.get("type")), self.timeline
        uuid = text(record.get("uuid"))
        if uuid and uuid in self._seen:
            return
        self._seen[uuid] = True
        self.session_id = text(first(record, "sessionId", "session_id")) or self.session_id
        timeline.advance(record.get("timestamp"))
        timeline.cwd = text(record.get("cwd")) or timeline.cwd
        if timeline.cwd and not self._has_workspace:
            # Later lines follow the shell's `cd`; the first is the project.
            self._has_workspace = True
            timeline.add(workspace_at(timeline.cwd))
        if kind not in ("user", "assistant", "attachment"):
            self.met_unknown |= kind not in _BOOKKEEPING
            if kind == "system" and record.get("subtype") == "local_command":
                timeline.extend(split_prompt(text(record.get("content"))))
            return
        self._enter_actor(record, uuid)
        message = mapping(record.get("message"))
        if kind == "attachment":
            timeline.extend(_attachment_events(mapping(record.get("attachment")), record.get("rendered")))
        elif "content" not in message:
            timeline.problem(f"a record of type {kind} has no message content")
        elif kind == "user":
            self._user(record, message)
        elif message.get("model") != "<synthetic>":
            self._assistant(message)

    def _enter_actor(self, record: Record, uuid: str) -> None:
        agent = text(record.get("parent_tool_use_id"))
        if record.get("isSidechain"):
            # Before agents had ids, a side chain was known only by its links.
            inherited = self._actors.get(text(record.get("parentUuid")))
            latest = self.timeline.actor or self._main_agent if record.get("parentUuid") else ""
            agent = self._actors[uuid] = text(record.get("agentId")) or inherited or latest or uuid or "sidechain"
        if self._main_agent is None:
            self._main_agent = agent
        elif self._main_agent and not agent:
            self._demote_opening_chain(self._main_agent)
        self.timeline.actor = actor = "" if agent == self._main_agent else agent
        if actor and actor not in self._started:
            self._started.add(actor)
            self.timeline.add(SubagentStart())

    def _demote_opening_chain(self, actor: str) -> None:
        """The file opened like a sub-agent's own, but the main agent has now spoken."""
        self._main_agent = ""
        self._started.add(actor)
        timeline, is_first = self.timeline, True
        for place, entry in enumerate(timeline.entries):
            if not entry.event.actor and not isinstance(entry.event, Workspace):
                timeline.amend(place, replace(entry.event, actor=actor))
                if is_first:
                    timeline.precede(place, SubagentStart(actor=actor))
                is_first = False

    def _assistant(self, message: Record) -> None:
        timeline = self.timeline
        self._expansion = ContextKind.INJECTED
        add_assistant_blocks(timeline, message["content"])
        for call_id in (identifier(block.get("id")) for block in mappings(message["content"])):
            if early := self._early.get(call_id):
                (place, result, result_record), self._early[call_id] = early, None
                timeline.retract(place)
                self._result(result, result_record)
        if usage := usage_of(message.get("usage")):
            # One reply is split over several lines, and the last has the final count.
            timeline.put(text(message.get("id")) or timeline.line, usage)

    def _user(self, record: Record, message: Record) -> None:
        blocks = blocks_of(self.timeline, message["content"])
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for block in blocks:
            if block.get("type") == "tool_result":
                self._result(block, record if len(results) == 1 else {})
            elif words := block_text(block):
                self.timeline.extend(self._prompt(words, record))
            else:
                self.timeline.extend(attachment_in(block))

    def _prompt(self, prompt: str, record: Record) -> list[Event]:
        if record.get("isCompactSummary"):
            return [Context(prompt, ContextKind.SUMMARY)]
        is_command = prompt.lstrip().startswith(("<command-name>", "<command-message>"))
        if is_command and self._expansion == ContextKind.INSTRUCTIONS:
            return [Context(prompt)]  # Older versions announce the model's own skill as a command.
        if _is_typed(record):
            self._expansion = ContextKind.COMMAND if is_command else ContextKind.INJECTED
            return _approval(text(record.get("planContent"))) or split_prompt(prompt)
        folder = _SKILL_FOLDER.match(prompt)
        kind = self._expansion
        if record.get("sourceToolUseID") or (folder and kind != ContextKind.COMMAND):
            kind = ContextKind.INSTRUCTIONS
        elif not record.get("isMeta") or prompt.startswith(("<system-reminder>", *_NOTICES)):
            return [Context(prompt)]
        self._expansion = ContextKind.INJECTED
        return [Context(prompt, kind, f"{folder[1].strip()}/SKILL.md" if folder else "")]

    def _result(self, block: Record, record: Record) -> None:
        timeline = self.timeline
        content, binary = result_content(block.get("content"))
        outcome = first(record, "toolUseResult", "tool_use_result")
        error = bool(block.get("is_error") or mapping(outcome).get("interrupted") is True)
        call_id = timeline.result(identifier(block.get("tool_use_id")), content, error=error, binary=binary)
        if (call := timeline.calls.get(call_id)) is None:
            self._early[call_id] = timeline.last, block, record
            return
        if call.tool in ("Skill", "SlashCommand") and not error:
            self._expansion = ContextKind.INSTRUCTIONS
        timeline.extend(_feedback(call, record) if error else user_reply(call.tool, call.arguments, outcome))
