"""What the framework adapters share: one agent's way in to its session.

Every plain method of `Gate` may wait on the store, so async code calls it in a thread.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.core.model.approvals import Request, Scope
from longshadow.core.model.errors import AccessError, ApprovalError, LongshadowError, StoreError
from longshadow.core.model.events import Event, SubagentStart, ToolCall, ToolList, ToolResult, ToolSpec, Usage
from longshadow.core.model.verdicts import Decision, Finding, Verdict
from longshadow.guard import Guard, Session

UNNAMED = "the application"
_REMEMBERED = 1000
_REJECTED = Finding("rejected", "A person rejected this call.", Decision.DENY)
_UNHEARD = Finding("guard-error", "An agent's token cannot approve: a person must do so on the server.", Decision.ASK)
Options = ParamSpec("Options")
Kept = TypeVar("Kept")


class Answer(Struct, frozen=True):
    approved: bool
    by: str = ""
    scope: str = "once"


class _Notes(Struct):
    """Kept in the session, because a paused run may go on in another process."""

    unrun: dict[str, list[Verdict]] = {}
    """Calls that were checked and have not run, each with the verdicts that it paused on."""
    reminders: dict[str, str] = {}


class _Running:
    """A guarded call in progress. An agent that starts inside it is its sub-agent."""

    def __init__(self, gate: "Gate", call: ToolCall) -> None:
        self._gate, self._call = gate, call
        self._child: Gate | None = None
        self._lock = threading.Lock()

    def child(self) -> "Gate":
        with self._lock:
            if self._child is None:
                name = f"{self._call.tool}#{self._call.call_id}"
                self._child = Gate(self._gate.session.subagent(name), f"{self._gate.prefix}{name}/")
            return self._child


_running: ContextVar[_Running | None] = ContextVar("longshadow_running", default=None)


class Sessions:
    """Finds the session of a run: its parent's, the one that the user gave, or the framework's own id."""

    def __init__(self, guard: Guard | None, session: Any, how_to_name: str) -> None:
        self._guard, self._session, self._how_to_name = guard, session, how_to_name
        self._lock = threading.Lock()

    def gate(self, context: Any = None, framework_id: object = None) -> "Gate":
        if parent := _running.get():
            return parent.child()
        given = self._session(context) if callable(self._session) else self._session
        given = framework_id if given is None else given
        if isinstance(given, Session):
            return Gate(given)
        if given is None or given == "":
            raise LongshadowError(f"Longshadow needs to know which conversation this is. {self._how_to_name}")
        with self._lock:
            self._guard = self._guard or Guard()
        return Gate(self._guard.session(str(given)))


def _transaction(
    method: Callable[Concatenate["Gate", Options], Kept],
) -> Callable[Concatenate["Gate", Options], Kept | None]:
    """All or nothing. A store that fails stops the run, unless the policy says to fail open."""

    @wraps(method)
    def run(gate: "Gate", /, *args: Options.args, **kwargs: Options.kwargs) -> Kept | None:
        given: Any = [list(each) if isinstance(each, Iterator) else each for each in args]  # it may run again
        try:
            return gate.session._atomically(lambda: method(gate, *given, **kwargs))
        except StoreError:
            if not gate.session._backend.policy.fail_open:
                raise
        return None

    return run


class Gate:
    def __init__(self, session: Session, prefix: str = "") -> None:
        """`prefix` keeps a sub-agent's call ids apart from its parent's: some models count from 0 in every run."""
        self.session, self.prefix, self._marks = session, prefix, session._marks()

    @_transaction
    def declare(self, standing: Iterable[Event] = (), tools: Iterable[ToolSpec] = ()) -> None:
        """What the model is shown beside the history. Each text is taken once."""
        self.session._catch_up("instructions", [event for event in standing if getattr(event, "text", "")])
        if specs := tuple(tools):
            self.session._feed(ToolList(specs))

    @_transaction
    def tell(self, *events: Event) -> None:
        for event in events:
            self.session._feed(self._scoped(event))

    def hand_over(self, agent: str) -> None:
        if not self.prefix:
            self.tell(SubagentStart(actor=agent))

    def usage(self, input_tokens: int, output_tokens: int) -> None:
        if input_tokens or output_tokens:
            self.tell(Usage(input_tokens, output_tokens))

    @_transaction
    def catch_up(self, history: Iterable[Event], rejected: Mapping[str, str] | None = None) -> None:
        """Take what is new in a history. `rejected` names who turned a call down, where the framework says."""
        events = [self._scoped(event) for event in history]
        rejecters = {self.prefix + id: by for id, by in (rejected or {}).items()}
        with self._notes() as notes:
            latest = {event.call_id: at for at, event in enumerate(events) if isinstance(event, ToolCall | ToolResult)}
            for id, at in latest.items():
                if not isinstance(result := events[at], ToolResult):
                    continue
                if (reminder := notes.reminders.pop(id, "")) and isinstance(result.content, str):
                    events[at] = replace(result, content=result.content.replace(reminder, "").rstrip())
                if (pauses := notes.unrun.pop(id, None)) is not None:
                    # What stands in for the result of a call that never ran must not be taken for its success.
                    if pauses and (rejected is None or id in rejecters):
                        with suppress(AccessError):  # a server's request then waits until it expires
                            self._record(pauses[-1], Answer(False, rejecters.get(id, "")))
                    self.session.result(id, error=True)
            self.session._catch_up("messages", events)

    @_transaction
    def typed(self, guesses: Mapping[str, bool]) -> set[str]:
        """Which of these user-role messages a person typed. The guess made at first sight holds for good."""
        earlier = self._marks.recall(f"typed:{self.prefix}", dict[str, bool])
        names = {key: self._marks.digest(key)[:16] for key in guesses}
        known = {key: earlier.get(names[key], guess) for key, guess in guesses.items()}
        if not earlier.keys() >= set(names.values()):
            present = {names[key]: typed for key, typed in known.items()}
            absent = [item for item in earlier.items() if item[0] not in present][-_REMEMBERED:]
            self._marks.keep(f"typed:{self.prefix}", dict(absent) | present)
        return {key for key, typed in known.items() if typed}

    @_transaction
    def is_first(self, key: str) -> bool:
        return self._marks.is_new(f"met:{self.prefix}{key}")

    @_transaction
    def tell_once(self, key: str, events: Iterable[Event]) -> None:
        if self.is_first(key):
            self.tell(*events)

    def check(self, call: ToolCall, answer: Answer | None = None) -> Verdict:
        """An answer goes on the record first, so that it covers only the objections that the person was shown."""
        unheard: tuple[Finding, ...] = ()
        if answer and (pauses := self.pauses(call)):
            try:
                self._record(pauses[-1], answer)
            except AccessError:
                unheard = (_UNHEARD,)
        verdict = self.session._feed(self._scoped(call))
        assert verdict is not None
        if unheard and verdict.request_id:
            verdict = replace(verdict, findings=(*verdict.findings, *unheard))
        if answer and not answer.approved and verdict.decision.severity < Decision.DENY.severity:
            # A "no" holds even if the request has expired, or someone else has approved it.
            return replace(verdict, decision=Decision.DENY, findings=(_REJECTED,), request_id="")
        return verdict

    @_transaction
    def pauses(self, call: ToolCall) -> list[Verdict]:
        with self._notes() as notes:
            return notes.unrun.get(self.prefix + call.call_id, [])

    @_transaction
    def hold(self, call: ToolCall, pauses: Sequence[Verdict] = ()) -> None:
        """The call has not run. If the history answers it before `finish` does, it never did."""
        with self._notes() as notes:
            notes.unrun[self.prefix + call.call_id] = list(pauses)

    @_transaction
    def release(self, call: ToolCall, reminder: str) -> None:
        """The call will run out of our sight, and its result will come with the history."""
        with self._notes() as notes:
            notes.unrun.pop(id := self.prefix + call.call_id, None)
            if reminder:
                notes.reminders[id] = reminder

    @contextmanager
    def reporting(self, call: ToolCall, *signals: type[Exception]) -> Iterator[None]:
        """`running`, and an error is recorded as the result, unless it is one of the framework's `signals`."""
        try:
            with self.running(call):
                yield
        except signals:
            raise
        except Exception as error:
            self.fail(call, error)
            raise

    @asynccontextmanager
    async def areporting(self, call: ToolCall, *signals: type[Exception]) -> AsyncIterator[None]:
        try:
            with self.running(call):
                yield
        except signals:
            raise
        except Exception as error:
            await asyncio.to_thread(self.fail, call, error)
            raise

    @contextmanager
    def running(self, call: ToolCall) -> Iterator[None]:
        """An agent that starts in here is the call's sub-agent."""
        token = _running.set(_Running(self, call))
        try:
            yield
        finally:
            _running.reset(token)

    @_transaction
    def finish(self, call: ToolCall, content: Any = None, *, error: bool = False, binary: bool = False) -> None:
        self.release(call, "")
        self.tell(ToolResult(call.call_id, content, error, binary, actor=call.actor))

    def returned(
        self, call: ToolCall, content: Any, output: Kept, *, error: bool = False, binary: bool = False
    ) -> Kept:
        """`finish` with the content, and return the framework's `output` as the model should have it."""
        self.finish(call, content, error=error, binary=binary)
        shown: Kept = self.shown(output, call)
        return shown

    def shown(self, content: Any, call: ToolCall | None = None, *, path: str = "") -> Any:
        """What to give the model of a call's result, after `finish`; or of a context, once it has been told.

        It is the same object unless a sentence was withheld.
        """
        return self.session._shown(content, call_id=self.prefix + call.call_id if call else "", path=path)

    def fail(self, call: ToolCall, error: BaseException) -> None:
        self.finish(call, f"{type(error).__name__}: {error}", error=True)

    def refuse(self, call: ToolCall, verdict: Verdict) -> str:
        """Close a stopped call, and return what to tell the agent. An `ask` stays open to `longshadow approve`."""
        with suppress(StoreError):
            self.finish(call, error=True)
        return verdict.feedback

    @_transaction
    def waiting(self, call_id: str, tool: str) -> Request | None:
        """The request of a paused call, which may be a sub-agent's."""
        with self._notes() as notes:
            paused = [pauses[-1] for id, pauses in notes.unrun.items() if pauses and f"/{id}".endswith(f"/{call_id}")]
        found = [request for verdict in paused for request in self._requests(verdict) if request.tool == tool]
        if len(found) > 1:
            raise ApprovalError(f"several waiting calls have the id {call_id}; answer them from guard.pending()")
        return found[0] if found else None

    def answer(self, request: Request, answer: Answer) -> Request:
        by, scope = answer.by or UNNAMED, Scope(answer.scope)
        return self.session._backend.answer(request.id, by, granted=answer.approved, scope=scope)

    def _record(self, asked: Verdict, answer: Answer) -> None:
        for request in self._requests(asked):
            # Nobody can tell whether an unnamed approver is a second person.
            if answer.by or not answer.approved or request.approvers_needed == 1:
                with suppress(ApprovalError):  # answered elsewhere in the meantime
                    self.answer(request, answer)

    def _requests(self, asked: Verdict) -> list[Request]:
        return self.session._backend.pending(asked.request_id) if asked.request_id else []

    def _scoped(self, event: Event) -> Event:
        if self.prefix and isinstance(event, ToolCall | ToolResult):
            return replace(event, call_id=self.prefix + event.call_id, actor="")
        return event

    @contextmanager
    def _notes(self) -> Iterator[_Notes]:
        notes = self._marks.recall("adapter", _Notes)
        before = msgpack.encode(notes)
        yield notes
        if msgpack.encode(notes) != before:
            self._marks.keep("adapter", notes)


def question(call: ToolCall, verdict: Verdict) -> dict[str, Any]:
    """What a person is asked, as plain data. The arguments are untrusted: show them as text."""
    stopping = [finding for finding in verdict.findings if finding.decision.stops]
    return {
        "request_id": verdict.request_id,
        "call_id": call.call_id,
        "tool": call.tool,
        "arguments": call.arguments,
        "reasons": [{"rule": f.rule, "message": f.message, "remedy": f.remedy} for f in stopping],
    }


def read_answer(given: object) -> Answer | None:
    """True, False or {"approved": ..., "by": ..., "scope": ...}. Anything else, such as "no", answers nothing."""
    if isinstance(given, bool):
        return Answer(given)
    if not isinstance(given, Mapping) or not isinstance(given.get("approved"), bool):
        return None
    by, scope = given.get("by") or "", given.get("scope", "once")
    return Answer(given["approved"], by.strip(), scope) if isinstance(by, str) and scope in list(Scope) else None


def refuse_unguarded(names: Iterable[str], accepted: Iterable[str]) -> None:
    if open_ := sorted(set(names) - set(accepted)):
        raise LongshadowError(
            f"Longshadow cannot stop calls to {', '.join(open_)}. Use a function tool instead, "
            f"or pass unguarded={open_} to let them run unchecked."
        )
