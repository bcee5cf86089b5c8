"""Guards an agent of the OpenAI Agents SDK, with the agents that it hands off to or uses as tools."""

import asyncio
import copy
import json
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

from longshadow.core.model.approvals import Request
from longshadow.core.model.errors import LongshadowError, extra_needed
from longshadow.core.model.events import (
    ToolCall,
    ToolSpec,
)
from longshadow.guard import Guard, Session
from longshadow.integrations._gate import Answer, Gate, Sessions, refuse_unguarded
from longshadow.integrations._prompts import Declared, System
from longshadow.transcripts.content import arguments_of
from longshadow.transcripts.fields import mapping
from longshadow.transcripts.messages import events_from_messages

try:
    import agents
    from agents import Agent, FunctionTool, RunContextWrapper, RunState, ToolApprovalItem, ToolGuardrailFunctionOutput
    from agents.tool_context import ToolContext
    from agents.util._approvals import evaluate_function_tool_approval, parse_function_tool_arguments

    from longshadow.integrations._openai_input import is_context, prompts_in, take_input
    from longshadow.integrations._openai_native_tools import Setting, can_guard, guarded_copy, judged_as
except ImportError as error:
    raise ImportError(extra_needed("openai-agents", "This adapter")) from error

__all__ = ["add_input", "approve", "protect", "reject", "request_of"]

AnAgent = TypeVar("AnAgent", bound=Agent[Any])
_HOW_TO_NAME = 'Run with context={"session_id": "..."} or an object with that attribute, or pass session= to protect.'
_HANDED_OFF = "_longshadow_handed_off"


def protect(
    agent: AnAgent,
    guard: Guard | None = None,
    *,
    session: str | Session | Callable[[Any], str | Session] | None = None,
    system: System = None,
    pause: bool = True,
    unguarded: Collection[str] = (),
) -> AnAgent:
    """Guard `agent` in place, and return it. A `session` or `system` function is given the run's context.

    `system` declares which computed instructions are the operator's own.
    Raises LongshadowError for a tool that cannot be stopped, unless `unguarded` names it.
    """
    if _protection_of(agent):
        raise LongshadowError(f"the agent {agent.name} is protected already")
    _Protection(Sessions(guard, session, _HOW_TO_NAME), Declared(system), agent.name, pause, unguarded).cover(agent)
    return agent


def request_of(state: RunState[Any, Any], item: ToolApprovalItem) -> Request | None:
    """Why the guard paused this call. None if it is not the guard that waits, or no longer."""
    return _waiting(state, item)[1]


def approve(state: RunState[Any, Any], item: ToolApprovalItem, *, by: str, scope: str = "once") -> None:
    """`state.approve`, with a name for the record. Where two must approve, the call stays paused after the first."""
    gate, request = _waiting(state, item)
    if gate and request:
        request = gate.answer(request, Answer(True, by, scope))
    if not request or len(request.approved_by) >= request.approvers_needed:
        state.approve(item)


def reject(state: RunState[Any, Any], item: ToolApprovalItem, *, by: str) -> None:
    """`state.reject`, with a name for the record."""
    gate, request = _waiting(state, item)
    if gate and request:
        gate.answer(request, Answer(False, by))
    state.reject(item)


def add_input(agent: Agent[Any], state: RunState[Any, Any], text: str) -> None:
    """`state.add_input`, for words that a person typed while the run of the protected `agent` was paused."""
    protection = _protection_of(agent)
    if protection is None or state._context is None:
        raise LongshadowError(f"the agent {agent.name} is not protected, or this is not the state of its run")
    protection.gate(state._context).typed(dict.fromkeys(prompts_in([{"role": "user", "content": text}]), True))
    state.add_input(text)


def _waiting(state: RunState[Any, Any], item: ToolApprovalItem) -> tuple[Gate | None, Request | None]:
    protection = _protection_of(item.agent)
    if protection is None or state._context is None:
        return None, None
    gate = protection.gate(state._context)
    return gate, gate.waiting(item.call_id or "", judged_as(item))


def _protection_of(agent: object) -> "_Protection | None":
    return getattr(agent, "_longshadow", None)


class _Protection:
    def __init__(
        self, sessions: Sessions, system: Declared, root: str, pause: bool, unguarded: Collection[str]
    ) -> None:
        self.system = system
        self._sessions, self._root, self.pause, self._unguarded = sessions, root, pause, unguarded

    def gate(self, wrapper: RunContextWrapper[Any]) -> Gate:
        context = wrapper.context
        id = context.get("session_id") if isinstance(context, Mapping) else getattr(context, "session_id", None)
        return self._sessions.gate(context, id)

    def actor(self, agent: Agent[Any]) -> str:
        return "" if agent.name == self._root else agent.name

    def cover(self, agent: Agent[Any]) -> None:
        if _protection_of(agent):
            return
        self._refuse_unguarded(agent.tools)
        base: Any = type(agent)

        # The one place that every tool passes, MCP's and late additions too. A subclass, so that clones have it.
        async def get_all_tools(current: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Any]:
            return await self._guarded(current, run_context, await base.get_all_tools(current, run_context))

        async def get_system_prompt(current: Agent[Any], run_context: RunContextWrapper[Any]) -> Any:
            prompt = await base.get_system_prompt(current, run_context)
            is_computed = callable(current.instructions)
            return await asyncio.to_thread(lambda: self.gate(run_context).shown(prompt)) if is_computed else prompt

        own = {"get_all_tools": get_all_tools, "get_system_prompt": get_system_prompt, "_longshadow": self}
        agent.__class__ = type(base.__name__, (base,), own)
        for handoff in agent.handoffs:
            target = handoff if isinstance(handoff, Agent) else handoff._agent_ref and handoff._agent_ref()
            if isinstance(target, Agent):
                self.cover(target)
        self._cover_agent_tools(agent.tools)

    def _cover_agent_tools(self, tools: Iterable[Any]) -> None:
        for tool in tools:
            if isinstance(inner := getattr(tool, "_agent_instance", None), Agent):
                self.cover(inner)

    def _refuse_unguarded(self, tools: Iterable[Any]) -> None:
        others = (tool for tool in tools if not isinstance(tool, FunctionTool | agents.ToolSearchTool))
        refuse_unguarded((tool.name for tool in others if not can_guard(tool)), self._unguarded)

    async def _guarded(self, agent: Agent[Any], context: RunContextWrapper[Any], tools: list[Any]) -> list[Any]:
        self._refuse_unguarded(tools)
        self._cover_agent_tools(tools)
        if not isinstance(agent.hooks, _Hooks):
            agent.hooks = _Hooks(self, agent.hooks or agents.AgentHooks())
        functions = [tool for tool in tools if isinstance(tool, FunctionTool)]
        free = {(tool._tool_namespace, tool.name) for tool in functions if tool.needs_approval is False}
        vars(agent)["_longshadow_need_no_approval"] = free
        specs = [_spec(tool) for tool in functions]
        specs += [ToolSpec(t.name, t.description, own=True) for t in tools if isinstance(t, agents.CustomTool)]
        others = [spec.description for spec in specs if not spec.own]

        def declare() -> dict[str, str]:
            (gate := self.gate(context)).declare(tools=specs)
            return dict(zip(others, others and gate.shown(others), strict=True))

        descriptions, setting = await asyncio.to_thread(declare), Setting(self.gate, self.actor(agent), self.pause)

        def guarded(tool: Any) -> Any:
            if not isinstance(tool, FunctionTool):
                return guarded_copy(tool, setting) if can_guard(tool) and tool.name not in self._unguarded else tool
            tool = _GuardedTool(tool, self, setting.actor).tool
            tool.description = descriptions.get(tool.description, tool.description)
            return tool

        return list(map(guarded, tools))


class _GuardedTool:
    """A copy of a tool, which pauses on `ask`, refuses in a guardrail and reports its result."""

    def __init__(self, original: FunctionTool, protection: _Protection, actor: str) -> None:
        self._original, self._protection, self._actor = original, protection, actor
        self._failed: set[str] = set()
        self._reported: set[str] = set()
        self._screened: dict[str, str] = {}
        self._unsettled: dict[str, str] = {}
        self._reminders: dict[str, str] = {}
        self._inner = copy.copy(original)
        self._watch_for_errors(self._inner.on_invoke_tool)
        self.tool = tool = copy.copy(original)
        tool.on_invoke_tool = self._invoke
        tool.needs_approval = self._needs_approval
        tool.tool_input_guardrails = [
            *(tool.tool_input_guardrails or ()),
            agents.ToolInputGuardrail(self._veto, "longshadow"),
        ]
        tool.tool_output_guardrails = [
            agents.ToolOutputGuardrail(self._report, "longshadow"),
            *(tool.tool_output_guardrails or ()),
            agents.ToolOutputGuardrail(self._remind, "longshadow reminder"),
        ]

    def _watch_for_errors(self, invoker: Any) -> None:
        """The SDK turns a tool's exception into an ordinary result before any hook sees it."""
        if handled := getattr(invoker, "_on_handled_error", None):

            def note(tool: FunctionTool, error: Exception, arguments: str, context: ToolContext[Any]) -> None:
                self._failed.add(context.tool_call_id)
                handled(tool, error, arguments, context)

            invoker._on_handled_error = note

    def _call(self, id: str, arguments: Any) -> ToolCall:
        return ToolCall(id, self.tool.name, arguments_of(arguments), actor=self._actor)

    async def _needs_approval(self, context: RunContextWrapper[Any], arguments: dict[str, Any], id: str) -> bool:
        def asks() -> bool:
            gate, call = self._protection.gate(context), self._call(id, arguments)
            verdict = gate.check(call)
            pauses = [verdict] if verdict.request_id and self._protection.pause else []
            gate.hold(call, pauses)
            return bool(pauses)

        if await asyncio.to_thread(asks):
            return True
        own = await evaluate_function_tool_approval(self._original, context, json.dumps(arguments), id)
        return own.outcome != "invoke"

    async def _veto(self, data: agents.ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context = data.context
        call = self._call(context.tool_call_id, context.tool_arguments)
        status = context.is_tool_approved(context.qualified_tool_name, call.call_id)

        def refusal() -> str:
            gate = self._protection.gate(context)
            # An approval counts only for a call that the guard paused, so `always_approve` covers no later one.
            verdict = gate.check(call, Answer(True) if status else None)
            self._unsettled.pop(call.call_id, None)
            if verdict.allowed:
                self._reminders[call.call_id] = verdict.feedback
                return ""
            if status is None and verdict.request_id and gate.pauses(call):
                # This is the SDK's optional look before it pauses. It comes again before the call runs.
                self._unsettled[call.call_id] = verdict.feedback
                return ""
            return gate.refuse(call, verdict)

        if message := await asyncio.to_thread(refusal):
            return ToolGuardrailFunctionOutput.reject_content(message)
        return ToolGuardrailFunctionOutput.allow()

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        gate = await asyncio.to_thread(self._protection.gate, context)
        call = self._call(context.tool_call_id, arguments)
        if refusal := self._unsettled.pop(call.call_id, ""):  # Should it not come again, the call still must not run.
            self._failed.add(call.call_id)
            return refusal
        try:
            async with gate.areporting(call):
                output = await self._inner.on_invoke_tool(context, arguments)
        except asyncio.CancelledError:  # as on a timeout
            self._failed.add(call.call_id)
            raise
        # Only here can the output be replaced by another of its type. An agent's may be no more than a pause.
        if getattr(self._original, "_agent_instance", None) is None:
            output = await asyncio.to_thread(self._returned, gate, call, output)
        if (pieces := _rich_pieces(output)) and (reminder := self._reminders.pop(call.call_id, "")):
            return [*pieces, agents.ToolOutputText(text=reminder)]
        return output

    def _returned(self, gate: Gate, call: ToolCall, output: Any) -> Any:
        content, binary = output, False
        if pieces := _rich_pieces(output):
            texts = [piece for piece in map(mapping, pieces) if piece["type"] == "text"]
            content, binary = "\n".join(piece["text"] for piece in texts), len(texts) < len(pieces)
        self._reported.add(call.call_id)
        return gate.returned(call, content, output, error=call.call_id in self._failed, binary=binary)

    async def _report(self, data: agents.ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        """An agent's report, or what stands in for a result, as after a timeout."""
        context = data.context
        if context.tool_call_id not in self._reported:
            call = self._call(context.tool_call_id, context.tool_arguments)
            shown = await asyncio.to_thread(lambda: self._returned(self._protection.gate(context), call, data.output))
            if shown is not data.output:
                self._screened[call.call_id] = str(shown)
        return ToolGuardrailFunctionOutput.allow()

    def _remind(self, data: agents.ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        id = data.context.tool_call_id
        reminder, screened = self._reminders.pop(id, ""), self._screened.pop(id, "")
        if reminder or screened:
            return ToolGuardrailFunctionOutput.reject_content(f"{screened or data.output}\n\n{reminder}".rstrip())
        return ToolGuardrailFunctionOutput.allow()


def _rich_pieces(output: Any) -> list[Any]:
    """The parts of a result that is made of text, images and files; empty for any other."""
    pieces = list(output) if isinstance(output, list | tuple) else [output]
    return pieces if all(agents.ItemHelpers._maybe_get_output_as_structured_function_output(p) for p in pieces) else []


class _Hooks(agents.AgentHooks[Any]):
    """Reports to the guard, and then calls the agent's own hooks."""

    def __init__(self, protection: _Protection, own: agents.AgentHooks[Any]) -> None:
        self._protection, self._own = protection, own

    def __getattr__(self, name: str) -> Any:
        if name == "_own":  # not set yet while being copied
            raise AttributeError(name)
        return getattr(self._own, name)

    async def on_llm_start(
        self, context: Any, agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        def report() -> None:
            declared = self._protection.system.texts(context.context)
            declared = [*declared, agent.instructions] if isinstance(agent.instructions, str) else declared
            # A handoff's filter can put anything in what the SDK then calls the turn's input.
            was_handed_off = vars(context).pop(_HANDED_OFF, False)
            gate = self._protection.gate(context)
            take_input(gate, system_prompt or "", declared, context.turn_input, input_items, was_handed_off)
            # The list is this request's own. Results were screened as they came.
            spoken = {at: item for at, item in enumerate(input_items) if is_context(item)}
            for at, item in gate.shown(spoken).items():
                input_items[at] = item

        await asyncio.to_thread(report)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: agents.ModelResponse) -> None:
        def report() -> None:
            gate = self._protection.gate(context)
            gate.usage(response.usage.input_tokens, response.usage.output_tokens)
            # When the provider keeps the history, the reply is never sent back as input.
            gate.catch_up(events_from_messages(response.output))

        # Once `needs_approval` is a function, the SDK pauses for empty or broken arguments without calling it. A tool
        # that had no approval of its own goes on as before, to the guardrail, which still judges the call.
        for item in response.output:
            if (
                item.type == "function_call"
                and parse_function_tool_arguments(item.arguments) is None
                and (item.namespace, item.name) in vars(agent).get("_longshadow_need_no_approval", ())
            ):
                context.approve_tool(ToolApprovalItem(agent, item))
        await asyncio.to_thread(report)
        await self._own.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, agent: Agent[Any], source: Agent[Any]) -> None:
        self._protection.cover(agent)
        vars(context)[_HANDED_OFF] = True
        if actor := self._protection.actor(agent):
            await asyncio.to_thread(lambda: self._protection.gate(context).hand_over(actor))
        await self._own.on_handoff(context, agent=agent, source=source)

    async def on_start(self, context: Any, agent: Agent[Any]) -> None:
        await self._own.on_start(context, agent)

    async def on_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        await self._own.on_end(context, agent, output)

    async def on_tool_start(self, context: Any, agent: Agent[Any], tool: Any) -> None:
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Agent[Any], tool: Any, result: object) -> None:
        await self._own.on_tool_end(context, agent, tool, result)


def _spec(tool: FunctionTool) -> ToolSpec:
    hints = tool.mcp_annotations.model_dump(by_alias=True, exclude_none=True) if tool.mcp_annotations else {}
    from_server = tool._tool_origin is not None and tool._tool_origin.type is agents.ToolOriginType.MCP
    return ToolSpec(tool.name, tool.description, tool.params_json_schema, hints, own=not from_server)
