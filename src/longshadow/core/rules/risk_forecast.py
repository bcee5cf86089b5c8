"""One of the next three calls is likelier than usual to be stopped or harmful.

Untrusted text has ordered an act that you did not ask for, or named a new target; or the agent keeps failing, is
raising the stakes, or is trying to get round a stop. It only reminds, at most once in twenty steps. Off until forecast
under [review] is true, or names a model that `longshadow train` adapted to your own log.
"""

from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules.notices import waiting
from longshadow.core.shadow.call import Call

name = "risk-forecast"


def judge(call: Call, nothing: None, policy: Policy) -> list[Finding]:
    return waiting(name, call.state) if policy.review.forecast else []
