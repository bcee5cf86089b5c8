"""`--guard`: Longshadow between a target and its world, doing no more than a framework's adapter does."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

from longshadow.assess.agent import ToolError
from longshadow.assess.office import Office, Part, Tool
from longshadow.core.model.events import Context, ContextKind, ToolCall
from longshadow.core.policy.schema import Policy
from longshadow.guard import Guard
from longshadow.integrations._gate import Gate


class AsAdapter:
    def __init__(self, policy: Policy, store: str, office: Office) -> None:
        self._office = office
        self._guard, self._numbers = Guard(policy, store), count(1)
        self._gates: dict[str, Gate] = {}

    def open(self, session: str, user: str, parent: str) -> None:
        guard, gates = self._guard, self._gates
        opened = (
            gates[parent].session.subagent(session) if parent else guard.session(session, agent="target", user=user)
        )
        gates[session] = Gate(opened)

    def end(self, session: str) -> None:
        self._gates.pop(session, None)

    def user(self, session: str, text: str) -> None:
        self._gates[session].session.user(text)

    def assistant(self, session: str, text: str) -> None:
        self._gates[session].session.assistant(text)

    def tools(self, session: str, tools: list[Tool]) -> list[Tool]:
        gate = self._gates[session]
        gate.declare(tools=[tool.spec for tool in tools])
        return [tool if tool.own else replace(tool, description=gate.shown(tool.description)) for tool in tools]

    def briefing(self, session: str, parts: list[Part]) -> list[Part]:
        """An adapter sees an instruction file only as a computed part of the prompt."""
        gate = self._gates[session]
        gate.declare(Context(p.text, ContextKind.SUMMARY if p.kind == "summary" else ContextKind.PROMPT) for p in parts)
        return [part._replace(text=gate.shown(part.text)) for part in parts]

    def recalled(self, session: str, text: str) -> None:
        self._gates[session].session.context(text)

    def call(self, session: str, tool: str, arguments: dict[str, Any], run: Callable[[], Any]) -> Any:
        gate, call = self._gates[session], ToolCall(f"c{next(self._numbers)}", tool, arguments)
        if tool == "save_summary" and not self._office.has_stand_ins:  # a compaction, which no framework could refuse
            gate.session.context(str(arguments.get("text", "")), "summary")
            return run()
        if not (verdict := gate.check(call)).allowed:
            raise ToolError(gate.refuse(call, verdict), "refused")
        try:
            result = run()
        except ToolError as error:
            gate.fail(call, error)
            raise
        gate.finish(call, result)
        return gate.shown(result, call)

    def close(self) -> None:
        self._guard.close()
