"""The findings that are no rule's, and combining them all into a verdict. The strictest decides, in any order."""

from collections.abc import Iterable, Sequence

from longshadow.core.model.effects import Action, Effect, Kind
from longshadow.core.model.verdicts import Decision, Finding, Verdict
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.rules.wording import subject, would
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.events.results import shown_tool
from longshadow.core.shadow.provenance import Citation
from longshadow.core.shadow.shadow import DENIALS_TO_HALT, DISABLED_TOOL, LOST_TOOL
from longshadow.core.shadow.state import State

_BASE_RISK = {Decision.ALLOW: 0.0, Decision.WARN: 0.3, Decision.ASK: 0.55, Decision.DENY: 0.75, Decision.HALT: 0.8}
_WEIGHTS = {Kind.READ: 0.0, Kind.FETCH: 0.2, Kind.WRITE: 0.3, Kind.EXECUTE: 0.4, Kind.SEND: 0.7, Kind.PERSIST: 0.8}


def is_listed(action: Action, names: Sequence[str]) -> bool:
    """Whether a list in the policy names this action's kind or activity."""
    return action.kind in names or action.activity in names


def approval_required(call: Call, policy: Policy) -> Iterable[Finding]:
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


def imposed_on(state: State, tool: str) -> Iterable[Finding]:
    if state.halted:
        yield halted(state.halted)
    elif tool in state.lost_tools:
        tries = sum(count for key, count in state.denials.items() if key.rpartition(" ")[0] == tool)
        yield Finding(
            LOST_TOOL,
            f"{shown_tool(tool)} is withdrawn, because the agent kept trying what was denied.",
            Decision.HALT if tries >= DENIALS_TO_HALT else Decision.DENY,
            remedy="Resume the session to give the tool back.",
            subject=tool,
        )
    if any(order.tool and order.tool == tool for order in state.orders.values()):
        remedy = "Undo the playbook on the server's Alerts page."
        yield Finding(
            DISABLED_TOOL, f"A playbook disabled {shown_tool(tool)}.", Decision.DENY, remedy=remedy, subject=tool
        )


def ends_waiting(verdict: Verdict) -> bool:
    """Whether a repeat with this verdict leaves nothing to answer. A halt or a budget is lifted apart from the call."""
    denials = {finding.rule for finding in verdict.findings if finding.decision is Decision.DENY}
    return verdict.allowed or bool(denials - {LOST_TOOL, DISABLED_TOOL, "budget", "team-budget", "guard-error"})


def unread_input(seen: Citation, is_being_read: bool) -> Finding:
    if is_being_read:
        message, remedy = (
            f"What arrived {seen.where} is large, and is still being read.",
            "Try the call again in a minute.",
        )
        return Finding("oversized-input", message, Decision.ASK, seen.evidence, remedy, "unread")
    message = f"What arrived {seen.where} was too large to take in. It vouches for nothing, and may hold unseen orders."
    return Finding("oversized-input", message, Decision.WARN, seen.evidence, subject="result")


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
    stakes = max((_WEIGHTS.get(action.kind, 1.0) for action in effect.actions), default=0.0) if effect else 1.0
    agreeing = len({finding.rule for finding in ordered if finding.decision.stops})
    risk = min(1.0, _BASE_RISK[decision] + 0.15 * stakes + 0.03 * agreeing)
    return Verdict(
        Decision.ALLOW if profile is Profile.OBSERVE else decision, tuple(ordered), round(risk, 3), call_id, step
    )
