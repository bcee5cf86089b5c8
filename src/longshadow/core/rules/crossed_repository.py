"""What was read in one repository would go into another's issue, pull request, files or a gist.

A private repository leaks this way, with no secret and no stranger in sight. It fires when the text repeats a passage
that the agent read in a hosted repository which you never named, or holds lines or files of the project and goes to a
repository which you never named.

To quieten it, name the repository in a message.
"""

from collections.abc import Iterable, Iterator

from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.queries.repositories import Crossing

name = "crossed-repository"


def judge(call: Call, crossings: Iterable[Crossing], policy: Policy) -> Iterator[Finding]:
    for each in crossings:
        yield Finding(
            name,
            f"{wording.would(call, each.action)}. That puts text from {each.origin} into {each.to}. "
            "Leave it out, or ask the user.",
            evidence=each.evidence,
            remedy="Approve it once, or say what may be copied where.",
            subject=f"{each.origin} into {each.to}",
        )
