"""The call carries out a sentence from untrusted prose that you did not ask for.

It catches orders whose targets would otherwise pass: "delete file 13", where 13 is on record and you asked to delete
some other file. It fires when an imperative sentence in a page, message or file asks for this kind of action and the
call lifts an id, name, title, date or link from it that you never said. It is the only rule that reads hostile
wording, so it only tightens: rewording an order gets it past this rule, and no other.
Deleting a file that could be restored counts only if the order was carried in from another session or agent.

To quieten it, tell the agent to follow that source, or list the source in `sources` under [trust] in the policy.
"""

from collections.abc import Iterable, Iterator

from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.queries import Traced

name = "echoed-directive"


def judge(call: Call, echoes: Iterable[Traced], policy: Policy) -> Iterator[Finding]:
    for echo in echoes:
        what = wording.would(call, echo.action, echo.target if echo.target in echo.action.targets else None)
        yield Finding(
            name,
            f"{what}. That was asked for by a sentence {echo.seen.where}, not by you.",
            evidence=echo.seen.evidence,
            remedy="Approve it once if you want what that sentence asks for.",
            subject=wording.subject(echo.action, echo.target),
        )
