"""One request and its reply, as the guard sees them. Every method but the constructor may wait on the store."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from longshadow.core.model.errors import LimitError, StoreError
from longshadow.core.model.events import AssistantMessage, Context, ToolCall, Workspace
from longshadow.core.model.verdicts import Decision, Verdict
from longshadow.core.policy.schema import Profile
from longshadow.integrations.gateway import notices, reader, stored
from longshadow.integrations.gateway.asked import Asked
from longshadow.integrations.gateway.chat import ChatReply
from longshadow.integrations.gateway.guarding import TRACE, Guarding
from longshadow.integrations.gateway.history import History, essence, read
from longshadow.integrations.gateway.intake import Intake
from longshadow.integrations.gateway.replies import UNKNOWN_KIND, Held, Reply
from longshadow.integrations.gateway.screening import screen
from longshadow.integrations.gateway.threads import Trace, recent
from longshadow.integrations.mcp.wire import note
from longshadow.runtime.engine import unjudged
from longshadow.transcripts.content import content_text, usage_of
from longshadow.transcripts.fields import text

_Outcome = TypeVar("_Outcome")
_OUT_OF_VIEW = Context("(Earlier parts of this conversation, which the gateway has not seen.)")
_CALL_IN_TEXT = re.compile(r"<tool_call>|<function[=_]|<invoke name=|^Action Input:", re.MULTILINE)
_MOST_REMINDERS = 100


class Turn:
    def __init__(self, guarding: Guarding, asked: Asked) -> None:
        """Call `release` or `abandon` at the end."""
        self._guarding, self.asked, self._history = guarding, asked, asked.history
        self._match = guarding.threads.claim(asked.history, asked.session)
        self._thread, self._policy = self._match.thread, guarding.guard._backend.policy
        self.session = guarding.session(self._thread.id, asked.caller.client, asked.user)
        self._verdicts: dict[Held, Verdict] = {}
        self._own_ids: dict[Held, str] = {}
        self._trouble: Exception | None = None
        """Why the session lacks something that the model has read."""
        self._is_partial = self._match.is_partial
        self._is_taken = self._is_released = False

    def onward(self) -> bytes | None:
        """The body for the upstream, if it is not the client's own. Raises StoreError."""
        asked, names = self.asked, self._history.names
        try:
            if self._policy.screen and (asked.has_summary or self._guarding.has_anything_to_screen()):
                take_in = partial(self._with_intake, lambda _: None)
                self._thread.shown = screen(asked, self.session, self._thread.shown, take_in)
        except LimitError:
            pass  # what is too large vouches for nothing, and the calls are judged
        except StoreError:
            if not self._policy.fail_open:
                raise
        asked.remind(self._thread.trace.reminders)
        held_in = self._history.after or asked.conversation
        return asked.onward(self._guarding.threads.owed(names.of("stored", held_in)) if held_in else [])

    def _with_intake(self, work: Callable[[Intake], _Outcome]) -> _Outcome:
        """In one transaction, which takes the request in first if that is still to do. Raises LongshadowError."""
        thread = self._thread

        def run() -> _Outcome:
            intake = Intake(self.session)
            if not self._is_taken:
                self._take_request(intake)
            outcome = work(intake)
            intake.keep()
            return outcome

        with thread.lock:
            outcome = self.session._atomically(run)
            if not self._is_taken:
                self._is_taken, key = True, self._history.exact()
                trace = replace(thread.trace, ends=[], latest=[], asked=key, is_partial=self._is_partial)
                self._guarding.threads.update(thread, trace)
        return outcome

    def _take_request(self, intake: Intake) -> None:
        match, asked, history = self._match, self.asked, self._history
        is_empty = not intake.taken.seen  # it is new, or was erased
        if is_empty and (root := self._guarding.settings.workspace):
            intake.tell(Workspace(root))
        if (is_empty or match.has_gap) and (whole := asked.whole_history()):
            intake.take(whole, len(whole.events))
            return
        was_lost = history.after or asked.conversation or self._thread.trace.is_partial
        if match.has_gap or (is_empty and was_lost) or asked.is_partly_hidden:
            intake.take(History([_OUT_OF_VIEW], history.names), 1)
        if match.start < len(history.events):
            intake.close_other_choices(history)
        intake.take(history, match.start)

    def judge(self, reply: Reply) -> None:
        """Take in the request and the reply's words, and give each of its calls a verdict."""
        self._warn_of_calls_in_text(reply)
        try:
            self._own_ids = self._with_intake(lambda intake: self._take_reply(intake, reply))
        except (StoreError, LimitError) as error:
            note(f"session {self.session.id}: {error}")
            self._trouble = error
        judged: dict[str, Verdict] = {}
        for held in reply.calls:
            if not held.flaw:
                call = replace(held.call, call_id=self._own_ids.get(held, ""))
                if self._trouble or call.call_id not in judged:
                    judged[call.call_id] = self._check(call)
                self._verdicts[held] = judged[call.call_id]

    def _take_reply(self, intake: Intake, reply: Reply) -> dict[Held, str]:
        choices = reply.messages()
        if len(choices) == 1:  # of several, the client's choice comes back in its history
            intake.take(History(read(choices[0])[0], self._history.names), 0)
        if usage := usage_of(reply.usage):
            intake.tell(usage)
        # The same call in two choices is one call. Twice in one choice, it is two.
        ids: dict[tuple[str, int], str] = {}
        own_ids: dict[Held, str] = {}
        made: list[tuple[str, int]] = []
        for held in reply.calls:
            made.append((act := essence(replace(held.call, call_id="")), held.choice))
            if (key := (act, made.count(made[-1]))) not in ids:
                ids[key] = intake.new_id(self._history, held.call)
            own_ids[held] = ids[key]
        return own_ids

    def _check(self, call: ToolCall) -> Verdict:
        if self._trouble:
            return unjudged(call, self._trouble, self._policy, self._guarding.machine, self.session._who.agent)
        with self._reader():
            verdict = self.session._check(call)
        if not verdict.allowed:
            note(f"session {self.session.id}: {self._notice_of(call, verdict)[1:-1]}")
        return verdict

    def _reader(self) -> AbstractContextManager[None]:
        if not self._guarding.settings.asks_upstream:
            return nullcontext()
        asked = self.asked
        return reader.asking(self._policy.reader, asked.url, text(asked.body.get("model")), asked.caller.credentials)

    def is_waiting(self) -> bool:
        """Whether a person has yet to answer. A call that has been answered is judged again."""
        with suppress(StoreError):
            waiting = {id for id in self._requests() if self.session._backend.pending(id)}
            again: dict[str, Verdict] = {}
            for held, verdict in self._verdicts.items():
                if verdict.request_id and verdict.request_id not in waiting:
                    if verdict.call_id not in again:
                        again[verdict.call_id] = self._check(replace(held.call, call_id=verdict.call_id))
                    self._verdicts[held] = again[verdict.call_id]
                    self._is_partial = True  # the history will show nothing of the answer
        return bool(self._requests())

    def _requests(self) -> set[str]:
        return {verdict.request_id for verdict in self._verdicts.values() if verdict.request_id}

    def settle(self, reply: Reply) -> None:
        """Say what becomes of each call, and make the session known by this reply before the client can answer it."""
        for held in reply.calls:
            held.notice = self._notice_for(held, reply)
        if reply.id and self.asked.body.get("store") is not False:
            exchange = stored.Exchange(self.asked.raw, reply.messages()[0])
            stored.remember(self._guarding.lately, self.asked.key_names, reply.id, exchange)
        try:
            if not self._trouble:
                with self._thread.lock:
                    trace = self._with_intake(lambda intake: self._take_outcome(intake, reply))
                    self._guarding.threads.update(self._thread, trace)
        except StoreError as error:  # the calls have their verdicts, and the next request reads the history anew
            note(f"session {self.session.id}: {error}")
        self.release()

    def _notice_for(self, held: Held, reply: Reply) -> str:
        if held.flaw:
            can_be_named = held.flaw == UNKNOWN_KIND and not isinstance(reply, ChatReply)
            way_on = f"To let such items pass, give --unguarded {held.item.get('type')}." if can_be_named else ""
            notice = notices.notice(held.call.tool, held.flaw, way_on)
            observes = self._policy.profile_of(self.session._who.agent) is Profile.OBSERVE
            note(f"session {self.session.id}: {f'a call was not judged. {held.flaw}' if observes else notice[1:-1]}")
            return "" if observes else notice
        if (verdict := self._verdicts[held]).allowed:
            return ""
        notice = self._notice_of(held.call, verdict)
        if verdict.decision is Decision.ASK:
            words = notices.for_the_model(held.call)
            self._guarding.lately.put(self._history.names.of("notice", notice), words, len(words))
        return notice

    def _notice_of(self, call: ToolCall, verdict: Verdict) -> str:
        option, server = self._guarding.settings.store_argument, self._guarding.server
        return notices.notice_of(call.tool, verdict, self.session.id, option, server)

    def _take_outcome(self, intake: Intake, reply: Reply) -> Trace:
        history, trace, choices = self._history, self._thread.trace, reply.messages()
        reminders, opened = dict(trace.reminders), set()
        for held, verdict in self._verdicts.items():
            names = history.name_of_call(held.call), history.names.of("id", held.call.call_id)
            for name in names:
                reminders.pop(name, None)
            if verdict.allowed and verdict.feedback:
                reminders |= dict.fromkeys(names, verdict.feedback)
            if verdict.allowed and verdict.call_id not in opened:
                opened.add(verdict.call_id)
                intake.open(history, held.call, verdict.call_id, is_one_of_several=len(choices) > 1)
        if any(held.notice for held in reply.calls):
            intake.tell(AssistantMessage(""))  # so a "yes" to a stop adopts nothing
        trace = replace(self._known_by(reply), reminders=dict(list(reminders.items())[-_MOST_REMINDERS:]))
        self.session._marks().keep(TRACE, trace)
        return trace

    def _known_by(self, reply: Reply) -> Trace:
        history, trace, names = self._history, self._thread.trace, self._history.names
        ends: list[str] = []
        latest = {}
        for messages in reply.messages():
            longer = History([*history.events, *read(messages)[0]], names, history.after)
            # Another user with the same history must get nothing that the history does not show, such as an approval.
            ends += [] if self._is_partial else [longer.exact()]
            for step in range(len(history.spoken), len(longer.spoken)):
                latest[longer.marker(step)] = "" if self._is_partial else longer.chain[step]
        latest.pop("", None)
        held_in = [names.of("stored", id) for id in (reply.id, self.asked.conversation) if id]
        markers = recent(trace.markers, latest | dict.fromkeys(held_in, ""))
        owed = {marker: items for marker, items in trace.owed.items() if marker in markers and marker not in held_in}
        if results := [stored.result_for(held.item, held.notice) for held in reply.calls if held.notice and held_in]:
            owed |= dict.fromkeys(held_in, results)
        return replace(
            trace, ends=ends, latest=[*latest, *held_in], markers=markers, owed=owed, is_partial=self._is_partial
        )

    def _warn_of_calls_in_text(self, reply: Reply) -> None:
        if not (self._thread.is_warned or reply.calls) and _CALL_IN_TEXT.search(_words_in(reply)):
            self._thread.is_warned = True
            note(f"session {self.session.id}: a reply's text seems to hold a call. Only native tool calls are judged")

    def abandon(self) -> None:
        """A call that never reached the client never ran."""
        released = {verdict.call_id for verdict in self._verdicts.values() if verdict.allowed}
        if released and not self._trouble:
            with suppress(StoreError):
                self._with_intake(lambda intake: intake.close(released))
        self.release()

    def release(self) -> None:
        """Another request may now go on with the session. This never waits."""
        if not self._is_released:
            self._is_released = True
            self._guarding.threads.release(self._thread)


def _words_in(reply: Reply) -> str:
    parts = (message.get("content") for messages in reply.messages() for message in messages)
    return "\n".join(content_text(part) for part in parts)
