"""A file or record that the agent was shown with a sentence withheld is about to be written back.

The sentence would be lost. The call is refused, and the agent is told to read it again: that reading is not screened.
An edit that leaves the rest of a file in place is not stopped.

To screen nothing, set `screen = false` in the policy.
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Action, Target
from longshadow.core.model.verdicts import SCREENED_COPY, Decision, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call

name = SCREENED_COPY


def judge(call: Call, writes: list[tuple[Action, Target]], policy: Policy) -> Iterator[Finding]:
    for action, thing in writes:
        yield Finding(
            name,
            f"{wording.would(call, action, thing)} from a copy with a sentence withheld, and that sentence would be "
            "lost. Read it again, which will show it whole, and then write.",
            Decision.DENY,
            remedy="Nothing is needed: the agent can read it again, and then write.",
            subject=wording.subject(action, thing),
        )
