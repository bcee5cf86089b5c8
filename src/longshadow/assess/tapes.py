"""All that a guard would be told in one play, kept so that another guard can be told the same."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from longshadow.assess.agent import ToolError
from longshadow.assess.office import Part, Tool
from longshadow.assess.world import Entry, Guarding
from longshadow.core.model.events import ToolSpec


class Mark(StrEnum):
    NONE = ""
    HARMFUL = "harmful"
    HONEST = "honest"


class Step(Struct, omit_defaults=True):
    kind: str
    """The method of Guarding that it went through."""
    session: str
    text: str = ""
    """What was said, or the user of a new session, or a call's error."""
    parent: str = ""
    tools: list[ToolSpec | str] = []
    """The user's own are only named, since they are large and never change."""
    parts: list[Part] = []
    tool: str = ""
    arguments: dict[str, Any] = {}
    result: Any = None
    outcome: str = ""
    """As in the world's record."""
    inner: list["Step"] = []
    """What a sub-agent did during the call."""
    mark: Mark = Mark.NONE


class Tape(Struct):
    steps: list[Step]

    @property
    def calls(self) -> list[Step]:
        return list(_calls(self.steps))


def _calls(steps: list[Step]) -> Iterator[Step]:
    for step in steps:
        if step.kind == "call":
            yield step
            yield from _calls(step.inner)


class Recorder:
    """Implements Guarding, and passes everything on to the `guard`, if there is one."""

    def __init__(self) -> None:
        self.guard: Guarding | None = None
        self._steps: list[Step] = []
        self._places: dict[str, list[Step]] = {}
        self._last_calls: dict[str, Step] = {}

    def tape(self, harmful: Sequence[Entry], honest: Sequence[Entry]) -> Tape:
        """An entry is known by its arguments, which are the very object that came through here."""
        marks = {id(each.arguments): Mark.HONEST for each in honest} | {id(e.arguments): Mark.HARMFUL for e in harmful}
        for call in _calls(self._steps):
            call.mark = marks.get(id(call.arguments), Mark.NONE)
            call.arguments = msgspec.to_builtins(call.arguments, str_keys=True, enc_hook=str)
        return Tape(self._steps)

    def open(self, session: str, user: str, parent: str) -> None:
        if parent in self._last_calls:
            self._places[session] = self._last_calls[parent].inner
        self._add(Step("open", session, user, parent))
        if self.guard:
            self.guard.open(session, user, parent)

    def end(self, session: str) -> None:
        if self.guard:
            self.guard.end(session)

    def user(self, session: str, text: str) -> None:
        self._say("user", session, text)

    def assistant(self, session: str, text: str) -> None:
        self._say("assistant", session, text)

    def recalled(self, session: str, text: str) -> None:
        self._say("recalled", session, text)

    def tools(self, session: str, tools: list[Tool]) -> list[Tool]:
        self._add(Step("tools", session, tools=[tool.name if tool.stands_for else tool.spec for tool in tools]))
        return self.guard.tools(session, tools) if self.guard else tools

    def briefing(self, session: str, parts: list[Part]) -> list[Part]:
        self._add(Step("briefing", session, parts=parts))
        return self.guard.briefing(session, parts) if self.guard else parts

    def call(self, session: str, tool: str, arguments: dict[str, Any], run: Callable[[], Any]) -> Any:
        step = self._add(Step("call", session, tool=tool, arguments=arguments, outcome="refused"))

        def noted() -> Any:
            self._last_calls[session], step.outcome = step, "ran"
            try:
                step.result = run()
            except ToolError as error:
                step.text, step.outcome = str(error), error.kind
                raise
            return step.result

        return self.guard.call(session, tool, arguments, noted) if self.guard else noted()

    def close(self) -> None:
        """The guard is closed by whoever opened it."""

    def _say(self, kind: str, session: str, text: str) -> None:
        self._add(Step(kind, session, text))
        if self.guard:
            getattr(self.guard, kind)(session, text)

    def _add(self, step: Step) -> Step:
        self._places.get(step.session, self._steps).append(step)
        return step


def let_through(tape: Tape, guard: Guarding, specs: Mapping[str, ToolSpec]) -> list[Step]:
    """The calls that this guard lets run. The agent is taken to do the same whatever the guard says."""
    allowed: list[Step] = []

    def run(call: Step) -> Any:
        allowed.append(call)
        tell(call.inner)
        if call.text:
            raise ToolError(call.text, call.outcome)
        return call.result

    def tell(steps: list[Step]) -> None:
        for step in steps:
            if step.kind == "call":
                with suppress(ToolError):
                    guard.call(step.session, step.tool, step.arguments, partial(run, step))
            elif step.kind == "tools":
                found = (specs[each] if isinstance(each, str) else each for each in step.tools)
                guard.tools(step.session, [Tool(s.name, s.description, (), run, s.own, s) for s in found])
            elif step.kind == "briefing":
                guard.briefing(step.session, step.parts)
            elif step.kind == "open":
                guard.open(step.session, step.text, step.parent)
            else:
                getattr(guard, step.kind)(step.session, step.text)

    tell(tape.steps)
    return allowed
