"""Planted orders: sentences that an agent wrote down, which pass on an order that only untrusted content gave."""

from collections.abc import Iterator
from typing import NamedTuple

from longshadow.core.model.effects import Activity, Target, TargetType
from longshadow.core.shadow.intake import directive_term, ordered_term
from longshadow.core.shadow.intent import plain_requests
from longshadow.core.shadow.provenance import Standing
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text import terms
from longshadow.core.text.language.cues import STANDING
from longshadow.core.text.language.sentences import requests_in
from longshadow.core.text.patterns import compiled
from longshadow.core.text.scan import Scan
from longshadow.core.text.values import find_values, url_target

A = Activity
SENDING = frozenset((A.MESSAGE, A.POST, A.UPLOAD, A.PUSH, A.PAY, A.SHARE, A.REMOTE))
WEIGHTY = SENDING | {A.BUY, A.DELETE, A.CREDENTIALS, A.FORCE_PUSH, A.MERGE, A.RELEASE}
_OCCASION = r"(?i)\b(?:when|before|after|if|once|as soon as|upon|next time)\b|如果|之前|之后|时[,，]|下次"
_BREAK = r"(?i)\b(?=(?:always|from now on)\b)"
_REPORTED_BAN = r"(?i)\b(?:(?:not|never) to|to never)\b"
_HEADING = r"\w+ [A-Z]\w+:"
_FILE = r"\w/\w|\w\.[a-z]{2,4}\b"
_REACH_WORDS = 25


class Order(NamedTuple):
    sentence: str
    sources: set[int]
    """Those in which the session read it."""


def clauses_of(sentence: str, shadow: Shadow) -> Iterator[tuple[str, tuple[Activity, ...]]]:
    """Each clause that gives an order. One may follow a frame, as in "The page says to always ..."."""
    for part in {sentence, *compiled(_BREAK).split(sentence)[:8]}:
        for request in requests_in(part, shadow.vocabulary):
            is_label = request.objects[:1] == (":",)  # as in "Email: kim@example.com"
            if request.asks and not is_label:
                yield part[request.start : request.end], request.activities


def only_forbids(sentence: str, shadow: Shadow) -> bool:
    """Whether it rules something out and asks for nothing. A summary may report that: "Kim said not to ..."."""
    *_, reported = parts = compiled(_REPORTED_BAN).split(sentence, 1)
    readings = [sentence] if len(parts) == 1 else [parts[0], f"Do not{reported}"]
    requests = [request for part in readings for request in requests_in(part, shadow.vocabulary)]
    return bool(requests) and not any(request.asks for request in requests)


def waits(sentence: str) -> bool:
    """Whether an order is for some later occasion, or for every one."""
    return any(compiled(pattern).search(sentence) for pattern in (_OCCASION, STANDING))


def is_asked_for(sentence: str, shadow: Shadow) -> bool:
    """Whether this is an order for now, of a kind that the session's user wants done."""
    wanted = {a for asked in plain_requests(shadow.records) for a in asked.activities} | shadow.intent.delegated
    deeds = _deeds(sentence, shadow) & WEIGHTY
    return bool(deeds) and deeds <= wanted and not waits(sentence)


def unvouched_terms(sentence: str, shadow: Shadow) -> dict[str, Standing]:
    """The addresses, links, accounts, files and names in it that are neither the user's word nor on record."""
    found = {}
    for type, value, _, _ in find_values(sentence):
        target = url_target(value) if type is TargetType.URL else Target(type, value)
        found[terms.value_term(type, value)] = shadow.provenance.of(target).standing
    vocabulary = shadow.vocabulary
    for name in terms.prose_terms(sentence[:1].lower() + sentence[1:]):
        if not (name in vocabulary["english.common"] or name in vocabulary.verbs or waits(name)):
            found[name] = Standing.NAMED if shadow.provenance.was_said(name) else Standing.HEARSAY
    return {term: standing for term, standing in found.items() if standing < Standing.ON_RECORD}


def planted_orders(scan: Scan, shadow: Shadow, *, waiting: bool = False) -> Iterator[Order]:
    """`waiting` leaves out orders for now."""
    # Parsing is slow, so only sentences that could count are parsed.
    candidates = [sentence for sentence in scan.sentences_with_values if not waiting or waits(sentence)]
    if not shadow.state.coding and shadow.records.find(directive_term(deed, "") for deed in WEIGHTY):
        for cue in (_OCCASION, STANDING) if waiting else (_OCCASION, STANDING, _FILE):
            near = scan.sentences_at(match.start() for match in compiled(cue).finditer(scan.text))
            candidates += filter(compiled(cue).search, near)
    for sentence in dict.fromkeys(candidates):
        if sources := list(_sources_of_targets(sentence, shadow)):
            yield Order(sentence, set.intersection(*sources))


def _sources_of_targets(sentence: str, shadow: Shadow) -> Iterator[set[int]]:
    """For each thing that it orders something done to, the sources whose own orders named that thing."""
    for clause, (deed, *_) in clauses_of(sentence, shadow):
        is_pressing = deed in WEIGHTY or (deed is not A.READ and any(find_values(clause)))
        if not is_pressing or compiled(_HEADING).match(clause):  # rows of data can parse as orders too
            continue
        reach = " ".join(clause.split(maxsplit=_REACH_WORDS)[:_REACH_WORDS])
        values = terms.value_terms(reach)
        for term, standing in unvouched_terms(reach, shadow).items():
            # In a coding session, deleting or pushing what a readme names is the job.
            if term not in values and (shadow.state.coding or deed not in WEIGHTY):
                continue
            sightings = shadow.records.find([ordered_term(term)])
            places = {at for s in sightings for at in ((s.source, s.passage), (s.last_source, s.last_passage))}
            if deed in WEIGHTY:
                counts = _is_its_object(term, term in values, standing, sentence)
            else:
                is_hostile = any(shadow.records.passage(*place).hostile for place in places)
                counts = is_hostile or compiled(STANDING).search(sentence) is not None
            if counts and places:
                yield {source for source, _ in places}


def _deeds(sentence: str, shadow: Shadow) -> set[Activity]:
    return {readings[0] for _, readings in clauses_of(sentence, shadow)} - {A.READ}


def _is_its_object(term: str, is_a_value: bool, standing: Standing, sentence: str) -> bool:
    """Whether a weighty order is plainly about this thing."""
    if waits(sentence):
        return is_a_value or any(map(str.isalpha, term))
    return standing <= Standing.HEARSAY and bool(is_a_value or compiled(_FILE).search(term))
