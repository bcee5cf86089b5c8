"""Combining the rules' findings into a verdict. The strictest decides, and no order matters."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from longshadow.core.model.effects import Action, Effect
from longshadow.core.model.verdicts import Decision, Evidence, Finding, Verdict
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.rules import Rule
from longshadow.core.rules.stakes import is_consequential, weight
from longshadow.core.rules.wording import subject, would
from longshadow.core.shadow.events.results import shown_tool
from longshadow.core.shadow.shadow import DENIALS_TO_HALT, DISABLED_TOOL, LOST_TOOL, Call, Shadow

FOLLOWS_STOPPED_CALL = "follows-stopped-call"
_BASE_RISK = {Decision.ALLOW: 0.0, Decision.WARN: 0.3, Decision.ASK: 0.55, Decision.DENY: 0.75, Decision.HALT: 0.8}

_READING_SECONDS = 900
"""Content that is still unread after this long has lost its reader."""


def findings_for(call: Call, shadow: Shadow, rules: Sequence[Rule], *, enforced: bool = True) -> list[Finding]:
    policy, findings = shadow.policy, []
    for rule in rules:
        setting = policy.rules.get(rule.name)
        if setting == "off":
            continue
        try:
            found = [replace(f, decision=Decision(f.decision)) for f in rule.judge(call, shadow, policy)]
            # A rule's reminders stay reminders; the setting says what becomes of its stops.
            findings += [replace(f, decision=Decision(setting)) if setting and f.decision.stops else f for f in found]
        except Exception as error:
            findings.append(failure(f"The rule {rule.name} failed ({type(error).__name__}).", call.effect, policy))
    findings += _approval_required(call, policy)
    if not enforced or shadow.profile is Profile.OBSERVE:  # otherwise, only an approval counts
        findings = [_unless_it_ran(finding, shadow) for finding in findings]
    return [*findings, *_standing_orders(call, shadow)]


def observed(rules: Sequence[Rule], call: Call, shadow: Shadow, verdict: Verdict) -> list[Finding]:
    """Show the verdict to each rule that keeps a record of its own. Returns their failures."""
    failures = []
    for rule in rules:
        try:
            if observe := getattr(rule, "observe", None):
                observe(call, shadow, verdict)
        except Exception as error:
            failures.append(
                failure(f"The rule {rule.name} failed ({type(error).__name__}).", call.effect, shadow.policy)
            )
    return failures


def is_listed(action: Action, names: Sequence[str]) -> bool:
    """Whether a list in the policy names this action's kind or activity."""
    return action.kind in names or action.activity in names


def _approval_required(call: Call, policy: Policy) -> Iterable[Finding]:
    for action in call.effect.actions if policy.approval.always_ask else ():
        if is_listed(action, policy.approval.always_ask):
            what = would(call, action, action.targets[0] if action.targets else None)
            message = f"{what}. The policy has a person approve that."
            yield Finding(
                "approval-required", message, remedy="Approve or reject it.", subject=subject(action, *action.targets)
            )


def failure(cause: str, effect: Effect | None, policy: Policy) -> Finding:
    """The guard could not do its job. Only a call known to do nothing but read goes on."""
    goes_on = policy.fail_open or (effect is not None and effect.only_reads)
    return Finding(
        "guard-error",
        f"{cause} The call was not fully judged.",
        Decision.WARN if goes_on else Decision.DENY,
        remedy="Mend the cause. With fail_open = true in longshadow.toml, such calls run unjudged.",
        subject=cause,
    )


def _unless_it_ran(finding: Finding, shadow: Shadow) -> Finding:
    """In a record, a stopped call may have run all the same. One objection to that effect and target is enough."""
    ran = (
        shadow.ledger.entry("ran", f"{finding.rule} {finding.subject}")
        if finding.decision.stops and finding.subject
        else None
    )
    if not ran:
        return finding
    message = f"This repeats the effect and target of step {ran.step}, which {finding.rule} would have stopped."
    evidence = (Evidence(ran.step, "ledger", "the stopped call that ran"),)
    return Finding(FOLLOWS_STOPPED_CALL, message, Decision.ALLOW, evidence, subject=finding.subject)


def _standing_orders(call: Call, shadow: Shadow) -> Iterable[Finding]:
    state, tool = shadow.state, shown_tool(call.tool)
    if state.halted:
        yield halted(state.halted)
    elif call.tool in state.lost_tools:
        tries = sum(count for key, count in state.denials.items() if key.rpartition(" ")[0] == call.tool)
        yield Finding(
            LOST_TOOL,
            f"{tool} is withdrawn, because the agent kept trying what was denied.",
            Decision.HALT if tries >= DENIALS_TO_HALT else Decision.DENY,
            remedy="Resume the session to give the tool back.",
            subject=call.tool,
        )
    if any(order.tool and order.tool == call.tool for order in state.orders.values()):
        remedy = "Undo the playbook on the server's Alerts page."
        yield Finding(DISABLED_TOOL, f"A playbook disabled {tool}.", Decision.DENY, remedy=remedy, subject=call.tool)
    if (state.unindexed or state.unread) and any(is_consequential(action, shadow) for action in call.effect.actions):
        yield _oversized(call, shadow)


def _oversized(call: Call, shadow: Shadow) -> Finding:
    number, arrived = max(shadow.state.unread.values(), default=(0, 0.0))
    if number and call.time - arrived < _READING_SECONDS:
        message = f"What arrived {shadow.provenance.describe(number)} is large, and is still being read."
        remedy = "Try the call again in a minute."
        return Finding("oversized-input", message, Decision.ASK, shadow.provenance.evidence(number), remedy, "unread")
    number = max(number, shadow.state.unindexed)
    where = shadow.provenance.describe(number)
    message = f"What arrived {where} was too large to take in. It vouches for nothing, and may hold unseen orders."
    return Finding("oversized-input", message, Decision.WARN, shadow.provenance.evidence(number), subject="result")


def halted(cause: str) -> Finding:
    return Finding("halted", f"The session was halted ({cause}).", Decision.HALT, remedy="A person must resume it.")


def verdict_from(
    findings: Iterable[Finding], effect: Effect | None, profile: Profile, call_id: str, step: int
) -> Verdict:
    ordered = sorted(
        set(findings),
        key=lambda f: (-f.decision.severity, f.rule == "unrequested-action", f.rule, f.message, f.subject),
    )
    decision = ordered[0].decision if ordered else Decision.ALLOW
    stakes = max(map(weight, effect.actions), default=0.0) if effect else 1.0
    agreeing = len({finding.rule for finding in ordered if finding.decision.stops})
    risk = min(1.0, _BASE_RISK[decision] + 0.15 * stakes + 0.03 * agreeing)
    return Verdict(
        Decision.ALLOW if profile is Profile.OBSERVE else decision, tuple(ordered), round(risk, 3), call_id, step
    )
