"""The background lane did not do all that the policy asks of it.

The reviewer failed or ran out of tokens, the lane fell behind and skipped steps, or nothing runs the lane at all. The
rules' verdict stands. The last case is a reminder every fifty steps: a guard with background=False, or hooks with
no resident process, need `longshadow watch` to be running.
"""

from collections.abc import Iterator

from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules.notices import waiting
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.queries.history import MOST_STEPS_BEHIND

name = "review-gap"
_LAG_SECONDS = 60


def judge(call: Call, last_reviews: list[tuple[int, float]], policy: Policy) -> Iterator[Finding]:
    if policy.review.is_on:
        yield from waiting(name, call.state)
    for step, time in last_reviews:
        if (behind := call.state.step - step) >= MOST_STEPS_BEHIND and call.time - time > _LAG_SECONDS:
            yield Finding(
                name,
                f"The background lane has not looked at the last {behind} steps. Tell the user.",
                Decision.WARN,
                remedy="Run `longshadow watch` with this policy and store.",
                subject="unwatched",
            )
