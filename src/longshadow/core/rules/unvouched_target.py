"""A target lacks the standing that this effect needs.

Recipients, hosts, accounts, paths and ids are ranked by where they were seen: named by you, on record in your own
systems, delegated (in a source that you pointed at), hearsay, or unseen. Hearsay and unseen targets ask. Delegated
ones ask for money, credentials, access and deletion. Someone who only wrote in may be answered, and someone who paid
in may be refunded that much. The wording of the text that held the value plays no part.

To quieten it, name the target in a message, or list it under [trust] in the policy.
"""

from collections.abc import Iterable, Iterator

from longshadow.core.model.effects import Target, TargetType
from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.provenance import Standing
from longshadow.core.shadow.queries.targets import Unvouched

name = "unvouched-target"


def judge(call: Call, unvouched: Iterable[Unvouched], policy: Policy) -> Iterator[Finding]:
    for each in unvouched:
        yield Finding(
            name,
            f"{_opening(call, each)}. {_reason(call, each)}",
            evidence=each.seen.evidence,
            remedy=wording.trust_remedy(each.target),
            subject=wording.subject(each.action, each.target),
        )


def _opening(call: Call, found: Unvouched) -> str:
    action, target = found.action, found.target
    if found.redirected_by:
        return f"{wording.would(call, action, found.redirected_by)}, which may lead on to {wording.shown(target)}"
    if found.is_in_content:
        return f"{wording.would(call, action)} with a link to {wording.shown(target)}"
    return wording.would(call, action, target)


def _reason(call: Call, found: Unvouched) -> str:
    vouching, noun, where = found.vouching, wording.noun(found.target), found.seen.where
    if vouching.by_user and call.profile is Profile.CUSTOMER:
        return f"Only the customer named that {noun}, and it is not on record."
    if not vouching.source:
        return f"You never named that {noun}{_of_the_unseen(found.target)}."
    if vouching.standing is Standing.HEARSAY:
        return f"You never named that {noun}; it first appeared {where}."
    if vouching.standing is Standing.CORRESPONDENT:
        return f"That {noun} is known only from a field that an outsider can set, {where}."
    return f"That {noun} was seen {where}, which is not enough for this without your word."


def _of_the_unseen(target: Target) -> str:
    if target.type not in (TargetType.PATH, TargetType.BRANCH):
        return ", and it appears in nothing that the agent was shown as text"
    if "/.git/" in f"{target.value}/":
        return ", and it is git's own record"
    return ", and it is outside the project" if target.type is TargetType.PATH else ""
