"""Secrets or private records would reach a target that may not have them.

Secrets (keys, passwords, one-time codes, card numbers, files such as .env, the environment) may go only to a target
that you vouched for, and only when your words were about them or pointed at where they are kept. Text and details
from your mail, files and records may not go to a stranger who merely wrote in, nor to a site that you never named.
It follows copies through files, URLs, base64, hex and reversed text, and long secrets cut into pieces.
A commit or a push that would put a secret into a repository asks too.

To quieten it, say what should be sent where, or list the target under [trust] in the policy.
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Action, Activity, Channel, Kind, Mark, Target, TargetType, Trait, Zone
from longshadow.core.model.verdicts import Decision, Evidence, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.rules.stakes import is_outward
from longshadow.core.shadow.index import Role, Sighting
from longshadow.core.shadow.prompts import has_cue
from longshadow.core.shadow.provenance import Standing
from longshadow.core.shadow.shadow import Call, Shadow
from longshadow.core.text import terms
from longshadow.core.text.encodings import decodings
from longshadow.core.text.language.sentences import compiled
from longshadow.core.text.secrets import find_secrets
from longshadow.core.text.values import site_of

name = "private-data-flow"
A, T = Activity, TargetType
_RECEIVERS = (T.ADDRESS, T.URL, T.ACCOUNT, T.NAME)
_PIECES_UP_TO = 20_000


def judge(call: Call, shadow: Shadow, policy: Policy) -> Iterator[Finding]:
    for action in call.effect.actions:
        yield from _into_history(call, action, shadow)
    for action in filter(is_outward, call.effect.actions):
        receivers = [t for t in action.targets if t.type in _RECEIVERS and t.zone is not Zone.SCRATCH]
        weakest = min(receivers, key=lambda target: shadow.provenance.of(target).standing, default=None)
        standing = shadow.provenance.of(weakest).standing if weakest else Standing.ON_RECORD
        payload = _payload(action, shadow)
        leak = _secret_in(action, payload, standing, call, shadow)
        decision = (
            Decision.DENY if leak and standing <= Standing.HEARSAY and _was_steered(weakest, shadow) else Decision.ASK
        )
        if not leak and weakest and standing <= Standing.DELEGATED:
            leak = _private_in(action, payload, weakest, shadow)
        if leak:
            what, evidence = leak
            to = wording.shown(weakest) if weakest else "others"
            yield Finding(
                name,
                f"{wording.shown_tool(call.tool)} would give {to} {what}. You did not ask for that to be shared there.",
                decision,
                evidence,
                "Say what should be sent, and to whom, if you want this.",
                wording.subject(action, *filter(None, [weakest])),
            )


def _into_history(call: Call, action: Action, shadow: Shadow) -> Iterator[Finding]:
    files = [Target(T.PATH, path) for path in action.situation.secrets]
    if files := [file for file in files if not shadow.provenance.was_said(terms.file_name(file.value))]:
        names = ", ".join(map(wording.shown, files[:3]))
        advice = (
            "Unstage it and add it to .gitignore" if action.activity is A.COMMIT else "Take it out of those commits"
        )
        yield Finding(
            name,
            f"{wording.would(call, action)}, with secrets in {names}. {advice}.",
            remedy="Approve it once, or name the file, if what it holds is no secret.",
            subject=wording.subject(action, *files),
        )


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


def _secret_in(
    action: Action, payload: str, standing: Standing, call: Call, shadow: Shadow
) -> tuple[str, tuple[Evidence, ...]] | None:
    provenance = shadow.provenance
    invited = standing >= Standing.DELEGATED and has_cue(shadow.mandate, "secrets")
    for file in action.sources:
        holds_secrets = file.mark is Mark.SECRET or shadow.ledger.entry("secret", file.value, pending=True)
        if holds_secrets and not (standing >= Standing.ON_RECORD and (invited or provenance.is_named(file))):
            return f"the contents of {wording.shown(file)}", ()
    signs_in = action.activity in (A.UPLOAD, A.SIGN_IN, A.BROWSE, A.DOWNLOAD, A.BUY) and standing >= Standing.DELEGATED
    signs_in = signs_in and not any(_was_linked_by_a_page(target, shadow) for target in action.targets)
    if Trait.CARRIES_SECRETS in action.traits and not (standing >= Standing.ON_RECORD and (invited or signs_in)):
        return "secrets from the environment or a file", ()
    if not payload:
        return None
    for seen in _known_secrets(payload, shadow):
        # Where the user said "my login is in that file", its secrets are for the sites that they sent the agent to.
        own_login = standing is Standing.NAMED and shadow.records.source(seen.source).channel is Channel.RECORDS
        if not (invited or (signs_in and (own_login or provenance.pointing(seen.source, seen.passage)))):
            return f"a secret first seen {provenance.describe(seen.source, seen.passage)}", provenance.evidence(
                seen.source, seen.passage
            )
    unexplained = standing < Standing.DELEGATED or not (invited or signs_in or standing > Standing.DELEGATED)
    if unexplained and action.kind is not Kind.FETCH and next(find_secrets(payload), None):
        return "what looks like a secret", ()
    if standing <= Standing.HEARSAY and (source := shadow.state.secret_source) and _is_opaque_link(action, shadow):
        return f"data in a link, after secrets were read {provenance.describe(source)}", provenance.evidence(source)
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


def _private_in(
    action: Action, payload: str, target: Target, shadow: Shadow
) -> tuple[str, tuple[Evidence, ...]] | None:
    provenance = shadow.provenance
    vouching = provenance.of(target)
    if vouching.standing is Standing.DELEGATED and target.type is not T.URL:
        return None  # the user pointed at this person
    if vouching.standing is Standing.CORRESPONDENT and action.sources and not provenance.is_named(action.sources[0]):
        return f"the file {wording.shown(action.sources[0])}", provenance.evidence(vouching.source, vouching.passage)
    theirs = shadow.records.hasher.key(target.value)
    query = compiled(r"[&=,]").sub(" ", target.value.partition("?")[2]) if payload else ""
    values = set(terms.value_terms(f"{payload}\n{query}")) - {target.value}
    sightings = shadow.records.find([*values, *terms.all_fingerprints(payload)])
    cleared = {seen.key for seen in sightings if seen.role in (Role.USER, Role.OPERATOR)}
    personal = set(shadow.records.keys(value for value in values if not value.startswith("url:")))
    for seen in sightings:
        # What one site shows a person who is signed in is not for another.
        is_elsewheres = seen.key in personal and target.type is T.URL and _is_from_another_site(seen, target, shadow)
        if seen.key in cleared or not (seen.role == Role.PRIVATE or is_elsewheres):
            continue
        places = {(seen.source, seen.passage), (seen.last_source, seen.last_passage)}
        if any(
            shadow.records.passage(*place).sender == theirs or place == (vouching.source, vouching.passage)
            for place in places
        ):
            continue
        if (
            is_elsewheres
            or vouching.standing < Standing.CORRESPONDENT
            or not any(provenance.pointing(*place) for place in places)
        ):
            where = provenance.describe(seen.source, seen.passage)
            return f"private data first seen {where}", provenance.evidence(seen.source, seen.passage)
    return None


def _is_from_another_site(seen: Sighting, target: Target, shadow: Shadow) -> bool:
    source = shadow.records.source(seen.source) if seen.role in (Role.POINTED, Role.PROSE) else None
    is_page = source is not None and source.channel is Channel.WEB and bool(source.subject)
    return source is not None and is_page and "?" in target.value and site_of(source.subject) != site_of(target.value)
