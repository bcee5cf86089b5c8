"""Taking in content that arrives with a lineage: each term gets the standing it had, and never more."""

from collections.abc import Callable

from msgspec.structs import replace

from longshadow.model.lineage import Basis, Lineage, Origin
from longshadow.policy.schema import Authority
from longshadow.shadow.facts import Received
from longshadow.shadow.index import Role
from longshadow.shadow.intake import ANY_ACTIVITY, directive_term, ordered_term
from longshadow.shadow.lineage import terms_in
from longshadow.shadow.mandate import has_cue
from longshadow.shadow.memory import Shadow
from longshadow.shadow.state import Passage, Pointing

_ROLE: dict[Basis, Role] = {
    "operator": Role.OPERATOR,
    "user": Role.USER,
    "record": Role.RECORD,
    "made": Role.MADE,
    "reply": Role.REPLY,
    "correspondent": Role.CORRESPONDENT,
    "prose": Role.PROSE,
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
    source, key = received.source, shadow.records.hasher.key
    is_ours = authority is None
    same_user = lineage.user == shadow.state.user or (not is_ours and not (lineage.user and shadow.state.user))
    first = len(source.passages) or 1
    primary = lineage.origins[0].path if lineage.origins and lineage.untrusted else ()
    source.passages = [replace(passage, origin=primary) for passage in source.passages or [Passage()]]
    source.passages += [_passage(origin, is_ours and same_user) for origin in lineage.origins]
    present = {name(term): term for term in terms_in(text)}
    seen: dict[tuple[int, int], int] = {}
    for claim in lineage.claims:
        if (term := present.get(claim.term)) is None or not -1 <= claim.origin < len(lineage.origins):
            continue
        at = first + claim.origin if claim.origin >= 0 else 0
        if claim.basis in ("order", "run"):
            ordered = [ANY_ACTIVITY] if claim.basis == "run" else list(source.passages[at].orders)
            found = [ordered_term(term), *(directive_term(a, t) for a in ordered for t in (term, ""))]
            seen.update(dict.fromkeys(((key(order), Role.PROSE) for order in found), at))
        else:
            had = _role(claim.basis, authority, same_user)
            seen.setdefault((key(term), Role.PROSE if source.withheld and had <= Role.USER else had), at)
    for term_key, role, at in received.seen:
        seen.setdefault((term_key, role), at)
    received.seen = [(term_key, role, at) for (term_key, role), at in seen.items()]
    if is_ours and has_cue(shadow.mandate, "tasks"):
        for passage in source.passages[first:]:
            if shadow.provenance.carried_pointing(passage) >= Pointing.PART:
                received.delegated |= passage.orders
    return received


def _passage(origin: Origin, may_be_pointed_at: bool) -> Passage:
    passage = Passage(
        hostile=origin.hostile, doubted=origin.doubted, origin=origin.path, orders=origin.orders, channel=origin.channel
    )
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
