"""What a reader returns, and the timeline it builds that from."""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.events import Event, ToolCall, ToolResult, UserMessage, Workspace
from longshadow.store.scratch import Row, Scratch, Shelf
from longshadow.transcripts.content import usage_of
from longshadow.transcripts.fields import seconds

INVENTED = "auto-"
"""Starts every call id that a reader made up."""
UNJUDGED = "may be a call, and was not judged"

_HOME = re.compile(
    r"(?:(?:/var)?/home/[^/]+|/Users/(?!Shared\b)[^/]+|/root|[A-Za-z]:[\\/]Users[\\/][^\\/]+)(?=[\\/]|$)"
)


class Entry(Struct):
    event: Event
    source: str
    """The file it came from; for a sub-agent, not the run's own."""
    line: int


class Run(Struct):
    id: str
    source: str
    format: str
    entries: Sequence[Entry]


class Problem(Struct):
    """Something that could not be read, and so was not judged."""

    source: str
    line: int
    """0 when it concerns the whole file."""
    message: str


def workspace_at(root: str) -> Workspace:
    """The workspace at `root`, with the home folder where the path shows it."""
    home = _HOME.match(root)
    return Workspace(root, home[0] if home else "")


class Timeline:
    """Collects one run's events, stamps them with the reader's position, and pairs results with calls.

    Whatever grows with the run is kept in `scratch`, so a reader knows an earlier entry by its place.
    """

    def __init__(self, source: str = "", id_prefix: str = "", scratch: Scratch | None = None) -> None:
        self.source, self.scratch = source, scratch or Scratch()
        self.entries: Row[Entry] = Row(self.scratch)
        self.problems: list[Problem] = []
        self.calls: Shelf[str, ToolCall] = Shelf(self.scratch)
        self.pending: set[str] = set()
        self.line = 0
        self.time: float | None = None
        self.actor = ""
        self.cwd = ""
        self._id_prefix = INVENTED + id_prefix
        self._invented = 0
        self._slots: Shelf[Hashable, int] = Shelf(self.scratch)
        self._retracted: Shelf[int, bool] = Shelf(self.scratch)
        self._before: dict[int, list[Entry]] = {}
        # The latest batch of parallel calls, in order: by tool name, and all of them under "".
        self._batch: defaultdict[str, deque[str]] = defaultdict(deque)
        self._batch_ended = False

    def advance(self, timestamp: object) -> None:
        """Later events have this time, if it can be read."""
        self.time = seconds(timestamp) or self.time

    def add(self, event: Event) -> None:
        if isinstance(event, UserMessage | ToolResult):
            self._batch_ended = True
        self.entries.append(Entry(replace(event, actor=self.actor, time=self.time), self.source, self.line))

    def extend(self, events: Iterable[Event]) -> None:
        for event in events:
            self.add(event)

    def add_usage(self, counts: object) -> None:
        if usage := usage_of(counts):
            self.add(usage)

    def put(self, key: Hashable, event: Event) -> None:
        """Add an event, or update in place the one added earlier under `key`."""
        if (place := self._slots.get(key)) is None:
            self.add(event)
            self._slots[key] = self.last
        else:
            earlier = self.entries[place].event
            self.amend(place, replace(event, actor=earlier.actor, time=earlier.time))

    @property
    def last(self) -> int:
        """The place of the latest entry."""
        return len(self.entries) - 1

    def amend(self, place: int, event: Event) -> None:
        entry = self.entries[place]
        entry.event = event
        self.entries[place] = entry

    def precede(self, place: int, event: Event) -> None:
        """Put an event before an entry, with its time and line. It shows once the timeline is `settled`."""
        entry = self.entries[place]
        self._before.setdefault(place, []).append(replace(entry, event=replace(event, time=entry.event.time)))

    def call(self, call_id: str, tool: str, arguments: Any, cwd: str = "") -> str:
        """Add a call, and return its id, which is invented if there was none."""
        if not tool:
            self.problem("a tool call has no name")
        call_id = call_id or self._invent()
        if self._batch_ended:
            self._batch.clear()
            self._batch_ended = False
        for name in {"", tool}:
            self._batch[name].append(call_id)
        self.pending.add(call_id)
        self.calls[call_id] = call = ToolCall(call_id, tool or "unknown", arguments, cwd or self.cwd)
        self.add(call)
        return call_id

    def result(self, call_id: str, content: Any, *, error: bool = False, binary: bool = False, tool: str = "") -> str:
        """Add a result, and return the id it was filed under."""
        call_id = self.answered_by(call_id, tool) or call_id or self._invent()
        self.pending.discard(call_id)
        self.add(ToolResult(call_id, content, error, binary))
        return call_id

    def answered_by(self, call_id: str, tool: str = "") -> str:
        """The call that a result with this id and tool name belongs to; empty if there is none."""
        if call_id in self.calls:
            return call_id
        waiting = self._batch[tool]
        while waiting and waiting[0] not in self.pending:
            waiting.popleft()
        # Two different recorded ids are never the same call.
        return waiting[0] if waiting and (not call_id or waiting[0].startswith(INVENTED)) else ""

    def retract(self, place: int) -> None:
        """Take back an entry that a later record shows to be a repeat or out of place."""
        self._retracted[place] = True

    def settled(self) -> Iterator[Entry]:
        for place, entry in enumerate(self.entries):
            yield from self._before.get(place, ())
            if place not in self._retracted:
                yield entry

    def problem(self, message: str) -> None:
        problem = Problem(self.source, self.line, message)
        if problem not in self.problems[-1:]:
            self.problems.append(problem)

    def _invent(self) -> str:
        self._invented += 1
        return f"{self._id_prefix}{self._invented}"


class ClientReader:
    """Reads one coding client's transcript, a record at a time."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.session_id = ""
        self.met_unknown = False
        """A record of an unknown type was skipped. With nothing else in the file, the format has changed."""

    def feed(self, record: dict[str, Any]) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Settle whatever had to wait for the end of the file."""


class Identity(Struct, frozen=True):
    """Whose transcript a file is."""

    id: str
    parent: str = ""
    """For a sub-agent, the id of the session that started it."""
