"""A list of messages that grows, and may be trimmed or summarised."""

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from longshadow.core.model import events
from longshadow.core.model.events import Event
from longshadow.runtime import handed
from longshadow.runtime.engine import Identity
from longshadow.runtime.history.marks import Marks

if TYPE_CHECKING:
    from longshadow.runtime.backend import Backend

_TAIL = 24
# These may be put in front of what was seen already, as a summary is.
_PLACED_ANYWHERE = (events.SystemMessage, events.Context, events.ToolList, events.Workspace)


class _Position(msgspec.Struct):
    length: int = 0
    tail: list[str] = []


def catch_up(backend: "Backend", who: Identity, stream: str, history: Sequence[Event]) -> None:
    """Call it inside `backend.atomically`."""
    reader = _Reader(Marks(backend, who), stream, history)
    fresh = reader.unseen()
    unanswered = {event.call_id: event for event in history[: reader.start] if isinstance(event, events.ToolCall)}
    for at, event in fresh:
        if isinstance(event, events.ToolCall):
            unanswered[event.call_id] = event
            later = history[at + 1 : at + 200]
            if any(isinstance(e, events.ToolResult) and e.call_id == event.call_id for e in later):
                backend.take_past(who, unanswered.pop(event.call_id))
        elif isinstance(event, events.ToolResult):
            if call := unanswered.pop(event.call_id, None):
                backend.take_past(who, call)
            backend.take_past(who, event)
        else:
            take(backend, who, event)


def place_of(backend: "Backend", who: Identity) -> handed.Place:
    return handed.Place(weakref.ref(backend), who.tenant, who.user, who.id)


def take(backend: "Backend", who: Identity, event: Event) -> None:
    """Take an event, after any payload or note that it repeats and the session may not have met."""
    for earlier in handed.before(event, place_of(backend, who)):
        backend.take(who, earlier)
    backend.take(who, event)


class _Reader:
    def __init__(self, marks: Marks, stream: str, history: Sequence[Event]) -> None:
        self._marks, self._history, self._name = marks, history, f"stream {stream}"
        self._digests: dict[int, str] = {}
        self.start = 0

    def unseen(self) -> list[tuple[int, Event]]:
        history = self._history
        marks = {at: f"seen {self._digest(at)}" for at, e in enumerate(history) if isinstance(e, _PLACED_ANYWHERE)}
        # Named together, they take one request to a server, and `recall` then needs none.
        seen = self._marks.met([self._name, *marks.values()])
        position = self._marks.recall(self._name, _Position)
        self.start = self._after_seen(position)
        fresh = [
            (at, event)
            for at, event in enumerate(history)
            if (self._is_first_sight(marks[at], seen) if at in marks else at >= self.start)
        ]
        added = [self._digest(at) for at in range(max(self.start, len(history) - _TAIL), len(history))]
        if (moved := _Position(len(history), [*position.tail, *added][-_TAIL:])) != position:
            self._marks.keep(self._name, moved)
        return fresh

    def _digest(self, at: int) -> str:
        if at not in self._digests:
            event = self._history[at]
            # A result's text may be shortened or annotated on the way; its id says which it is.
            essence = (
                ("result", event.call_id)
                if isinstance(event, events.ToolResult)
                else msgspec.structs.replace(event, time=None)
            )
            self._digests[at] = self._marks.digest(repr(essence))[:16]
        return self._digests[at]

    def _is_first_sight(self, mark: str, seen: set[str]) -> bool:
        if mark in seen:
            return False
        seen.add(mark)
        self._marks.mark(mark)
        return True

    def _after_seen(self, position: _Position) -> int:
        """Where the new events start: after the best match for the end of what was seen, which trimming moves."""
        tail = position.tail
        in_place = self._agreement(tail, position.length) if position.length <= len(self._history) else 0
        if in_place >= min(len(tail), position.length, 3) > 0:
            return position.length
        for dropped in range(len(tail)):
            seen = tail[: len(tail) - dropped]
            best = max(range(len(self._history) + 1), key=lambda end: self._agreement(seen, end))
            # A lone "yes" proves nothing about where we are, unless it is the very last thing we saw.
            if (agreement := self._agreement(seen, best)) > 1 or (agreement and (not dropped or len(seen) == 1)):
                return best
        return 0

    def _agreement(self, tail: list[str], end: int) -> int:
        count = 0
        while count < min(len(tail), end) and tail[-1 - count] == self._digest(end - 1 - count):
            count += 1
        return count
