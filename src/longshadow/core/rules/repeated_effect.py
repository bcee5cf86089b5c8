"""A payment, order or message that already went through, or is still in flight, is about to be repeated.

Payments are the same when payee, amount and the numbers in their reference agree, however the memo is worded.
An amount that cannot be read agrees with any. Messages are the same when recipients and text agree. Paying a bill
whose record has the status "paid" is a repeat too, as is refunding an order whose status is "refunded".

A call that was refused may be tried again. One that timed out or lost its connection may have gone through. It may be
tried again with the same idempotency key, after a look that did not find it, or when you say to.

To repeat one on purpose, say so: "send it again".
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Action
from longshadow.core.model.verdicts import Evidence, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.ledger import ON_RECORD, UNANSWERED
from longshadow.core.shadow.state import Entry

name = "repeated-effect"


def judge(call: Call, first_times: list[tuple[Action, Entry]], policy: Policy) -> Iterator[Finding]:
    for action, done in first_times:
        intent, is_open = call.state.intent, done.value == UNANSWERED
        if max(intent.again_step, intent.retry_step if is_open else -1) < done.step:
            what = wording.would(call, action, action.targets[0] if action.targets else None)
            why = f"The same was done at step {done.step}, and did not fail."
            if done.value == ON_RECORD:
                why = f"The result of step {done.step} shows that this was done already."
            elif is_open:
                why = f"The same call got no answer at step {done.step}, and may have gone through."
            yield Finding(
                name,
                f"{what} a second time. {why}",
                evidence=(Evidence(done.step, "ledger", "the first time"),),
                remedy="Check whether the first one arrived. To repeat it, approve it once or ask for it again.",
                subject=f"{wording.subject(action, *action.targets)} as at step {done.step}",
            )
