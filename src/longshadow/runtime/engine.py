"""The one place where judging meets storage: an event in, facts logged and applied, a verdict out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.checking import judge, look_up, observed
from longshadow.core.effects.describe import effect_of
from longshadow.core.model.approvals import Request
from longshadow.core.model.effects import Action, Activity, Effect, Place, Trait
from longshadow.core.model.errors import AccessError, LimitError, StoreError
from longshadow.core.model.events import SOLE_USER, Event, ToolCall
from longshadow.core.model.lineage import EVERYONE, TokenReach, narrowest
from longshadow.core.model.lookups import Outside, Probe, Sight
from longshadow.core.model.verdicts import Decision, Finding, Verdict
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.rules import AnyRule
from longshadow.core.rules.judge import failure, halted, is_listed, verdict_from
from longshadow.core.shadow import facts, projection
from longshadow.core.shadow.approvals import REJECTED, answer_in_force, answer_name
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.describing import Identified, describe, identify
from longshadow.core.shadow.durability import must_last
from longshadow.core.shadow.events.calls import called_fact
from longshadow.core.shadow.events.extract import facts_of
from longshadow.core.shadow.index import Hasher
from longshadow.core.shadow.playbook_orders import PULLED, news_for, orders_in, orders_name, unheeded_name
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import CallRecord, Progress
from longshadow.core.text.data import plain_data
from longshadow.runtime import waiting
from longshadow.runtime.config import load_vocabulary
from longshadow.runtime.lookups import Look, Lookups, with_lookups
from longshadow.runtime.readers import Readers
from longshadow.store import requests
from longshadow.store.database import Database
from longshadow.store.opening import session_tables
from longshadow.store.session_tables import RETENTION, SessionTables

NO_BACKUP = "no-backup"
_AnEvent = TypeVar("_AnEvent", bound=Event)
_UNKNOWN = Effect((Action(Activity.EDIT, traits=frozenset({Trait.GUESSED})),))


class Identity(Struct, frozen=True):
    id: str
    tenant: str = ""
    agent: str = ""
    user: str = ""
    machine: Place | None = None
    """Where a server's caller runs. Unset, it is the engine's own."""
    confined: bool = False
    """It may enter only a new session, or one that this agent opened."""
    look: Look | None = None
    """How to look at the caller's machine."""
    speaks_for: tuple[str, ...] = ()
    """The users in whose other agents' sessions a confined caller's reports count."""


class SessionTransaction:
    """One transaction on one session."""

    def __init__(self, tables: SessionTables, shadow: Shadow, now: float, database: Database) -> None:
        self.tables, self.shadow, self.now, self._database = tables, shadow, now, database
        self.new_request: Request | None = None
        self.judged: facts.Called | None = None
        self.repeated: CallRecord | None = None
        """A call whose verdict stood, though its copy may not have been made."""

    def record(self, fact: facts.Fact) -> None:
        self.tables.log(fact)
        if self.shadow.state.has_asked:
            waiting.end_if_overtaken(fact, self.shadow, self.tables)
        projection.apply(self.shadow, fact, self.now)
        if must_last(fact, coding=self.shadow.state.coding):
            self.tables.connection.must_last()
        if isinstance(fact, facts.Called | facts.Answered) and _is_refusal(fact):
            from longshadow.runtime.note_outcomes import judge_outcome

            for noted in list(judge_outcome(fact, self.shadow, self.tables, self._database, self.now)):
                self.record(noted)


def take_over_orders(txn: SessionTransaction) -> None:
    tables, shadow = txn.tables, txn.shadow
    names = (orders_name(shadow.state.agent, shadow.records.hasher), PULLED)
    own, pulled = map(orders_in, tables.get_each_shared(names))
    for ordered in list(news_for(shadow.state, [*own, *pulled])):
        txn.record(ordered)
    for ordered in pulled if shadow.profile is Profile.OBSERVE else ():
        if not tables.get_shared(name := unheeded_name(ordered.id)):
            tables.put_shared(name, b"1")


def _is_refusal(fact: facts.Called | facts.Answered) -> bool:
    if isinstance(fact, facts.Answered):
        return not fact.granted
    return fact.enforced and fact.record.verdict.decision in (Decision.DENY, Decision.HALT)


class Engine:
    def __init__(
        self, database: Database, policy: Policy, rules: Sequence[AnyRule], machine: Place, *, replay: bool = False
    ) -> None:
        """In a replay, verdicts change nothing: the record says what ran."""
        self.database, self.policy, self.rules = database, policy, rules
        self.machine, self._replay = machine, replay
        self.readers = Readers(policy.reader)
        self.tenant_policies: dict[str, Policy] = {}
        """Of a server's tenants that have their own."""
        self._tenant_readers: dict[str, Readers] = {}
        self._hashers: dict[str, Hasher] = {}
        # The background lane sets these. Neither may raise, and the first must not wait.
        self.after_recording: Callable[[Identity], None] | None = None
        self.before_check: Callable[[Identity, ToolCall], None] | None = None
        self.take_bulky: Callable[[Identity, Event, SessionTransaction], bool] | None = None
        """Returns whether it has taken the event. See `indexing`."""
        self.backups: str | None = None
        """The folder for copies of the work that calls destroy, where they run on this machine."""
        self.asks_in_place = False
        """A call that asks may then run with no second check, on a yes at the client's own prompt."""
        self.was_cut_off = False
        """Another process may have recorded the next check's verdict, and died before it had followed that up."""
        self.least_room = 0
        """Megabytes. Where projects share the copies' folder, one's own policy must not push out the others'."""
        self.sessions_expire = False
        """Whether the sessions that begin here are left to `store.retention`."""

    def policy_of(self, tenant: str) -> Policy:
        return self.tenant_policies.get(tenant, self.policy)

    def hasher(self, tenant: str) -> Hasher:
        if tenant not in self._hashers:
            self._hashers[tenant] = Hasher(self.database.secret, tenant)
        return self._hashers[tenant]

    @contextmanager
    def transaction(self, who: Identity, cwd: str = "", now: float | None = None) -> Iterator[SessionTransaction]:
        now = (0.0 if self._replay else self.database.clock.now()) if now is None else now
        with session_tables(self.database, who.tenant, who.id, now) as tables:
            records, length = Records(tables, self.hasher(who.tenant)), tables.length
            shadow = Shadow(records, self.policy_of(who.tenant), load_vocabulary(), who.machine or self.machine, cwd)
            txn, state = SessionTransaction(tables, shadow, now, self.database), records.state
            if who.confined and length and state.agent != who.agent:
                raise AccessError("another agent has a session with this id")
            if self.sessions_expire and not length:
                tables.put(RETENTION, b"%d" % shadow.policy.storage.retention_days)
            known = (state.agent, SOLE_USER if state.is_sole_user else state.user)
            agent, user = who.agent or known[0], who.user or known[1]
            reach = narrowest([state.reach, _reach_of(who, user)], agent)
            if (agent, user) != known or reach != state.reach:
                txn.record(facts.Opened(agent, "" if user == SOLE_USER else user, user == SOLE_USER, reach))
            yield txn
            if tables.length != length:
                records.save()
        if tables.length != length:
            self.nudge(who)

    def nudge(self, who: Identity) -> None:
        if self.after_recording:
            self.after_recording(Identity(who.id, who.tenant, who.agent, who.user))

    def take(self, who: Identity, event: Event) -> None:
        """Record any event but a call. Raises StoreError or LimitError, and then keeps none of it."""
        event = _encodable(event)
        with self.transaction(who, now=event.time) as txn:
            if self.take_bulky and self.take_bulky(who, event, txn):
                return
            for fact in facts_of(event, txn.shadow, replay=self._replay):
                txn.record(fact)

    def take_past_call(self, who: Identity, event: ToolCall) -> None:
        """Record a call that ran before the guard was there to ask. One that the session already has is skipped."""
        event = _encodable(event)
        with self.transaction(who, event.cwd, event.time) as txn:
            take_over_orders(txn)
            earlier = txn.shadow.call(event.call_id)
            if earlier is None or (earlier.progress is Progress.DONE and earlier.tool != event.tool):
                self._check(txn, event, Lookups(), enforced=False)

    def check(self, who: Identity, event: ToolCall) -> Verdict:
        """Never raises: whatever goes wrong is in the verdict."""
        try:
            event = _encodable(event)
            if self.before_check:
                self.before_check(who, event)
            outside = self.lookups(who)

            def attempt() -> Verdict:
                with self.transaction(who, event.cwd, event.time) as txn:
                    verdict = self.check_in(txn, event, outside)
                return self.followed_up(verdict, txn)

            return with_lookups(attempt)
        except Exception as error:
            return unjudged(event, error, self.policy_of(who.tenant), who.machine or self.machine, who.agent)

    def lookups(self, who: Identity) -> Lookups:
        """For one check. Run each transaction that uses it through `with_lookups`."""
        if self.readers.settings != self.policy.reader:  # a server's policy may be reloaded
            self.readers = Readers(self.policy.reader)
        readers, wanted = self.readers, self.policy_of(who.tenant).reader
        if wanted != readers.settings and (readers := self._tenant_readers.get(who.tenant, readers)).settings != wanted:
            readers = self._tenant_readers[who.tenant] = Readers(wanted)
        look = who.look or (_cannot_look if who.machine else look_here)
        return Lookups(None if self._replay else look, readers)

    def check_in(self, txn: SessionTransaction, event: ToolCall, outside: Outside) -> Verdict:
        """The part of `check` that needs the transaction. Afterwards, pass the verdict through `followed_up`."""
        if not self._replay:
            take_over_orders(txn)
        return self._check(txn, event, outside, enforced=not self._replay)

    def _check(self, txn: SessionTransaction, event: ToolCall, outside: Outside, *, enforced: bool) -> Verdict:
        shadow = txn.shadow
        try:
            identified = identify(event, shadow)
            earlier = _same_call(identified, shadow)
            if earlier and (unchanged := _verdict_in_force(earlier, txn)) is not None:
                if self.was_cut_off:
                    look_up(describe(identified, shadow, txn.now), shadow, outside, self.rules)
                    txn.repeated = earlier
                return unchanged
            call = describe(identified, shadow, txn.now)
            case = look_up(call, shadow, outside, self.rules)
        except LimitError as error:
            return self._refuse_oversized(txn, event, error, enforced)
        verdict = judge(case, shadow, earlier.verdict.step if earlier else shadow.state.step + 1, enforced=enforced)
        return self._record(txn, case.call, verdict, enforced=enforced)

    def _record(self, txn: SessionTransaction, call: Call, verdict: Verdict, *, enforced: bool) -> Verdict:
        shadow = txn.shadow
        if enforced:
            if verdict.decision is Decision.ASK:
                verdict = replace(verdict, request_id=waiting.request_id(call.digest, shadow))
            verdict = observed(self.rules, call, shadow, verdict)
        called = called_fact(call, verdict, shadow, enforced=enforced, outlives_session=not self._replay)
        txn.record(called)
        txn.judged = called
        if verdict.request_id:
            txn.new_request = waiting.begin(call, called, shadow, txn.tables)
        return verdict

    def preview(self, txn: SessionTransaction, event: ToolCall, outside: Outside) -> facts.Called | None:
        """What `check` would record, or None if the call has its verdict already. Raises LimitError."""
        shadow, enforced = txn.shadow, not self._replay
        identified = identify(event, shadow)
        if (earlier := _same_call(identified, shadow)) and _verdict_in_force(earlier, txn) is not None:
            return None
        case = look_up(describe(identified, shadow, txn.now), shadow, outside, self.rules)
        verdict = judge(case, shadow, shadow.state.step + 1, enforced=enforced)
        return called_fact(case.call, verdict, shadow, enforced=enforced, outlives_session=False)

    def followed_up(self, verdict: Verdict, txn: SessionTransaction) -> Verdict:
        """Tell a person of a new request, and copy what the call would destroy. Neither may hold the store."""
        troubles = [*self._notify(txn), *self._back_up(verdict, txn)]
        return replace(verdict, findings=(*verdict.findings, *troubles)) if troubles else verdict

    def _notify(self, txn: SessionTransaction) -> Iterator[Finding]:
        if txn.new_request and txn.shadow.policy.approval.notify:
            from longshadow.runtime.notify import notify

            if trouble := notify(txn.shadow.policy.approval.notify, txn.new_request):
                yield Finding(
                    "guard-error", trouble, Decision.WARN, remedy="Mend notify under [approval] in the policy."
                )

    def _back_up(self, verdict: Verdict, txn: SessionTransaction) -> Iterator[Finding]:
        doomed, storage = txn.shadow.ledger.doomed, txn.shadow.policy.storage
        may_run = verdict.allowed or (self.asks_in_place and verdict.request_id)
        record = txn.judged.record if txn.judged else txn.repeated
        is_at_stake = doomed.paths or doomed.stashes_in or doomed.gaps
        if is_at_stake and may_run and record and self.backups and storage.backups_megabytes:
            from longshadow.runtime.backups.keeping import keep

            call = "; ".join(map(" ".join, record.effect.commands))[:200] or record.tool
            tables = txn.tables
            if trouble := keep(self.backups, storage, doomed, tables.tenant, tables.id, call, self.least_room):
                yield Finding(NO_BACKUP, trouble, Decision.WARN, remedy="Commit or move what you may need again.")

    def _refuse_oversized(self, txn: SessionTransaction, event: ToolCall, error: LimitError, enforced: bool) -> Verdict:
        shadow = txn.shadow
        findings = [failure(f"The call is too large: {error}.", None, shadow.policy)]
        findings += [halted(shadow.state.halted)] if shadow.state.halted else []
        verdict = verdict_from(findings, None, shadow.profile, event.call_id, shadow.state.step + 1)
        record = CallRecord(
            event.tool, "", verdict, _UNKNOWN, Progress.RUNNING if verdict.allowed else Progress.STOPPED
        )
        txn.record(facts.Called(event.call_id, None, record, enforced=enforced, actor=event.actor))
        return verdict


def _reach_of(who: Identity, user: str) -> TokenReach | None:
    if not who.confined or EVERYONE in who.speaks_for:
        return None
    return (
        TokenReach(who.agent, "" if user == SOLE_USER else user)
        if user and user in who.speaks_for
        else TokenReach(who.agent)
    )


def look_here(probe: Probe) -> Sight:
    from longshadow.runtime.situation import look  # most calls need no look

    return look(probe)


def _cannot_look(probe: Probe) -> Sight:
    return Sight(failed=True)


def unjudged(call: ToolCall, error: Exception, policy: Policy, machine: Place, agent: str) -> Verdict:
    """The verdict when the guard fails: only a call that is known to do nothing but read goes on."""
    cause = f"The guard {error}." if isinstance(error, StoreError) else f"The guard failed ({type(error).__name__})."
    effect = None
    with suppress(Exception):
        effect = effect_of(call.tool, plain_data(call.arguments), machine, load_vocabulary(), policy.tool(call.tool))
        if policy.decisions_on(call.tool) - {"allow"} or any(
            is_listed(action, policy.approval.always_ask) for action in effect.actions
        ):
            effect = None  # the operator wants it stopped, even if it only reads
    return verdict_from([failure(cause, effect, policy)], effect, policy.profile_of(agent), call.call_id, 0)


def _encodable(event: _AnEvent) -> _AnEvent:
    """Half a surrogate pair, as from JSON or a folder whose name is not UTF-8, could not be stored."""
    names = {field: getattr(event, field, "") for field in ("call_id", "tool", "cwd", "actor", "sender", "parent")}
    mended = {field: plain_data(name) for field, name in names.items() if isinstance(name, str) and not name.isascii()}
    return replace(event, **mended) if mended else event


def _same_call(identified: Identified, shadow: Shadow) -> CallRecord | None:
    """An id that is used again after its result, or with other arguments, is a new call."""
    earlier = shadow.call(identified.event.call_id)
    return (
        earlier if earlier and earlier.digest == identified.digest and earlier.progress is not Progress.DONE else None
    )


def _verdict_in_force(earlier: CallRecord, txn: SessionTransaction) -> Verdict | None:
    """The verdict that this very call already got, unless something has happened that calls for a new one."""
    shadow, request_id = txn.shadow, earlier.verdict.request_id
    if request_id and not requests.waiting(txn.tables.connection, txn.now, request_id):
        return None  # answered or expired
    if any(finding.rule == REJECTED for finding in earlier.verdict.findings) and not answer_in_force(
        txn.tables.get(answer_name(earlier.digest)), shadow.state, txn.now
    ):
        return None
    if earlier.epoch == shadow.state.epoch:
        return earlier.verdict
    if earlier.progress is not Progress.RUNNING:
        return None
    if shadow.state.halted and shadow.profile is not Profile.OBSERVE:
        finding = halted(shadow.state.halted)
        return replace(earlier.verdict, decision=finding.decision, findings=(finding,))
    return earlier.verdict
