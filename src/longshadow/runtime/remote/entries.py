"""Events as they go over the wire: as the same plain data that the engine would make of them here."""

from typing import Any

from msgspec.structs import asdict, replace

from longshadow.core.model import events, limits
from longshadow.core.model.errors import LimitError
from longshadow.core.text.data import plain_data
from longshadow.runtime.remote import wire

_ENTRIES = {event: entry for entry, event in wire.EVENTS.items()}
_DATA = ("content", "arguments")


def sendable(value: Any) -> Any:
    """Data that nests too deeply is sent as the least that does, so that the server refuses it in its own way."""
    try:
        return wire.with_big_integers(plain_data(value))
    except LimitError:
        nested: list[Any] = []
        for _ in range(limits.NESTING):
            nested = [nested]
        return nested


def screenable(data: Any, depth: int = 0) -> Any:
    """Refuses what a local screen does. Turned into plain data, an object would pass as if all of it had been read."""
    if depth > limits.NESTING:
        raise limits.nested_too_deeply()
    if isinstance(data, dict | list | tuple):
        for item in (*data, *data.values()) if isinstance(data, dict) else data:
            screenable(item, depth + 1)
    elif not isinstance(data, str | int | float | None):
        raise TypeError(f"expected text or JSON-like data, not {type(data).__name__}")
    return data


def entry_of(event: events.Event, largest: int) -> Any:
    """The server stamps the time. A result or a call that is larger than a request may be is sent as omitted."""
    fields = {name: _field(name, value) for name, value in asdict(event).items() if name != "time"}
    if isinstance(event, events.UserMessage | events.SystemMessage):
        if not event.actor:
            limits.check_message(event.text)  # here, so that it spoils no batch
    elif isinstance(event, events.ToolCall | events.ToolResult):
        name = "arguments" if isinstance(event, events.ToolCall) else "content"
        if len(wire.pack(fields[name])) > largest:
            fields |= {name: None, "omitted": True}
    return _ENTRIES[type(event)](**fields)


def _field(name: str, value: Any) -> Any:
    if name == "tools":
        return tuple(replace(tool, **{n: sendable(v) for n, v in asdict(tool).items()}) for tool in value)
    if name == "content" and isinstance(value, bytearray):
        return bytes(value)
    return sendable(value) if name in _DATA or isinstance(value, str) else value
