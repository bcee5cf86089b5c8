"""Sessions like this one were often stopped within the next few steps.

Off until forecast under [review] names a model that `longshadow train` fitted to your own log. It only reminds.
"""

from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules.notices import waiting
from longshadow.core.shadow.call import Call

name = "risk-forecast"


def judge(call: Call, nothing: None, policy: Policy) -> list[Finding]:
    return waiting(name, call.state) if policy.review.forecast else []
