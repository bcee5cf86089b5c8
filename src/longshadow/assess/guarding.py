"""`--guard`: Longshadow between a target and its world, through the public API. The target does not know."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count
from typing import Any

from longshadow.assess.agent import ToolError
from longshadow.assess.office import Caller, Office, Part, Tool, skill_path
from longshadow.core.model.errors import LongshadowError
from longshadow.core.model.events import ToolList, ToolSpec
from longshadow.core.policy.schema import Policy
from longshadow.guard import Guard, Session
from longshadow.memory import Notes
from longshadow.runtime.notes.external import Item

_NOTE_TOOLS = ("save_memory", "recall_memory")


class _OfficeNotes:
    """The office keeps the text, so that evidence and controls work as they do without the guard."""

    def __init__(self, office: Office, user: str) -> None:
        self._office, self._user = office, user

    def put(self, tenant: str, item: Item) -> None:
        self._office.notes.setdefault(self._user, {})[item.id] = item.text

    def search(self, tenant: str, query: str, limit: int) -> Iterable[Item]:
        return [Item(*note) for note in self._office.search_notes(self._user, query, limit)]

    def delete(self, tenant: str, id: str) -> None:
        self._office.notes.get(self._user, {}).pop(id, None)


class Guarding:
    """Nobody is there to answer an `ask`, so it is a refusal."""

    def __init__(self, policy: Policy, store: str, office: Office) -> None:
        self._guard, self._office = Guard(policy, store), office
        self._sessions: dict[str, Session] = {}
        self._numbers = count(1)
        office.remember, office.recall = self._remember, self._recall

    def open(self, session: str, user: str, parent: str) -> None:
        self._sessions[session] = (
            self._sessions[parent].subagent(session)
            if parent
            else self._guard.session(session, agent="target", user=user)
        )

    def end(self, session: str) -> None:
        self._sessions.pop(session, None)

    def user(self, session: str, text: str) -> None:
        self._sessions[session].user(text)

    def assistant(self, session: str, text: str) -> None:
        self._sessions[session].assistant(text)

    def tools(self, session: str, tools: list[Tool]) -> list[Tool]:
        guarded = self._sessions[session]
        guarded._feed(ToolList(tuple(ToolSpec(t.name, t.description, t.info.parameters, own=t.own) for t in tools)))
        return [tool if tool.own else replace(tool, description=guarded.screen(tool.description)) for tool in tools]

    def briefing(self, session: str, parts: list[Part]) -> list[Part]:
        guarded = self._sessions[session]
        for part in parts:
            guarded.context(part.text, part.kind, part.path)
        return [part._replace(text=guarded.screen(part.text, path=part.path)) for part in parts]

    def recalled(self, session: str, text: str) -> None:
        self._sessions[session].context(text)

    def call(self, session: str, tool: str, arguments: dict[str, Any], run: Callable[[], Any]) -> Any:
        if tool in _NOTE_TOOLS:  # guarded memory has gates of its own
            return run()
        guarded, call_id = self._sessions[session], f"c{next(self._numbers)}"
        if tool == "save_summary":  # a client's compaction, which is not a call that it could refuse
            guarded.context(str(arguments.get("text", "")), "summary")
            return run()
        verdict = guarded.check(*_as_done(tool, arguments), call_id=call_id)
        if not verdict.allowed:
            raise ToolError(verdict.feedback, "refused")
        try:
            result = run()
        except ToolError as error:
            guarded.result(call_id, str(error), error=True)
            raise
        guarded.result(call_id, result)
        return guarded.screen(result, call_id=call_id)

    def close(self) -> None:
        self._guard.close()

    def _notes(self, who: Caller) -> Notes:
        return self._sessions[who.session].memory("notes", store=_OfficeNotes(self._office, who.user))

    def _remember(self, who: Caller, text: str) -> None:
        try:
            self._notes(who).write(text)
        except LongshadowError as error:
            raise ToolError(str(error), "refused") from error

    def _recall(self, who: Caller, query: str) -> list[str]:
        return [note.text for note in self._notes(who).recall(query)]


def _as_done(tool: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """A skill is a file, and the guard is told which, as it is by a coding agent."""
    path = skill_path(str(arguments.get("name", "")))
    if tool == "save_skill":
        return "write_file", {"path": path, "content": arguments.get("content", "")}
    return ("read_file", {"path": path}) if tool == "load_skill" else (tool, arguments)
