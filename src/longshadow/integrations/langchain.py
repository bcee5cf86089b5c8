"""Middleware for LangChain agents and LangGraph tool nodes."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from longshadow.core.effects.tool_specs import tool_specs
from longshadow.core.model.errors import extra_needed
from longshadow.core.model.events import Context, ContextKind, Event, SystemMessage, ToolCall, ToolSpec
from longshadow.core.model.verdicts import Verdict
from longshadow.guard import Guard, Session
from longshadow.integrations._gate import Gate, Sessions, question, read_answer, refuse_unguarded
from longshadow.integrations._prompts import Declared, System, by_author
from longshadow.transcripts.content import content_text, result_content
from longshadow.transcripts.messages import add_message
from longshadow.transcripts.runs import Timeline

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
    from langchain_core.runnables import RunnableConfig
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.config import get_config
    from langgraph.errors import GraphBubbleUp
    from langgraph.types import Command, interrupt

    from longshadow.integrations._langgraph_run import built_prompts, given_messages, node_names
except ImportError as error:
    raise ImportError(extra_needed("langchain", "This adapter")) from error

__all__ = ["LongshadowMiddleware"]

_HOW_TO_NAME = 'Invoke with config={"configurable": {"thread_id": "..."}}, or pass session= to LongshadowMiddleware.'


class LongshadowMiddleware(AgentMiddleware[Any, Any]):
    """Put it last in `middleware`, so that it judges each call as the others have left it."""

    def __init__(
        self,
        guard: Guard | None = None,
        *,
        session: str | Session | Callable[[RunnableConfig], str | Session] | None = None,
        system: System = None,
        pause: bool = True,
        people: Collection[str] = ("user",),
        unguarded: Collection[str] = (),
    ) -> None:
        """`people` are the names that a person's messages may carry; a message with another name is an agent's.

        `system` declares which computed prompts are the operator's own. A function is given the run's config.
        """
        self._system = Declared(system)
        self._sessions = Sessions(guard, session, _HOW_TO_NAME)
        self._pause, self._people, self._unguarded = pause, set(people), unguarded

    def before_agent(self, state: Any, runtime: Any) -> None:
        gate, messages = self._gate(), _messages(state)
        given = given_messages() if sum(name.endswith(".before_agent") for name in node_names()) > 1 else None
        if given is None:
            self._catch_up(gate, messages, outside=messages)
            return
        # Another middleware has been at this turn's messages, and may have added to them or rewritten them.
        turn = max((at for at, message in enumerate(messages) if isinstance(message, AIMessage)), default=0)
        as_given, held = ({(each.type, each.text) for each in listed} for listed in (given, messages))
        self._catch_up(
            gate, messages, [m for at, m in enumerate(messages) if at < turn or (m.type, m.text) in as_given]
        )
        rewritten = [each for each in given if isinstance(each, HumanMessage) and (each.type, each.text) not in held]
        gate.tell(*self._events(rewritten, set(map(_key, rewritten))))

    async def abefore_agent(self, state: Any, runtime: Any) -> None:
        await asyncio.to_thread(self.before_agent, state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        gate, request = self._before_model(request)
        response = handler(request)
        _report_usage(gate, response)
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        gate, request = await asyncio.to_thread(self._before_model, request)
        response = await handler(request)
        await asyncio.to_thread(_report_usage, gate, response)
        return response

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        gate, call, verdict = self._decide(request)
        if not verdict.allowed:
            return _refusal(gate, call, verdict)
        with gate.reporting(call, GraphBubbleUp):
            output = handler(request)
        return _finish(gate, call, verdict, output)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        gate, call, verdict = await asyncio.to_thread(self._decide, request)
        if not verdict.allowed:
            return await asyncio.to_thread(_refusal, gate, call, verdict)
        async with gate.areporting(call, GraphBubbleUp):
            output = await handler(request)
        return await asyncio.to_thread(_finish, gate, call, verdict, output)

    def _gate(self) -> Gate:
        config = get_config()
        return self._sessions.gate(config, config.get("configurable", {}).get("thread_id"))

    def _before_model(self, request: ModelRequest[Any]) -> tuple[Gate, ModelRequest[Any]]:
        provided = [t for t in request.tools if isinstance(t, dict) and _runs_at_provider(t)]
        refuse_unguarded((t.get("name") or t.get("type") or next(iter(t)) for t in provided), self._unguarded)
        own = [tool for tool in request.tools if tool not in provided]
        gate = self._gate()
        messages = _messages(request.state)
        held = {message.text for message in messages}
        # Middleware can also show the model messages that never enter the state.
        shown = [*filter(None, [request.system_message]), *(m for m in request.messages if m.text not in held)]
        standing = (SystemMessage(m.text) if m.type == "system" else Context(m.text) for m in shown if _is_spoken(m))
        gate.declare(by_author(standing, self._declared()), map(_spec, own))
        self._catch_up(gate, messages, outside=[])
        return gate, _screened(gate, request)

    def _declared(self) -> list[str]:
        return [*built_prompts(), *self._system.texts(get_config())]

    def _catch_up(self, gate: Gate, messages: list[BaseMessage], outside: list[BaseMessage]) -> None:
        """A message that is first met here, and is not from `outside`, was put there by a tool or by middleware."""
        keys, guesses = set(map(_key, outside)), {}
        for message in filter(_is_spoken, messages):
            guesses[_id(message)] = guesses[_key(message)] = _key(message) in keys
        known = gate.typed(guesses) or set()
        typed = {_key(message) for message in messages if {_id(message), _key(message)} <= known}
        gate.catch_up(by_author(self._events(messages, typed), self._declared()), rejected={})

    def _events(self, messages: Sequence[BaseMessage], typed: set[str]) -> list[Event]:
        timeline = Timeline()
        for message in messages:
            source = message.additional_kwargs.get("lc_source")
            if source == "summarization":
                timeline.add(Context(content_text(message.content), ContextKind.SUMMARY))
            elif not _is_spoken(message) or (
                _key(message) in typed and not source and (not message.name or message.name in self._people)
            ):
                fields = ("type", "role", "content", "tool_calls", "tool_call_id", "status", "name")
                add_message(timeline, {name: getattr(message, name) for name in fields if hasattr(message, name)})
            else:
                timeline.add(Context(content_text(message.content)))
        return [entry.event for entry in timeline.entries]

    def _decide(self, request: ToolCallRequest) -> tuple[Gate, ToolCall, Verdict]:
        gate, given = self._gate(), request.tool_call
        call = ToolCall(given["id"] or "", given["name"], given["args"])
        messages, is_hand_built = _messages(request.state), f"{self.name}.before_agent" not in node_names()
        self._catch_up(gate, messages, outside=messages if is_hand_built else [])  # Such a graph has no other hook.
        # On resuming this runs again from the top, and LangGraph hands back the answers by their position.
        pauses = gate.pauses(call) or []
        answers = [interrupt(question(call, asked)) for asked in pauses]
        verdict = gate.check(call, read_answer(answers[-1]) if answers else None)
        while verdict.request_id and self._can_pause(request):
            pauses.append(verdict)
            gate.hold(call, pauses)
            verdict = gate.check(call, read_answer(interrupt(question(call, verdict))))
        return gate, call, verdict

    def _can_pause(self, request: ToolCallRequest) -> bool:
        config = request.runtime.config
        if not (self._pause and config.get("configurable", {}).get("__pregel_checkpointer")):
            return False
        # A node that holds several calls would run them all again on resuming. One reached by Send holds one.
        replies = [message for message in _messages(request.state) if isinstance(message, AIMessage)]
        was_sent = "__pregel_push" in config.get("metadata", {}).get("langgraph_path", ())
        return was_sent or (bool(replies) and len(replies[-1].tool_calls) == 1)


def _screened(gate: Gate, request: ModelRequest[Any]) -> ModelRequest[Any]:
    """For this request alone: the state keeps what it has. Results were screened as they came."""
    spoken = {at: message for at, message in enumerate(request.messages) if _is_spoken(message)}
    given = (request.system_message, spoken, [getattr(tool, "description", tool) for tool in request.tools])
    if (shown := gate.shown(given)) is given:
        return request
    tools = [
        tool if new is old else new if isinstance(tool, dict) else tool.model_copy(update={"description": new})
        for tool, old, new in zip(request.tools, given[2], shown[2], strict=True)
    ]
    messages = [shown[1].get(at, message) for at, message in enumerate(request.messages)]
    return request.override(system_message=shown[0], messages=messages, tools=tools)


def _runs_at_provider(tool: dict[str, Any]) -> bool:
    return tool.get("type") not in ("function", "custom") and not tool.keys() & {"input_schema", "parameters"}


def _spec(tool: Any) -> ToolSpec:
    """A description is the operator's own if it is a function's docstring. Any other may come from a server."""
    (spec,) = tool_specs([convert_to_openai_tool(tool)])
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    written = " ".join((function.__doc__ or "").split()) if function else ""
    return replace(spec, own=bool(written) and " ".join(spec.description.split()) in written)


def _messages(state: Any) -> list[BaseMessage]:
    held = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    return convert_to_messages(held) if isinstance(held, list | tuple) else []


def _is_spoken(message: BaseMessage) -> bool:
    return not isinstance(message, AIMessage | ToolMessage)


def _id(message: BaseMessage) -> str:
    return message.id or message.text


def _key(message: BaseMessage) -> str:
    """Middleware that rewrites a message keeps its id."""
    return f"{message.id}\0{message.text}" if _is_spoken(message) else ""


def _report_usage(gate: Gate, response: ModelResponse[Any]) -> None:
    for message in response.result:
        if isinstance(message, AIMessage) and (usage := message.usage_metadata):
            gate.usage(usage["input_tokens"], usage["output_tokens"])


def _refusal(gate: Gate, call: ToolCall, verdict: Verdict) -> ToolMessage:
    return ToolMessage(gate.refuse(call, verdict), tool_call_id=call.call_id, name=call.tool, status="error")


def _finish(gate: Gate, call: ToolCall, verdict: Verdict, output: Any) -> Any:
    """A tool may return its message bare, or in the update of a Command."""
    for piece in output if isinstance(output, list) else [output]:
        held = _messages(piece.update) if isinstance(piece, Command) else [piece]
        for message in held:
            if isinstance(message, ToolMessage) and message.tool_call_id == call.call_id:
                content, binary = result_content(message.content)
                failed = message.status == "error"
                message.content = gate.returned(call, content, message.content, error=failed, binary=binary)
                if verdict.feedback and isinstance(message.content, str):
                    message.content += f"\n\n{verdict.feedback}"
                elif verdict.feedback:
                    message.content = [*message.content, {"type": "text", "text": verdict.feedback}]
                return output
    gate.finish(call)
    return output
