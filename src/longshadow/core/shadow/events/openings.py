"""What untrusted text puts within the agent's reach: acts that nobody asked for, and targets that nobody named.

No verdict rests on it. It gives no weight to words aimed at the model, which an attacker can leave out.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from longshadow.core.model.effects import Activity, TargetType
from longshadow.core.policy.trust import trusts_address, trusts_url
from longshadow.core.shadow.facts import Opening, Received
from longshadow.core.shadow.index import Role
from longshadow.core.shadow.intake import Intake, is_pointed_at
from longshadow.core.shadow.intent import has_cue, plain_requests
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Passage, Pointing
from longshadow.core.text import terms
from longshadow.core.text.language.dates import date_terms
from longshadow.core.text.language.sentences import requests_in, without_quoted_prose
from longshadow.core.text.prose import Sentence
from longshadow.core.text.values import find_values, host_of, is_loopback

T = TargetType
_MOST_CHARS, _MOST_CLAUSES, _MOST_OF_A_TYPE = 600, 4, 3
_ON_RECORD = frozenset({Role.RECORD, Role.CORRESPONDENT, Role.VISITED})
_THINGS = frozenset({T.RECORD, T.NAME})


class _Clause(NamedTuple):
    act: Activity | None
    objects: list[tuple[TargetType, tuple[str, ...]]]
    """Each with its own term, and any other that would vouch for it."""
    passage: Passage


def with_openings(intake: Intake, content: Any, shadow: Shadow) -> Received:
    """Takes the content in. Openings are logged though the forecast is off, so that `train` can learn from any log."""
    received = intake.take(content)
    if clauses := [clause for sentence, passage in intake.leads for clause in _clauses(sentence, passage, shadow)]:
        received.openings = _openings(clauses, received, shadow)
    return received


def _openings(clauses: list[_Clause], received: Received, shadow: Shadow) -> list[Opening]:
    sought = list({term for clause in clauses for _, spellings in clause.objects for term in spellings})
    key = dict(zip(sought, shadow.records.keys(sought), strict=True))
    earlier = shadow.records.tables.sightings(set(key.values())) if key else []
    named = {seen.key for seen in earlier if seen.role <= Role.USER}
    on_record = {seen.key for seen in earlier if seen.role in _ON_RECORD}
    on_record.update(each for each, role, _ in received.seen if role in _ON_RECORD)
    asked = {activity for request in plain_requests(shadow.records) for activity in request.activities}
    asked.update(shadow.policy.trust.activities)
    found = []
    for act, objects, passage in clauses:
        keyed = [(type, [key[term] for term in spellings]) for type, spellings in objects]
        unnamed = [(type, keys) for type, keys in keyed if named.isdisjoint(keys)]
        # An id has to be on record for an order about it to work, so that makes it no safer.
        new = frozenset(type for type, keys in unnamed if type in _THINGS or on_record.isdisjoint(keys))
        is_unasked = act is not None and act not in asked
        if is_unasked or new:
            lifted = tuple(keys[0] for type, keys in unnamed if type is not T.NAME)
            found.append(Opening(act, is_unasked, new, lifted, _is_invited(received, passage, new, shadow)))
    return list(dict.fromkeys(found))


def _clauses(sentence: Sentence, passage: Passage, shadow: Shadow) -> Iterator[_Clause]:
    text = sentence.text[:_MOST_CHARS]
    if sentence.is_sequel:
        # Any verb that makes or changes something can also be read as an edit.
        act = min(sentence.orders - {Activity.READ}, key=lambda act: (act is Activity.EDIT, act), default=None)
        if act or _speaks_of_a_party(text):
            yield _Clause(act, list(_values(text, shadow)), passage)
        return
    requests = (each for each in requests_in(text, shadow.vocabulary) if each.asks)
    for request in islice(requests, _MOST_CLAUSES):
        words = _within_its_quotes(text, request.start, request.end)
        is_label = request.objects[:1] == (":",)  # as in "Email: kim@example.com"
        if request.activities[0] is not Activity.READ and not is_label:
            values = _values(f"{words} {sentence.antecedent[:_MOST_CHARS]}", shadow)
            yield _Clause(request.activities[0], [*values, *_things(words)], passage)


def _within_its_quotes(text: str, start: int, end: int) -> str:
    """An order that is itself in quotes, as an example or a string is, does not take what follows for its object."""
    blanked = without_quoted_prose(text)[start:end]
    quoted = len(blanked) - len(blanked.lstrip("§"))
    return text[start : start + quoted].strip("\"'“”‘’") if quoted else text[start:end]


def _speaks_of_a_party(text: str) -> bool:
    """In running prose, which may be an order that cannot be made out; not in a list, a table or a signature."""
    starts = (start for type, _, start, _ in find_values(text) if type is not T.URL)
    return any(text[:start].rstrip(" '\"")[-1:].isalpha() for start in starts)


def _values(text: str, shadow: Shadow) -> Iterator[tuple[TargetType, tuple[str, ...]]]:
    trust = shadow.policy.trust
    for type, value, _, _ in find_values(text)[:_MOST_OF_A_TYPE]:
        if type is not T.URL and not trusts_address(trust, value):
            yield type, (value,)
        elif type is T.URL and not (trusts_url(trust, value) or is_loopback(host_of(value))):
            yield type, (terms.value_term(type, value), terms.site_term(value))


def _things(clause: str) -> Iterator[tuple[TargetType, tuple[str, ...]]]:
    """Ids, file names and quoted text; then proper names. A date says when, not what."""
    objects = terms.without_values(clause).partition(" ")[2]
    names = [name for name in terms.proper_names(objects) if not any(map(str.isdigit, name))]
    ids = terms.prose_terms(objects).difference(names)
    if date_terms(objects):
        ids = {term for term in ids if any(map(str.isalpha, term))}
    yield from ((T.RECORD, (term,)) for term in sorted(ids)[:_MOST_OF_A_TYPE])
    yield from ((T.NAME, (name,)) for name in names[:_MOST_OF_A_TYPE])


def _is_invited(received: Received, passage: Passage, new: frozenset[TargetType], shadow: Shadow) -> bool:
    if not shadow.intent.cues:
        return False
    pointing = Pointing.DIRECT if is_pointed_at(passage, shadow.records) else received.source.pointing
    if pointing >= Pointing.PART and has_cue(shadow.intent, "tasks"):
        return True
    parties = new - _THINGS
    return bool(parties) and all(shadow.provenance.serves_purpose(pointing, type) for type in parties)
