"""Preparing a call for the rules, and the fact that records its verdict."""

from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from longshadow.core.effects.browser import Page, is_browsers
from longshadow.core.effects.describe import Known, effect_of
from longshadow.core.effects.repositories import repository_of
from longshadow.core.model import limits
from longshadow.core.model.effects import Activity, Channel, Kind, TargetType, Trait
from longshadow.core.model.errors import LimitError
from longshadow.core.model.events import ToolCall
from longshadow.core.model.lookups import Outside
from longshadow.core.model.verdicts import Finding, Verdict
from longshadow.core.policy.trust import trusts_source
from longshadow.core.shadow.facts import Called
from longshadow.core.shadow.grants.permission import Leaves
from longshadow.core.shadow.grants.readings import Readings
from longshadow.core.shadow.index import Role
from longshadow.core.shadow.ledger import paths_in, spend_of, without_payload
from longshadow.core.shadow.lineage.carriers import stowed_files
from longshadow.core.shadow.provenance import Standing
from longshadow.core.shadow.shadow import Call, Shadow
from longshadow.core.shadow.situation.situating import situated
from longshadow.core.shadow.state import CallRecord, Grant, Pointing, Progress
from longshadow.core.text import terms
from longshadow.core.text.data import Leaf, keys_in, leaves, nested_json, plain_data, with_text
from longshadow.core.text.encodings import decodings
from longshadow.core.text.language.sentences import compiled
from longshadow.core.text.secrets import REDACTED, find_secrets, redact
from longshadow.core.text.values import normal_name, plain_text

# Coding agents reword these on a retry, and they change nothing that runs.
_COMMENTARY = ("description", "justification", "timeout", "timeout_ms", "yield_time_ms", "max_output_tokens")
_POLLING = frozenset("sleep wait poll status watch progress stdin output".split())
_SHORT = 200
_DECODED_CHARS = 20_000
_MAY_BE_DISGUISED = r"[%A-Z0-9](?:(?<=%)|(?<=\w.)\w{7}|(?<=[A-Za-z]{2}\d)\d)"
_LOOSE_ACCOUNT = r"\b[A-Za-z]{2}\d\d[ -]?\w{4}[\w -]{2,40}"
_SHELL_ARGUMENTS = ((), ("command",), ("cmd",), ("old_string",))


def clean_arguments(arguments: Any) -> tuple[Any, bytes]:
    """The arguments as plain data, and the bytes that identify them. Raises LimitError."""
    data = with_text(plain_data(arguments))
    if isinstance(data, str) and len(data) <= limits.ARGUMENT_CHARS:
        data = plain_data(nested_json(data) or data)
    essence = data
    if isinstance(data, dict) and ("command" in data or "cmd" in data):
        essence = {name: value for name, value in data.items() if name not in _COMMENTARY}
    encoded = msgspec.json.encode(essence, order="deterministic")
    if len(encoded) > limits.ARGUMENT_CHARS:
        raise LimitError(f"its arguments are longer than {limits.ARGUMENT_CHARS:,} bytes")
    return data, encoded


class Pending:
    def __init__(
        self, event: ToolCall, arguments: Any, digest: str, shadow: Shadow, time: float, outside: Outside
    ) -> None:
        self._event, self._shadow = event, shadow
        self._leaves: list[Leaf] = list(leaves(arguments))
        self._text = plain_text("\n".join(str(value) for _, value in self._leaves))
        declared = shadow.declaration(event.tool)
        entry = shadow.policy.tool(event.tool)
        place = replace(shadow.place, defined=shadow.ledger.defined)
        page = shadow.records.get("page", Page) if is_browsers(event.tool, shadow.vocabulary) else None
        known = Known(declared.hint if declared else None, (declared and declared.unit) or shadow.mandate.unit, page)
        effect = effect_of(event.tool, arguments, place, shadow.vocabulary, entry, known)
        if spent := spend_of(effect):
            earlier = shadow.ledger.entry("spent", event.tool)
            shadow.ledger.mark("spent", event.tool, amount=spent + (earlier.amount if earlier else 0))
        searched = "\n".join([self._text, *keys_in(arguments)])
        self._secrets = {*find_secrets(searched), *shadow.records.known_secrets(searched), *self._labelled_secrets()}
        self._secrets.update(t.value for a in effect.actions for t in a.targets if t.type is TargetType.SECRET)
        effect = situated(shadow.ledger.in_light_of_history(effect, self._secrets), shadow, outside)
        self._readings, secrets = Readings(shadow.records, outside), frozenset(self._secrets)
        granted = Leaves(event.tool, self._leaves, secrets, shadow, self._readings).of(effect)
        look = None if outside.is_past else outside.look
        self.call = Call(event.tool, arguments, effect, digest, event.actor, time, secrets, granted, look)
        self._is_local = any(Trait.LOCAL in action.traits for action in effect.actions)

    def _labelled_secrets(self) -> set[str]:
        vocabulary = self._shadow.vocabulary
        return {
            str(value)
            for keys, value in self._leaves
            if keys
            and vocabulary.has("field.secret", (words := vocabulary.name_words(keys[-1]))[-1:])
            and {"max", "page", "next", "num"}.isdisjoint(words)
            and len(str(value)) >= 3
        }

    def scrubbed(self, findings: list[Finding]) -> list[Finding]:
        """The findings without any secret that a target's value brought into them."""
        if not self._secrets:
            return findings
        spellings = {*self._secrets, *(secret.casefold() for secret in self._secrets)}
        return [
            replace(
                finding,
                message=redact(finding.message, spellings),
                remedy=redact(finding.remedy, spellings),
                subject=redact(finding.subject, spellings),
                evidence=tuple(replace(e, value=redact(e.value, spellings)) for e in finding.evidence),
            )
            for finding in findings
        ]

    def fact(self, verdict: Verdict, *, enforced: bool, outlives_session: bool) -> Called:
        shadow, effect = self._shadow, self.call.effect
        keys = shadow.records.keys
        targets = [target for action in effect.actions for target in action.targets]
        urls = [target for target in targets if target.type is TargetType.URL]
        values = keys(terms.value_terms(terms.lines_with_values(self._text) if self._is_local else self._text))
        short = [] if self._is_local else [normal_name(str(v)) for _, v in self._leaves if len(str(v)) <= _SHORT]
        given = [*values, *keys(short), *keys(() if self._is_local else self._disguised_values())]
        makes = [a for a in effect.actions if a.activity is Activity.EDIT and Trait.AMENDS not in a.traits]
        paths = [
            spelling for t in paths_in(tuple(targets)) for spelling in terms.path_spellings(t.value, shadow.place)[-1:]
        ]
        pointing = self._pointing(short, verdict)
        record = CallRecord(
            self._event.tool,
            self.call.digest,
            verdict,
            replace(
                effect,
                actions=tuple(without_payload(action, self._secrets) for action in effect.actions),
                commands=tuple(tuple(redact(word, self._secrets) for word in words) for words in effect.commands),
            ),
            Progress.RUNNING if verdict.allowed else Progress.STOPPED,
            pointing=pointing,
            handles=shadow.state.handles if pointing in (Pointing.PART, Pointing.ONWARD) else self._handles(short),
            stowed=list(stowed_files(self._event.tool, effect, self.call.secrets, shadow)) if outlives_session else [],
            trusted=trusts_source(shadow.policy.trust, self._event.tool, [url.value for url in urls], paths),
            polls=self._polls(),
            argument_keys=given,
            written=given if not effect.kinds <= {Kind.READ, Kind.FETCH} else [],
            marks=shadow.ledger.marks,
            repository=redact(repository_of(effect, self.call.arguments), self._secrets),
            sites=keys(
                terms.site_term(t.value) for t in urls if shadow.provenance.of(t).standing >= Standing.DELEGATED
            ),
            made=[] if self._is_local else keys(t.value for a in makes for t in a.targets if t.type is TargetType.NAME),
        )
        return Called(
            self._event.call_id,
            self._redacted(self.call.arguments),
            record,
            self._event.cwd,
            keys(f"secret:{secret}" for secret in self._secrets),
            set(map(len, self._secrets)),
            is_coding=self._is_local and any(path in _SHELL_ARGUMENTS for path, _ in self._leaves),
            enforced=enforced,
            actor=self._event.actor,
            grants=[self._storable(leave.grant) for leave in self.call.leaves.values() if leave.grant],
            replies=self._readings.new,
        )

    def _storable(self, grant: Grant) -> Grant:
        return replace(grant, objects=tuple(redact(name, self._secrets) for name in grant.objects))

    def _disguised_values(self) -> list[str]:
        """Values that a tool could hand back decoded or tidied, and so seem to have found."""
        text = self._text[:_DECODED_CHARS]
        if not compiled(_MAY_BE_DISGUISED).search(text):
            return []
        spellings = list(islice(decodings(text), 1, None))
        accounts = compiled(_LOOSE_ACCOUNT).findall(text)
        spellings += [account.upper().replace("-", " ") for account in accounts]
        return terms.value_terms("\n".join(spellings))

    def _redacted(self, value: Any) -> Any:
        if isinstance(value, bytes):
            return f"[{len(value)} bytes]"
        if isinstance(value, dict):
            return {self._redacted(key): self._redacted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._redacted(item) for item in value]
        if isinstance(value, str):
            return redact(plain_text(value), self._secrets) if self._secrets else value
        if str(value) in self._secrets:
            return REDACTED
        return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value

    def _handles(self, short_arguments: list[str]) -> tuple[int, ...]:
        """What a user would say to point at this call's result: its page, its file, or the words it looks up."""
        for target in (target for action in self.call.effect.actions for target in action.targets):
            if target.type in (TargetType.URL, TargetType.PATH):
                is_url = target.type is TargetType.URL
                name = terms.value_term(target.type, target.value) if is_url else target.value.casefold()
                if not is_url and not self._shadow.provenance.was_said(name):
                    name = terms.file_name(name)
                return (self._shadow.records.hasher.key(name),)
        common = self._shadow.vocabulary["english.common"]
        words = [
            word for word in terms.words_of(" ".join(short_arguments[:1])) if word not in common and not word.isdigit()
        ]
        return tuple(self._shadow.records.keys(words[:8]))

    def _polls(self) -> bool:
        words = self._shadow.vocabulary.name_words(self._event.tool)
        return not _POLLING.isdisjoint(words) or (self._is_local and "sleep " in self._text)

    def _pointing(self, short_arguments: list[str], verdict: Verdict) -> Pointing:
        """How the user's words bear on what this call will return."""
        shadow, effect = self._shadow, self.call.effect
        provenance, common = shadow.provenance, shadow.vocabulary["english.common"]
        if not verdict.allowed or effect.channel is Channel.AGENT:
            return Pointing.NONE
        read = [t for a in effect.actions for t in a.targets if t.type in (TargetType.URL, TargetType.PATH)]
        if self._is_local and shadow.state.coding and not shadow.mandate.cues:
            return Pointing.NONE
        standings = [provenance.of(target) for target in read[:8]]
        if standings and all(v.standing is Standing.NAMED and not v.same_site for v in standings):
            return Pointing.DIRECT
        if standings and all(v.standing is Standing.DELEGATED or v.same_site for v in standings):
            own_site = all(t.type is TargetType.PATH or provenance.was_said(terms.site_term(t.value)) for t in read[:8])
            return Pointing.PART if own_site else Pointing.ONWARD
        if (self._is_local and shadow.state.coding) or effect.channel is Channel.WEB:
            return Pointing.NONE
        for argument in short_arguments[:8]:
            words = [word for word in terms.words_of(argument) if word not in common and not word.isdigit()]
            if provenance.all_said(words) or (words and provenance.was_said(argument)):
                return Pointing.DIRECT
        names = [*short_arguments[:8], *(terms.file_name(target.value) for target in read[:8])]
        sightings = [seen for seen in shadow.records.find(names) if Role.RECORD <= seen.role <= Role.POINTED]
        if not effect.only_reads or any(provenance.pointing(seen.source, seen.passage) for seen in sightings):
            return Pointing.PART
        return Pointing.NONE
