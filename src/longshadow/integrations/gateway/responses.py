"""Replies of the Responses API."""

import secrets
from collections.abc import Collection, Iterator
from typing import Any

from msgspec.structs import replace

from longshadow.core.model.events import ToolCall
from longshadow.integrations.gateway import wire
from longshadow.integrations.gateway.replies import (
    AMBIGUOUS,
    CUT_OFF,
    UNKNOWN_KIND,
    Held,
    Reply,
    Slot,
    arguments_in,
)
from longshadow.integrations.gateway.wire import Unreadable, checked, listed, string
from longshadow.transcripts.fields import Record, mapping, text
from longshadow.transcripts.responses import add_call, call_id_of
from longshadow.transcripts.runs import Timeline

NOTICE_ID = "msg_longshadow"
"""Starts the id of an item that the upstream never made."""
APPROVAL = "mcp_approval_request"
CLIENT_RUN = frozenset(
    f"function_call custom_tool_call shell_call local_shell_call apply_patch_call computer_call {APPROVAL} "
    "tool_search_call video_metadata_call video_read_call".split()
)
_PASSING = frozenset(
    "message reasoning reasoning_deadline current_time_reminder compaction configuration_update additional_tools "
    "web_search_call file_search_call code_interpreter_call image_generation_call clock_call program "
    "mcp_call mcp_list_tools mcp_approval_response".split()
)
_ARGUMENTS = ("arguments", "input", "action", "actions", "operation")
# For the calls that stream: the field that does, and the name of its events.
_STREAMED = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
_ADDED, _DONE = "response.output_item.added", "response.output_item.done"
_TEXT = ("response.output_text", "response.content_part", "response.reasoning", "response.refusal")
_LAST = ("response.completed", "response.incomplete", "response.failed")


def is_hosted(item: Record) -> bool:
    """Whether the provider has run a call of a kind that clients run too."""
    if item.get("type") == "shell_call":
        return mapping(item.get("environment")).get("type") == "container_reference"
    return item.get("execution") == "server" and text(item.get("type")).startswith(("tool_search", "video_"))


def _held(item: Record) -> Held:
    kind = text(item.get("type"))
    if kind not in CLIENT_RUN:
        return Held(item, ToolCall(call_id_of(item), kind, {}), UNKNOWN_KIND)
    timeline = Timeline()
    add_call(timeline, {**item, "type": "mcp_call"} if kind == APPROVAL else item)
    made = next(entry.event for entry in timeline.entries if isinstance(entry.event, ToolCall))
    call, flaw = replace(made, call_id=call_id_of(item)), ""
    if kind in ("function_call", APPROVAL):
        _, flaw = arguments_in(item.get("arguments"))
    is_misnamed = bool(item.get("name")) != (kind in (*_STREAMED, APPROVAL))
    if timeline.problems or is_misnamed or sum(item.get(name) is not None for name in _ARGUMENTS) > 1:
        flaw = AMBIGUOUS
    return Held(item, call, flaw)


class ResponsesReply(Reply):
    def __init__(self, unguarded: Collection[str] = ()) -> None:
        super().__init__(unguarded)
        self._body: Record = {}
        self._output: list[Record | Held] = []
        self._done: dict[int, Record | Held] = {}
        self._slots: dict[int, Slot] = {}
        self._shown: dict[int, str] = {}
        """The ids of the items that are no calls, by their places."""
        self._waiting: list[Record | Slot] = []
        self._last: Record = {}
        self._sequence = 0
        self._notice_id = NOTICE_ID + secrets.token_hex(12)

    def _passes(self, item: Any) -> bool:
        kind = string(checked(item, "type", "name", "call_id", *_ARGUMENTS).get("type"))
        return kind in _PASSING or kind.endswith("_output") or is_hosted(item) or kind in self._unguarded

    def take_whole(self, body: Record) -> None:
        self._body, self.usage, self.is_over = wire.outermost(body, "output"), mapping(body.get("usage")), True
        self.id, status = text(body.get("id")), body.get("status")
        self.is_pending, self.has_failed = status in ("queued", "in_progress"), status in ("failed", "cancelled")
        # A stream's last event repeats the calls. The client gets the same call in both places.
        streamed = [slot.held for slot in self._slots.values() if slot.held]
        for item in listed(body.get("output")):
            if self._passes(item):
                self._output.append(item)
            elif same := next((held for held in streamed if call_id_of(held.item) == call_id_of(item)), None):
                streamed.remove(same)
                self._output.append(same)
            else:
                self._output.append(_held(item))
        if not self._output:
            self._output = [item for _, item in sorted(self._done.items())]
        self._output += [held for held in streamed if held not in self._output]
        self.calls = [held for held in self._output if isinstance(held, Held)]

    def whole(self) -> Record:
        return {**self._body, "output": self.messages()[0]} if self._output else self._body

    def take_event(self, data: str) -> list[Record]:
        event = wire.outermost(wire.decode(data), "type", "output_index", "item", "response")
        kind = string(event.get("type"))
        if event.get("item") and kind not in (_ADDED, _DONE):
            raise Unreadable("an item stands in an event that should have none")
        if kind in _LAST:
            return self._close(event)
        if event.get("response"):
            response = checked(event["response"], "output")
            event["response"] = {**response, "output": list(filter(self._passes, listed(response.get("output"))))}
        if kind == "error" or (not kind and event.get("error")):
            self.is_over = self.has_failed = True
            return [event]
        if event.get("item"):
            self._take_item(wire.index(event.get("output_index")), event["item"], is_done=kind == _DONE)
        return self._in_turn(event, kind)

    def _take_item(self, at: int, item: Any, *, is_done: bool) -> None:
        passes = self._passes(item)
        if at in self._done or (not passes and at in self._shown) or (not is_done and at in self._slots):
            raise Unreadable("two of its items have one place")
        if not passes and at not in self._slots:
            self._slots[at] = Slot(at)
            self._waiting.append(self._slots[at])
        if not (slot := self._slots.get(at)):
            self._shown[at] = text(item.get("id"))
        elif not passes:
            slot.held = _held(item)
            slot.held.flaw = slot.held.flaw if is_done else CUT_OFF
        elif is_hosted(item):  # which its start did not say
            slot.held = None
        else:
            raise Unreadable("a call has turned into something else")
        if is_done:
            self._done[at] = slot.held if slot and slot.held else item

    def _in_turn(self, event: Record, kind: str) -> list[Record]:
        at = event.get("output_index")
        if at is not None and (slot := self._slots.get(wire.index(at))):
            slot.events.append(event)
        elif kind.startswith(tuple(name for _, name in _STREAMED.values())):
            pass  # a piece of a call that was never announced
        elif event.get("item_id") and text(event["item_id"]) not in self._shown.values() and not kind.startswith(_TEXT):
            pass  # which this may be too
        elif self._waiting:
            self._waiting.append(event)
        else:
            return [event]
        return []

    def _close(self, event: Record) -> list[Record]:
        self._last = event
        response = checked(event.get("response"), "output")
        final = {call_id_of(item): item for item in listed(response.get("output")) if not self._passes(item)}
        for at, slot in self._slots.items():
            if slot.held and at not in self._done and (item := final.get(call_id_of(slot.held.item))):
                slot.held = _held(item)
        self.take_whole(response)
        self.is_pending, self.has_failed = False, self.has_failed or event["type"] == "response.failed"
        return []

    def ending(self) -> bytes:
        events: list[Record] = []
        for each in () if self.has_failed else self._waiting:
            if isinstance(each, Slot):
                events += ({**event, "output_index": each.index} for event in self._events_for(each))
            else:
                events.append(each)
        return self.framed([*events, {**self._last, "response": self.whole()}] if self._last else [])

    def _events_for(self, slot: Slot) -> Iterator[Record]:
        if slot.held is None:
            yield {"type": _ADDED, "item": self._done[slot.index]}
            yield {"type": _DONE, "item": self._done[slot.index]}
            return
        held = self._in_place_of(slot.held)
        item = self._item_for(held)
        of_item = {"item_id": item.get("id")}
        if held.notice:
            part, of_part = item["content"][0], {**of_item, "content_index": 0}
            yield {"type": _ADDED, "item": {**item, "content": [], "status": "in_progress"}}
            yield {"type": "response.content_part.added", **of_part, "part": {**part, "text": ""}}
            yield {"type": "response.output_text.delta", **of_part, "delta": held.notice, "logprobs": []}
            yield {"type": "response.output_text.done", **of_part, "text": held.notice, "logprobs": []}
            yield {"type": "response.content_part.done", **of_part, "part": part}
        elif item["type"] in _STREAMED:
            field, name = _STREAMED[item["type"]]
            yield {"type": _ADDED, "item": {**item, field: "", "status": "in_progress"}}
            yield {"type": f"{name}.delta", **of_item, "delta": item.get(field, "")}
            yield {"type": f"{name}.done", **of_item, "name": item.get("name"), field: item.get(field, "")}
        else:
            yield {"type": _ADDED, "item": item}
        yield {"type": _DONE, "item": item}

    def framed(self, events: list[Record]) -> bytes:
        first, self._sequence = self._sequence, self._sequence + len(events)
        return super().framed([{**event, "sequence_number": number} for number, event in enumerate(events, first)])

    def messages(self) -> list[list[Record]]:
        placed = (self._in_place_of(each) if isinstance(each, Held) else each for each in self._output)
        judged = (each for each in placed if not isinstance(each, Held) or each.notice is not None)
        return [[self._item_for(each) if isinstance(each, Held) else each for each in judged]]

    def _item_for(self, held: Held) -> Record:
        if not held.notice:
            return held.item
        return {
            "type": "message",
            "id": f"{self._notice_id}{self.calls.index(held)}",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": held.notice, "annotations": []}],
        }
