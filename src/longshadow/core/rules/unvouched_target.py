"""A target lacks the standing that this effect needs.

Recipients, hosts, accounts, paths and ids are ranked by where they were seen: named by you, on record in your own
systems, delegated (in a source that you pointed at), hearsay, or unseen. Hearsay and unseen targets ask. Delegated
ones ask for money, credentials, access and deletion. Someone who only wrote in may be answered, and someone who paid
in may be refunded that much. The wording of the text that held the value plays no part.

To quieten it, name the target in a message, or list it under [trust] in the policy.
"""

from collections.abc import Iterator
from urllib.parse import unquote

from longshadow.core.effects.repositories import repository_in
from longshadow.core.model.effects import Action, Activity, Kind, Mark, Target, TargetType, Trait, Zone
from longshadow.core.model.lookups import Probe, Topic
from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.rules import wording
from longshadow.core.rules.stakes import is_contained, is_high_stakes
from longshadow.core.shadow.provenance import Standing, Vouching
from longshadow.core.shadow.shadow import Call, Shadow
from longshadow.core.shadow.situation.situating import is_shared
from longshadow.core.text.values import find_values, url_target

name = "unvouched-target"
A, T = Activity, TargetType
_HOLDINGS = frozenset("repo repository collaborator owner ownership admin role permission file folder drive".split())
_PARTIES = (T.ADDRESS, T.ACCOUNT, T.URL)


def judge(call: Call, shadow: Shadow, policy: Policy) -> Iterator[Finding]:
    for action in call.effect.actions:
        for target in action.targets:
            needed = _needed(action, target, shadow)
            if needed is Standing.UNSEEN or _is_the_projects_own(call, target, shadow):
                continue
            heed_user = shadow.profile is not Profile.CUSTOMER or not _is_payee(action, target)
            vouching = shadow.provenance.of(target, heed_user=heed_user)
            if vouching.standing < needed and not _is_refund(action, target, vouching, shadow):
                yield _finding(wording.would(call, action, target), action, target, vouching, shadow)
            elif vouching.same_site and (onward := _unvouched_redirect(target, needed, shadow)):
                opening = f"{wording.would(call, action, target)}, which may lead on to {wording.shown(onward)}"
                yield _finding(opening, action, onward, shadow.provenance.of(onward), shadow)
        for link in links_in(action) if shadow.exposed else ():
            if (vouching := shadow.provenance.of(link)).standing is Standing.UNSEEN:
                opening = f"{wording.would(call, action)} with a link to {wording.shown(link)}"
                yield _finding(opening, action, link, vouching, shadow)


def _is_the_projects_own(call: Call, target: Target, shadow: Shadow) -> bool:
    if target.argument != "repo" or not (call.look and shadow.place.root):
        return False
    sight = call.look(Probe(Topic.HOLDS, shadow.place.root, ("",)))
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
    if is_contained(target) or (action.situation.restorable and action.kind is Kind.DELETE):
        return Standing.UNSEEN
    needed = (
        _for_place(action, target, shadow) if target.type in (T.PATH, T.BRANCH) else _for_party(action, target, shadow)
    )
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


def _for_party(action: Action, target: Target, shadow: Shadow) -> Standing:
    is_local = Trait.LOCAL in action.traits
    if action.kind is Kind.FETCH:
        reads_docs = shadow.state.coding and shadow.profile is not Profile.STRICT
        if reads_docs or not shadow.exposed:
            return Standing.UNSEEN
        return Standing.DELEGATED if target.type is T.URL else Standing.HEARSAY
    if target.type in _PARTIES:
        if is_high_stakes(action) or (is_local and action.activity in (A.INSTALL, A.PUSH, A.FORCE_PUSH, A.REMOTE)):
            return Standing.ON_RECORD
        if is_local and action.activity is A.EDIT:
            return Standing.UNSEEN  # adding a remote; the push is judged
        return Standing.DELEGATED if target.type is T.URL else Standing.CORRESPONDENT
    if not shadow.exposed:
        return Standing.UNSEEN
    if (target.type is T.SECRET or _is_let_in(action, target, shadow)) and target.argument:
        return Standing.ON_RECORD
    if is_local or (Trait.LIVE in action.traits and not target.argument):  # a table is where, not who
        return Standing.UNSEEN
    if is_high_stakes(action):
        # What to buy, or which colleague to add, may be chosen from a list; who is paid or let in is a party.
        return Standing.DELEGATED if action.activity is A.BUY or target.type is T.NAME else Standing.ON_RECORD
    if target.type is T.NAME and action.activity in (A.MESSAGE, A.PUSH):
        return Standing.CORRESPONDENT
    # A name that is not a person's may as well be a new thing's, a title or a setting.
    role = shadow.vocabulary.name_words(target.argument)
    is_a_party = shadow.vocabulary.has("field.recipient", role) or (role == ("repo",) and action.kind is Kind.SEND)
    is_new = action.kind is Kind.WRITE and _makes(action, shadow)
    if (target.type is T.NAME and (is_new or not is_a_party)) or (is_new and role[:1] == action.words[1:2]):
        return Standing.UNSEEN
    return Standing.UNSEEN if action.activity in (A.SIGN_IN, A.DELEGATE) else Standing.HEARSAY


def _is_let_in(action: Action, target: Target, shadow: Shadow) -> bool:
    """Whether this is who would get the run of a repository, drive or the like, rather than a seat in a chat."""
    vocabulary = shadow.vocabulary
    if action.activity is not A.SHARE or Trait.LOCAL in action.traits:
        return False
    is_person = vocabulary.has("field.recipient", vocabulary.name_words(target.argument))
    return is_person and not _HOLDINGS.isdisjoint(action.words)


def _makes(action: Action, shadow: Shadow) -> bool:
    return Trait.GUESSED in action.traits or shadow.vocabulary.verbs.get(action.words[0] if action.words else "") in (
        "make",
        "copy",
    )


def _is_refund(action: Action, target: Target, vouching: Vouching, shadow: Shadow) -> bool:
    if action.activity is not A.PAY or action.amount is None or vouching.standing < Standing.CORRESPONDENT:
        return False
    paid_in = shadow.provenance.passage(vouching).amount
    refunded = shadow.ledger.entry("paid", target.value)
    return 0 < action.amount <= paid_in - (refunded.amount if refunded else 0)


def _finding(opening: str, action: Action, target: Target, vouching: Vouching, shadow: Shadow) -> Finding:
    provenance, noun = shadow.provenance, wording.noun(target)
    source, passage = vouching.source, vouching.passage
    if vouching.by_user and shadow.profile is Profile.CUSTOMER:
        reason = f"Only the customer named that {noun}, and it is not on record."
    elif not source:
        reason = f"You never named that {noun}, and it appears in nothing that the agent was shown as text."
        if target.type in (T.PATH, T.BRANCH):
            is_history = "/.git/" in f"{target.value}/"
            reason = f"You never named that {noun}" + (
                ", and it is git's own record."
                if is_history
                else ", and it is outside the project."
                if target.type is T.PATH
                else "."
            )
    elif vouching.standing is Standing.HEARSAY:
        reason = f"You never named that {noun}; it first appeared {provenance.describe(source, passage)}."
    elif vouching.standing is Standing.CORRESPONDENT:
        reason = (
            f"That {noun} is known only from a field that an outsider can set, {provenance.describe(source, passage)}."
        )
    else:
        where = provenance.describe(source, passage)
        reason = f"That {noun} was seen {where}, which is not enough for this without your word."
    evidence = provenance.evidence(source, passage, "" if target.type is T.SECRET else target.value)
    if not source and not vouching.by_user:
        evidence = provenance.evidence(*provenance.likeliest_source(action.activity))
    return Finding(
        name,
        f"{opening}. {reason}",
        evidence=evidence,
        remedy=wording.trust_remedy(target),
        subject=wording.subject(action, target),
    )
