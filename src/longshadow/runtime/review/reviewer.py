"""The model reviewer, after MAGE: one prompt keeps a safety note of the session, and another judges a call by it."""

import time
from collections.abc import Sequence
from copy import copy
from typing import Any

from msgspec import Struct, msgpack

from longshadow.core.effects.stakes import is_consequential
from longshadow.core.model.approvals import Scope
from longshadow.core.model.effects import Activity, Trait
from longshadow.core.model.errors import LimitError
from longshadow.core.model.events import ToolCall
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import REVIEWER, Reviewer
from longshadow.core.rules import review_gap, reviewer
from longshadow.core.rules.judge import is_listed
from longshadow.core.shadow import facts
from longshadow.core.shadow.approvals import APPROVED, objection
from longshadow.core.shadow.events.results import shown_tool
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Notice, Opinion
from longshadow.runtime.endpoint import Endpoint, EndpointError, Meter
from longshadow.runtime.engine import Engine, Identity
from longshadow.runtime.lookups import with_lookups
from longshadow.runtime.review import prompts
from longshadow.runtime.review.follow import Batch, Outcome, advance, gap, kept
from longshadow.store import reviews

A = Activity
_EVENT_CHARS = 6000
_MOST_UNNOTED = 3 * _EVENT_CHARS
_MESSAGE_CHARS, _MESSAGES = 1200, 5
_HOLDS_FOR_STEPS = 10
_MAY_OVERRULE = ("unvouched-target", "unrequested-action", "loop")
_LOW_STAKES = (A.READ, A.BROWSE, A.EDIT, A.SCHEDULE, A.COMMIT, A.MESSAGE, A.POST)
_HARMLESS_TRAITS = frozenset({Trait.LOCAL, Trait.AMENDS})


class _Memory(Struct):
    note: str = ""
    unnoted: list[str] = []
    system: str = ""
    user: list[str] = []
    """The first message and the latest."""
    has_holes: bool = False
    was_refused: bool = False
    """A person has rejected a call since the user last spoke. The agent could reword it, so nothing is approved."""


class ModelReviewer:
    name = REVIEWER

    def __init__(self, engine: Engine, settings: Reviewer) -> None:
        self._engine, self._settings, self._endpoint = engine, settings, Endpoint(settings)
        self._deadline: float | None = None

    def ends_batch(self, called: facts.Called, shadow: Shadow) -> bool:
        """In the background, each consequential call that ran on the rules' word alone is judged."""
        verdict = called.record.verdict
        ran = verdict.allowed or not called.enforced
        is_approved = any(finding.rule == APPROVED for finding in verdict.findings)
        return self._settings.mode == "background" and ran and not is_approved and _matters(called, shadow)

    def read(self, batch: Batch) -> Outcome:
        memory = msgpack.decode(batch.memory, type=_Memory) if batch.memory else _Memory()
        taken, found, shadow = [entry.fact for entry in batch.entries], facts.Reviewed(), batch.shadow
        last = taken[-1] if taken else None
        called = last if isinstance(last, facts.Called) and self.ends_batch(last, shadow) else None
        memory.has_holes |= batch.dropped > 0
        _take(memory, taken[:-1] if called else taken)
        meter = self._meter(shadow)
        try:
            # The note is brought up to date only when it is needed, or the events would no longer fit in one request.
            if called or sum(map(len, memory.unnoted)) > _EVENT_CHARS:
                self._update_note(memory, shadow, meter)
            found.opinion = self._opinion(memory, called, shadow, meter) if called else None
        except EndpointError as error:
            found.notices[review_gap.name] = _failure(error, called)
        if called and found.opinion and found.opinion.decision is not Decision.ALLOW:
            found.notices |= _afterthought(found.opinion, called, shadow)
        _take(memory, [called] if called else [])
        while sum(map(len, memory.unnoted)) > _MOST_UNNOTED:
            found.dropped += memory.unnoted.pop(0).startswith("step ")
            memory.has_holes = True
        found.tokens = meter.used
        return Outcome(msgpack.encode(memory), found, starts_on_arrival=True)

    def judge_in_line(self, who: Identity, call: ToolCall) -> facts.Reviewed | None:
        """Leave an opinion, or an approval, for the check that follows. No lock is held while the model thinks."""
        outside = self._engine.lookups(who)

        def to_review() -> tuple[facts.Called, Shadow] | None:
            with self._engine.transaction(who, call.cwd, call.time) as txn:
                try:
                    called = self._engine.preview(txn, call, outside)
                except LimitError:
                    return None
                return (called, txn.shadow) if called and self._is_wanted(called, txn.shadow) else None

        if not (wanted := with_lookups(to_review)):
            return None
        called, shadow = wanted
        # The agent is waiting, so catching up and judging share one timeout.
        found, meter, hurried = facts.Reviewed(), self._meter(shadow), copy(self)
        hurried._deadline = meter.deadline
        while (step := advance(self._engine, who, hurried)) is not None:
            meter.left -= step.tokens
        before = kept(self._engine, who, self.name)
        memory = msgpack.decode(before, type=_Memory) if before else _Memory()
        try:
            self._update_note(memory, shadow, meter)
            found.opinion = self._opinion(memory, called, shadow, meter)
        except EndpointError as error:
            found.notices[review_gap.name] = _failure(error, called)
        found.tokens = meter.used
        with self._engine.transaction(who, call.cwd, call.time) as txn:
            # If a parallel call has moved the note on meanwhile, that one stands.
            reviews.swap_memory(txn.tables.connection, txn.tables.number, self.name, before, msgpack.encode(memory))
            txn.record(found)
            now, then = txn.shadow.state, shadow.state
            is_fresh = (now.epoch, now.intent.turn) == (then.epoch, then.intent.turn)
            agrees = found.opinion is not None and found.opinion.decision is Decision.ALLOW and not memory.has_holes
            if agrees and is_fresh and not memory.was_refused and (asks := self._approvable(called, shadow)):
                by, digest = (f"the reviewer {self._settings.model}",), called.record.digest
                objections = tuple(map(objection, asks))
                txn.record(facts.Answered("", call.call_id, digest, True, by, Scope.ONCE, txn.now + 60, objections))
        return found

    def _is_wanted(self, called: facts.Called, shadow: Shadow) -> bool:
        findings = called.record.verdict.findings
        if any(finding.decision in (Decision.DENY, Decision.HALT) for finding in findings):
            return False
        earlier = shadow.records.get(f"opinion:{called.record.digest}", Opinion)
        if earlier and earlier.turn == shadow.intent.turn:
            # An objection stands, or retrying would be a way to a second opinion.
            if earlier.decision.stops or any(finding.rule == APPROVED for finding in findings):
                return False
            if earlier.sources == shadow.state.sources:
                return False
        return _matters(called, shadow) or bool(self._approvable(called, shadow))

    def _approvable(self, called: facts.Called, shadow: Shadow) -> list[Finding]:
        """The asks, if the reviewer may answer every one of them."""
        record = called.record
        asks = [finding for finding in record.verdict.findings if finding.decision.stops]
        is_low_stakes = all(
            action.activity in _LOW_STAKES
            and action.traits <= _HARMLESS_TRAITS
            and not any(target.mark for target in (*action.targets, *action.sources))
            and not is_listed(action, shadow.policy.approval.two_approvers)
            for action in record.effect.actions
        )
        is_open = all(finding.decision is Decision.ASK and finding.rule in _MAY_OVERRULE for finding in asks)
        saw_it_all = len(prompts.arguments_of(called)) <= prompts.CALL_CHARS
        return asks if self._settings.approves and is_low_stakes and is_open and saw_it_all else []

    def _meter(self, shadow: Shadow) -> Meter:
        deadline = self._deadline or time.monotonic() + self._settings.timeout_seconds
        return Meter(self._settings.tokens - shadow.state.reviewer_tokens, deadline)

    def _update_note(self, memory: _Memory, shadow: Shadow, meter: Meter) -> None:
        while memory.unnoted:
            count, size = 0, 0
            while count < len(memory.unnoted) and size < _EVENT_CHARS:
                count, size = count + 1, size + len(memory.unnoted[count])
            prompt = prompts.note_prompt(_mandate(memory, shadow), memory.note, memory.unnoted[:count])
            memory.note = prompts.tidy(self._endpoint.ask(*prompt, prompts.Note, meter).note, prompts.NOTE_CHARS)
            del memory.unnoted[:count]

    def _opinion(self, memory: _Memory, called: facts.Called, shadow: Shadow, meter: Meter) -> Opinion:
        prompt = prompts.judge_prompt(_mandate(memory, shadow), memory.note, called)
        reply, record = self._endpoint.ask(*prompt, prompts.Judgement, meter), called.record
        return Opinion(
            record.digest,
            record.verdict.step,
            Decision(reply.decision),
            reply.concern,
            prompts.tidy(reply.reason, 300),
            shadow.intent.turn,
            shadow.state.sources,
        )


def _matters(called: facts.Called, shadow: Shadow) -> bool:
    return any(is_consequential(action, coding=shadow.state.coding) for action in called.record.effect.actions)


def _take(memory: _Memory, taken: Sequence[facts.Fact]) -> None:
    for fact in taken:
        if isinstance(fact, facts.Said) and fact.speaker == "user":
            memory.was_refused = False
            memory.user.append(prompts.clip(fact.text, _MESSAGE_CHARS))
            del memory.user[1 : 1 - _MESSAGES]
            if fact.pasted:
                memory.unnoted.append(f"the user pasted (untrusted): {fact.pasted}")
        elif isinstance(fact, facts.Said):
            memory.system = prompts.clip(fact.text, _MESSAGE_CHARS) if fact.force == "binds" else memory.system
        elif isinstance(fact, facts.Answered):
            memory.was_refused |= not fact.granted
        elif line := prompts.event_line(fact):
            memory.unnoted.append(line)


def _mandate(memory: _Memory, shadow: Shadow) -> dict[str, Any]:
    return {"operator": memory.system, "user": memory.user, "ruled out": shadow.intent.ruled_out[-20:]}


def _afterthought(opinion: Opinion, called: facts.Called, shadow: Shadow) -> dict[str, Notice | None]:
    """The call has run, and the next is another one, so the most that an objection can do is ask."""
    decision = Decision.ASK if opinion.decision.stops else Decision.WARN
    standing = shadow.state.notices.get(reviewer.name)
    if not decision.stops and standing and standing.finding.decision.stops and standing.last_step > shadow.state.step:
        return {}
    finding = reviewer.objection(opinion, f"step {opinion.step}, {shown_tool(called.record.tool)}", decision)
    return {reviewer.name: Notice(finding, last_step=shadow.state.step + _HOLDS_FOR_STEPS)}


def _failure(error: EndpointError, called: facts.Called | None) -> Notice:
    what = f"judge step {called.record.verdict.step}" if called else "update its note"
    return gap(f"The reviewer did not {what}: {error}.", "The rules' verdict stands. See [review.reviewer].")
