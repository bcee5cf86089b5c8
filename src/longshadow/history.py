"""Taking in a history that a framework or a transcript hands over again and again, each event once."""

from collections.abc import Sequence

import msgspec

from longshadow.engine import Engine, Identity, Turn
from longshadow.model import events
from longshadow.model.events import Event
from longshadow.shadow.state import Progress

_TAIL = 24
# These may be put in front of what was seen already, as a summary is.
_PLACED_ANYWHERE = (events.SystemMessage, events.Context, events.ToolList, events.Workspace)


class _Position(msgspec.Struct):
    length: int = 0
    tail: list[str] = []


def catch_up(engine: Engine, who: Identity, stream: str, history: Sequence[Event]) -> None:
    with engine.database.transaction():
        with engine.turn(who) as turn:
            reader = _Reader(turn, stream, history)
            fresh = reader.unseen()
        unanswered = {event.call_id: event for event in history[: reader.start] if isinstance(event, events.ToolCall)}
        for at, event in fresh:
            if isinstance(event, events.ToolCall):
                unanswered[event.call_id] = event
                later = history[at + 1 : at + 200]
                if any(isinstance(e, events.ToolResult) and e.call_id == event.call_id for e in later):
                    engine.take_past_call(who, unanswered.pop(event.call_id))
            elif isinstance(event, events.ToolResult):
                _take_result(engine, who, event, unanswered.pop(event.call_id, None))
            else:
                engine.take(who, event)


def _take_result(engine: Engine, who: Identity, result: events.ToolResult, call: events.ToolCall | None) -> None:
    if call:
        engine.take_past_call(who, call)
    with engine.turn(who) as turn:
        record = turn.shadow.call(result.call_id)
    if record is None or record.progress is not Progress.DONE:
        engine.take(who, result)


class _Reader:
    def __init__(self, turn: Turn, stream: str, history: Sequence[Event]) -> None:
        self._records, self._history = turn.shadow.records, history
        self._name = self._records.name("stream", stream)
        self._digests: dict[int, str] = {}
        self.start = 0

    def unseen(self) -> list[tuple[int, Event]]:
        position = self._records.get(self._name, _Position) or _Position()
        self.start = self._after_seen(position)
        fresh = [
            (at, event)
            for at, event in enumerate(self._history)
            if (self._is_first_sight(at) if isinstance(event, _PLACED_ANYWHERE) else at >= self.start)
        ]
        added = [self._digest(at) for at in range(max(self.start, len(self._history) - _TAIL), len(self._history))]
        self._records.put(self._name, _Position(len(self._history), [*position.tail, *added][-_TAIL:]))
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
            self._digests[at] = self._records.hasher.digest(repr(essence))[:16]
        return self._digests[at]

    def _is_first_sight(self, at: int) -> bool:
        name = f"seen:{self._digest(at)}"
        if self._records.tables.get(name):
            return False
        self._records.tables.put(name, b"1")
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
