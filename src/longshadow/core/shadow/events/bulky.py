"""Content that would take too long to read in a transaction. It is logged unread, and its index follows in parts."""

from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from longshadow.core.model import events, limits
from longshadow.core.shadow import facts
from longshadow.core.shadow.events.extract import facts_of
from longshadow.core.shadow.index import Role
from longshadow.core.shadow.shadow import Shadow

BULKY_CHARS = 64 * 1024
HUGE_CHARS = 2 * limits.MIB
"""Sizes are counted this far and no further."""
_COMPARED_WHOLE = 512 * 1024
_PART = 600
_NODE_CHARS = 16
_NEVER_BULKY = (
    events.ContextKind.INSTRUCTIONS,
    events.ContextKind.SUMMARY,
    events.ContextKind.PROMPT,
    events.ContextKind.GENERATED,
)
_OUTLINE_KEYS = (40, 5, 1, 0)
"""At each depth."""
_END = object()


def content_of(event: events.Event) -> Any:
    """None for an event that cannot wait to be read."""
    if isinstance(event, events.ToolResult | events.PeerMessage):
        return event.content
    return event.text if isinstance(event, events.Context) and event.kind not in _NEVER_BULKY else None


def demoted(event: events.Event) -> events.Event:
    """Past the limit on a message, a file or a summary speaks for nobody, and can wait like any other context."""
    if not isinstance(event, events.Context) or len(event.text) <= limits.MESSAGE_CHARS:
        return event
    is_demoted = event.kind in _NEVER_BULKY and event.kind is not events.ContextKind.PROMPT
    return replace(event, kind=events.ContextKind.INJECTED) if is_demoted else event


def with_content(event: events.Event, content: Any) -> events.Event:
    return replace(event, **{"text" if isinstance(event, events.Context) else "content": content})


def size_of(content: Any) -> int:
    size, stack = 0, [iter([content])]
    while stack and size < HUGE_CHARS:
        if (value := next(stack[-1], _END)) is _END:
            stack.pop()
            continue
        size += _NODE_CHARS
        value = value.model_dump() if hasattr(value, "model_dump") else value
        if isinstance(value, dict | list | tuple):
            stack.append(iter(value.values() if isinstance(value, dict) else value))
        elif isinstance(value, str) or (isinstance(value, bytes | bytearray) and _is_text(value)):
            size += len(value)
    return size


def _is_text(data: bytes | bytearray) -> bool:
    return "\ufffd" not in data[:4096].decode(errors="replace")[:-1]


def unread_facts(event: events.Event, size: int, token: str, shadow: Shadow) -> Iterator[facts.Fact]:
    """All that the event does to a session, apart from what its text holds."""
    content = content_of(event)
    for fact in facts_of(with_content(event, _outline(content)), shadow, replay=False):
        if isinstance(fact, facts.Returned):
            # Only `loop` compares these digests.
            ends = (len(content), content[:BULKY_CHARS], content[-BULKY_CHARS:]) if isinstance(content, str) else token
            digest = shadow.records.hasher.digest(repr(content if size < _COMPARED_WHOLE else ends))
            yield replace(fact, digest=digest, received=_unread(fact.received, token), waiting=False, gist="", shown={})
        else:
            yield _unread(fact, token) if isinstance(fact, facts.Received) else fact


def _unread(received: facts.Received, token: str) -> facts.Received:
    blank: dict[str, Any] = {"seen": [], "excerpt": "", "text": "", "delegated": set(), "unindexed": ""}
    source = replace(received.source, passages=[])
    return replace(received, source=source, openings=[], words=None, awaits=token, **blank)


def _outline(value: Any, depth: int = 0) -> Any:
    """Enough of it to tell whether it reports a failure."""
    value = value.model_dump() if hasattr(value, "model_dump") else value
    if isinstance(value, dict):
        return {key: _outline(item, depth + 1) for key, item in islice(value.items(), _OUTLINE_KEYS[depth])}
    if isinstance(value, list | tuple):
        return [_outline(item, depth + 1) for item in value[: min(2, _OUTLINE_KEYS[depth])]]
    return value[:200] if isinstance(value, str) else "" if isinstance(value, bytes | bytearray) else value


def index_of(event: events.Event, token: str, shadow: Shadow) -> list[facts.Indexed]:
    """The slow part, which only reads the store. What can object to a call comes before what can vouch for one."""
    fact = next(iter(facts_of(event, shadow, replay=False)))
    assert isinstance(fact, facts.Returned | facts.Received)
    received, shown = (fact.received, fact.shown) if isinstance(fact, facts.Returned) else (fact, {})
    ordered, objects = sorted(received.seen, key=itemgetter(0)), int(Role.PROSE)
    seen = [each for each in ordered if each[1] >= objects] + [each for each in ordered if each[1] < objects]
    parts = [facts.Indexed(token, seen[at : at + _PART], actor=event.actor) for at in range(0, len(seen), _PART)]
    parts.insert(0, facts.Indexed(token, [], replace(received, seen=[]), shown, actor=event.actor))
    parts[-1].is_last = True
    return parts
