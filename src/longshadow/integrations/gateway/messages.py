"""Replies of Anthropic Messages."""

from collections.abc import Collection, Iterator
from typing import Any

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
from longshadow.transcripts.content import arguments_of
from longshadow.transcripts.fields import Record, identifier, mapping, text

# Blocks that ask the client to do nothing. The provider has run these tools itself.
_PASSING = frozenset(
    "text thinking redacted_thinking compaction fallback container_upload mcp_tool_listing "
    "server_tool_use mcp_tool_use".split()
)
_START, _DELTA, _STOP = "content_block_start", "content_block_delta", "content_block_stop"


class _Block:
    """One that is still arriving."""

    def __init__(self, start: Record, slot: Slot | None) -> None:
        self.start, self.slot = start, slot
        self.pieces: dict[str, list[str]] = {"text": [], "thinking": [], "content": [], "partial_json": []}

    def take(self, delta: Record) -> None:
        if "partial_json" in delta and not self.slot and self.start.get("type") in ("text", "thinking"):
            raise Unreadable("a piece of a call stands among its text")
        for name, pieces in self.pieces.items():
            if delta.get(name):
                pieces.append(string(delta[name]))

    def whole(self) -> Record:
        block = dict(self.start)
        for name, pieces in self.pieces.items():
            if pieces and name == "partial_json":
                block["input"] = "".join(pieces)
            elif pieces:
                block[name] = text(block.get(name)) + "".join(pieces)
        return block


def _held(block: Record) -> Held:
    kind, name = text(block.get("type")), text(block.get("name"))
    if kind != "tool_use":
        return Held(block, ToolCall("", kind, {}), UNKNOWN_KIND)
    arguments, flaw = arguments_in(block.get("input"))
    call = ToolCall(identifier(block.get("id")), name or kind, arguments)
    return Held({**block, "input": arguments}, call, flaw or ("" if name else AMBIGUOUS))


class MessagesReply(Reply):
    def __init__(self, unguarded: Collection[str] = ()) -> None:
        super().__init__(unguarded)
        self._body: Record = {}
        self._content: list[Record | Held] = []
        self._open: dict[int, _Block] = {}
        self._waiting: list[Record | Slot] = []
        self._count = 0
        """Of the blocks so far. A client takes an index for a place in its list."""

    def _passes(self, block: Any) -> bool:
        kind = string(checked(block, "type", "id", "name", "input").get("type"))
        return kind in _PASSING or kind.endswith("_tool_result") or kind in self._unguarded

    def take_whole(self, body: Record) -> None:
        self._body, self.usage, self.is_over = wire.outermost(body, "content"), mapping(body.get("usage")), True
        self.has_failed = "content" not in body
        self._content = [block if self._passes(block) else _held(block) for block in listed(body.get("content"))]
        self.calls = [held for held in self._content if isinstance(held, Held)]

    def whole(self) -> Record:
        return self._body if self.has_failed else self._with_reason({**self._body, "content": self._blocks()})

    def take_event(self, data: str) -> list[Record]:
        return self._take(wire.outermost(wire.decode(data), "type", "index", "message", "content_block", "delta"))

    def _take(self, event: Record) -> list[Record]:
        kind = string(event.get("type"))
        if kind == "message_start":
            return self._start(event)
        if event.get("message") and not text(event["message"]):
            raise Unreadable("a message stands in an event that should have none")
        if kind in (_START, _DELTA, _STOP):
            return self._take_block(kind, event)
        if event.get("content_block") or any(map(mapping(event.get("delta")).get, ("content", "partial_json"))):
            raise Unreadable("a block stands in an event that should have none")
        if kind == "error":
            self.is_over = self.has_failed = True
        if kind not in ("message_delta", "message_stop"):
            return [event] if kind in ("ping", "error") else self._in_turn(event)
        self.usage |= {name: count for name, count in mapping(event.get("usage")).items() if count}
        self._waiting.append(event)
        if kind == "message_stop":
            self._close()
        return []

    def _start(self, event: Record) -> list[Record]:
        """It may come with blocks in it. Those go on as events of their own."""
        message = checked(event.get("message"), "content")
        if self._body:
            raise Unreadable("it starts twice")
        self._body, self.usage = message, dict(mapping(message.get("usage")))
        passing = [{**event, "message": {**message, "content": [], "stop_reason": None}}]
        for at, block in enumerate(listed(message.get("content"))):
            passing += self._take({"type": _START, "index": at, "content_block": block})
            passing += self._take({"type": _STOP, "index": at})
        return passing

    def _take_block(self, kind: str, event: Record) -> list[Record]:
        at = wire.index(event.get("index"))
        if kind == _START and at == self._count:
            slot = None if self._passes(event.get("content_block")) else Slot(at)
            self._open[at], self._count = _Block(event["content_block"], slot), at + 1
            self._waiting += [slot] if slot else []
        elif kind == _START or at not in self._open or event.get("content_block"):
            raise Unreadable("its blocks are out of order")
        block = self._open[at]
        if kind == _DELTA:
            block.take(checked(event.get("delta"), "type", *block.pieces))
        elif kind == _STOP:
            self._end_block(at, is_dropped=bool(event.get("incomplete")))
        if block.slot:
            block.slot.events.append(event)
            return []
        return self._in_turn(event)

    def _end_block(self, at: int, *, is_dropped: bool = False) -> None:
        block = self._open.pop(at)
        if is_dropped:  # the next one takes its index
            self._count -= 1
        elif block.slot:
            block.slot.held = _held(block.whole())
            self._content.append(block.slot.held)
            self.calls.append(block.slot.held)
        else:
            whole = block.whole()
            self._content.append({**whole, "input": arguments_of(whole["input"])} if "input" in whole else whole)

    def _in_turn(self, event: Record) -> list[Record]:
        if self._waiting:
            self._waiting.append(event)
            return []
        return [event]

    def _close(self) -> None:
        self.is_over = True
        for at, block in list(self._open.items()):
            self._end_block(at)
            if block.slot and block.slot.held:
                block.slot.held.flaw = CUT_OFF
        has_delta = any(isinstance(event, dict) and event.get("type") == "message_delta" for event in self._waiting)
        if not has_delta and (reason := self._body.get("stop_reason")):
            self._waiting.insert(-1, {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": self.usage})

    def ending(self) -> bytes:
        events: list[Record] = []
        for each in () if self.has_failed else self._waiting:
            if isinstance(each, Slot):
                events += ({**event, "index": each.index} for event in self._events_for(each))
            elif each.get("type") == "message_delta":
                events.append({**each, "delta": self._with_reason(mapping(each.get("delta")))})
            else:
                events.append(each)
        return self.framed(events)

    def _events_for(self, slot: Slot) -> Iterator[Record]:
        if slot.held is None:
            return
        held = self._in_place_of(slot.held)
        if held.notice:
            yield {"type": _START, "content_block": {"type": "text", "text": ""}}
            yield {"type": _DELTA, "delta": {"type": "text_delta", "text": held.notice}}
        elif held.flaw:  # the guard only observes
            yield from next(each.events for each in self._waiting if isinstance(each, Slot) and each.held is held)
            return
        else:
            arguments = wire.encode(held.item["input"]).decode()
            yield {"type": _START, "content_block": {**held.item, "input": {}}}
            yield {"type": _DELTA, "delta": {"type": "input_json_delta", "partial_json": arguments}}
        yield {"type": _STOP}

    def messages(self) -> list[list[Record]]:
        return [[{"role": "assistant", "content": self._blocks()}]]

    def _blocks(self) -> list[Record]:
        blocks = []
        for each in self._content:
            if not isinstance(each, Held):
                blocks.append(each)
            elif (held := self._in_place_of(each)).notice is not None:
                blocks.append({"type": "text", "text": held.notice} if held.notice else held.item)
        return blocks

    def _with_reason(self, record: Record) -> Record:
        is_void = record.get("stop_reason") == "tool_use" and all(held.notice != "" for held in self.calls)
        return {**record, "stop_reason": "end_turn"} if is_void else record
