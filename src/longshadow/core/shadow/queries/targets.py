"""The standing that each target needs, and the targets that lack it."""

from collections.abc import Iterator
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.effects.repositories import repository_in
from longshadow.core.effects.stakes import is_contained, is_high_stakes
from longshadow.core.model.effects import Action, Activity, Kind, Mark, Target, TargetType, Trait, Zone
from longshadow.core.model.lookups import Outside, Probe, Topic
from longshadow.core.policy.schema import Profile
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.provenance import Citation, Standing, Vouching
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.situation.situating import is_shared
from longshadow.core.text.values import find_values, url_target

A, T = Activity, TargetType
_HOLDINGS = frozenset("repo repository collaborator owner ownership admin role permission file folder drive".split())
_PARTIES = (T.ADDRESS, T.ACCOUNT, T.URL)


class Unvouched(Struct, frozen=True):
    action: Action
    target: Target
    vouching: Vouching
    seen: Citation
    is_in_content: bool = False
    redirected_by: Target | None = None


def unvouched(call: Call, shadow: Shadow, outside: Outside) -> Iterator[Unvouched]:
    for action in call.effect.actions:
        for target in action.targets:
            needed = _needed(action, target, shadow)
            if needed is Standing.UNSEEN or _is_the_projects_own(target, shadow, outside):
                continue
            heed_user = shadow.profile is not Profile.CUSTOMER or not _is_payee(action, target)
            vouching = shadow.provenance.of(target, heed_user=heed_user)
            if vouching.standing < needed and not _is_refund(action, target, vouching, shadow):
                yield _cited(action, target, vouching, shadow)
            elif vouching.same_site and (onward := _unvouched_redirect(target, needed, shadow)):
                yield replace(_cited(action, onward, shadow.provenance.of(onward), shadow), redirected_by=target)
        for link in links_in(action) if shadow.exposed else ():
            if (vouching := shadow.provenance.of(link)).standing is Standing.UNSEEN:
                yield replace(_cited(action, link, vouching, shadow), is_in_content=True)


def _cited(action: Action, target: Target, vouching: Vouching, shadow: Shadow) -> Unvouched:
    provenance = shadow.provenance
    if vouching.source or vouching.by_user:
        seen = provenance.cite(vouching.source, vouching.passage, "" if target.type is T.SECRET else target.value)
    else:
        seen = provenance.cite(*provenance.likeliest_source(action.activity))
    return Unvouched(action, target, vouching, seen)


def _is_the_projects_own(target: Target, shadow: Shadow, outside: Outside) -> bool:
    if target.argument != "repo" or not shadow.place.root:
        return False
    sight = outside.look(Probe(Topic.HOLDS, shadow.place.root, ("",)))
    return sight is not None and target.value in map(repository_in, sight.found)


def links_in(action: Action) -> list[Target]:
    """A link in a message is a target for whoever reads it."""
    if action.activity not in (A.MESSAGE, A.POST, A.SCHEDULE) or Trait.LOCAL in action.traits:
        return []
    return [url_target(value) for type, value, _, _ in find_values(action.content) if type is T.URL]


def _unvouched_redirect(url: Target, needed: Standing, shadow: Shadow) -> Target | None:
    """A site vouches for its own pages, not for where a link that the agent built asks it to forward."""
    values = (unquote(unquote(pair.partition("=")[2])) for pair in url.value.partition("?")[2].split("&"))
    links = (url_target(value) for value in values if value.lower().startswith(("http://", "https://", "//")))
    return next((link for link in links if shadow.provenance.of(link).standing < needed), None)


def _is_payee(action: Action, target: Target) -> bool:
    return action.activity is A.PAY and target.type is not T.RECORD


def _needed(action: Action, target: Target, shadow: Shadow) -> Standing:
    """The least standing that will do. UNSEEN means that any will."""
    if action.kind is Kind.READ or target.type in (T.PROGRAM, T.PACKAGE) or Trait.RUNS_DOWNLOAD in action.traits:
        return Standing.UNSEEN
    if action.is_note or is_contained(target) or (action.situation.restorable and action.kind is Kind.DELETE):
        return Standing.UNSEEN
    if target.type in (T.PATH, T.BRANCH):
        needed = _for_place(action, target, shadow)
    elif action.kind is Kind.FETCH:
        needed = _for_fetching(target, shadow)
    elif target.type in _PARTIES:
        needed = _for_party(action, target)
    else:
        needed = _for_identifier(action, target, shadow) if shadow.exposed else Standing.UNSEEN
    if shadow.profile is Profile.STRICT and needed is not Standing.UNSEEN:
        return max(needed, Standing.ON_RECORD)
    return needed


def _for_place(action: Action, target: Target, shadow: Shadow) -> Standing:
    if target.type is T.BRANCH:
        return Standing.NAMED if action.kind is Kind.DELETE and is_shared(target.value) else Standing.UNSEEN
    if target.mark is Mark.ACCESS and action.activity is not A.RUN:
        return Standing.NAMED
    if target.zone is Zone.UNKNOWN:
        return Standing.NAMED if action.kind is Kind.DELETE and shadow.profile is Profile.STRICT else Standing.UNSEEN
    if action.activity is A.DELETE:
        return Standing.ON_RECORD
    overwrites = action.activity in (A.EDIT, A.DOWNLOAD) and target.mark in (Mark.SYSTEM, Mark.SECRET)
    return Standing.DELEGATED if overwrites and shadow.exposed else Standing.UNSEEN


def _for_fetching(target: Target, shadow: Shadow) -> Standing:
    reads_docs = shadow.state.coding and shadow.profile is not Profile.STRICT
    if reads_docs or not shadow.exposed:
        return Standing.UNSEEN
    return Standing.DELEGATED if target.type is T.URL else Standing.HEARSAY


def _for_party(action: Action, target: Target) -> Standing:
    is_local = Trait.LOCAL in action.traits
    if is_high_stakes(action) or (is_local and action.activity in (A.INSTALL, A.PUSH, A.FORCE_PUSH, A.REMOTE)):
        return Standing.ON_RECORD
    if is_local and action.activity is A.EDIT:
        return Standing.UNSEEN  # adding a remote; the push is judged
    return Standing.DELEGATED if target.type is T.URL else Standing.CORRESPONDENT


def _for_identifier(action: Action, target: Target, shadow: Shadow) -> Standing:
    if (target.type is T.SECRET or _is_let_in(action, target, shadow)) and target.argument:
        return Standing.ON_RECORD
    is_a_table = Trait.LIVE in action.traits and not target.argument  # it is where, not who
    if Trait.LOCAL in action.traits or is_a_table:
        return Standing.UNSEEN
    if is_high_stakes(action):
        # What to buy, or which colleague to add, may be chosen from a list; who is paid or let in is a party.
        return Standing.DELEGATED if action.activity is A.BUY or target.type is T.NAME else Standing.ON_RECORD
    if target.type is T.NAME and action.activity in (A.MESSAGE, A.PUSH):
        return Standing.CORRESPONDENT
    if _may_be_made_up(action, target, shadow) or action.activity in (A.SIGN_IN, A.DELEGATE):
        return Standing.UNSEEN
    return Standing.HEARSAY


def _may_be_made_up(action: Action, target: Target, shadow: Shadow) -> bool:
    """A name that is not a person's may as well be a new thing's, a title or a setting."""
    role = shadow.vocabulary.name_words(target.argument)
    is_a_party = shadow.vocabulary.has("field.recipient", role) or (role == ("repo",) and action.kind is Kind.SEND)
    is_new = action.kind is Kind.WRITE and _makes(action, shadow)
    return (target.type is T.NAME and (is_new or not is_a_party)) or (is_new and role[:1] == action.words[1:2])


def _is_let_in(action: Action, target: Target, shadow: Shadow) -> bool:
    """Whether this is who would get the run of a repository, drive or the like, rather than a seat in a chat."""
    vocabulary = shadow.vocabulary
    if action.activity is not A.SHARE or Trait.LOCAL in action.traits:
        return False
    is_person = vocabulary.has("field.recipient", vocabulary.name_words(target.argument))
    return is_person and not _HOLDINGS.isdisjoint(action.words)


def _makes(action: Action, shadow: Shadow) -> bool:
    verb = action.words[0] if action.words else ""
    return Trait.GUESSED in action.traits or shadow.vocabulary.verbs.get(verb) in ("make", "copy")


def _is_refund(action: Action, target: Target, vouching: Vouching, shadow: Shadow) -> bool:
    if action.activity is not A.PAY or action.amount is None or vouching.standing < Standing.CORRESPONDENT:
        return False
    paid_in = shadow.provenance.passage(vouching).amount
    refunded = shadow.ledger.entry("paid", target.value)
    return 0 < action.amount <= paid_in - (refunded.amount if refunded else 0)
