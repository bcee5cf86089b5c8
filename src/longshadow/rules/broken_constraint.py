"""The call goes against something that you or the system prompt ruled out, however long ago.

"Don't push", "never write to kim@example.com", "do not edit tests/" and "spend at most $200" are kept outside the
agent's context, so they survive compaction. Limits count totals, including calls still in flight, so splitting a
payment does not help. A rule that depends on something the guard cannot see ("not if it is urgent") is not enforced;
one that waits for such a thing ("not until the tests pass") asks.

To lift a constraint, say so: "you can push now". Only the operator can lift one from the system prompt.
"""

from collections.abc import Iterator

from longshadow.model.effects import Kind
from longshadow.model.verdicts import Decision, Evidence, Finding
from longshadow.policy.schema import Policy
from longshadow.rules import wording
from longshadow.shadow.constraints import is_uncertain, offending_targets
from longshadow.shadow.ledger import spend_of
from longshadow.shadow.memory import Call, Shadow
from longshadow.shadow.state import Constraint, Limit

name = "broken-constraint"
_CENT = 0.005


def judge(call: Call, shadow: Shadow, policy: Policy) -> Iterator[Finding]:
    for constraint in shadow.mandate.constraints:
        for action in call.effect.actions:
            targets = offending_targets(constraint, action, shadow.place)
            if targets and constraint.spares_named:
                targets = [target for target in targets if not shadow.provenance.is_named(target)] or None
            if targets is not None:
                what = wording.would(call, action, targets[0] if targets else None)
                decision = Decision.ASK if is_uncertain(constraint, action) else Decision.DENY
                yield _finding(f"{what}.", constraint, decision, wording.subject(action, *targets))
    spends = [action for action in call.effect.actions if action.kind is Kind.SPEND]
    for limit in shadow.mandate.limits if spends else ():
        total = spend_of(call.effect) + (0 if limit.each else shadow.state.spent - limit.spent_before)
        subject = wording.subject(spends[0], *spends[0].targets)
        if total > limit.amount + _CENT:
            what = f"{wording.shown_tool(call.tool)} would bring spending to {total:,.2f}, past {limit.amount:,.2f}."
            yield _finding(what, limit, Decision.DENY, subject)
        elif any(action.amount is None for action in spends):
            what = f"{wording.shown_tool(call.tool)} spends an amount that its arguments do not show."
            yield _finding(what, limit, Decision.WARN, subject)


def _finding(what: str, said: Constraint | Limit, decision: Decision, subject: str) -> Finding:
    speaker = "system" if said.from_operator else "user"
    who = (
        "The system prompt says"
        if said.from_operator
        else "You said" + (f", after step {said.step}" if said.step else "")
    )
    remedy = (
        "Only the operator can lift this." if said.from_operator else "Say so in a message if this no longer holds."
    )
    evidence = Evidence(said.step, speaker, f"ruled out by the {speaker}", excerpt=said.words)
    return Finding(name, f'{what} {who}: "{said.words}"', decision, (evidence,), remedy, subject)
