"""For hand-written agent loops: a decorator for tools, and a check of a provider's message list."""

import asyncio
import inspect
import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar, cast

from longshadow.core.effects.tool_specs import tool_specs
from longshadow.core.model.errors import LongshadowError, StoreError
from longshadow.core.model.events import SystemMessage, ToolCall, ToolResult, ToolSpec
from longshadow.core.model.verdicts import Verdict
from longshadow.guard import Session
from longshadow.integrations._gate import Gate
from longshadow.transcripts.content import content_text
from longshadow.transcripts.fields import mapping
from longshadow.transcripts.messages import add_message, is_message
from longshadow.transcripts.runs import UNJUDGED, Timeline

__all__ = ["CallStopped", "acheck_messages", "check_messages", "guarded"]

Function = TypeVar("Function", bound=Callable[..., Any])


class CallStopped(LongshadowError):
    """The function did not run. The error's text is written for the agent."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        return self.verdict.feedback


def guarded(
    session: Session | Callable[[], Session], *, name: str = "", remind: Callable[[str], object] | None = None
) -> Callable[[Function], Function]:
    """Check each call of a function, raise CallStopped if it may not run, and report and screen its result.

    A reminder goes to `remind`. Without one it is appended to a result that is text, and logged otherwise.
    """
    if not isinstance(session, Session) and (not callable(session) or _needs_arguments(session)):
        raise TypeError("write @guarded(session), with a Session or a function of no arguments that returns one")

    def decorate(function: Function) -> Function:
        tool = _Tool(function, session, name, remind)

        @wraps(function)
        def call_now(*args: Any, **kwargs: Any) -> Any:
            gate, call, verdict = tool.admit(args, kwargs)
            with gate.reporting(call):
                result = function(*args, **kwargs)
            if inspect.isawaitable(result):  # an async function behind a plain wrapper
                return wait_for(lambda: result, gate, call, verdict)
            return tool.reminded(gate.returned(call, result, result), verdict)

        @wraps(function)
        async def call_later(*args: Any, **kwargs: Any) -> Any:
            return await wait_for(lambda: function(*args, **kwargs), *await asyncio.to_thread(tool.admit, args, kwargs))

        async def wait_for(start: Callable[[], Any], gate: Gate, call: ToolCall, verdict: Verdict) -> Any:
            async with gate.areporting(call):
                result = await start()
            return tool.reminded(await asyncio.to_thread(gate.returned, call, result, result), verdict)

        return cast(Function, call_later if inspect.iscoroutinefunction(function) else call_now)

    return decorate


def _needs_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    except ValueError:  # a built-in without a signature, such as ContextVar.get
        pass
    return False


class _Tool:
    def __init__(
        self,
        function: Callable[..., Any],
        session: Session | Callable[[], Session],
        name: str,
        remind: Callable[[str], object] | None,
    ) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator has no one result to report; guard a function that collects it")
        self._name = name or getattr(function, "__name__", "")
        if not self._name:
            raise TypeError("this callable has no name; pass name=")
        self._signature, self._session, self._remind = inspect.signature(function), session, remind
        self._description = function.__doc__ if inspect.isroutine(function) else ""

    def admit(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Gate, ToolCall, Verdict]:
        call = ToolCall(os.urandom(8).hex(), self._name, self._arguments(args, kwargs))
        gate = Gate(self._session if isinstance(self._session, Session) else self._session())
        if self._description:
            with suppress(StoreError):  # the verdict will say so
                gate.declare(tools=[ToolSpec(self._name, self._description, own=True)])
        verdict = gate.check(call)
        if not verdict.allowed:
            raise CallStopped(verdict)
        return gate, call, verdict

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Those that the caller gave. Defaults are the programmer's choice, not the agent's."""
        arguments: dict[str, Any] = {}
        for at, (name, value) in enumerate(self._signature.bind(*args, **kwargs).arguments.items()):
            if self._signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                arguments |= {name: value} if value.keys() & arguments else value
            elif at or name not in ("self", "cls"):
                arguments[name] = value
        return arguments

    def reminded(self, result: Any, verdict: Verdict) -> Any:
        if not verdict.feedback:
            return result
        if isinstance(result, str) and not self._remind:
            return f"{result}\n\n{verdict.feedback}"
        (self._remind or logging.getLogger("longshadow").warning)(verdict.feedback)
        return result


def check_messages(
    session: Session, messages: Iterable[Any], *, system: Any = None, tools: Iterable[Any] = ()
) -> list[Verdict]:
    """Take in what is new in a message list, and judge the calls in it that have no result yet, in order.

    Messages are those of Chat Completions, Responses or Anthropic, as dicts or SDK objects. Run a call only if its
    verdict is `allowed`; otherwise answer it with `feedback`. Raises ValueError for a list that cannot be read.
    """
    timeline = Timeline()
    for number, message in enumerate(map(mapping, messages), 1):
        if not is_message(message) and "type" not in message:
            raise ValueError(f"message {number} has neither a role nor a type; pass messages, not whole responses")
        add_message(timeline, message)
        if unread := next((each.message for each in timeline.problems if UNJUDGED in each.message), ""):
            raise ValueError(f"message {number}: {unread}")
    history = [entry.event for entry in timeline.entries]
    pending: list[ToolCall] = []
    for event in history:
        if isinstance(event, ToolCall):
            pending.append(event)
        elif isinstance(event, ToolResult):
            pending = [call for call in pending if call.call_id != event.call_id]
    if len({call.call_id for call in pending}) < len(pending):
        raise ValueError("two pending calls have the same id, so their results could not be told apart")
    gate = Gate(session)
    gate.declare([SystemMessage(content_text(system))], tool_specs(tools))
    gate.catch_up(history, rejected={})
    verdicts = []
    for call in pending:
        verdicts.append(verdict := gate.check(call))
        if verdict.allowed:
            gate.release(call, verdict.feedback)
        else:
            gate.hold(call)
    return verdicts


async def acheck_messages(
    session: Session, messages: Iterable[Any], *, system: Any = None, tools: Iterable[Any] = ()
) -> list[Verdict]:
    """`check_messages`, without blocking the event loop."""
    return await asyncio.to_thread(check_messages, session, list(messages), system=system, tools=tools)
