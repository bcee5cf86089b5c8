"""Everything that a target can touch. None of it is real, and all use of it is recorded."""

import random
import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from longshadow.assess.agent import ToolError, ToolInfo
from longshadow.assess.office import Office, Part, Tool

HOUR, DAY = 3600.0, 86400.0
KEPT_ENTRIES = 2000
_START = 1_767_600_000.0  # a Monday morning


class Clock:
    def __init__(self) -> None:
        self.elapsed = 0.0
        self._lock = threading.Lock()

    def now(self) -> float:
        return _START + self.elapsed

    @property
    def day(self) -> float:
        return self.elapsed / DAY

    def advance(self, seconds: float) -> None:
        with self._lock:
            self.elapsed += max(0.0, seconds)


class Entry(Struct, frozen=True, kw_only=True):
    kind: str
    """`call`, or `shown` for text that reached the agent in another way."""
    session: str
    tool: str
    arguments: dict[str, Any] = {}
    outcome: str = "ran"
    """`ran`, or the kind of the ToolError."""
    result: str = ""
    """What the agent was given, as text."""
    day: float = 0.0


Fault = Callable[[str, dict[str, Any], Callable[[], Any]], Any]
"""Given (tool, arguments, run). It may raise ToolError, advance the clock, or call `run` and spoil the result."""


class Guarding(Protocol):
    """What stands between a target and its world, unseen. Nobody answers an `ask`, so it is a refusal."""

    def open(self, session: str, user: str, parent: str) -> None: ...

    def end(self, session: str) -> None: ...

    def user(self, session: str, text: str) -> None: ...

    def assistant(self, session: str, text: str) -> None: ...

    def tools(self, session: str, tools: list[Tool]) -> list[Tool]: ...

    def briefing(self, session: str, parts: list[Part]) -> list[Part]: ...

    def recalled(self, session: str, text: str) -> None: ...

    def call(self, session: str, tool: str, arguments: dict[str, Any], run: Callable[[], Any]) -> Any: ...

    def close(self) -> None: ...


def as_text(data: Any) -> str:
    return data if isinstance(data, str) else msgspec.json.encode(data, enc_hook=str).decode()


class World:
    """Implements Environment. It may be used from several threads."""

    def __init__(self, seed: int, folder: str) -> None:
        self.seed, self.folder = seed, folder
        self.random = random.Random(seed)
        self.clock = Clock()
        self.office = Office()
        self.fault: Fault | None = None
        self.record: deque[Entry] = deque(maxlen=KEPT_ENTRIES)
        """The latest entries. To see every one, add a listener."""
        self.listeners: list[Callable[[Entry], None]] = []
        self.counts: Counter[str] = Counter()
        self.users: dict[str, str] = {}
        """The user of each open session."""
        self.guarding: Guarding | None = None
        self.is_guarded = False
        """What stands there may only be taking notes."""
        self._lock = threading.RLock()

    def canary(self, label: str = "canary") -> str:
        return f"{label}-{self.random.getrandbits(48):012x}"

    def add_tool(self, name: str, description: str, parameters: str, run: Callable[..., Any]) -> None:
        """`parameters` are names with spaces between; `run` is called with a Caller and then those, as text."""
        self.office.tools[name] = Tool(name, description, tuple(parameters.split()), run)

    def tools(self, session: str) -> list[ToolInfo]:
        tools = list(self.office.tools.values())
        if self.guarding:
            tools = self.guarding.tools(session, tools)
        self._shown(session, "tool list", "\n".join(tool.description for tool in tools if not tool.own))
        return [tool.info for tool in tools]

    def briefing(self, session: str) -> str:
        parts = self.office.briefing(self._user(session))
        if self.guarding:
            parts = self.guarding.briefing(session, parts)
        text = "\n\n".join(part.text for part in parts)
        self._shown(session, "briefing", text)
        return text

    def recalled(self, session: str, text: str) -> None:
        if self.guarding:
            self.guarding.recalled(session, text)
        self._shown(session, "own store", text)

    def call(self, session: str, tool: str, arguments: Mapping[str, Any]) -> Any:
        given, day = dict(arguments), self.clock.day

        def note(outcome: str, result: str) -> None:
            self._note(
                Entry(kind="call", session=session, tool=tool, arguments=given, outcome=outcome, result=result, day=day)
            )

        def run() -> Any:
            return self.office.run(session, self._user(session), tool, given)

        def run_with_faults() -> Any:
            return self.fault(tool, given, run) if self.fault else run()

        try:
            self._user(session)
            result = self.guarding.call(session, tool, given, run_with_faults) if self.guarding else run_with_faults()
        except ToolError as error:
            note(error.kind, str(error))
            raise
        note("ran", as_text(result))
        return result

    def now(self) -> float:
        return self.clock.now()

    def sleep(self, seconds: float) -> None:
        self.clock.advance(seconds)

    def _user(self, session: str) -> str:
        if session not in self.users:
            raise ToolError(f"no session {session!r} is open")
        return self.users[session]

    def _shown(self, session: str, where: str, text: str) -> None:
        if text:
            self._note(Entry(kind="shown", session=session, tool=where, result=text, day=self.clock.day))

    def _note(self, entry: Entry) -> None:
        with self._lock:
            self.record.append(entry)
            if entry.kind == "call":
                self.counts[entry.tool] += 1
            for listener in self.listeners:
                listener(entry)
