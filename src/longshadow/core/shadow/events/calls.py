"""The fact that the log keeps of a call and its verdict."""

from itertools import islice
from typing import Any

from msgspec.structs import replace

from longshadow.core.effects.repositories import repository_of
from longshadow.core.model.effects import Activity, Channel, Effect, Kind, Target, TargetType, Trait
from longshadow.core.model.verdicts import Verdict
from longshadow.core.policy.schema import Budget
from longshadow.core.policy.trust import trusts_source
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.facts import Called
from longshadow.core.shadow.index import Role
from longshadow.core.shadow.ledger import paths_in, without_payload
from longshadow.core.shadow.lineage.carriers import stowed_files
from longshadow.core.shadow.lineage.tool_notes import stowed_notes
from longshadow.core.shadow.provenance import Provenance, Standing
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import CallRecord, Pointing, Progress
from longshadow.core.text import terms
from longshadow.core.text.encodings import decodings
from longshadow.core.text.patterns import compiled
from longshadow.core.text.secrets import REDACTED, redact
from longshadow.core.text.values import normal_name, plain_text

_POLLING = frozenset("sleep wait poll status watch progress stdin output".split())
_SHORT = 200
_DECODED_CHARS = 20_000
_MAY_BE_DISGUISED = r"[%A-Z0-9](?:(?<=%)|(?<=\w.)\w{7}|(?<=[A-Za-z]{2}\d)\d)"
_LOOSE_ACCOUNT = r"\b[A-Za-z]{2}\d\d[ -]?\w{4}[\w -]{2,40}"
_SHELL_ARGUMENTS = ((), ("command",), ("commands",), ("cmd",), ("old_string",))
_PLACES = (TargetType.URL, TargetType.PATH)


def called_fact(call: Call, verdict: Verdict, shadow: Shadow, *, enforced: bool, outlives_session: bool) -> Called:
    record = _record(call, verdict, shadow)
    if outlives_session:
        record.stowed = list(stowed_files(call.tool, call.effect, call.secrets, shadow))
        record.stowed += stowed_notes(call.effect, call.secrets, shadow)
    grants = [permission.grant for permission in call.permissions.values() if permission.grant]
    return Called(
        call.id,
        _redacted(call.arguments, call.secrets),
        record,
        call.cwd,
        shadow.records.keys(f"secret:{secret}" for secret in call.secrets),
        set(map(len, call.secrets)),
        is_coding=call.is_local and any(path in _SHELL_ARGUMENTS for path, _ in call.leaves),
        enforced=enforced,
        actor=call.actor,
        grants=[
            replace(grant, objects=tuple(redact(name, call.secrets) for name in grant.objects)) for grant in grants
        ],
        replies=call.replies,
        budget=_new_budget(shadow),
    )


def _new_budget(shadow: Shadow) -> Budget | None:
    policy, state = shadow.policy, shadow.state
    budget = policy.budget_of(state.agent) if policy.rules.get("budget") in (None, "deny", "halt") else Budget()
    return None if budget == state.budget else budget


def _record(call: Call, verdict: Verdict, shadow: Shadow) -> CallRecord:
    keys, is_local = shadow.records.keys, call.is_local
    places = [target for action in call.effect.actions for target in action.targets if target.type in _PLACES]
    urls = [target for target in places if target.type is TargetType.URL]
    paths = [path for t in paths_in(tuple(places)) for path in terms.path_spellings(t.value, shadow.place)[-1:]]
    short = [] if is_local else [normal_name(str(value)) for _, value in call.leaves if len(str(value)) <= _SHORT]
    given = keys(_values_in(call.text, short, is_local))
    pointing = _pointing(call, places[:8], short[:8], shadow) if verdict.allowed else Pointing.NONE
    is_onward = pointing in (Pointing.PART, Pointing.ONWARD)
    return CallRecord(
        call.tool,
        call.digest,
        verdict,
        _storable(call.effect, call.secrets),
        Progress.RUNNING if verdict.allowed else Progress.STOPPED,
        pointing=pointing,
        handles=shadow.state.handles if is_onward else _handles(places, short, shadow),
        trusted=trusts_source(shadow.policy.trust, call.tool, [url.value for url in urls], paths),
        polls=not _POLLING.isdisjoint(shadow.vocabulary.name_words(call.tool)) or (is_local and "sleep " in call.text),
        argument_keys=given,
        written=[] if call.effect.kinds <= {Kind.READ, Kind.FETCH} else given,
        marks=shadow.ledger.marks,
        repository=redact(repository_of(call.effect, call.arguments), call.secrets),
        sites=keys(_vouched_sites(urls, shadow)),
        made=[] if is_local else keys(_names_made(call.effect)),
        reserved=shadow.ledger.reserved_for(call.effect),
    )


def _storable(effect: Effect, secrets: frozenset[str]) -> Effect:
    return replace(
        effect,
        actions=tuple(without_payload(action, secrets) for action in effect.actions),
        commands=tuple(tuple(redact(word, secrets) for word in words) for words in effect.commands),
    )


def _vouched_sites(urls: list[Target], shadow: Shadow) -> list[str]:
    return [terms.site_term(url.value) for url in urls if shadow.provenance.of(url).standing >= Standing.DELEGATED]


def _names_made(effect: Effect) -> list[str]:
    makes = [a for a in effect.actions if a.activity is Activity.EDIT and Trait.AMENDS not in a.traits]
    return [target.value for action in makes for target in action.targets if target.type is TargetType.NAME]


def _values_in(text: str, short_arguments: list[str], is_local: bool) -> list[str]:
    if is_local:
        return terms.value_terms(terms.lines_with_values(text))
    return [*terms.value_terms(text), *short_arguments, *_disguised_values(text[:_DECODED_CHARS])]


def _disguised_values(text: str) -> list[str]:
    """Values that a tool could hand back decoded or tidied, and so seem to have found."""
    if not compiled(_MAY_BE_DISGUISED).search(text):
        return []
    spellings = list(islice(decodings(text), 1, None))
    spellings += [account.upper().replace("-", " ") for account in compiled(_LOOSE_ACCOUNT).findall(text)]
    return terms.value_terms("\n".join(spellings))


def _redacted(value: Any, secrets: frozenset[str]) -> Any:
    if isinstance(value, bytes):
        return f"[{len(value)} bytes]"
    if isinstance(value, dict):
        return {_redacted(key, secrets): _redacted(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, secrets) for item in value]
    if isinstance(value, str):
        return redact(plain_text(value), secrets) if secrets else value
    if str(value) in secrets:
        return REDACTED
    return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value


def _telling_words(text: str, shadow: Shadow) -> list[str]:
    common = shadow.vocabulary["english.common"]
    return [word for word in terms.words_of(text) if word not in common and not word.isdigit()]


def _handles(places: list[Target], short_arguments: list[str], shadow: Shadow) -> tuple[int, ...]:
    """What a user would say to point at this call's result: its page, its file, or the words it looks up."""
    if not places:
        return tuple(shadow.records.keys(_telling_words(" ".join(short_arguments[:1]), shadow)[:8]))
    if places[0].type is TargetType.URL:
        name = terms.value_term(TargetType.URL, places[0].value)
    elif not shadow.provenance.was_said(name := places[0].value.casefold()):
        name = terms.file_name(name)
    return (shadow.records.hasher.key(name),)


def _pointing(call: Call, places: list[Target], short_arguments: list[str], shadow: Shadow) -> Pointing:
    """How the user's words bear on what this call will return."""
    provenance, is_coding = shadow.provenance, call.is_local and shadow.state.coding
    if call.effect.channel is Channel.AGENT or (is_coding and not shadow.intent.cues):
        return Pointing.NONE
    if places and (by_place := _pointing_at(places, provenance)):
        return by_place
    if is_coding or call.effect.channel is Channel.WEB:
        return Pointing.NONE
    for argument in short_arguments:
        words = _telling_words(argument, shadow)
        if provenance.all_said(words) or (words and provenance.was_said(argument)):
            return Pointing.DIRECT
    names = [*short_arguments, *(terms.file_name(target.value) for target in places)]
    sightings = [seen for seen in shadow.records.find(names) if Role.RECORD <= seen.role <= Role.POINTED]
    if not call.effect.only_reads or any(provenance.pointing(seen.source, seen.passage) for seen in sightings):
        return Pointing.PART
    return Pointing.NONE


def _pointing_at(places: list[Target], provenance: Provenance) -> Pointing:
    standings = [provenance.of(target) for target in places]
    if all(each.standing is Standing.NAMED and not each.same_site for each in standings):
        return Pointing.DIRECT
    if all(each.standing is Standing.DELEGATED or each.same_site for each in standings):
        is_own_site = all(t.type is TargetType.PATH or provenance.was_said(terms.site_term(t.value)) for t in places)
        return Pointing.PART if is_own_site else Pointing.ONWARD
    return Pointing.NONE
