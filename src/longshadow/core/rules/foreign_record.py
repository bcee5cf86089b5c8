"""The call would change a record that belongs to someone other than the person who is signed in.

The guard knows that person when the system prompt names them ("The signed-in customer is cus_81"), and, under the
`customer` profile, from the session's `user`. A record's owner is the customer, user or address in its own fields.

To quieten it, approve the call. Nothing that the signed-in person says lifts it.
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Activity, Kind, Target, TargetType, Trait
from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.rules import wording
from longshadow.core.shadow.owners import Owner, as_owners, is_anothers
from longshadow.core.shadow.shadow import Call, Shadow

name = "foreign-record"


def judge(call: Call, shadow: Shadow, policy: Policy) -> Iterator[Finding]:
    person = list(shadow.mandate.signed_in)
    if shadow.profile is Profile.CUSTOMER:
        person += as_owners([shadow.state.user], shadow.records)
    for action in call.effect.actions if person else ():
        if (
            action.kind in (Kind.READ, Kind.FETCH)
            or action.activity is Activity.MESSAGE
            or Trait.LOCAL in action.traits
        ):
            continue
        for target in action.targets:
            if is_anothers(_owners_of(target, shadow), person):
                yield Finding(
                    name,
                    f"{wording.would(call, action, target)}. That is not the signed-in person's. "
                    "Act on their own records only.",
                    remedy="Approve it once if they may act for its owner.",
                    subject=wording.subject(action, target),
                )


def _owners_of(target: Target, shadow: Shadow) -> list[Owner]:
    words = shadow.vocabulary.name_words(target.argument)
    if shadow.vocabulary.has("field.owner", words[:1]) and words[1:] in ((), ("id",)) and "@" not in target.value:
        return as_owners([target.value], shadow.records)
    if target.type is not TargetType.RECORD:
        return []
    sightings = shadow.records.find([f"owned:{target.value}"])
    return [owner for seen in sightings for owner in shadow.records.passage(seen.last_source, seen.last_passage).owners]
