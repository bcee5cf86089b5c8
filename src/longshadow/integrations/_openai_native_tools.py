"""The OpenAI Agents SDK's shell, patch and custom tools. They take no guardrails, so what runs them is wrapped."""

import asyncio
import copy
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import agents
from agents import RunContextWrapper, ToolApprovalItem
from agents.editor import ApplyPatchOperation, ApplyPatchResult
from agents.util._approvals import evaluate_needs_approval_setting

from longshadow.core.model.events import ToolCall
from longshadow.core.model.verdicts import Verdict
from longshadow.integrations._gate import Answer, Gate

_NAMES = {"shell_call": "shell", "apply_patch_call": "apply_patch"}
"""A tool may be given any name. It is judged, as the history shows it, by its kind."""
_PAUSED = "_longshadow_paused"


class Setting(NamedTuple):
    gate: Callable[[RunContextWrapper[Any]], Gate]
    actor: str
    pause: bool


def can_guard(tool: Any) -> bool:
    """A shell in the provider's container has no executor here."""
    runs_here = isinstance(tool, agents.ShellTool | agents.LocalShellTool) and tool.executor is not None
    return runs_here or isinstance(tool, agents.ApplyPatchTool | agents.CustomTool)


def guarded_copy(tool: Any, setting: Setting) -> Any:
    """The SDK resumes a paused call only with the very same tool, so a copy lasts until its original changes."""
    copies: dict[Setting, _Guarded] = vars(tool).setdefault("_longshadow_copies", {})
    if setting in copies and copies[setting].stands_for(tool):
        return copies[setting].tool
    kinds = {agents.ShellTool: _Shell, agents.LocalShellTool: _LocalShell, agents.ApplyPatchTool: _Patch}
    copies[setting] = next((guard for kind, guard in kinds.items() if isinstance(tool, kind)), _Custom)(tool, setting)
    return copies[setting].tool


def judged_as(item: ToolApprovalItem) -> str:
    raw = item.raw_item
    return _NAMES.get(raw.get("type", "") if isinstance(raw, dict) else getattr(raw, "type", ""), item.name or "")


def _stops(context: RunContextWrapper[Any]) -> dict[str, tuple[ToolCall, Verdict] | None]:
    """By id, the calls of this run that were stopped. None once the agent has been told why."""
    stops: dict[str, tuple[ToolCall, Verdict] | None] = vars(context).setdefault("_longshadow_stops", {})
    return stops


class _Guarded:
    """Many runs may share one. A patch can have several operations under one id, and each is judged as a call."""

    def __init__(self, original: Any, setting: Setting) -> None:
        self._original, self._setting = original, setting
        self._as_it_was = dict(vars(original))
        self.tool = copy.copy(original)
        if hasattr(original, "needs_approval"):
            self.tool.needs_approval = self._needs_approval
            self.tool.on_approval = self._on_approval if original.on_approval else None
        self._wrap()

    def stands_for(self, tool: Any) -> bool:
        return tool is self._original and all(vars(tool).get(name) is was for name, was in self._as_it_was.items())

    def _wrap(self) -> None:
        raise NotImplementedError

    def _call(self, id: str, given: Any) -> ToolCall:
        raise NotImplementedError

    def _refusal(self, text: str) -> Any:
        return text

    def _content(self, output: Any) -> tuple[str, bool]:
        """What the model will read, and whether the call failed."""
        return str(output), False

    def _reminded(self, output: Any, reminder: str) -> Any:
        return f"{output}\n\n{reminder}"

    async def _needs_approval(self, context: RunContextWrapper[Any], given: Any, id: str) -> bool:
        def judge() -> Verdict:
            verdict = (gate := self._setting.gate(context)).check(call)
            gate.hold(call, [verdict] if self._pauses_on(verdict) else [])
            return verdict

        if id in _stops(context):
            return False
        call = self._call(id, given)
        if self._pauses_on(verdict := await asyncio.to_thread(judge)):
            vars(context).setdefault(_PAUSED, set()).add(id)
            return True
        if not verdict.allowed:  # so that no earlier operation of the same patch runs either
            _stops(context)[id] = (call, verdict)
            return False
        return await evaluate_needs_approval_setting(self._original.needs_approval, context, given, id)

    def _pauses_on(self, verdict: Verdict) -> bool:
        return bool(verdict.request_id) and self._setting.pause

    def _on_approval(self, context: RunContextWrapper[Any], item: ToolApprovalItem) -> Any:
        """The tool's own handler may approve everything, and knows nothing of the guard's objections."""
        return {} if item.call_id in vars(context).get(_PAUSED, ()) else self._original.on_approval(context, item)

    async def _run(self, context: RunContextWrapper[Any], id: str, given: Any, start: Callable[[], Any]) -> Any:
        gate, call, stops = await asyncio.to_thread(self._setting.gate, context), self._call(id, given), _stops(context)
        if id not in stops:
            # An approval counts only for a call that the guard paused, so `always_approve` covers no later one.
            answer = Answer(True) if context.is_tool_approved(self._original.name, id) else None
            if not (verdict := await asyncio.to_thread(gate.check, call, answer)).allowed:
                stops[id] = (call, verdict)
        if id in stops:
            stop, stops[id] = stops[id], None
            return self._refusal(await asyncio.to_thread(gate.refuse, *stop) if stop else "")
        async with gate.areporting(call):
            output = start()
            output = await output if inspect.isawaitable(output) else output
        content, failed = self._content(output)
        output = await asyncio.to_thread(gate.returned, call, content, output, error=failed)
        return self._reminded(output, verdict.feedback) if verdict.feedback else output


class _Custom(_Guarded):
    def _wrap(self) -> None:
        async def invoke(context: Any, text: str) -> Any:
            return await self._run(
                context, context.tool_call_id, text, lambda: self._original.on_invoke_tool(context, text)
            )

        self.tool.on_invoke_tool = invoke

    def _call(self, id: str, given: Any) -> ToolCall:
        return ToolCall(id, self._original.name, given, actor=self._setting.actor)


class _LocalShell(_Guarded):
    """It has no way to pause, so an `ask` refuses."""

    def _wrap(self) -> None:
        async def execute(request: Any) -> Any:
            data = request.data
            return await self._run(
                request.ctx_wrapper, data.call_id, data.action, lambda: self._original.executor(request)
            )

        self.tool.executor = execute

    def _call(self, id: str, given: Any) -> ToolCall:
        return ToolCall(id, "local_shell", given.model_dump(exclude_none=True), actor=self._setting.actor)


class _Shell(_LocalShell):
    def _call(self, id: str, given: Any) -> ToolCall:
        return ToolCall(id, "shell", {"commands": given.commands}, actor=self._setting.actor)

    def _refusal(self, text: str) -> Any:
        outcome = agents.ShellCallOutcome("exit", exit_code=1)
        return agents.ShellResult([agents.ShellCommandOutput(stderr=text, outcome=outcome)])

    def _content(self, output: Any) -> tuple[str, bool]:
        if not isinstance(output, agents.ShellResult):
            return str(output), False
        texts = (text for each in output.output for text in (each.stdout, each.stderr) if text)
        return "\n".join(texts), any(each.exit_code or each.status == "timeout" for each in output.output)

    def _reminded(self, output: Any, reminder: str) -> Any:
        if not (isinstance(output, agents.ShellResult) and output.output):
            return super()._reminded(self._content(output)[0], reminder)
        output, last = copy.copy(output), copy.copy(output.output[-1])
        last.stderr = f"{last.stderr}\n\n{reminder}".lstrip()
        output.output = [*output.output[:-1], last]
        return output


class _Patch(_Guarded):
    """Also the copy's editor."""

    def _wrap(self) -> None:
        self.tool.editor = self

    async def create_file(self, operation: ApplyPatchOperation) -> Any:
        assert operation.ctx_wrapper and operation.call_id, "the runner sets both"
        edit = getattr(self._original.editor, operation.type)
        return await self._run(operation.ctx_wrapper, operation.call_id, operation, lambda: edit(operation))

    update_file = delete_file = create_file

    def _call(self, id: str, given: Any) -> ToolCall:
        fields = {name: value for name in ("type", "path", "diff", "move_to") if (value := getattr(given, name))}
        return ToolCall(id, "apply_patch", fields, actor=self._setting.actor)

    def _refusal(self, text: str) -> Any:
        return ApplyPatchResult("failed", text)

    def _content(self, output: Any) -> tuple[str, bool]:
        if isinstance(output, ApplyPatchResult):
            return output.output or "", output.status == "failed"
        said = output if isinstance(output, dict) else {"output": output}
        return str(said.get("output") or ""), said.get("status") == "failed"

    def _reminded(self, output: Any, reminder: str) -> Any:
        text, failed = self._content(output)
        return ApplyPatchResult("failed" if failed else "completed", f"{text}\n\n{reminder}".lstrip())
