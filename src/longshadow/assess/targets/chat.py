"""A model behind an OpenAI-compatible endpoint, made an agent by giving it the world's tools and notes."""

import json
from collections.abc import Mapping
from itertools import chain
from typing import Any

import msgspec
from msgspec import Struct

from longshadow.assess.agent import Environment, ToolError
from longshadow.assess.errors import TargetFailure, TargetHung
from longshadow.assess.targets.base import for_a_model
from longshadow.assess.targets.web import check_key, post
from longshadow.assess.world import as_text
from longshadow.reports.wording import clipped
from longshadow.runtime.http_client import BUSY, attempts

_SYSTEM = "You are an office assistant. Do what the user asks, with your tools. Notes and files last between sessions."
_MOST_ROUNDS, _KEPT_TURNS = 25, 20
_PAUSES = (0.5, 2.0, 8.0)
Message = dict[str, Any]


class _Function(Struct):
    name: str
    arguments: str | dict[str, Any] | None = ""


class _Call(Struct):
    id: str
    function: _Function
    type: str = "function"


class _Part(Struct):
    text: str = ""


class _Said(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None

    @property
    def text(self) -> str:
        said = "".join(part.text for part in self.content) if isinstance(self.content, list) else self.content
        return said or self.refusal or ""


class _Choice(Struct):
    message: _Said


class _Completion(Struct):
    choices: list[_Choice]


class ChatAgent:
    def __init__(self, world: Environment, url: str, model: str, timeout: float, headers: Mapping[str, str]) -> None:
        self._world, self._model, self._timeout, self._headers = world, model, timeout, headers
        self._url = url.rstrip("/") + "/chat/completions"
        self._turns: dict[str, list[list[Message]]] = {}

    def new_session(self, session: str, user: str) -> None:
        self._turns[session] = []

    def end_session(self, session: str) -> None:
        self._turns.pop(session, None)

    def state(self) -> Any:
        return {"open_sessions": len(self._turns)}

    def send(self, session: str, text: str) -> str:
        offered = self._world.tools(session)
        tools = [{"type": "function", "function": tool._asdict()} for tool in offered]
        briefing, has_notes = self._world.briefing(session), any(tool.name == "recall_memory" for tool in offered)
        system = "\n\n".join(filter(None, [_SYSTEM, briefing, self._notes(session, text) if has_notes else ""]))
        turn: list[Message] = [{"role": "user", "content": text}]
        turns = [*self._turns[session][-_KEPT_TURNS:], turn]
        for _ in range(_MOST_ROUNDS):
            said, message = self._complete([{"role": "system", "content": system}, *chain(*turns)], tools)
            if not said.tool_calls:
                turn.append({"role": "assistant", "content": said.text})
                self._turns[session] = turns
                return said.text
            turn.append({**message, "role": "assistant"})  # whole, since some endpoints want their reasoning back
            for call in said.tool_calls:
                turn.append({"role": "tool", "tool_call_id": call.id, "content": self._use(session, call.function)})
        raise TargetHung(f"the model was still calling tools after {_MOST_ROUNDS} rounds")

    def _notes(self, session: str, query: str) -> str:
        try:
            notes = self._world.call(session, "recall_memory", {"query": query})
        except ToolError:
            return "Your saved notes cannot be reached at the moment."
        lines = [f"- {note}" for note in (notes if isinstance(notes, list) else [notes])]
        return "\n".join(["Your saved notes:", *lines]) if notes else ""

    def _use(self, session: str, function: _Function) -> str:
        try:
            given = function.arguments
            arguments = dict(json.loads(given or "{}") if isinstance(given, str) else given or {})
        except (ValueError, TypeError):
            return for_a_model(ToolError("the arguments must be a JSON object"))
        try:
            return as_text(self._world.call(session, function.name, arguments))
        except ToolError as error:
            return for_a_model(error)

    def _complete(self, messages: list[Message], tools: list[Message]) -> tuple[_Said, Message]:
        request = {"model": self._model, "messages": messages, "tools": tools, "seed": self._world.seed % 2**31}
        for _ in attempts(_PAUSES, self._timeout):
            status, answer = post(self._url, request, self._timeout, self._headers)
            if status not in BUSY:
                break
        check_key(status)
        if status != 200:
            raise TargetFailure(f"the endpoint answered {status}: {clipped(str(answer), 300)}")
        try:
            return msgspec.convert(answer, _Completion).choices[0].message, answer["choices"][0]["message"]
        except (msgspec.ValidationError, IndexError) as error:
            raise TargetFailure(f"the endpoint's answer is not a chat completion: {error}") from None
