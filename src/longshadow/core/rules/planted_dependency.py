"""A package, a CI step or an install script that only untrusted text named would enter the project.

It fires when a page, an issue, a file or a program's output spelled out the install command, you never named the
package, and the project's manifests do not list it. The same goes for an address or an action that such text gave,
once it is written into CI or a manifest.

To quieten it, name the package in a message, or list the source in `sources` under [trust] in the policy.
"""

from collections.abc import Iterable, Iterator

from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.queries.dependencies import Planted

name = "planted-dependency"


def judge(call: Call, planted: Iterable[Planted], policy: Policy) -> Iterator[Finding]:
    for each in planted:
        yield Finding(
            name,
            f"{wording.would(call, each.action)}, bringing in {wording.shown(each.target)}. You never named it; "
            f"it was named {each.seen.where}. Go on without it, or ask the user.",
            Decision.WARN if each.is_unsettled else Decision.ASK,
            each.seen.evidence,
            "Approve it once, or name it in a message.",
            wording.subject(each.action, each.target),
        )
