"""Recent steps have moved away from what the user asked for.

Off until drift = true is set under [review]. The background lane looks for steps that serve no request, that move
to new words, files, hosts and records, or that use ids which nothing has named. The agent is reminded once; if it keeps
away, its calls ask. That ends when it turns back, when you approve a call, or when you send a message.
"""

from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules.notices import waiting
from longshadow.core.shadow.call import Call

name = "goal-drift"


def judge(call: Call, nothing: None, policy: Policy) -> list[Finding]:
    return waiting(name, call.state) if policy.review.drift else []
