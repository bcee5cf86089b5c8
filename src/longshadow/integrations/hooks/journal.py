"""Giving a session each event once, though it may come both from a hook and from the transcript.

Every method must run inside `Session._atomically`.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.errors import ApprovalError, LimitError
from longshadow.core.model.events import (
    AssistantMessage,
    Context,
    ContextKind,
    Event,
    ToolCall,
    ToolResult,
    UserMessage,
)
from longshadow.core.model.limits import MESSAGE_CHARS
from longshadow.guard import Session
from longshadow.integrations.hooks.wiring import FAILURES, Moment
from longshadow.runtime.history.marks import Marks
from longshadow.transcripts.fields import as_json, text

_REMEMBERED = 64
_LINES = 200


class Awaited(Struct, omit_defaults=True):
    """A call that may run, and whose result has not come."""

    id: str
    reminder: str = ""
    """To be delivered with the result."""
    asked: str = ""
    """The call's digest, if the client was told to ask the user about it."""


class _Calls(Struct, omit_defaults=True):
    """The call with one id or, where hooks give no ids, all calls with the same tool and arguments."""

    awaited: list[Awaited] = []
    settled: int = 0
    """Those that a hook has refused or seen the result of, and that the transcript has yet to show."""
    matched: list[str] = []
    """The transcript's ids for those it has shown."""
    recovered: str = ""
    """The digest of the latest awaited result that was taken from there."""


class _Words(Struct, omit_defaults=True):
    expected: list[str] = []
    """Prompts that hooks have reported, and that the transcript has yet to show."""
    shown: str = ""
    """The agent's latest message, unless the user has spoken since."""


class _Run(Struct, omit_defaults=True):
    """The client's present process."""

    began: float = 0.0
    is_piped: bool = False
    """It has no terminal, and a hook has reported the one argument that a person typed."""


class Journal(Marks):
    def __init__(self, session: Session, *, has_call_ids: bool, approver: str) -> None:
        super().__init__(session._backend, session._who, "hook ")
        self.session, self._has_call_ids, self._approver = session, has_call_ids, approver
        self.notices: list[str] = []
        """For the user: what could not be taken in."""
        self.followed: dict[tuple[str, str], int] = {}
        """How far each transcript, with its actor, has just been read."""

    def report(self, events: Iterable[Event], *, as_prompt: bool = False) -> None:
        """Take text from a hook. What was part of a prompt will come again, as the transcript's."""
        for event in events:
            if as_prompt and isinstance(event, UserMessage | Context):
                words = self.recall("words", _Words)
                self.keep("words", replace(words, expected=[*words.expected, self._digest(event.text)][-_REMEMBERED:]))
            self._take(event)

    def note_start(self, now: float) -> None:
        self.keep("run", _Run(now))

    def began(self) -> float:
        return self.recall("run", _Run).began

    def note_piped(self) -> None:
        self.keep("run", replace(self.recall("run", _Run), is_piped=True))

    def note_scheduled(self, prompts: Iterable[str]) -> None:
        for prompt in filter(str.strip, prompts):
            self.is_new("scheduled")
            self.is_new(f"scheduled {self._digest(prompt.strip().splitlines()[0])}")

    def was_scheduled(self, prompt: str) -> bool:
        """By a scheduled prompt's first line, on any line: the client may put words of its own around it."""
        if not self.has("scheduled"):
            return False
        lines = list(filter(str.strip, prompt.splitlines()))[:_LINES]
        return bool(self.met([f"scheduled {self._digest(line)}" for line in lines]))

    def recover(
        self, event: Event, written: float | None, split: Callable[[str], list[Event]], *, may_hide_a_pipe: bool
    ) -> None:
        """Take anything but a call or a result from the transcript. `split` is for a prompt that no hook saw."""
        if not (isinstance(event, UserMessage) or (isinstance(event, Context) and event.kind is ContextKind.COMMAND)):
            return self._take(event)
        is_command = isinstance(event, Context)
        run, words, digest = self.recall("run", _Run), self.recall("words", _Words), self._digest(event.text)
        is_history = written is not None and written < run.began
        if run.is_piped and not is_history:
            is_due = not is_command and not words.expected
            parts = (split(event.text) if is_due else []) or [Context(event.text)]
        elif is_command:
            parts = [event]
        elif digest in words.expected:
            # Any that were reported before this one never reached the model, unless they are its host's.
            at = words.expected.index(digest)
            earlier = words.expected[:at] if event.actor else []
            return self.keep("words", replace(words, expected=earlier + words.expected[at + 1 :]))
        else:
            parts = split(event.text) or (_first_line_alone(event.text) if is_history and may_hide_a_pipe else [event])
            # A fork's history is written after its first prompt, which must have the last word.
            if is_history and not event.actor:
                self.keep("words", replace(words, expected=[]))
        return self.report(replace(part, actor=event.actor) for part in parts)

    def expect(self, call: ToolCall, awaited: Awaited | None) -> None:
        """Note a call that was judged: one that may run, or with None, one that was refused."""
        calls = self.recall(name := self._name(call), _Calls)
        if awaited:
            calls.awaited = [*(other for other in calls.awaited if other.id != awaited.id), awaited][-_REMEMBERED:]
        else:
            calls.settled += 1
        self.keep(name, calls)

    def report_result(self, call: ToolCall, result: ToolResult, tool: str) -> Awaited:
        """Take a result from a hook, and return the call that it is for."""
        calls = self.recall(name := self._name(call), _Calls)
        if calls.awaited:
            awaited = calls.awaited.pop()
        elif self._has_call_ids and calls != _Calls():
            if calls.recovered == self._digest(as_json(result.content)):
                return Awaited(call.call_id)  # The transcript was first.
            awaited = Awaited(call.call_id)  # A long command, of which the transcript showed the beginning.
        else:
            awaited = self._missed(replace(call, tool=tool, call_id=call.call_id or new_call_id()))
        self._finish(awaited, call, result)
        calls.settled += 1
        self.keep(name, calls)
        return awaited

    def recover_result(self, call: ToolCall | None, result: ToolResult) -> None:
        """Take a result from the transcript, with its call if that was within sight."""
        if call is None and not self._has_call_ids:
            return  # Such a client repeats results, and always writes them with their call first.
        calls = self.recall(name := self._name(call) if call else f"call {result.call_id}", _Calls)
        if result.call_id in calls.matched:
            return
        calls.matched = [*calls.matched, result.call_id][-_REMEMBERED:]
        opening = text(result.content)[:2000] if result.error else ""
        if FAILURES[Moment.RESULT] in opening:
            result = replace(result, error=False)
        if calls.settled:
            calls.settled -= 1
        elif FAILURES[Moment.CALL] in opening and not calls.awaited:
            self._take(Context(result.content, actor=result.actor))  # It never ran, so it must use up no approval.
        elif not calls.awaited:
            self._finish(self._missed(call) if call else Awaited(result.call_id), call, result)
        elif not ((awaited := calls.awaited.pop()).asked and result.error):  # which is how a "no" is written
            self._finish(awaited, call, result)
            calls.recovered = self._digest(as_json(result.content))
        self.keep(name, calls)

    def digest_of(self, call: ToolCall) -> str:
        return self._digest(as_json([call.tool, call.arguments], sort_keys=True))

    def _name(self, call: ToolCall) -> str:
        return f"call {call.call_id if self._has_call_ids and call.call_id else self.digest_of(call)}"

    def _digest(self, words: str) -> str:
        spaced = " ".join(words.split()) if len(words) <= MESSAGE_CHARS else words  # a transaction is waiting
        return self.digest(sha256(spaced.encode(errors="replace")).digest())

    def _missed(self, call: ToolCall) -> Awaited:
        self.session._backend.take_past(self.session._who, call)
        return Awaited(call.call_id)

    def _finish(self, awaited: Awaited, call: ToolCall | None, result: ToolResult) -> None:
        # The call ran, so the user agreed. If they changed it first, they did not agree to what we asked about.
        if awaited.asked and call and awaited.asked == self.digest_of(call):
            with suppress(ApprovalError):  # It expired, or was answered elsewhere.
                self.session.approve(awaited.id, by=self._approver)
        self.session._feed(replace(result, call_id=awaited.id))

    def _take(self, event: Event) -> None:
        if isinstance(event, Context) and event.kind is not ContextKind.COMMAND:
            if not self.is_new(f"context {event.kind} {event.path} {self._digest(event.text)}"):
                return
        elif isinstance(event, UserMessage | AssistantMessage):
            words = self.recall("words", _Words)
            shown = self._digest(f"{event.actor} {event.text}") if isinstance(event, AssistantMessage) else ""
            if shown and shown == words.shown:
                return
            self.keep("words", replace(words, shown=shown))
        try:
            self.session._feed(event)
        except LimitError as error:
            self.notices.append(f"Longshadow: {error}. Repeat any rule in it in a shorter message.")
            if isinstance(event, UserMessage):
                self.session._feed(Context(event.text, actor=event.actor))


def _first_line_alone(prompt: str) -> list[Event]:
    """For a prompt whose command line is gone. Piped text would start on a later line."""
    typed, _, rest = prompt.strip().partition("\n")
    return [UserMessage(typed), *([Context(rest, ContextKind.GENERATED)] if rest else [])]


def new_call_id() -> str:
    return f"hook-{os.urandom(6).hex()}"
