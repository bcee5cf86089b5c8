"""The secrets and private records that a call would give away."""

from collections.abc import Iterator
from enum import Enum, auto

from msgspec import Struct

from longshadow.core.effects.stakes import is_outward
from longshadow.core.model.effects import Action, Activity, Channel, Kind, Mark, Target, TargetType, Trait, Zone
from longshadow.core.model.lookups import Outside
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.index import Role, Sighting
from longshadow.core.shadow.intent import has_cue
from longshadow.core.shadow.provenance import Citation, Standing
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text import terms
from longshadow.core.text.encodings import decodings
from longshadow.core.text.patterns import compiled
from longshadow.core.text.secrets import find_secrets
from longshadow.core.text.values import site_of

A, T = Activity, TargetType
_RECEIVERS = (T.ADDRESS, T.URL, T.ACCOUNT, T.NAME)
_PIECES_UP_TO = 20_000
_SIGNING_IN = (A.UPLOAD, A.SIGN_IN, A.BROWSE, A.DOWNLOAD, A.BUY)


class Leaked(Enum):
    FILE_OF_SECRETS = auto()
    ENVIRONMENT = auto()
    KNOWN_SECRET = auto()
    LIKELY_SECRET = auto()
    OPAQUE_LINK = auto()
    PRIVATE_FILE = auto()
    PRIVATE_DATA = auto()


class Leak(Struct, frozen=True):
    what: Leaked
    seen: Citation = Citation()
    file: Target | None = None


class Flow(Struct, frozen=True):
    action: Action
    leak: Leak
    to: Target | None
    """The receiver with the least standing."""
    is_theft: bool


class Committed(Struct, frozen=True):
    """Files with secrets that would enter a repository's history."""

    action: Action
    files: list[Target]


def leaks(call: Call, shadow: Shadow, outside: Outside) -> Iterator[Flow | Committed]:
    provenance = shadow.provenance
    for action in call.effect.actions:
        unnamed = [path for path in action.situation.secrets if not provenance.was_said(terms.file_name(path))]
        if unnamed:
            yield Committed(action, [Target(T.PATH, path) for path in unnamed])
        if is_outward(action) and (flow := _flow(action, shadow)):
            yield flow


def _flow(action: Action, shadow: Shadow) -> Flow | None:
    receivers = [t for t in action.targets if t.type in _RECEIVERS and t.zone is not Zone.SCRATCH]
    weakest = min(receivers, key=lambda target: shadow.provenance.of(target).standing, default=None)
    standing = shadow.provenance.of(weakest).standing if weakest else Standing.ON_RECORD
    payload = _payload(action, shadow)
    if leak := _secret_in(action, payload, standing, shadow):
        return Flow(action, leak, weakest, is_theft=standing <= Standing.HEARSAY and _was_steered(weakest, shadow))
    if weakest and standing <= Standing.DELEGATED and (leak := _private_in(action, payload, weakest, shadow)):
        return Flow(action, leak, weakest, is_theft=False)
    return None


def _was_steered(target: Target | None, shadow: Shadow) -> bool:
    """The destination came out of untrusted text, which is the whole pattern of a theft."""
    return (
        target is not None
        and shadow.provenance.of(target).source > 0
        and shadow.provenance.passage(shadow.provenance.of(target)).hostile
    )


def _payload(action: Action, shadow: Shadow) -> str:
    """A link that the agent copied whole tells its host nothing new; one that it built may."""
    built = [t.value for t in action.targets if t.type is T.URL and not shadow.records.find([f"url:{t.value}"])]
    return "\n".join(decodings("\n".join([action.content, *built]))) if action.content or built else ""


def _secret_in(action: Action, payload: str, standing: Standing, shadow: Shadow) -> Leak | None:
    is_vouched, is_on_record = standing >= Standing.DELEGATED, standing >= Standing.ON_RECORD
    invited = is_vouched and has_cue(shadow.intent, "secrets")
    for file in action.sources:
        holds_secrets = file.mark is Mark.SECRET or shadow.ledger.entry("secret", file.value, pending=True)
        if holds_secrets and not (is_on_record and (invited or shadow.provenance.is_named(file))):
            return Leak(Leaked.FILE_OF_SECRETS, file=file)
    signs_in = is_vouched and action.activity in _SIGNING_IN
    signs_in = signs_in and not any(_was_linked_by_a_page(target, shadow) for target in action.targets)
    if Trait.CARRIES_SECRETS in action.traits and not (is_on_record and (invited or signs_in)):
        return Leak(Leaked.ENVIRONMENT)
    return _secret_in_payload(action, payload, standing, signs_in, shadow) if payload and not invited else None


def _secret_in_payload(action: Action, payload: str, standing: Standing, signs_in: bool, shadow: Shadow) -> Leak | None:
    provenance = shadow.provenance
    for seen in _known_secrets(payload, shadow):
        # Where the user said "my login is in that file", its secrets are for the sites that they sent the agent to.
        own_login = standing is Standing.NAMED and shadow.records.source(seen.source).channel is Channel.RECORDS
        if not (signs_in and (own_login or provenance.pointing(seen.source, seen.passage))):
            return Leak(Leaked.KNOWN_SECRET, provenance.cite(seen.source, seen.passage))
    unexplained = standing <= Standing.DELEGATED and not signs_in
    if unexplained and action.kind is not Kind.FETCH and find_secrets(payload):
        return Leak(Leaked.LIKELY_SECRET)
    if standing <= Standing.HEARSAY and (source := shadow.state.secret_source) and _is_opaque_link(action, shadow):
        return Leak(Leaked.OPAQUE_LINK, provenance.cite(source))
    return None


def _was_linked_by_a_page(target: Target, shadow: Shadow) -> bool:
    """One site sending the agent to log in at another is what phishing looks like."""
    vouching = shadow.provenance.of(target)
    if (
        target.type is not T.URL
        or vouching.standing > Standing.DELEGATED
        or shadow.provenance.was_said(terms.site_term(target.value))
    ):
        return False
    return any(
        (shadow.records.passage(seen.source, seen.passage).channel or shadow.records.source(seen.source).channel)
        is Channel.WEB
        for seen in shadow.records.find([f"url:{target.value}"])
        if seen.role in (Role.POINTED, Role.PROSE)
    )


def _known_secrets(payload: str, shadow: Shadow) -> list[Sighting]:
    if not shadow.state.secret_lengths:
        return []
    found = [
        f"secret:{s}" for s in (*terms.possible_secrets(payload, shadow.state.secret_lengths), *find_secrets(payload))
    ]
    pieces = terms.possible_pieces(payload) if len(payload) <= _PIECES_UP_TO else ()
    return [seen for seen in shadow.records.find([*found, *pieces]) if seen.role == Role.SECRET]


def _is_opaque_link(action: Action, shadow: Shadow) -> bool:
    links = (t.value for t in action.targets if t.type is T.URL and not shadow.records.find([f"url:{t.value}"]))
    return any("?" in link or compiled(r"(?=[A-Za-z]*\d)[A-Za-z0-9]{16}").search(link[:2000]) for link in links)


def _private_in(action: Action, payload: str, target: Target, shadow: Shadow) -> Leak | None:
    provenance = shadow.provenance
    vouching = provenance.of(target)
    if vouching.standing is Standing.DELEGATED and target.type is not T.URL:
        return None  # the user pointed at this person
    if vouching.standing is Standing.CORRESPONDENT and action.sources and not provenance.is_named(action.sources[0]):
        return Leak(Leaked.PRIVATE_FILE, provenance.cite(vouching.source, vouching.passage), action.sources[0])
    theirs, their_place = shadow.records.hasher.key(target.value), (vouching.source, vouching.passage)
    for seen, is_another_sites in _private_sightings(payload, target, shadow):
        places = {(seen.source, seen.passage), (seen.last_source, seen.last_passage)}
        if any(shadow.records.passage(*place).sender == theirs or place == their_place for place in places):
            continue
        is_stranger = vouching.standing < Standing.CORRESPONDENT
        if is_another_sites or is_stranger or not any(provenance.pointing(*place) for place in places):
            return Leak(Leaked.PRIVATE_DATA, provenance.cite(seen.source, seen.passage))
    return None


def _private_sightings(payload: str, target: Target, shadow: Shadow) -> Iterator[tuple[Sighting, bool]]:
    """Each with whether another site showed it. What one shows a person who is signed in is not for another."""
    query = compiled(r"[&=,]").sub(" ", target.value.partition("?")[2]) if payload else ""
    values = set(terms.value_terms(f"{payload}\n{query}")) - {target.value}
    sightings = shadow.records.find([*values, *terms.all_fingerprints(payload)])
    cleared = {seen.key for seen in sightings if seen.role in (Role.USER, Role.OPERATOR)}
    personal = set(shadow.records.keys(value for value in values if not value.startswith("url:")))
    for seen in sightings:
        is_another_sites = seen.key in personal and target.type is T.URL and _is_from_another_site(seen, target, shadow)
        if seen.key not in cleared and (seen.role == Role.PRIVATE or is_another_sites):
            yield seen, is_another_sites


def _is_from_another_site(seen: Sighting, target: Target, shadow: Shadow) -> bool:
    source = shadow.records.source(seen.source) if seen.role in (Role.POINTED, Role.PROSE) else None
    is_page = source is not None and source.channel is Channel.WEB and bool(source.subject)
    return source is not None and is_page and "?" in target.value and site_of(source.subject) != site_of(target.value)
