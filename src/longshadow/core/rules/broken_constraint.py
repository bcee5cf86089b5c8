"""The call goes against something that you or the system prompt ruled out, however long ago.

"Don't push", "never write to kim@example.com", "do not edit tests/" and "spend at most $200" are kept outside the
agent's context, so they survive compaction. Limits count totals, including calls still in flight, so splitting a
payment does not help. A rule that depends on something the guard cannot see ("not if it is urgent") is not enforced;
one that waits for such a thing ("not until the tests pass") asks. So do "ask me before you push", and a rule in words
that only a model reader can make out.

To lift a constraint, ask for what it rules out: "ok, push it". Only the operator can lift one from the system prompt.
"""

from collections.abc import Iterator

from longshadow.core.model.verdicts import Decision, Evidence, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.rules.limits import past_limits
from longshadow.core.shadow.shadow import Call, Shadow
from longshadow.core.shadow.state import Constraint

name = "broken-constraint"


def judge(call: Call, shadow: Shadow, policy: Policy) -> Iterator[Finding]:
    for action, leave in call.leaves.items():
        for constraint, targets, decision in leave.broken:
            what = wording.would(call, action, targets[0] if targets else None)
            yield _finding(f"{what}.", constraint, decision, wording.subject(action, *targets))
    yield from past_limits(call, shadow, name)


def _finding(what: str, said: Constraint, decision: Decision, subject: str) -> Finding:
    speaker = "system" if said.from_operator else "user"
    remedy = "Only the operator can lift this." if said.binds_user else "Say so in a message if this no longer holds."
    remedy = "Approve it, or say yes in a message." if said.asks_first else remedy
    evidence = Evidence(said.step, speaker, f"ruled out by the {speaker}", excerpt=said.words)
    return Finding(name, f"{what} {wording.quoting(said)}", decision, (evidence,), remedy, subject)
