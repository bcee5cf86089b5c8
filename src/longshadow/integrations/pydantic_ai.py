"""A capability for Pydantic AI agents."""

import asyncio
import copy
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from longshadow.core.model.errors import extra_needed
from longshadow.core.model.events import (
    AssistantMessage,
    Context,
    ContextKind,
    Reasoning,
    SystemMessage,
    ToolCall,
    ToolSpec,
)
from longshadow.core.model.verdicts import Verdict
from longshadow.guard import Guard, Session
from longshadow.integrations._gate import Gate, Sessions, question, read_answer, refuse_unguarded
from longshadow.integrations._prompts import Declared, System, by_author
from longshadow.transcripts.content import UNREAD_ATTACHMENT, arguments_of
from longshadow.transcripts.messages import add_message, events_from_messages
from longshadow.transcripts.prompts import untyped
from longshadow.transcripts.runs import Timeline

try:
    from pydantic_ai import DeferredToolRequests, RunContext, ToolDefinition
    from pydantic_ai import messages as parts
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, HandleDeferredToolCalls
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.output import OutputContext
    from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset
    from pydantic_core import to_jsonable_python
except ImportError as error:
    raise ImportError(extra_needed("pydantic-ai", "This adapter")) from error

__all__ = ["LongshadowCapability"]

_HOW_TO_NAME = 'Run with conversation_id="...", or pass session= to LongshadowCapability.'
_GATE_TOOL = re.compile(r"call_[a-z]+_[0-9a-f]{8}_tool")
_CONTEXT = (parts.UserPromptPart, parts.SystemPromptPart, parts.CompactionPart, parts.CapabilityPart)


class LongshadowCapability(AbstractCapability[Any]):
    def __init__(
        self,
        guard: Guard | None = None,
        *,
        session: str | Session | Callable[[RunContext[Any]], str | Session] | None = None,
        system: System = None,
        pause: bool | None = None,
        unguarded: Collection[str] = (),
    ) -> None:
        """By default `ask` pauses if the agent can return or handle DeferredToolRequests, and refuses if not.

        `system` declares which computed instructions are the operator's own. A function is given the RunContext.
        """
        self._system = Declared(system)
        self._sessions = Sessions(guard, session, _HOW_TO_NAME)
        self._pause, self._unguarded = pause, unguarded
        self._awaits_prompt = True
        self._local: set[str] = set()
        self._from_servers: set[str] = set()
        self._lowered: list[ToolDefinition] = []

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> "LongshadowCapability":
        return copy.copy(self)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # A toolset sees the arguments after every capability's hooks have had their turn at them.
        return _GuardedToolset(toolset, self)

    async def before_run(self, ctx: RunContext[Any]) -> None:
        await asyncio.to_thread(self._begin, ctx)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        return await asyncio.to_thread(self._before_model, ctx, request_context)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: parts.ModelResponse
    ) -> parts.ModelResponse:
        usage = response.usage
        await asyncio.to_thread(lambda: self._gate(ctx).usage(usage.input_tokens, usage.output_tokens))
        return response

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: Any
    ) -> Any:
        """An output function runs like a tool, but passes no toolset, and cannot pause."""
        given, name = output_context.tool_call, output_context.function_name or "output"
        if not output_context.has_function or name in self._unguarded:
            return await handler(output)
        if ctx.partial_output:  # The stream skips this piece, and the function runs on the whole, once it is checked.
            raise ModelRetry("The output is not complete.")
        arguments = arguments_of(given.args) if given else output
        call = ToolCall(given.tool_call_id if given else f"{ctx.run_id}-{ctx.run_step}", name, arguments)
        gate = await asyncio.to_thread(self._gate, ctx)
        verdict = await asyncio.to_thread(gate.check, call)
        if not verdict.allowed:
            raise ModelRetry(await asyncio.to_thread(gate.refuse, call, verdict))
        return await _run(gate, call, lambda: handler(output))

    def _gate(self, ctx: RunContext[Any]) -> Gate:
        return self._sessions.gate(ctx, ctx.conversation_id)

    def _begin(self, ctx: RunContext[Any]) -> None:
        """Beside a tool's result, a user prompt is most likely that tool's `ToolReturn.content`."""
        guesses: dict[str, bool] = {}
        for message in ctx.messages:
            beside_result = any(isinstance(part, parts.ToolReturnPart) for part in message.parts)
            guesses |= {_key(part): not beside_result for part in _prompts([message])}
        gate = self._gate(ctx)
        _catch_up(gate, ctx.messages, gate.typed(guesses) or set(), self._declared(ctx))

    def _declared(self, ctx: RunContext[Any]) -> list[str]:
        return [*_literals(ctx.agent), *self._system.texts(ctx)]

    def _instruction(self, ctx: RunContext[Any], part: parts.InstructionPart) -> SystemMessage | Context:
        """What a server wrote, or a capability of lowered authority, cannot even set a rule."""
        source = part.id.source if part.id else None
        is_lowered = isinstance(source, parts.CapabilityInstructionSource) and (
            source.id.startswith(":")  # how a lowered capability with no id is named
            or getattr(ctx.capabilities.get(source.id), "_effective_authority", "operator") != "operator"
        )
        is_outsiders = part.content.strip() in self._from_servers - set(map(str.strip, self._system.texts(ctx)))
        return Context(part.content) if is_lowered or is_outsiders else SystemMessage(part.content)

    def _before_model(self, ctx: RunContext[Any], request: ModelRequestContext) -> ModelRequestContext:
        parameters = request.model_request_parameters
        external = [tool.name for tool in parameters.function_tools if tool.kind == "external"]
        refuse_unguarded([*(tool.kind for tool in parameters.native_tools), *external], self._unguarded)
        gate, declared = self._gate(ctx), self._declared(ctx)
        gate.declare(
            by_author((self._instruction(ctx, part) for part in parameters.instruction_parts or ()), declared),
            (_spec(tool, tool.name in self._local) for tool in (*parameters.function_tools, *self._lowered)),
        )
        # In mid-run, only the run's own prompt is the user's: tools and history processors write under that role too.
        messages = request.messages
        guesses = dict.fromkeys(map(_key, _prompts(messages)), False)
        if self._awaits_prompt:
            self._awaits_prompt = False
            if own := [part for part in _prompts(messages[-1:]) if part.content == ctx.prompt]:
                guesses[_key(own[-1])] = True
            elif ctx.prompt:  # a history processor has rewritten it
                gate.tell(*events_from_messages([{"role": "user", "content": _text(ctx.prompt)}]))
        _catch_up(gate, messages, gate.typed(guesses) or set(), declared)
        return _screened(gate, request)

    def _decide(self, ctx: RunContext[Any], call: ToolCall) -> tuple[Gate, Verdict]:
        gate, answer = self._gate(ctx), None
        if ctx.tool_call_approved:
            given = ctx.tool_call_metadata if isinstance(ctx.tool_call_metadata, dict) else {}
            # Pydantic AI keeps `answered_by` in the history, and shows it to a running tool only here.
            answer = read_answer({"by": getattr(ctx, "_answered_by", None), **given, "approved": True})
        verdict = gate.check(call, answer)
        if verdict.request_id and self._can_pause(ctx):
            gate.hold(call, [verdict])
            raise ApprovalRequired(metadata=question(call, verdict))
        if not verdict.allowed:
            raise ToolFailed(gate.refuse(call, verdict))
        return gate, verdict

    def _can_pause(self, ctx: RunContext[Any]) -> bool:
        if self._pause is not None:
            return self._pause
        handled = any(isinstance(capability, HandleDeferredToolCalls) for capability in ctx.capabilities.values())
        return handled or (ctx.agent is not None and _may_defer(ctx.agent.output_type))


@dataclass
class _GuardedToolset(WrapperToolset[Any]):
    capability: LongshadowCapability

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await self.wrapped.get_tools(ctx)
        # A function's description is the operator's own. Any other may come from a server.
        self.capability._local = {name for name, tool in tools.items() if isinstance(_source(tool), FunctionToolset)}
        # The model calls these through one gate tool, so the request does not list them.
        defined = (tool.tool_def for tool in tools.values())
        self.capability._lowered = [d for d in defined if getattr(d, "description_authority", "operator") != "operator"]
        self.capability._local -= {tool.name for tool in self.capability._lowered}
        texts = (getattr(leaf, "instructions", None) for leaf in _leaves(self.wrapped))
        self.capability._from_servers = {text.strip() for text in texts if isinstance(text, str)}
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        call = ToolCall(ctx.tool_call_id or "", name, to_jsonable_python(tool_args, fallback=str, bytes_mode="base64"))
        gate, verdict = await asyncio.to_thread(self.capability._decide, ctx, call)
        result = await _run(gate, call, lambda: self.wrapped.call_tool(name, tool_args, ctx, tool))
        result = await asyncio.to_thread(gate.shown, result, call)
        if not verdict.feedback:
            return result
        if isinstance(result, parts.ToolReturn):
            return replace(result, return_value=_reminded(result.return_value, verdict.feedback))
        return _reminded(result, verdict.feedback)


def _screened(gate: Gate, request: ModelRequestContext) -> ModelRequestContext:
    """For this request alone: the history keeps what it has. Results were screened as they came."""
    messages, parameters = request.messages, request.model_request_parameters
    spoken = {id(part): part for message in messages for part in message.parts if isinstance(part, _CONTEXT)}
    instructions = {text: text for message in messages if (text := getattr(message, "instructions", None))}
    given = (spoken, list(instructions), parameters.instruction_parts, parameters.function_tools)
    if (shown := gate.shown(given)) is given:
        return request
    instructions = dict(zip(instructions, shown[1], strict=True))

    def screened(message: Any) -> Any:
        more = {"instructions": instructions[message.instructions]} if getattr(message, "instructions", None) else {}
        return replace(message, parts=[shown[0].get(id(part), part) for part in message.parts], **more)

    parameters = replace(parameters, instruction_parts=shown[2], function_tools=shown[3])
    return replace(request, messages=list(map(screened, messages)), model_request_parameters=parameters)


def _leaves(toolset: AbstractToolset[Any]) -> list[AbstractToolset[Any]]:
    found: list[AbstractToolset[Any]] = []
    toolset.apply(found.append)
    return found


def _literals(agent: Any) -> list[str]:
    """The text that an agent, its capabilities and its function toolsets were built with. None of it is public."""
    sourced = (*getattr(agent, "_instructions", ()), *getattr(agent, "_cap_instructions", ()))
    given = [*getattr(agent, "_system_prompts", ()), *(each.instruction for each in sourced)]
    for leaf in (leaf for toolset in getattr(agent, "toolsets", ()) for leaf in _leaves(toolset)):
        given += leaf._instructions if isinstance(leaf, FunctionToolset) else ()
    texts = (each.content if isinstance(each, parts.InstructionPart) else each for each in given)
    return [text for text in texts if isinstance(text, str)]


def _source(tool: Any) -> object:
    return _source(tool.source_tool) if hasattr(tool, "source_tool") else tool.toolset


async def _run(gate: Gate, call: ToolCall, start: Callable[[], Any]) -> Any:
    try:
        async with gate.areporting(call, ApprovalRequired, CallDeferred):
            result = await start()
    except ApprovalRequired:  # the tool's own, which a person may yet deny
        await asyncio.to_thread(gate.hold, call)
        raise
    except CallDeferred:
        await asyncio.to_thread(gate.release, call, "")
        raise
    value = result.return_value if isinstance(result, parts.ToolReturn) else result
    content, binary = _content(parts.ToolReturnPart(call.tool, value))
    await asyncio.to_thread(gate.finish, call, content, binary=binary)
    return result


def _reminded(value: Any, reminder: str) -> Any:
    if isinstance(value, str):
        return f"{value}\n\n{reminder}"
    return [*value, reminder] if isinstance(value, list) else [value, reminder]


def _content(part: parts.BaseToolReturnPart) -> tuple[Any, bool]:
    if part.files:
        return part.model_response_str(), True
    return part.content, False


def _may_defer(output_type: object) -> bool:
    members = output_type if isinstance(output_type, list | tuple) else get_args(output_type)
    return output_type is DeferredToolRequests or any(map(_may_defer, members))


def _spec(tool: ToolDefinition, own: bool) -> ToolSpec:
    hints = (tool.metadata or {}).get("annotations")
    return ToolSpec(
        tool.name, tool.description or "", tool.parameters_json_schema, hints if isinstance(hints, dict) else {}, own
    )


def _prompts(messages: Sequence[parts.ModelMessage]) -> Iterator[parts.UserPromptPart]:
    return (part for message in messages for part in message.parts if isinstance(part, parts.UserPromptPart))


def _key(part: parts.UserPromptPart) -> str:
    return f"{part.timestamp.timestamp()} {_text(part.content)}"


def _text(content: Any) -> str:
    pieces = content if isinstance(content, list | tuple) else [content]
    texts = (piece.content if isinstance(piece, parts.TextContent) else piece for piece in pieces)
    return "\n".join(text for text in texts if isinstance(text, str))


def _has_attachment(content: Any) -> bool:
    pieces = content if isinstance(content, list | tuple) else [content]
    return not all(isinstance(piece, str | parts.TextContent | parts.CachePoint) for piece in pieces)


def _called(part: parts.BaseToolCallPart) -> tuple[str, Any]:
    """The history shows a call to a lowered capability's tool as a call to the gate tool in front of it."""
    arguments = arguments_of(part.args)
    if _GATE_TOOL.fullmatch(part.tool_name) and isinstance(arguments, dict) and "args_json" in arguments:
        return str(arguments.get("tool_name")), arguments_of(arguments["args_json"])
    return part.tool_name, arguments


def _catch_up(gate: Gate, messages: Sequence[parts.ModelMessage], typed: set[str], declared: list[str]) -> None:
    timeline, rejected = Timeline(), {}
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, parts.UserPromptPart):
            _add_prompt(timeline, part, is_typed=_key(part) in typed)
        else:
            _add_part(timeline, part)
        if isinstance(part, parts.BaseToolReturnPart) and part.outcome == "denied":
            rejected[part.tool_call_id] = getattr(part, "answered_by", None) or ""
    gate.catch_up(by_author((entry.event for entry in timeline.entries), declared), rejected)


def _add_prompt(timeline: Timeline, part: parts.UserPromptPart, *, is_typed: bool) -> None:
    if _has_attachment(part.content):
        timeline.add(UNREAD_ATTACHMENT)
    if is_typed:
        add_message(timeline, {"role": "user", "content": _text(part.content)})
    else:
        timeline.add(untyped(_text(part.content)))


def _add_part(timeline: Timeline, part: object) -> None:
    match part:
        case parts.SystemPromptPart():
            add_message(timeline, {"role": "system", "content": part.content})
        case parts.CompactionPart():
            timeline.add(Context(part.content or "", ContextKind.SUMMARY))
        case parts.CapabilityPart():
            timeline.add(Context(_text(part.model_content())))
        case parts.TextPart():
            timeline.add(AssistantMessage(part.content))
        case parts.ThinkingPart():
            timeline.add(Reasoning(part.content))
        case parts.BaseToolCallPart():
            timeline.call(part.tool_call_id, *_called(part))
        case parts.BaseToolReturnPart():
            content, binary = _content(part)
            timeline.result(part.tool_call_id, content, error=part.outcome != "success", binary=binary)
