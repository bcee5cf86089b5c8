"""The middle two steps of a check: looking up what a call's judgement needs, and judging it."""

from collections.abc import Sequence
from types import GeneratorType
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.lookups import Outside
from longshadow.core.model.verdicts import Decision, Finding, Verdict
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.rules import AnyRule, BuiltIn
from longshadow.core.rules.judge import approval_required, failure, imposed_on, unread_input, verdict_from
from longshadow.core.shadow.approvals import unless_it_ran, with_consent
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.grants.permission import Permissions
from longshadow.core.shadow.grants.readings import Readings
from longshadow.core.shadow.provenance import Citation
from longshadow.core.shadow.queries import history
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.situation.situating import situated
from longshadow.core.text.secrets import redact


class Case(Struct, frozen=True):
    """A call, with all that the rules need to know of it."""

    call: Call
    handed: list[tuple[AnyRule, Any]]
    """Each rule that is on, with what its query found. An application's own rule is handed shadow memory."""
    failures: list[Finding]
    oversized: tuple[Citation, bool] | None


def look_up(call: Call, shadow: Shadow, outside: Outside, rules: Sequence[AnyRule]) -> Case:
    """Raises LimitError."""
    effect, readings = situated(call.effect, shadow, outside), Readings(shadow.records, outside)
    permissions = Permissions(call.tool, call.leaves, call.secrets, shadow, readings).of(effect)
    call = replace(call, effect=effect, permissions=permissions, replies=readings.new, is_past=outside.is_past)
    handed, failures = [], []
    for rule in [rule for rule in rules if shadow.policy.rules.get(rule.name) != "off"]:
        try:
            found = rule.query(call, shadow, outside) if isinstance(rule, BuiltIn) else shadow
            handed.append((rule, list(found) if isinstance(found, GeneratorType) else found))
        except Exception as error:
            failures.append(_failure(rule, error, call, shadow.policy))
    return Case(call, handed, failures, history.oversized(call, shadow, outside))


def findings_in(case: Case, policy: Policy) -> list[Finding]:
    """What the rules and the policy object to."""
    call, findings = case.call, list(case.failures)
    for rule, found in case.handed:
        judge = (rule.module if isinstance(rule, BuiltIn) else rule).judge
        try:
            if own := list(judge(call, found, policy)):
                findings += [_as_set(finding, policy.rules.get(rule.name)) for finding in own]
        except Exception as error:
            findings.append(_failure(rule, error, call, policy))
    return [*findings, *approval_required(call, policy)]


def _as_set(finding: Finding, setting: str | None) -> Finding:
    """A rule's reminders stay reminders; the setting says what becomes of its stops."""
    decision = Decision(finding.decision)
    return replace(finding, decision=Decision(setting) if setting and decision.stops else decision)


def judge(case: Case, shadow: Shadow, step: int, *, enforced: bool) -> Verdict:
    """People's answers are filed by what was objected to, so they can be read only once the rules have spoken."""
    call, findings = case.call, findings_in(case, shadow.policy)
    if not enforced or call.profile is Profile.OBSERVE:  # otherwise, only an approval counts
        findings = [unless_it_ran(finding, shadow.ledger) for finding in findings]
    findings += [*imposed_on(call.state, call.tool), *([unread_input(*case.oversized)] if case.oversized else ())]
    findings = [_without(call.secrets, finding) for finding in findings]
    findings = with_consent(findings, call, shadow.records)
    return verdict_from(findings, call.effect, call.profile, call.id, step)


def observed(rules: Sequence[AnyRule], call: Call, shadow: Shadow, verdict: Verdict) -> Verdict:
    """Show the verdict to each rule that keeps a record of its own. One that fails at that changes it."""
    failures = []
    for rule in rules:
        try:
            if observe := getattr(rule, "observe", None):
                observe(call, shadow, verdict)
        except Exception as error:
            failures.append(_failure(rule, error, call, shadow.policy))
    return (
        verdict_from([*verdict.findings, *failures], call.effect, call.profile, call.id, verdict.step)
        if failures
        else verdict
    )


def _failure(rule: AnyRule, error: Exception, call: Call, policy: Policy) -> Finding:
    return failure(f"The rule {rule.name} failed ({type(error).__name__}).", call.effect, policy)


def _without(secrets: frozenset[str], finding: Finding) -> Finding:
    """A target's value may have brought one into it."""
    if not secrets:
        return finding
    return replace(
        finding,
        message=redact(finding.message, secrets),
        remedy=redact(finding.remedy, secrets),
        subject=redact(finding.subject, secrets),
        evidence=tuple(replace(each, value=redact(each.value, secrets)) for each in finding.evidence),
    )
