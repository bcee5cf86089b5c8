"""Taking in content that arrives with a lineage: each term gets the standing it had, and never more."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec.structs import replace

from longshadow.core.model.effects import Activity
from longshadow.core.model.lineage import Basis, Lineage, Origin
from longshadow.core.policy.schema import Authority
from longshadow.core.shadow.facts import Received
from longshadow.core.shadow.index import Hasher, Role
from longshadow.core.shadow.intake import ANY_ACTIVITY, directive_term, ordered_term
from longshadow.core.shadow.intent import has_cue
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Passage, Pointing
from longshadow.core.text.scan import Scan

Keyed = tuple[int, Basis, int]
"""A claim with its term as a key of this store's index. An order is spelled out as all the keys that it makes."""

_ROLE: dict[Basis, Role] = {
    "operator": Role.OPERATOR,
    "user": Role.USER,
    "record": Role.RECORD,
    "made": Role.MADE,
    "reply": Role.REPLY,
    "correspondent": Role.CORRESPONDENT,
    "prose": Role.PROSE,
    "order": Role.PROSE,
    "private": Role.PRIVATE,
}
_CEILING = {Authority.NONE: Role.PROSE, Authority.RECORDS: Role.RECORD, Authority.USER: Role.USER}


def with_lineage(
    received: Received,
    text: str,
    lineage: Lineage,
    shadow: Shadow,
    authority: Authority | None = None,
    name: Callable[[str], str] = str,
) -> Received:
    """Add to what was read from a text what its lineage says. Only terms that are still in the text count.

    `authority` caps another agent's claims; None is for a lineage that this store made itself.
    """
    claims = keyed_claims(lineage, {name(term): term for term in Scan(text).terms}, shadow.records.hasher)
    return with_claims(received, claims, lineage, shadow, authority)


def keyed_claims(lineage: Lineage, present: Mapping[str, str], hasher: Hasher) -> Iterator[Keyed]:
    """`present` has the text's terms, under the names that the claims give them."""
    for claim in lineage.claims:
        if (term := present.get(claim.term)) is None or not -1 <= claim.origin < len(lineage.origins):
            continue
        if claim.basis not in ("order", "run"):
            yield hasher.key(term), claim.basis, claim.origin
        elif claim.origin >= 0:
            deeds = [ANY_ACTIVITY] if claim.basis == "run" else sorted(lineage.origins[claim.origin].orders)
            found = [ordered_term(term), *(directive_term(deed, t) for deed in deeds for t in (term, ""))]
            yield from ((hasher.key(order), "order", claim.origin) for order in found)


def with_claims(
    received: Received, claims: Iterable[Keyed], lineage: Lineage, shadow: Shadow, authority: Authority | None = None
) -> Received:
    source, is_ours = received.source, authority is None
    same_user, authority = _voice(lineage, authority, shadow)
    first = len(source.passages) or 1
    primary = lineage.origins[0].path if lineage.origins and lineage.untrusted else ()
    source.passages = [replace(passage, origin=primary) for passage in source.passages or [Passage()]]
    carried = [_passage(origin, is_ours and same_user and not source.withheld) for origin in lineage.origins]
    source.passages += carried
    pointing = list(map(shadow.provenance.carried_pointing, carried))
    seen: dict[tuple[int, int], int] = {}
    for key, basis, origin in claims:
        role: int = _role(basis, authority, same_user)
        if source.withheld and role <= Role.USER:
            role = Role.PROSE
        elif basis == "prose" and origin >= 0 and pointing[origin]:
            role = Role.POINTED
        at = first + origin if origin >= 0 else 0
        seen[key, role] = min(at, seen.get((key, role), at))  # the likeliest origin comes first
    for key, role, at in received.seen:
        seen.setdefault((key, role), at)
    received.seen = [(key, role, at) for (key, role), at in seen.items()]
    received.delegated |= _delegated(carried, pointing) if has_cue(shadow.intent, "tasks") else set()
    return received


def _delegated(carried: list[Passage], pointing: list[Pointing]) -> set[Activity]:
    followed = (passage for passage, pointed in zip(carried, pointing, strict=True) if pointed >= Pointing.PART)
    return {activity for passage in followed for activity in passage.orders}


def _passage(origin: Origin, may_be_pointed_at: bool) -> Passage:
    passage = Passage(
        hostile=origin.hostile, doubted=origin.doubted, origin=origin.path, orders=origin.orders, channel=origin.channel
    )
    passage.incidental = origin.incidental
    if not may_be_pointed_at:
        return passage
    return replace(
        passage,
        amount=origin.amount,
        people=origin.people,
        about=origin.about,
        title=origin.title,
        sender=origin.sender,
        pointing=Pointing(origin.pointing),
        handles=origin.handles,
    )


def _role(basis: Basis, authority: Authority | None, same_user: bool) -> Role:
    role = _ROLE[basis]
    if role is Role.USER and not same_user:
        return Role.PROSE
    return role if authority is None else max(role, _CEILING[authority])


def _voice(lineage: Lineage, authority: Authority | None, shadow: Shadow) -> tuple[bool, Authority | None]:
    """Whether it comes from this session's user, and with what authority."""
    if authority is not None:  # how far a peer speaks for a user is the policy's to say
        return lineage.user == shadow.state.user or not (lineage.user and shadow.state.user), authority
    if not shadow.records.goes_by(lineage.reach):
        return False, Authority.NONE
    return lineage.user == shadow.records.person, None
