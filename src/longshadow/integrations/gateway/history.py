"""The conversation in a request, as events and as names by which it can be known again."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple

from longshadow.core.model import events
from longshadow.core.model.events import AssistantMessage, Event, ToolCall, ToolResult
from longshadow.transcripts import responses
from longshadow.transcripts.fields import Record, as_json, first, mapping, mappings, text
from longshadow.transcripts.messages import add_conversation, add_message
from longshadow.transcripts.runs import INVENTED, Timeline

_STANDING = (events.SystemMessage, events.ToolList)
_UNSAID = (events.Reasoning, events.Usage)
_TELLING_ID = 12
_TELLING_CHARS = 80


class Place(NamedTuple):
    """Where an event was read, so that the text there can be changed."""

    holder: Record
    field: str
    event: Event


def messages_in(body: Record, field: str) -> list[Record]:
    given = body.get(field)
    return [{"role": "user", "content": given}] if isinstance(given, str) else mappings(given)


def read(messages: Iterable[Record], body: Record | None = None) -> tuple[list[Event], list[Place]]:
    """`body` gives the system prompt and the tools."""
    timeline, body = Timeline(), body or {}
    prompt = "system" if body.get("system") else "instructions"
    add_conversation(timeline, {"system": body.get(prompt), "tools": first(body, "tools", "functions")})
    found = [entry.event for entry in timeline.entries]
    places = [Place(body, prompt, event) for event in found if isinstance(event, events.SystemMessage)]
    tools = [mapping(tool.get("function")) or tool for tool in mappings(first(body, "tools", "functions"))]
    places += [Place(tool, "description", events.ToolList(())) for tool in tools]
    for message in messages:
        known = len(timeline.entries)
        if text(message.get("type")).endswith("_output") and not responses.is_item(message):
            timeline.add(events.Context(as_json(message)))
        else:
            add_message(timeline, {**message, "timestamp": None} if "timestamp" in message else message)
        added = [_own_copy(entry.event) for entry in timeline.entries[known:]]
        places += _places_in(message, added)
        found += added
    return [event for event in found if not isinstance(event, events.Usage)], places


def _own_copy(event: Event) -> Event:
    """The request may be changed before the session has read it."""
    return deepcopy(event) if isinstance(event, ToolResult) and not isinstance(event.content, str) else event


def _places_in(message: Record, found: list[Event]) -> Iterator[Place]:
    results = [event for event in found if isinstance(event, ToolResult)]
    if not results:
        yield from (Place(message, "content", event) for event in found)
    elif text(message.get("type")).endswith("_call_output"):
        yield Place(message, "output", results[0])
    elif message.get("role") in ("tool", "function"):
        yield Place(message, "content", results[0])
    else:
        blocks = {block.get("tool_use_id"): block for block in mappings(message.get("content")) if _is_result(block)}
        yield from (Place(blocks[result.call_id], "content", result) for result in results if result.call_id in blocks)


def _is_result(block: Record) -> bool:
    return block.get("type") == "tool_result" and isinstance(block.get("tool_use_id"), str)


def texts_at(holder: Record, field: str) -> Iterator[tuple[Record, str]]:
    """The object and the field of each text in some content."""
    if isinstance(holder.get(field), str):
        yield holder, field
    for part in mappings(holder.get(field)):
        yield from ((part, name) for name in ("text", "stdout", "stderr") if isinstance(part.get(name), str))


def given_id(event: ToolCall | ToolResult) -> str:
    """An invented one is a count, which changes when the history is trimmed."""
    return "" if event.call_id.startswith(INVENTED) else event.call_id


def essence(event: Event) -> str:
    """The same, however a client spaces the arguments, or splits the text, of a reply that it sends back."""
    match event:
        case AssistantMessage():
            return "".join(event.text.split())
        case ToolCall():
            return f"\0call {as_json([given_id(event), event.tool, event.arguments], sort_keys=True)}\0"
        case ToolResult():
            return f"\0result {given_id(event)} {text(event.content) or as_json(event.content)}\0"
    return f"\0{event!r}\0"


class Names:
    """Keyed digests, which mean nothing to the holder of another API key, or in a copy of the store."""

    def __init__(self, key: bytes) -> None:
        self._key = key

    def hasher(self) -> blake2b:
        return blake2b(key=self._key, digest_size=12)

    def of(self, *parts: Any) -> str:
        hasher = self.hasher()
        hasher.update("\0".join(map(str, parts)).encode(errors="replace"))
        return hasher.hexdigest()


class History:
    def __init__(self, found: list[Event], names: Names, after: str = "") -> None:
        """`after` is the id of a stored response, which stands for all that came before these events."""
        self.events, self.names, self.after = found, names, after
        self.spoken = [at for at, event in enumerate(found) if not isinstance(event, _STANDING + _UNSAID)]
        """The positions of the dialogue's events."""

    @cached_property
    def chain(self) -> list[str]:
        """For each event of the dialogue, a name for all of it so far."""
        hasher, chain = self.names.hasher(), []
        hasher.update(self.after.encode(errors="replace"))
        for at in self.spoken:
            hasher.update(essence(self.events[at]).encode(errors="replace"))
            chain.append(hasher.hexdigest())
        return chain

    @cached_property
    def _standing(self) -> str:
        return self.names.of(*(essence(event) for event in self.events if isinstance(event, _STANDING)))

    def exact(self, step: int = -1) -> str:
        """A name for the dialogue up to this step, with the prompt and the tools."""
        return self.names.of(self.chain[step] if self.chain else self.after, self._standing)

    def marker(self, step: int) -> str:
        """A name for the reply that ends at this step, which outlasts trimming. Empty if anyone might have had it."""
        event = self.events[self.spoken[step]]
        if isinstance(event, ToolCall) and len(given_id(event)) >= _TELLING_ID:
            return self.names.of(essence(event))
        said = ""
        for earlier in range(step, -1, -1) if is_the_models(event) else ():
            event = self.events[self.spoken[earlier]]
            # Clients shorten old results.
            said = (f"\0{given_id(event)}\0" if isinstance(event, ToolResult) else essence(event)) + said
            if len(said) >= _TELLING_CHARS and not is_the_models(event):
                return self.names.of(said)
        return ""

    @cached_property
    def calls_answered(self) -> dict[int, ToolCall]:
        """By the `id` of each result whose call is here too."""
        waiting: dict[str, list[ToolCall]] = {}
        latest: dict[str, ToolCall] = {}
        answered = {}
        for event in self.events:
            if isinstance(event, ToolCall):
                waiting.setdefault(event.call_id, []).append(event)
            elif isinstance(event, ToolResult) and event.call_id in waiting:
                if waiting[event.call_id]:
                    latest[event.call_id] = waiting[event.call_id].pop(0)
                answered[id(event)] = latest[event.call_id]
        return answered

    def name_of_call(self, event: ToolCall | ToolResult) -> str:
        """Of a call, or of the call of a result. With a stored response, only its id is to be had."""
        call = event if isinstance(event, ToolCall) else self.calls_answered.get(id(event))
        return self.names.of(essence(call)) if call else self.names.of("id", event.call_id)


def is_the_models(event: Event) -> bool:
    return isinstance(event, AssistantMessage | ToolCall)


def id_of(reference: Any) -> str:
    return text(reference) or text(mapping(reference).get("id"))
