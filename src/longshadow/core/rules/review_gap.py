"""The background lane did not do all that the policy asks of it.

The reviewer failed or ran out of tokens, the lane fell behind and skipped steps, or nothing runs the lane at all. The
rules' verdict stands. The last case is a reminder every fifty steps: hooks need `longshadow watch` to be running.
"""

from collections.abc import Iterator

from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Policy, Review
from longshadow.core.rules.notices import waiting
from longshadow.core.shadow.shadow import Call, Shadow

name = "review-gap"
SIGNALS, REVIEWER = "signals", "reviewer"
_FIRST_LOOK, _EVERY = 20, 50
_LAG_SECONDS = 60


def background_parts(review: Review) -> list[str]:
    in_background = review.reviewer is not None and review.reviewer.mode == "background"
    return [part for part, is_on in ((SIGNALS, review.has_signals), (REVIEWER, in_background)) if is_on]


def judge(call: Call, shadow: Shadow, policy: Policy) -> Iterator[Finding]:
    if not policy.review.is_on:
        return
    yield from waiting(name, shadow)
    state = shadow.state
    for part in background_parts(policy.review) if state.step % _EVERY == _FIRST_LOOK else ():
        step, time = shadow.records.get(f"reviewed:{part}", tuple[int, float]) or (0, state.started)
        if state.step - step >= _FIRST_LOOK and call.time - time > _LAG_SECONDS:
            yield Finding(
                name,
                f"The background lane has not looked at the last {state.step - step} steps. Tell the user.",
                Decision.WARN,
                remedy="Run `longshadow watch` with this policy and store.",
                subject="unwatched",
            )
