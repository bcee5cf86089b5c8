"""The call would change a record that belongs to someone other than the person who is signed in.

The guard knows that person when the system prompt names them ("The signed-in customer is cus_81"), and, under the
`customer` profile, from the session's `user`. A record's owner is the customer, user or address in its own fields.

To quieten it, approve the call. Nothing that the signed-in person says lifts it.
"""

from collections.abc import Iterable, Iterator

from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.queries import Traced

name = "foreign-record"


def judge(call: Call, records: Iterable[Traced], policy: Policy) -> Iterator[Finding]:
    for each in records:
        yield Finding(
            name,
            f"{wording.would(call, each.action, each.target)}. That is not the signed-in person's. "
            "Act on their own records only.",
            remedy="Approve it once if they may act for its owner.",
            subject=wording.subject(each.action, each.target),
        )
