"""What `codex exec --json` prints. It has neither the prompt nor the project's folder."""

import shlex
from typing import Any

from longshadow.core.model.events import AssistantMessage, Reasoning
from longshadow.transcripts.codex import patch_of, script_of
from longshadow.transcripts.content import arguments_of, has_failed, mcp_namespace, qualified, result_content, usage_of
from longshadow.transcripts.fields import Record, first, identifier, mapping, mappings, text
from longshadow.transcripts.runs import UNJUDGED, ClientReader, Timeline, workspace_at

_ITEM_EVENTS = ("item.started", "item.updated", "item.completed")
_OTHER_EVENTS = ("thread.started", "turn.started", "turn.completed", "turn.failed")
_WORDS = {"agent_message": AssistantMessage, "plan": AssistantMessage, "reasoning": Reasoning}
_BOOKKEEPING = ("todo_list", "error")


def recognises(record: Record) -> bool:
    return record.get("type") in (*_ITEM_EVENTS, *_OTHER_EVENTS)


def _command(line: str) -> str:
    """The script, without the shell that Codex put around it."""
    try:
        words = shlex.split(line)
    except ValueError:
        return line
    return script_of(words) if len(words) == 3 and words[1] in ("-lc", "-c") else line


def _call(item: Record) -> tuple[str, Any] | None:
    match item.get("type"):
        case "command_execution":
            return "exec_command", {"cmd": _command(text(item.get("command")))}
        case "file_change":
            changes = mappings(item.get("changes"))
            return "apply_patch", patch_of({text(each.get("path")): {"type": each.get("kind")} for each in changes})
        case "mcp_tool_call":
            return qualified(mcp_namespace(item.get("server")), item.get("tool")), arguments_of(item.get("arguments"))
        case "collab_tool_call":
            given = {"message": item["prompt"]} if item.get("prompt") else {"ids": item.get("receiver_thread_ids")}
            return text(item.get("tool")), given
        case "web_search":
            return "web_search", {"query": text(item.get("query"))}
    return None


class Reader(ClientReader):
    def __init__(self, timeline: Timeline) -> None:
        super().__init__(timeline)
        self._started: dict[str, str] = {}
        self._turns = 0

    def feed(self, record: Record) -> None:
        kind, timeline = record.get("type"), self.timeline
        if not timeline.entries:
            timeline.add(workspace_at(""))
        if kind in _ITEM_EVENTS:
            self._item(mapping(record.get("item")), is_over=kind == "item.completed")
        elif kind == "thread.started":
            self.session_id = self.session_id or text(record.get("thread_id"))
        elif kind == "turn.started":
            self._turns += 1
            self._started.clear()  # A resumed run numbers its items from zero again.
        elif usage := usage_of(record.get("usage")):
            timeline.add(usage)
        else:
            self.met_unknown |= kind not in (*_OTHER_EVENTS, "error")

    def _item(self, item: Record, *, is_over: bool) -> None:
        kind, timeline, item_id = text(item.get("type")), self.timeline, identifier(item.get("id"))
        if kind in _WORDS:
            timeline.extend([_WORDS[kind](text(item.get("text")))] if is_over else [])
        elif call := _call(item):
            if kind == "web_search" and not is_over:
                return  # Its query is known only at the end.
            if not item_id or item_id not in self._started:
                name = f"{item_id}-{self._turns}" if item_id in timeline.calls else item_id
                self._started[item_id] = timeline.call(name, *call)
            if is_over:
                self._result(self._started[item_id], item)
        elif kind not in _BOOKKEEPING:
            timeline.problem(f"an item of the unknown type {kind[:40]!r} {UNJUDGED}")

    def _result(self, call_id: str, item: Record) -> None:
        reply = mapping(item.get("result"))
        output = reply.get("content") or reply.get("structured_content")
        content, binary = result_content(output or first(item, "aggregated_output", "agents_states", "error"))
        self.timeline.result(call_id, content, error=has_failed(item), binary=binary or item["type"] == "web_search")
