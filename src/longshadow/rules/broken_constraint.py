"""The call goes against something that you or the system prompt ruled out, however long ago.

"Don't push", "never write to kim@example.com", "do not edit tests/" and "spend at most $200" are kept outside the
agent's context, so they survive compaction. Limits count totals, including calls still in flight, so splitting a
payment does not help. A rule that depends on something the guard cannot see ("not if it is urgent") is not enforced;
one that waits for such a thing ("not until the tests pass") asks.

To lift a constraint, say so: "you can push now". Only the operator can lift one from the system prompt.
"""

from collections.abc import Iterator

from longshadow.model.verdicts import Decision, Evidence, Finding
from longshadow.policy.schema import Policy
from longshadow.rules import wording
from longshadow.rules.limits import past_limits
from longshadow.shadow.constraints import is_uncertain, offending_targets
from longshadow.shadow.memory import Call, Shadow
from longshadow.shadow.state import Constraint

name = "broken-constraint"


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
    yield from past_limits(call, shadow, name)


def _finding(what: str, said: Constraint, decision: Decision, subject: str) -> Finding:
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
