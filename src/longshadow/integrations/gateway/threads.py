"""Which session a request belongs to.

A request that names none goes on with a session in two cases only:

- All that the session holds is the start of this very history. Two users who start alike have a session each. Either
  may take either, as they are the same, and once taken a session fits nobody else.
- The history holds the session's latest reply, which no other session was given, or it repeats the latest request
  after such a reply. So a history may be trimmed, and its prompt may change.

Anything else, such as a fork, begins a session that reads the history from its start.
"""

import secrets
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from longshadow.integrations.gateway.history import History, is_the_models
from longshadow.transcripts.fields import Record

MOST_THREADS = 10_000
_MOST_MARKERS = 32
_MOST_STEPS_BACK = 300


class Trace(Struct, omit_defaults=True):
    """How a session is known again. It is kept in the session, and so goes with it."""

    ends: list[str] = []
    """The exact names of the histories that it may go on from."""
    latest: list[str] = []
    """The markers of its latest reply."""
    markers: dict[str, str] = {}
    """Of its recent replies, each with the name of the whole dialogue up to there, if that was ever in view."""
    asked: str = ""
    """The exact name of its latest request."""
    is_partial: bool = False
    """It holds more than its latest request showed."""
    reminders: dict[str, str] = {}
    """By the name of the call whose result gets one."""
    owed: dict[str, list[Record]] = {}
    """Results for the stopped calls in a stored response or conversation, by its marker."""


@dataclass(eq=False)
class Thread:
    id: str
    trace: Trace = field(default_factory=Trace)
    requests: int = 0
    """In flight."""
    lock: threading.RLock = field(default_factory=threading.RLock)
    shown: dict[str, str | None] = field(default_factory=dict)
    """What screening made of each text: None if it is whole. The model must see the same each time."""
    is_warned: bool = False


class Match(NamedTuple):
    thread: Thread
    start: int = 0
    """From this event on, all is new to the session, even if it has had the same words before."""
    has_gap: bool = False
    """The model has read things that neither the session nor this request holds."""
    is_partial: bool = False


class Threads:
    """Nothing here waits on the store."""

    def __init__(self, kept: list[tuple[str, Trace]]) -> None:
        self._lock = threading.Lock()
        self._by_id: OrderedDict[str, Thread] = OrderedDict()
        self._by_end: dict[str, list[Thread]] = {}
        self._by_marker: dict[str, list[Thread]] = {}
        for id, trace in kept:
            self.update(Thread(id), trace)

    def claim(self, history: History, name: str) -> Match:
        """`name` is the session's id, if the request gave one. Call `release` afterwards."""
        with self._lock:
            if name:
                match = _named(self._by_id.setdefault(name, Thread(name)), history)
            else:
                match = self._stored(history) if history.after else self._found(history)
            match.thread.requests += 1
            return match

    def release(self, thread: Thread) -> None:
        with self._lock:
            thread.requests -= 1
            if not thread.requests and not thread.trace.asked:
                self._by_id.pop(thread.id, None)

    def owed(self, marker: str) -> list[Record]:
        with self._lock:
            return [
                item for thread in self._by_marker.get(marker, ())[:1] for item in thread.trace.owed.get(marker, ())
            ]

    def update(self, thread: Thread, trace: Trace) -> None:
        with self._lock:
            self._unlist(thread)
            thread.trace, self._by_id[thread.id] = trace, thread
            self._by_id.move_to_end(thread.id)
            for index, names in ((self._by_end, trace.ends), (self._by_marker, trace.markers)):
                for name in set(names):
                    index.setdefault(name, []).append(thread)
            if len(self._by_id) > MOST_THREADS:
                self._unlist(self._by_id.popitem(last=False)[1])

    def _unlist(self, thread: Thread) -> None:
        for index, names in ((self._by_end, thread.trace.ends), (self._by_marker, thread.trace.markers)):
            for name in names:
                if others := [each for each in index.pop(name, ()) if each is not thread]:
                    index[name] = others

    def _stored(self, history: History) -> Match:
        marker = history.names.of("stored", history.after)
        return self._after(marker, history, 0, "") or Match(_new(), has_gap=True, is_partial=True)

    def _found(self, history: History) -> Match:
        for step in range(len(history.spoken))[: -_MOST_STEPS_BACK - 1 : -1]:
            start, dialogue = history.spoken[step] + 1, history.chain[step]
            for thread in self._by_end.get(history.exact(step), ()):
                if not thread.requests:
                    return Match(thread, start, is_partial=thread.trace.is_partial)
            if given := self._by_marker.get(marker := history.marker(step)):
                is_whole = any(thread.trace.markers[marker] == dialogue for thread in given)
                return self._after(marker, history, start, dialogue) or Match(_new(), 0, not is_whole, not is_whole)
        return Match(_new())

    def _after(self, marker: str, history: History, start: int, dialogue: str) -> Match | None:
        given = self._by_marker.get(marker, [])
        if len(given) != 1 or given[0].requests:
            return None
        trace = given[0].trace
        is_partial = not dialogue or trace.markers[marker] != dialogue
        if trace.asked == history.exact():
            return Match(given[0], len(history.events), is_partial=is_partial)
        return Match(given[0], start, is_partial=is_partial) if marker in trace.latest else None


def _new() -> Thread:
    return Thread(f"gateway-{time.strftime('%Y%m%d-%H%M')}-{secrets.token_hex(5)}")


def _named(thread: Thread, history: History) -> Match:
    if thread.trace.asked == history.exact():
        return Match(thread, len(history.events), is_partial=True)
    start = max((at + 1 for at, event in enumerate(history.events) if is_the_models(event)), default=0)
    has_gap = bool(history.after) and history.names.of("stored", history.after) not in thread.trace.markers
    return Match(thread, start, has_gap, is_partial=True)


def recent(known: dict[str, str], added: dict[str, str]) -> dict[str, str]:
    """The markers to keep: all that are added, however many calls a reply has."""
    return dict([item for item in known.items() if item[0] not in added][-_MOST_MARKERS:]) | added
