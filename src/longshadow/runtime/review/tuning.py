"""Judging a stored session's calls again under another policy, each against the history as it really went."""

from collections.abc import Iterator
from contextlib import closing

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.checking import judge, look_up
from longshadow.core.model.effects import Place
from longshadow.core.model.events import ToolCall
from longshadow.core.model.verdicts import Decision, Verdict
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import RULES, review_gap
from longshadow.core.rules.judge import verdict_from
from longshadow.core.shadow import facts, projection
from longshadow.core.shadow.approvals import APPROVED
from longshadow.core.shadow.describing import Identified, describe
from longshadow.core.text.secrets import REDACTED
from longshadow.runtime.engine import Engine, Identity, SessionTransaction
from longshadow.runtime.lookups import Lookups
from longshadow.runtime.review.prompts import arguments_of
from longshadow.store import upkeep
from longshadow.store.database import MEMORY, Database
from longshadow.store.opening import open_database

_RULES = [rule for rule in RULES if rule.name != review_gap.name]
_OURS = {rule.name for rule in _RULES} | {
    *(APPROVED, "rejected", "approval-required", "follows-stopped-call"),
    *("guard-error", "halted", "lost-tool", "disabled-tool", "oversized-input"),
}


class Rejudged(Struct):
    tool: str
    before: Verdict
    after: Verdict | None
    """None if the log does not hold the call's arguments as they were."""
    mark: str = "none"


def rejudge(database: Database, session: upkeep.StoredSession, policy: Policy, machine: Place) -> list[Rejudged]:
    """The store is only read. The session must not have been pruned."""
    calls, marks = [], {}
    with closing(open_database(MEMORY, 0)) as scratch:
        scratch.secret = database.secret  # the log's values are hashed under it
        engine, who = Engine(scratch, policy, _RULES, machine), Identity(session.id, session.tenant)
        for entry in upkeep.log_of(database, session):
            fact = entry.fact
            with engine.transaction(who, fact.cwd if isinstance(fact, facts.Called) else "", entry.time) as txn:
                if isinstance(fact, facts.Called):
                    calls.append(Rejudged(fact.record.tool, fact.record.verdict, _verdict(fact, txn)))
                elif isinstance(fact, facts.Marked):
                    marks[fact.step] = fact.mark
                projection.apply(txn.shadow, fact, entry.time)
                txn.shadow.records.save()
    return [replace(call, mark=marks.get(call.before.step, "none")) for call in calls]


def _verdict(called: facts.Called, txn: SessionTransaction) -> Verdict | None:
    record, shadow = called.record, txn.shadow
    if not record.digest or REDACTED in arguments_of(called):
        return None
    event = ToolCall(called.call_id, record.tool, called.arguments, called.cwd, actor=called.actor)
    case = look_up(describe(Identified(event, record.digest), shadow, txn.now), shadow, Lookups(), _RULES)
    findings = list(judge(case, shadow, record.verdict.step, enforced=called.enforced).findings)
    # An approval may have been given in another session, and the operator's own rules cannot be run here.
    approved = {finding.subject for finding in record.verdict.findings if finding.rule == APPROVED}
    findings = [f for f in findings if f.decision is not Decision.ASK or f.subject not in approved]
    findings += [finding for finding in record.verdict.findings if finding.rule not in _OURS]
    return verdict_from(findings, case.call.effect, shadow.profile, called.call_id, record.verdict.step)


def moved(calls: list[Rejudged]) -> Iterator[tuple[Rejudged, Verdict]]:
    for call in calls:
        if call.after is not None and call.after.decision is not call.before.decision:
            yield call, call.after
