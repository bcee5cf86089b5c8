"""From a hook's payload to the guard's events, and from its verdict to the client's answer."""

import codecs
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from longshadow.core.model import limits
from longshadow.core.model.errors import LongshadowError, PolicyError, StoreError
from longshadow.core.model.events import SOLE_USER, Context, ContextKind, Event, SubagentStart, Workspace
from longshadow.core.model.verdicts import Decision, Verdict
from longshadow.core.policy.schema import Policy, Profile, Reader
from longshadow.guard import Guard, Session
from longshadow.integrations.hooks import pinned, policies, senders, strides, tail
from longshadow.integrations.hooks.dialect import Dialect, loaded
from longshadow.integrations.hooks.following import await_copied_history, first_workspace, follow, inherit
from longshadow.integrations.hooks.host import Host
from longshadow.integrations.hooks.journal import Awaited, Journal
from longshadow.integrations.hooks.launch import Launch
from longshadow.integrations.hooks.sockets import resident_paths
from longshadow.integrations.hooks.wiring import CLIENTS, CURSOR, UNNEEDED_EVENTS, Client, Moment, Options
from longshadow.reports.wording import visible
from longshadow.runtime.backlog import Backlog
from longshadow.runtime.engine import NO_BACKUP
from longshadow.runtime.readers import local as local_reader
from longshadow.store.files import state_folder, token_files
from longshadow.transcripts.fields import Record, mapping, parse, text
from longshadow.transcripts.prompts import as_context

Answer = dict[str, Any]
_NEEDED = {Moment.PROMPT: "prompt", Moment.CALL: "tool_name", Moment.RESULT: "tool_name"}


class _Place(Struct, omit_defaults=True):
    root: str = ""
    transcript: str = ""
    """The main agent's."""


class _Recorded(Struct, omit_defaults=True):
    delivery: str = field(default="", name="id")
    reminder: str = ""
    call_id: str = ""
    """Of the call whose result this was."""


def answer(data: bytes, options: Options, host: Host) -> Answer:
    """Empty to let things take their course. Raises LongshadowError where the guard cannot do its job."""
    if options.server:
        return _ask_server(data, options, options.server, host)
    with ExitStack() as left_over:
        reply = _judge_here(data, options, host, left_over)
        host.afterwards(left_over.pop_all().close)
    return reply


def _judge_here(data: bytes, options: Options, host: Host, left_over: ExitStack) -> Answer:
    users = policies.user_policy(options)
    host.fails_closed = _fails_closed(users)
    payload, moment = payload_in(data, options.client)
    if moment is None:
        return {}
    dialect, guard = _dialect(payload, options.client, host.launch), left_over.enter_context(_guard(users, options))
    hook = Hook(guard.session(dialect.session, agent=options.client.name, user=SOLE_USER), dialect, moment, host)
    root, policy, held_back = hook.root(), users, []
    if host.is_resident or not moment.concerns_a_tool:  # by the user's policy alone: the store holds other projects too
        left_over.callback(_apply_retention, guard, users)
    for path in policies.further_paths(root, options):
        try:
            further = policies.ProjectPolicy.read(path)
        except PolicyError:
            # The details quote the file, and this message goes to the agent.
            raise PolicyError(f"{path} is not a valid policy") from None
        policy, is_held_back = policies.combined(policy, further, options)
        held_back += [path] if is_held_back and moment is Moment.START else []
    if policy != users:
        host.fails_closed, guard = _fails_closed(policy), left_over.enter_context(_guard(policy, options))
        hook = Hook(guard.session(dialect.session, agent=options.client.name), dialect, moment, host)
    hook.notices += [f"Longshadow uses {policies.set_aside(path)}." for path in held_back]
    guard._engine.asks_in_place, guard._engine.was_cut_off = dialect.can_ask(), host.is_repeat
    guard._engine.least_room = users.storage.backups_megabytes
    backlog = Backlog(guard._engine, _backlog_folder(), seconds=0.4 * options.deadline)
    reply = hook.answer(root, before_judging=lambda: backlog.finish(hook.who))
    if host.is_resident:
        left_over.callback(hook.prepare_for_the_next)
    left_over.callback(host.review, policy, root, hook.who.id)
    left_over.callback(backlog.take_up, waits=not host.is_resident)
    return reply


def _apply_retention(guard: Guard, policy: Policy) -> None:
    from longshadow.store import retention

    with suppress(StoreError):  # Its next turn comes soon, and this event must not be lost over it.
        retention.apply_if_due(guard._engine.database, policy.storage.retention_days)
    if (backups := guard._engine.backups) and os.path.isdir(backups):
        from longshadow.runtime.backups.archives import apply_retention

        with suppress(OSError):
            apply_retention(backups, policy.storage.retention_days)


def _ask_server(data: bytes, options: Options, server: str, host: Host) -> Answer:
    from longshadow.integrations.hooks.serving import connect

    payload, moment = payload_in(data, options.client)
    if moment is None:
        return {}
    dialect = _dialect(payload, options.client, host.launch)
    with connect(server, 0.4 * options.deadline) as guard:
        session, policy = guard.session(dialect.session, user=SOLE_USER), guard._backend.policy
        host.fails_closed = _fails_closed(replace(policy, profile=policy.profile_of(session._who.agent)))
        hook = Hook(session, dialect, moment, host, server=guard._backend.server)
        root = hook.root()
        if moment is Moment.START and (path := policies.project_policy_path(root)):
            hook.notices.append(f"Longshadow does not use {path}: the server's policy is in force.")
        return hook.answer(root)


def _dialect(payload: Record, client: Client, launch: Launch) -> Dialect:
    name = senders.sender_of(payload, client).name.replace("-", "_")
    module = import_module(f"{__package__}.{name}")
    dialect: Dialect = module.Hook(payload, launch)
    return dialect


def _fails_closed(policy: Policy) -> bool:
    return not policy.fail_open and policy.profile is not Profile.OBSERVE


def _guard(policy: Policy, options: Options) -> Guard:
    protected = [
        policies.user_policy_path(options),
        policies.trust_folder(),
        pinned.record_path(),
        _backlog_folder(),
        *resident_paths(),
        *token_files(),
        *filter(None, [options.offered_policy]),
    ]
    guard = Guard(policy, timeout=0.75 * options.deadline, protect=protected, background=False)
    guard._engine.sessions_expire = True
    return guard


def _backlog_folder() -> str:
    return os.path.join(state_folder(), "unread")


def readable_part(data: bytes) -> Record:
    try:
        return mapping(parse(data.removeprefix(codecs.BOM_UTF8)))
    except (ValueError, LongshadowError):
        return {}


def payload_in(data: bytes, client: Client) -> tuple[Record, Moment | None]:
    if len(data) > limits.RECORD_BYTES:
        raise LongshadowError(f"the event is larger than {limits.RECORD_BYTES // limits.MIB} MiB")
    try:
        payload = parse(data.removeprefix(codecs.BOM_UTF8))
    except ValueError:
        raise LongshadowError("the event is not JSON in UTF-8") from None
    if not isinstance(payload, dict) or not (name := text(payload.get("hook_event_name"))):
        raise LongshadowError("the event has no hook_event_name")
    if name in UNNEEDED_EVENTS and name not in client.events:
        return payload, None
    if (moment := client.moment_of(name)) is None:
        if any(other.moment_of(name) for other in CLIENTS.values()):
            raise LongshadowError(f"{name} is not an event of {client.title}; the hook names the wrong client")
        raise LongshadowError(f"{name[:60]!r} is not an event that it knows")
    if name in CURSOR.events:
        payload["session_id"] = payload.get("conversation_id") or payload.get("session_id")
    for needed in ("session_id", _NEEDED.get(moment, "session_id")):
        if not isinstance(payload.get(needed), str) or not (payload[needed] or needed == "prompt"):
            raise LongshadowError(f"the event has no {needed}")
    return payload, None if senders.is_spare(payload, client) else moment


class Hook:
    def __init__(self, session: Session, dialect: Dialect, moment: Moment, host: Host, server: str = "") -> None:
        """With a `server`, people answer there: an agent's token cannot pass on a yes from the client's prompt."""
        self._session, self._dialect, self._moment, self._server = session, dialect, moment, server
        self._host, self.who = host, session._who
        approver = f"the user, at {dialect.client.title}'s prompt"
        self._journal = Journal(self._session, has_call_ids=dialect.has_call_ids, approver=approver)
        self.notices = self._journal.notices

    def root(self) -> str:
        """The project. A payload's `cwd` follows the agent from folder to folder."""
        dialect = self._dialect
        opens = self._moment is Moment.START and dialect.payload.get("source") != "compact" and not dialect.actor
        return os.path.realpath(
            (self._journal.recall("place", _Place).root if dialect.is_guest else "")
            or os.environ.get(dialect.root_variable)
            or (dialect.cwd if opens else "")
            or self._journal.recall("place", _Place).root
            or first_workspace(dialect.transcript, dialect)
            or dialect.cwd
        )

    def known_root(self) -> str:
        """The project, where neither the disk nor the environment is the client's."""
        return self._journal.recall("place", _Place).root or self._dialect.cwd

    def answer(self, root: str, before_judging: Callable[[], None] = lambda: None) -> Answer:
        dialect, journal = self._dialect, self._journal
        if self._moment is Moment.START and not self._server:
            self.notices += _reader_notices(self._session._backend.policy.reader)
        place = self._session._atomically(lambda: self._settle_in(root))
        inherit(dialect, journal)
        if dialect.is_guest:  # Its host's transcript may be another client's, and the host's hooks have read it.
            follow(dialect.transcript, dialect.payload["session_id"], dialect, journal)
        else:
            follow(place.transcript, "", dialect, journal)
            if self._moment is Moment.CALL:
                await_copied_history(place.transcript, dialect, journal)
            if dialect.actor and (own := dialect.subagent_transcript()) != place.transcript:
                follow(own, dialect.actor, dialect, journal)
        if self._moment is Moment.CALL:
            before_judging()
        answer = self._judge() if self._moment is Moment.CALL else self._after_recording(self._once(self._record))
        if self._moment is Moment.PROMPT and dialect.is_guest:
            self._disown_prompt()
        notices = "\n".join(map(visible, dict.fromkeys(self.notices)))  # A project chooses the names of its files.
        return answer | ({"systemMessage": notices} if notices else {})

    def prepare_for_the_next(self) -> None:
        for (path, actor), offset in self._journal.followed.items():
            strides.prepare(path, offset, actor, self._dialect)

    def _once(self, work: Callable[[], _Recorded | None]) -> _Recorded:
        """A resident process may have died between recording an event and saying so. Its hook then tries again.

        If it was only slow, it may also come to the event after that hook has.
        """
        host, journal = self._host, self._journal
        slot = f"delivery {host.delivery[:2]}"  # Only the latest matter, so they share 256 names.
        may_have_a_twin = host.is_resident or host.is_repeat

        def unless_done() -> _Recorded:
            if may_have_a_twin and (earlier := journal.recall(slot, _Recorded)).delivery == host.delivery:
                return earlier
            recorded = work() or _Recorded()
            if may_have_a_twin:
                journal.keep(slot, replace(recorded, delivery=host.delivery))
            return recorded

        return self._session._atomically(unless_done)

    def _after_recording(self, recorded: _Recorded) -> Answer:
        dialect = self._dialect
        answer = dialect.remind(recorded.reminder) if recorded.reminder else {}
        output = dialect.replaceable_output() if recorded.call_id else None
        if output and (shown := self._session._shown(output, call_id=recorded.call_id)) is not output:
            for name, value in dialect.replace_output(shown).items():
                answer[name] = answer.get(name, {}) | value if isinstance(value, dict) else value
        return answer

    def _settle_in(self, root: str) -> _Place:
        dialect, journal = self._dialect, self._journal
        earlier = journal.recall("place", _Place)
        place = _Place(root, ("" if dialect.is_guest else dialect.main_transcript()) or earlier.transcript)
        if place != earlier:
            journal.keep("place", place)
        if root != earlier.root:
            self._session._feed(Workspace(root, unseen_input=dialect.hides_typed_input))
        journal.report([] if earlier.root else dialect.history())
        if root != earlier.root or self._moment is Moment.START:
            journal.report(dialect.unseen())
            journal.report(event for path in dialect.instruction_files(root) for event in loaded(path))
        journal.note_scheduled(dialect.scheduled(root))
        if dialect.actor and journal.is_new(f"actor {dialect.actor}"):
            self._session._feed(SubagentStart(actor=dialect.actor))
        return place

    def _record(self) -> _Recorded | None:
        dialect, journal = self._dialect, self._journal
        if self._moment is Moment.START and not dialect.actor and dialect.payload.get("source") != "compact":
            journal.note_start(time.time())
        elif self._moment is Moment.PROMPT:
            self._take_prompt(dialect.payload["prompt"])
        elif self._moment is Moment.NEWS:
            journal.report(self._own(dialect.news()))
        elif self._moment is Moment.RESULT:
            call, result = dialect.call(), replace(dialect.result(), actor=dialect.actor)
            awaited = journal.report_result(call, result, dialect.tool_name())
            journal.report(self._own([] if result.error else dialect.user_reply(call, result)), as_prompt=True)
            return _Recorded(reminder=awaited.reminder, call_id=awaited.id)
        return None

    def _take_prompt(self, prompt: str) -> None:
        dialect, journal = self._dialect, self._journal
        if journal.was_scheduled(prompt):
            # Should a person have typed the same words, the transcript will say so. Without one, their rules hold.
            kind = ContextKind.INJECTED if tail.size_of(dialect.transcript) else ContextKind.GENERATED
            journal.report(self._own([Context(prompt, kind)]))
            return
        journal.report(self._own(dialect.prompt()), as_prompt=True)
        if dialect.typed_beside_pipe() and not dialect.actor:
            journal.note_piped()

    def _disown_prompt(self) -> None:
        """A person may later resume the guest's own session, whose transcript shows this prompt as typed."""
        session, dialect = self._session, self._dialect
        if (own := dialect.payload["session_id"]) != session.id:
            session = Session(session._backend, replace(session._who, id=own))
            journal = Journal(session, has_call_ids=dialect.has_call_ids, approver="")
            session._atomically(lambda: journal.report(as_context(dialect.prompt()), as_prompt=True))

    def _own(self, events: list[Event]) -> list[Event]:
        return [replace(event, actor=self._dialect.actor) for event in events]

    def _judge(self) -> Answer:
        dialect, journal = self._dialect, self._journal
        call = dialect.call()
        call_id = call.call_id or f"hook-{self._host.delivery}"
        verdict = self._session._feed(replace(call, call_id=call_id, tool=dialect.tool_name()))
        assert verdict is not None
        awaited: Awaited | None = None
        # The agent may hear of it only after the call, and the work is the user's.
        uncopied = "".join(f" {finding.message}" for finding in verdict.findings if finding.rule == NO_BACKUP)
        self.notices += [f"Longshadow:{uncopied}"] if uncopied and verdict.allowed else []
        if verdict.allowed:
            # Never `allow`, which would skip the client's own permission check.
            is_early = dialect.reminds_before_a_call
            answer = dialect.remind(verdict.feedback) if verdict.feedback and is_early else {}
            awaited = Awaited(call_id, reminder="" if is_early else verdict.feedback)
        elif verdict.request_id and not self._server and dialect.can_ask() and self._one_approver_is_enough(verdict):
            answer = dialect.stop(
                "ask", f"Longshadow: {_reasons(verdict)}{uncopied} (No prompt? {self._way_on(verdict)})"
            )
            awaited = Awaited(call_id, asked=journal.digest_of(call))
        else:
            answer = dialect.stop("deny", f"{verdict.feedback} {self._way_on(verdict)}".strip())
            self.notices.append(f"Longshadow stopped a call. {_reasons(verdict)} {self._way_on(verdict)}".strip())
        self._once(lambda: journal.expect(call, awaited))
        return answer

    def _one_approver_is_enough(self, verdict: Verdict) -> bool:
        return any(r.approvers_needed == 1 for r in self._session._backend.pending(verdict.request_id))

    def _way_on(self, verdict: Verdict) -> str:
        if self._server:
            from longshadow.integrations.hooks.serving import way_on_at

            return way_on_at(self._server, verdict)
        if verdict.decision is Decision.HALT:
            return f"The user can run `longshadow resume {self._session.id}` in another terminal."
        if verdict.request_id:
            command = f"longshadow approve {verdict.request_id}"
            return f"The user can run `{command}` in another terminal, and the very same call is then allowed."
        return ""


def _reader_notices(settings: Reader) -> list[str]:
    if local_reader.why_off(settings) or local_reader.is_ready(settings.folder):
        return []
    return ["Longshadow reads only plain requests, and so asks more often, until you run `longshadow reader fetch`."]


def _reasons(verdict: Verdict) -> str:
    return " ".join(dict.fromkeys(finding.message for finding in verdict.findings if finding.decision.stops))
