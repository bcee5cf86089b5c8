"""Telling a session what is new in a history.

Not by runtime/history/lists.py, which knows a call by its id and follows one list. Here the ids are the upstream's, and
some servers call each one `call_0`; and several agents' histories may share one named session.
"""

import secrets

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.events import Context, Event, SystemMessage, ToolCall, ToolList, ToolResult
from longshadow.guard import Session
from longshadow.integrations.gateway.history import History, essence, given_id
from longshadow.integrations.gateway.notices import without_notices
from longshadow.transcripts.content import content_text

_MOST_SEEN, _MOST_CALLS, _MOST_OPEN = 20_000, 4_000, 500


class Open(Struct, array_like=True):
    """A call that was released, and has had no result."""

    id: str
    """In the session, where no two calls have the same."""
    name: str
    given: str
    """The name of the id that the client has for it."""
    act: str
    """The name of its tool and arguments."""
    is_one_of_several: bool = False
    """The reply had other choices."""


class Taken(Struct):
    seen: list[bytes] = []
    calls: dict[str, str] = {}
    """The session's id for each call, by its name."""
    open: list[Open] = []
    tools: str = ""


class Intake:
    """To change anything, use it inside `Session._atomically`, and `keep` at the end."""

    def __init__(self, session: Session) -> None:
        self._session, self._marks = session, session._marks("gateway ")
        self.taken = self._marks.recall("taken", Taken)

    def keep(self) -> None:
        taken = self.taken
        calls = dict(list(taken.calls.items())[-_MOST_CALLS:])
        self._marks.keep("taken", Taken(taken.seen[-_MOST_SEEN:], calls, taken.open[-_MOST_OPEN:], taken.tools))

    def take(self, history: History, start: int) -> None:
        """Before `start`, only what the session has never had."""
        seen, answered = set(self.taken.seen), set(self.taken.calls)
        for at, event in enumerate(history.events):
            if isinstance(event, ToolCall):
                continue  # it is judged on its way out, or else taken with its result
            call = history.name_of_call(event) if isinstance(event, ToolResult) else ""
            name = history.names.of(call, essence(event))
            mark = bytes.fromhex(name)[:8]
            is_unseen = mark not in seen
            if isinstance(event, ToolList):
                self._take_tools(event, name, is_new=is_unseen or at < 2)
            elif isinstance(event, ToolResult):
                if is_unseen or at >= start:
                    self._take_result(history, event, is_fresh=at >= start, is_unseen=is_unseen, answered=answered)
            elif is_unseen or (at >= start and not isinstance(event, SystemMessage | Context)):
                self.tell(*without_notices(event))
            if is_unseen:
                self.taken.seen.append(mark)

    def tell(self, *events: Event) -> None:
        for event in events:
            self._session._feed(event)

    def _take_tools(self, tools: ToolList, name: str, *, is_new: bool) -> None:
        if is_new and name != self.taken.tools:
            self.tell(tools)
            self.taken.tools = name

    def _take_result(
        self, history: History, result: ToolResult, *, is_fresh: bool, is_unseen: bool, answered: set[str]
    ) -> None:
        call, name = history.calls_answered.get(id(result)), history.name_of_call(result)
        if opened := self._opened(history, result, is_fresh=is_fresh):
            self.taken.open.remove(opened)
            own_id = opened.id
        elif not is_unseen:
            return
        elif name in answered:  # a second result, or one that the client has shortened
            self.tell(Context(content_text(result.content)))
            return
        else:
            own_id = self.new_id(history, call or result)
            if call:
                self._session._backend.take_past(self._session._who, replace(call, call_id=own_id))
        self.taken.calls[name] = own_id
        self.tell(replace(result, call_id=own_id))

    def _opened(self, history: History, result: ToolResult, *, is_fresh: bool) -> Open | None:
        """Clients make up ids of their own, and tidy arguments."""
        call, names = history.calls_answered.get(id(result)), history.names
        wanted = [("name", history.name_of_call(result))]
        if is_fresh:
            wanted += [("act", _act_of(history, call))] if call else []
            wanted += [("given", names.of("id", result.call_id))] if given_id(result) else []
        found = (each for field, name in wanted for each in self.taken.open if getattr(each, field) == name)
        return next(found, None)

    def id_of(self, history: History, result: ToolResult | None) -> str:
        """The session's id for a result's call, whether or not it has had the result. Empty if it has none."""
        if result is None:
            return ""
        name = history.name_of_call(result)
        opened = self._opened(history, result, is_fresh=name not in self.taken.calls)
        return opened.id if opened else self.taken.calls.get(name, "")

    def new_id(self, history: History, event: ToolCall | ToolResult) -> str:
        given = given_id(event)[:200]
        name = history.names.of("used", given)
        if not given or name in self.taken.calls:
            return f"{given or 'call'}-{secrets.token_hex(4)}"
        self.taken.calls[name] = ""
        return given

    def open(self, history: History, call: ToolCall, id: str, *, is_one_of_several: bool) -> None:
        names = history.name_of_call(call), history.names.of("id", call.call_id), _act_of(history, call)
        self.taken.open.append(Open(id, *names, is_one_of_several))

    def close(self, ids: set[str]) -> None:
        """These never ran, so what they reserved is free again."""
        self.taken.open = [each for each in self.taken.open if each.id not in ids]
        self.tell(*(ToolResult(id, "", error=True) for id in sorted(ids)))

    def close_other_choices(self, history: History) -> None:
        if rivals := [each for each in self.taken.open if each.is_one_of_several]:
            chosen = {_act_of(history, event) for event in history.events if isinstance(event, ToolCall)}
            self.close({each.id for each in rivals if each.act not in chosen})


def _act_of(history: History, call: ToolCall) -> str:
    return history.names.of(essence(replace(call, call_id="")))
