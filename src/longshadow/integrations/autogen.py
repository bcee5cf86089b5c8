"""Guards an AutoGen AgentChat agent, or every agent of a team."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from longshadow.core.effects.tool_specs import tool_specs
from longshadow.core.model.errors import LongshadowError, StoreError, extra_needed
from longshadow.core.model.events import (
    AssistantMessage,
    Context,
    Event,
    Reasoning,
    SystemMessage,
    ToolCall,
    ToolResult,
    ToolSpec,
)
from longshadow.core.model.verdicts import Verdict
from longshadow.guard import Guard, Session
from longshadow.integrations._gate import Gate, Sessions, question, read_answer, refuse_unguarded
from longshadow.transcripts.content import UNREAD_ATTACHMENT, arguments_of
from longshadow.transcripts.messages import events_from_messages
from longshadow.transcripts.prompts import untyped

try:
    from autogen_agentchat import messages as chat
    from autogen_agentchat.agents import AssistantAgent, SocietyOfMindAgent, UserProxyAgent
    from autogen_agentchat.base import ChatAgent, Response, Team
    from autogen_agentchat.teams import BaseGroupChat
    from autogen_agentchat.tools import AgentTool, TeamTool
    from autogen_core import CancellationToken, models, tools
except ImportError as error:
    raise ImportError(extra_needed("autogen", "This adapter")) from error

__all__ = ["protect"]

Runner = TypeVar("Runner", bound=ChatAgent | Team)
Approver = Callable[[dict[str, Any]], Awaitable[bool | Mapping[str, Any] | None]]
_HOW_TO_NAME = 'AutoGen has no id for one, so give yours: protect(agent, session="...").'
_MOST_QUESTIONS = 3  # two approvers, and once more if the request expired
_LOCAL = (tools.FunctionTool, AgentTool, TeamTool)
_LOG = logging.getLogger("longshadow")


def protect(
    agent: Runner,
    guard: Guard | None = None,
    *,
    session: str | Session | Callable[[], str | Session] | None = None,
    approver: Approver | None = None,
    people: Collection[str] = ("user",),
    unguarded: Collection[str] = (),
) -> Runner:
    """Guard an agent or a team in place, and return it. `ask` awaits `approver`, and without one refuses.

    `people` are the sources of a person's messages. Raises LongshadowError for an agent whose actions cannot be
    stopped, unless `unguarded` names it.
    """
    if session is None:
        raise LongshadowError(f"Longshadow needs to know which conversation this is. {_HOW_TO_NAME}")
    members = list(_members(agent))
    others = (member for member in members if not isinstance(member, AssistantAgent | UserProxyAgent))
    refuse_unguarded((member.name for member in others), unguarded)
    if isinstance(agent, AssistantAgent) and _is_protected(agent):
        raise LongshadowError(f"the agent {agent.name} is protected already")
    sessions = Sessions(guard, (lambda _: session()) if callable(session) else session, _HOW_TO_NAME)
    if named := sorted({member.name for member in members if isinstance(member, AssistantAgent)} & {*people}):
        raise LongshadowError(f"the agent {named[0]} has the name of a person, so its words would be theirs; rename it")
    people = {*people, *(member.name for member in members if isinstance(member, UserProxyAgent))}
    for member in members:
        if isinstance(member, AssistantAgent) and not _is_protected(member):
            _Watcher(member, sessions, approver, people)
    return agent


def _members(runner: Any) -> Iterator[Any]:
    """The agents of a team, and those that an agent uses as tools. AutoGen has no public way to list them."""
    if isinstance(runner, BaseGroupChat):
        inner = list(runner._participants)
    elif isinstance(runner, SocietyOfMindAgent):
        inner = [runner._team]
    else:
        yield runner
        held = (tool for bench in getattr(runner, "_workbench", ()) for tool in getattr(bench, "_tools", ()))
        inner = [tool._task_runner for tool in held if hasattr(tool, "_task_runner")]
    for member in inner:
        yield from _members(member)


def _is_protected(agent: AssistantAgent) -> bool:
    return isinstance(getattr(agent.on_messages_stream, "__self__", None), _Watcher)


class _Watcher:
    """Stands between one agent and its messages. AutoGen runs an agent for one conversation at a time."""

    gate: Gate

    def __init__(self, agent: AssistantAgent, sessions: Sessions, approver: Approver | None, people: set[str]) -> None:
        self._agent, self._sessions, self.approver, self._people = agent, sessions, approver, people
        self._respond = agent.on_messages_stream
        self.actor = ""
        agent.on_messages_stream = self.on_messages_stream  # type: ignore[method-assign]
        agent._workbench = [_GuardedWorkbench(bench, self) for bench in agent._workbench]
        agent._model_client = cast(models.ChatCompletionClient, _ScreenedClient(agent._model_client, self))

    async def on_messages_stream(
        self, messages: Sequence[chat.BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[Any, None]:
        await asyncio.to_thread(self._begin, await self._agent.model_context.get_messages(), messages)
        async for item in self._respond(messages, cancellation_token):
            message = item.chat_message if isinstance(item, Response) else item
            if message.source == self._agent.name and not isinstance(message, chat.ModelClientStreamingChunkEvent):
                await asyncio.to_thread(self._report, message)
            yield item

    def _begin(self, earlier: list[models.LLMMessage], messages: Sequence[chat.BaseChatMessage]) -> None:
        self.gate = gate = self._sessions.gate()
        gate.declare(SystemMessage(message.content) for message in self._agent._system_messages)
        # Only a context that the agent brought with it is history. From here on, each message is seen as it comes.
        if gate.is_first(f"agent {self._agent.name}") and earlier:
            gate.catch_up(event for message in earlier for event in self._events(message))
        for message in messages:
            gate.tell_once(message.id, self._events(message.to_model_message()))
            if isinstance(message, chat.HandoffMessage) and message.target == self._agent.name:
                handed = [event for passed in message.context for event in self._events(passed)]
                gate.catch_up(event for event in handed if isinstance(event, ToolCall | ToolResult))
                self.actor = "" if message.source in self._people else self._agent.name
                if self.actor:
                    gate.hand_over(self.actor)

    async def declare(self, specs: list[ToolSpec]) -> None:
        """Before each request. A memory may have put more in the model's context than it reported."""
        held = await self._agent.model_context.get_messages()
        added = [untyped(message.content) for message in held if isinstance(message, models.SystemMessage)]
        await asyncio.to_thread(self.gate.declare, added, specs)

    def _report(self, message: chat.BaseAgentEvent | chat.BaseChatMessage) -> None:
        if usage := message.models_usage:
            self.gate.usage(usage.prompt_tokens, usage.completion_tokens)
        if isinstance(message, chat.TextMessage):
            self.gate.tell(AssistantMessage(message.content))
        elif isinstance(message, chat.ThoughtEvent):
            self.gate.tell(Reasoning(message.content))
        elif isinstance(message, chat.MemoryQueryEvent):
            self.gate.tell(*(Context(str(memory.content)) for memory in message.content))

    def _events(self, message: models.LLMMessage) -> Iterable[Event]:
        """Teammates speak under the user role, and recalled memories under the system role."""
        if isinstance(message, models.FunctionExecutionResultMessage):
            return [ToolResult(result.call_id, result.content, bool(result.is_error)) for result in message.content]
        if isinstance(message, models.AssistantMessage):
            if isinstance(message.content, str):
                return [AssistantMessage(message.content)]
            return [ToolCall(call.id, call.name, arguments_of(call.arguments)) for call in message.content]
        pieces = [message.content] if isinstance(message.content, str) else message.content
        text = "\n".join(piece for piece in pieces if isinstance(piece, str))
        if isinstance(message, models.UserMessage) and message.source in self._people:
            attached = [] if all(isinstance(piece, str) for piece in pieces) else [UNREAD_ATTACHMENT]
            return [*attached, *events_from_messages([{"role": "user", "content": text}])]
        return [untyped(text)]


class _ScreenedClient:
    """One agent's way to a model, which others may share. The agent's context keeps what it has."""

    def __init__(self, inner: models.ChatCompletionClient, watcher: _Watcher) -> None:
        self._inner, self._watcher = inner, watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    async def create(self, messages: Sequence[models.LLMMessage], **options: Any) -> Any:
        messages, options = await asyncio.to_thread(self._screened, messages, options)
        return await self._inner.create(messages, **options)

    async def create_stream(self, messages: Sequence[models.LLMMessage], **options: Any) -> AsyncGenerator[Any, None]:
        messages, options = await asyncio.to_thread(self._screened, messages, options)
        async for piece in self._inner.create_stream(messages, **options):
            yield piece

    def _screened(self, messages: Sequence[Any], options: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Results were screened as they came."""
        spoken = {at: m for at, m in enumerate(messages) if isinstance(m, models.SystemMessage | models.UserMessage)}
        spoken, listed = self._watcher.gate.shown((spoken, options.get("tools")))
        shown = [spoken.get(at, message) for at, message in enumerate(messages)]
        return shown, options | ({"tools": listed} if listed else {})


class _GuardedWorkbench(tools.StaticStreamWorkbench):
    """An agent streams only from this class of workbench, so it is the base, and every method is replaced."""

    def __init__(self, inner: tools.Workbench, watcher: _Watcher) -> None:
        super().__init__([])
        self._inner, self._watcher = inner, watcher

    async def list_tools(self) -> list[tools.ToolSchema]:
        listed = await self._inner.list_tools()
        if hasattr(self._watcher, "gate"):
            # A function's description is the operator's own. Any other may come from a server.
            local = {tool.name for tool in getattr(self._inner, "_tools", ()) if isinstance(tool, _LOCAL)}
            specs = [replace(spec, own=spec.name in local) for spec in tool_specs(listed)]
            await self._watcher.declare(specs)
        return listed

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> tools.ToolResult:
        items = [item async for item in self.call_tool_stream(name, arguments, cancellation_token, call_id)]
        return next(item for item in reversed(items) if isinstance(item, tools.ToolResult))

    async def call_tool_stream(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> AsyncGenerator[Any, None]:
        gate = self._watcher.gate
        call = ToolCall(call_id or os.urandom(8).hex(), name, arguments or {}, actor=self._watcher.actor)
        # An exception from here would leave the agent waiting for ever on its stream of tool events.
        try:
            verdict = await self._decide(gate, call, cancellation_token)
            if not verdict.allowed:
                yield _failure(name, await asyncio.to_thread(gate.refuse, call, verdict))
                return
        except Exception as error:
            _LOG.exception("Longshadow could not get an answer for a call to %s", name)
            yield _failure(name, f"Longshadow did not run this call, because it failed ({type(error).__name__}).")
            return
        result = _failure(name, "The tool gave no result.")
        try:
            with gate.running(call):
                if isinstance(self._inner, tools.StaticStreamWorkbench):
                    async for item in self._inner.call_tool_stream(name, arguments, cancellation_token, call_id):
                        if isinstance(item, tools.ToolResult):
                            result = item
                        else:
                            yield item
                else:
                    result = await self._inner.call_tool(name, arguments, cancellation_token, call_id)
        except Exception as error:
            result = _failure(name, str(error))
        yield await asyncio.to_thread(_finish, gate, call, verdict, result)

    async def _decide(self, gate: Gate, call: ToolCall, cancellation: CancellationToken | None) -> Verdict:
        verdict, approver = await asyncio.to_thread(gate.check, call), self._watcher.approver
        for _ in range(_MOST_QUESTIONS):
            if not (verdict.request_id and approver):
                break
            await asyncio.to_thread(gate.hold, call, [verdict])
            asked = asyncio.ensure_future(approver(question(call, verdict)))
            if cancellation:
                cancellation.link_future(asked)
            answer = read_answer(await asked)
            verdict = await asyncio.to_thread(gate.check, call, answer)
            if answer is None:
                break
        return verdict

    async def start(self) -> None:
        await self._inner.start()

    async def stop(self) -> None:
        await self._inner.stop()

    async def reset(self) -> None:
        await self._inner.reset()

    async def save_state(self) -> Mapping[str, Any]:
        return await self._inner.save_state()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self._inner.load_state(state)

    def _to_config(self) -> Any:
        raise LongshadowError("a protected agent cannot be dumped, as its copy would be unguarded; dump it first")


def _failure(name: str, text: str) -> tools.ToolResult:
    return tools.ToolResult(name=name, result=[tools.TextResultContent(content=text)], is_error=True)


def _finish(gate: Gate, call: ToolCall, verdict: Verdict, result: tools.ToolResult) -> tools.ToolResult:
    binary = any(not isinstance(piece, tools.TextResultContent) for piece in result.result)
    try:
        result = gate.returned(call, result.to_text(replace_image=""), result, error=result.is_error, binary=binary)
    except StoreError as error:
        # The agent must not read what the guard has not.
        return _failure(call.tool, f"The call ran, but its result is withheld: Longshadow {error}.")
    if verdict.feedback:
        result.result.append(tools.TextResultContent(content=verdict.feedback))
    return result
