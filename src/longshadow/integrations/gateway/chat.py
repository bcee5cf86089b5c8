"""Replies of Chat Completions."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from longshadow.core.model.events import ToolCall
from longshadow.integrations.gateway import wire
from longshadow.integrations.gateway.replies import AMBIGUOUS, UNKNOWN_KIND, Held, Reply, arguments_in
from longshadow.integrations.gateway.wire import Unreadable, checked, listed, string
from longshadow.transcripts.content import arguments_of, content_text
from longshadow.transcripts.fields import Record, identifier, mapping, text

_CALLS = ("tool_calls", "function_call")
_BODIES = ("function", "custom")
_PIECES = ("arguments", "input")


@dataclass
class _Choice:
    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[Record] = field(default_factory=list)
    by_index: dict[int | None, Record] = field(default_factory=dict)
    function_call: Record = field(default_factory=dict)
    """The older form, which has no id."""
    finish: Record = field(default_factory=dict)

    def take(self, message: Record) -> Record:
        """Returns the message, or the piece of one, without its calls."""
        for part in message["content"] if isinstance(message.get("content"), list) else ():
            if text(mapping(part).get("type")).endswith(("_call", "_use")):
                raise Unreadable("it holds a call among its text")
        self.texts.append(content_text(message.get("content")))
        self.thoughts.append(text(message.get("reasoning_content")) or text(message.get("reasoning")))
        _join(self.function_call, message.get("function_call") or {})
        return {name: value for name, value in message.items() if name not in _CALLS or not value}

    def take_fragment(self, fragment: Record) -> None:
        at = None if fragment.get("index") is None else wire.index(fragment["index"])
        call = self.by_index.get(at)
        # Some servers number every call 0, or none at all.
        if call is None or (fragment.get("id") and call.get("id") not in (None, "", fragment["id"])):
            self.calls.append(call := {})
            self.by_index[at] = call
        for name, value in fragment.items():
            if name in _BODIES and value:
                _join(call.setdefault(name, {}), value)
            elif name not in ("index", *_BODIES) and value is not None and not call.get(name):
                call[name] = value


def _join(body: Record, fragment: Any) -> None:
    for name, piece in checked(fragment, "name", *_PIECES).items():
        if piece is None or (name == "name" and piece == body.get(name)):
            continue
        if name in ("name", *_PIECES) and body.get(name):
            piece = string(body[name]) + string(piece)
        body[name] = piece


def _held(item: Record, choice: int) -> Held:
    checked(item, "id", "type", *_BODIES)
    kind = string(item.get("type")) or "function"
    body = checked(item.get(kind) or {}, "name", *_PIECES) if kind in _BODIES else {}
    if kind == "function":
        arguments, flaw = arguments_in(body.get("arguments"))
    else:
        arguments, flaw = arguments_of(body.get("input")), "" if kind == "custom" else UNKNOWN_KIND
    name = string(body.get("name"))
    if not flaw and (not name or all(map(item.get, _BODIES)) or all(map(body.get, _PIECES))):
        flaw = AMBIGUOUS
    return Held(item, ToolCall(identifier(item.get("id")), name or kind, arguments), flaw, choice)


class ChatReply(Reply):
    def __init__(self, unguarded: Collection[str] = ()) -> None:
        super().__init__(unguarded)
        self._choices: defaultdict[int, _Choice] = defaultdict(_Choice)
        self._body: Record = {}
        self._after: list[Record] = []
        self._older: list[Held] = []

    def take_whole(self, body: Record) -> None:
        self._body, self.usage = wire.outermost(body, "choices"), mapping(body.get("usage"))
        self.has_failed = not body.get("choices")
        for at, given in enumerate(listed(body.get("choices"))):
            message = checked(checked(given, "message", "delta").get("message") or {}, "content", *_CALLS)
            checked(given.get("delta") or {})
            given["message"] = self._choices[at].take(message)
            self._choices[at].calls = [checked(call, *_BODIES) for call in listed(message.get("tool_calls"))]
        self._close()

    def whole(self) -> Record:
        for at, given in enumerate(self._body.get("choices") or ()):
            message = given["message"]
            if notices := self._notices(at):
                content = message.get("content") or ""
                is_parts = isinstance(content, list)
                message["content"] = [*content, {"type": "text", "text": notices}] if is_parts else content + notices
            message |= self._released(at)
            given |= self._finish(at, given)
        return self._body

    def take_event(self, data: str) -> list[Record]:
        if data.strip() == "[DONE]":
            self._close()
            return []
        chunk = wire.outermost(wire.decode(data), "choices")
        if chunk.get("error"):
            self.is_over = self.has_failed = True
            return [{**chunk, "choices": []}]
        self.usage = mapping(chunk.get("usage")) or self.usage
        if not (given := listed(chunk.get("choices"))):
            if self._is_finished():
                self._after.append(chunk)
                return []
            return [chunk]
        self._body = chunk
        passing = [choice for choice in map(self._take_choice, given) if choice]
        if self._is_finished() and "usage" in chunk:  # it goes with the last chunk, and must not count twice
            chunk = {**chunk, "usage": None}
        return [{**chunk, "choices": passing}] if passing else []

    def _take_choice(self, given: Any) -> Record | None:
        delta = checked(checked(given, "index", "delta", "message").get("delta") or {}, "content", *_CALLS)
        checked(given.get("message") or {})
        choice = self._choices[wire.index(given.get("index") or 0)]
        for fragment in listed(delta.get("tool_calls")):
            choice.take_fragment(checked(fragment, "index", "id", "type", *_BODIES))
        rest = choice.take(delta)
        if given.get("finish_reason"):
            choice.finish = {name: value for name, value in given.items() if name not in ("delta", "logprobs")}
            given = {name: given[name] for name in ("index", "logprobs") if name in given}
        elif not any(map(delta.get, _CALLS)):
            return {**given, "delta": rest}
        return {**given, "delta": rest, "finish_reason": None} if any(rest.values()) else None

    def _is_finished(self) -> bool:
        return bool(self._choices) and all(choice.finish for choice in self._choices.values())

    def take_end(self) -> None:
        if not self._is_finished():  # some servers send no [DONE]
            super().take_end()
        self._close()

    def _close(self) -> None:
        self.is_over = True
        for at, choice in sorted(self._choices.items()):
            self.calls += [_held(call, at) for call in choice.calls]
            if choice.function_call:
                self._older.append(_held({"function": choice.function_call}, at))
                self.calls.append(self._older[-1])

    def ending(self) -> bytes:
        if self.has_failed:
            return b""
        head = {name: value for name, value in self._body.items() if name not in ("choices", "usage")}
        chunks = [{**head, "choices": [choice]} for at in sorted(self._choices) for choice in self._last_of(at)]
        if chunks and self._body.get("usage") and self._is_finished():
            chunks[-1]["usage"] = self._body["usage"]
        return self.framed([*chunks, *self._after]) + b"data: [DONE]\n\n"

    def _last_of(self, at: int) -> Iterator[Record]:
        released, notices = self._released(at), self._notices(at)
        deltas: list[Record] = [{"content": notices}] if notices else []
        deltas += [{"tool_calls": [{**call, "index": n}]} for n, call in enumerate(released.pop("tool_calls", ()))]
        for delta in filter(None, [*deltas, released]):
            yield {"index": at, "delta": delta, "finish_reason": None}
        if finish := self._choices[at].finish:
            yield {**finish, "delta": {}, **self._finish(at, finish)}

    def framed(self, events: list[Record]) -> bytes:
        return b"".join(b"data: %s\n\n" % wire.encode(event) for event in events)

    def messages(self) -> list[list[Record]]:
        return [
            [
                {
                    "role": "assistant",
                    "content": "".join(choice.texts) + self._notices(at),
                    "reasoning_content": "".join(choice.thoughts),
                    **self._released(at),
                }
            ]
            for at, choice in sorted(self._choices.items())
        ]

    def _notices(self, at: int) -> str:
        notices = [held.notice for held in self.calls if held.choice == at and held.notice]
        return "\n\n".join([""] * any(self._choices[at].texts) + notices) if notices else ""

    def _released(self, at: int) -> Record:
        fields: Record = {}
        for held in self.calls:
            if held.choice != at or held.notice != "":
                continue
            if held in self._older:
                fields["function_call"] = held.item["function"]
            else:
                fields.setdefault("tool_calls", []).append(held.item)
        return fields

    def _finish(self, at: int, given: Record) -> Record:
        return {"finish_reason": "stop"} if given.get("finish_reason") in _CALLS and not self._released(at) else {}
