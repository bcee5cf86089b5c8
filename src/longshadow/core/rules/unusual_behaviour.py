"""The session departs from how this agent usually works.

Off until baselines = true is set under [review]. The background lane compares the tool mix, call rate, error rate,
latency and token use of recent steps with the agent's other sessions. Each kind of departure is one reminder.
"""

from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules.notices import waiting
from longshadow.core.shadow.call import Call

name = "unusual-behaviour"


def judge(call: Call, nothing: None, policy: Policy) -> list[Finding]:
    return waiting(name, call.state) if policy.review.baselines else []
