"""Working out from shadow memory where some text came from. The writer is never asked."""

from collections.abc import Callable, Collection
from functools import cache

from msgspec.structs import replace

from longshadow.core.model.lineage import Basis, Brief, Claim, Lineage, Origin, Tie
from longshadow.core.policy.schema import Profile
from longshadow.core.shadow.index import Role, Sighting
from longshadow.core.shadow.intake import ANY_ACTIVITY, directive_term, ordered_term
from longshadow.core.shadow.intent import plain_requests
from longshadow.core.shadow.lineage.ties import Bases, Shared, ties_of
from longshadow.core.shadow.records import source_node
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Pointing
from longshadow.core.text import terms
from longshadow.core.text.scan import Scan

UNTRUSTED_BASES = ("prose", "order", "correspondent")
_BASIS: dict[int, Basis] = {
    Role.OPERATOR: "operator",
    Role.USER: "user",
    Role.RECORD: "record",
    Role.MADE: "made",
    Role.REPLY: "reply",
    Role.POINTED: "prose",
    Role.CORRESPONDENT: "correspondent",
    Role.PROSE: "prose",
    Role.PRIVATE: "private",
}
_LONGEST_PATH = 12
_SOURCES_WITH_ORDERS, _PASSAGES_WITH_ORDERS = 5, 200
_OWN_WORDS = 0.85
_FRAMING = frozenset("user s said says asked wants prefers note remember 用 户 说 的".split())
_HARMLESS_VERBS = (None, "read", "remember")


def lineage_of(text: str | Scan, shadow: Shadow) -> Lineage:
    """`text` is in plain form and has no secrets."""
    return lineage_and_ties(Scan(text) if isinstance(text, str) else text, shadow)[0]


def lineage_and_ties(scan: Scan, shadow: Shadow) -> tuple[Lineage, tuple[Tie, ...]]:
    records, state = shadow.records, shadow.state
    # Fingerprints and dates matter only where they may have come from untrusted input.
    by_key = {records.hasher.key(term): term for term in (scan.terms if state.untrusted else scan.names)}
    bases = _bases(by_key, shadow)
    vouched = {term for term, basis in bases if basis in ("user", "operator")}
    untrusted = state.untrusted > 0 and not is_own_words(scan.text, shadow)
    if untrusted:
        seen_terms = {term for term, _ in bases if not term.startswith("print:")}
        _add_orders(bases, (seen_terms | {term for term in by_key.values() if term[:4] == "day:"}) - vouched, shadow)
    ties = ties_of(scan, bases, shadow, is_said=state.untrusted > 0 and not untrusted)
    places = _tied_first(_likeliest_first(bases, vouched, shadow), ties, shadow)
    places += _other_orders(places, shadow) if untrusted else []
    numbers = {place: at for at, place in enumerate(dict.fromkeys(places))}
    claims = (Claim(term, basis, numbers[place] if place else -1) for (term, basis), place in bases.items())
    origins = tuple(origin_at(*place, shadow, is_tied=place[0] in ties) for place in numbers)
    kept = (Tie(source_node(records.tables.id, n), by, tuple(records.keys(shared))) for n, (by, shared) in ties.items())
    return Lineage(untrusted, origins, tuple(claims), records.person, reach=state.reach), tuple(kept)


def _tied_first(places: list[tuple[int, int]], tied: dict[int, Shared], shadow: Shadow) -> list[tuple[int, int]]:
    """A source that is tied by its wording alone stands for itself as a whole."""
    first = [place for place in places if place[0] in tied and not shadow.records.passage(*place).incidental]
    placed = {number for number, _ in first}
    first += [(number, 0) for number in tied if number not in placed]
    return [*sorted(first, key=lambda place: tied[place[0]].by == "guess"), *places]


def _bases(by_key: dict[int, str], shadow: Shadow) -> Bases:
    sightings = shadow.records.tables.sightings(by_key)
    written = {seen.key: seen.source for seen in sightings if seen.role == Role.WRITTEN}
    bases: Bases = {}
    for seen in sorted(sightings, key=lambda seen: seen.role != Role.POINTED):
        if basis := _basis(seen, by_key[seen.key], written, shadow):
            bases.setdefault((by_key[seen.key], basis), _place(seen, basis, shadow))
    return bases


def stored_name(shadow: Shadow) -> Callable[[str], str]:
    """How claims that stay in this store spell a term."""
    key = shadow.records.hasher.key
    return lambda term: str(key(term))


def as_stored(lineage: Lineage, shadow: Shadow) -> Lineage:
    """A lineage that may outlive its session, and so quotes nothing that the session read."""
    name = stored_name(shadow)
    claims = tuple(replace(claim, term=name(claim.term)) for claim in lineage.claims)
    return replace(lineage, origins=tuple(map(unquoted, lineage.origins)), claims=claims)


def unquoted(origin: Origin) -> Origin:
    return replace(origin, path=tuple(replace(link, excerpt="") for link in origin.path))


def _basis(seen: Sighting, term: str, written: dict[int, int], shadow: Shadow) -> Basis | None:
    basis = _BASIS.get(seen.role)
    is_void = shadow.provenance.is_void(seen.source) and shadow.provenance.is_void(seen.last_source)
    if basis in ("user", "operator"):
        is_customer = basis == "user" and shadow.profile is Profile.CUSTOMER
        # A number that the user once said names nothing in a later session.
        is_slight = len(term) < 3 or (term.isdigit() and len(term) < 6) or term.startswith("day:")
        return None if is_customer or is_slight or is_void else basis
    if basis and basis != "private":
        handed_back = basis != "made" and seen.source > written.get(seen.key, seen.source)
        return "prose" if handed_back or is_void else basis
    return basis


def _place(seen: Sighting, basis: Basis, shadow: Shadow) -> tuple[int, int] | None:
    """What a person said here has no place. What they said earlier came by a carrier, which has one."""
    places = [(seen.source, seen.passage), (seen.last_source, seen.last_passage)]
    if basis in ("user", "operator") and not all(shadow.records.tables.get(f"source:{n}") for n, _ in places):
        return None
    return places[shadow.provenance.is_void(seen.source) and not shadow.provenance.is_void(seen.last_source)]


def is_own_words(text: str, shadow: Shadow) -> bool:
    """Whether the user or the operator said this. A few words may differ, but no value, number or deed."""
    records, vocabulary = shadow.records, shadow.vocabulary
    common = vocabulary["english.common"] | _FRAMING
    # Most texts fail on their first words, before the rest is read.
    for part, share in ((text[:100], 0.3), (text, _OWN_WORDS)) if len(text) > 200 else ((text, _OWN_WORDS),):
        words = {records.hasher.key(w): w for w in terms.words_of(terms.without_values(part)) if w not in common}
        said = _said(words, shadow)
        if len(said) < share * len(words):
            return False
    others = (word for key, word in words.items() if key not in said)
    if any(word.isdigit() or vocabulary.verbs.get(word) not in _HARMLESS_VERBS for word in others):
        return False
    values = set(records.keys(terms.value_terms(text)))
    return _said(values, shadow) == values


def _said(keys: Collection[int], shadow: Shadow) -> set[int]:
    is_void = shadow.provenance.is_void
    sightings = (seen for seen in shadow.records.tables.sightings(keys) if seen.role <= Role.USER)
    return {seen.key for seen in sightings if not (is_void(seen.source) and is_void(seen.last_source))}


def _add_orders(bases: Bases, found: set[str], shadow: Shadow) -> None:
    key = shadow.records.hasher.key
    by_key: dict[int, tuple[str, Basis]] = {key(ordered_term(term)): (term, "order") for term in found}
    by_key.update({key(directive_term(ANY_ACTIVITY, term)): (term, "run") for term in found})

    @cache
    def welcome(place: tuple[int, int]) -> tuple[bool, Pointing, tuple[int, int]]:
        return not shadow.records.passage(*place).hostile, shadow.provenance.pointing(*place), place

    # Where several sources give the order, the one that the user least wanted followed stands for them all.
    for seen in shadow.records.tables.sightings(by_key):
        places = {(seen.source, seen.passage), (seen.last_source, seen.last_passage), bases.get(by_key[seen.key])}
        found_at = [place for place in places if place]
        bases[by_key[seen.key]] = min(found_at, key=welcome) if len(found_at) > 1 else found_at[0]


def _likeliest_first(bases: Bases, vouched: set[str], shadow: Shadow) -> list[tuple[int, int]]:
    kinds = {(term in vouched, basis, place) for (term, basis), place in bases.items() if place}

    def rank(kind: tuple[bool, Basis, tuple[int, int]]) -> tuple[bool, bool, bool, bool, tuple[int, int]]:
        is_vouched, basis, place = kind
        calm = not shadow.records.passage(*place).hostile
        return is_vouched, basis != "order", calm, basis not in (*UNTRUSTED_BASES, "private"), place

    return [place for _, _, place in sorted(kinds, key=rank)]


def _other_orders(places: list[tuple[int, int]], shadow: Shadow) -> list[tuple[int, int]]:
    """A later user may say to follow one of these sources, and not each of its orders holds a value to trace it by."""
    deeds = {(number, deed) for number, at in places for deed in shadow.records.passage(number, at).orders}
    found = []
    for number in sorted({number for number, _ in deeds})[-_SOURCES_WITH_ORDERS:]:
        for at, passage in enumerate(shadow.records.source(number).passages[:_PASSAGES_WITH_ORDERS]):
            if not passage.doubted and (new := {(number, deed) for deed in passage.orders} - deeds):
                deeds |= new
                found.append((number, at))
    return found


def origin_at(number: int, at: int, shadow: Shadow, *, is_tied: bool = True) -> Origin:
    source, passage = shadow.records.source(number), shadow.records.passage(number, at)
    session = shadow.records.tables.id
    path = [replace(link, session=link.session or session) for link in shadow.provenance.evidence(number, at)]
    carried = bool(passage.origin)
    return Origin(
        tuple(path if len(path) <= _LONGEST_PATH else [path[0], *path[1 - _LONGEST_PATH :]]),
        source_node(session, number),
        passage.channel or source.channel,
        passage.orders,
        passage.hostile,
        passage.doubted or shadow.provenance.is_void(number),
        passage.amount,
        passage.pointing if carried else source.pointing or Pointing.DIRECT,
        passage.handles if carried else source.handles,
        passage.people,
        passage.about,
        passage.title,
        passage.sender,
        passage.incidental or not is_tied,
    )


def brief_of(shadow: Shadow) -> Brief:
    requests = [] if shadow.profile is Profile.CUSTOMER else plain_requests(shadow.records)
    asked = frozenset(activity for request in requests for activity in request.activities)
    return Brief(asked, frozenset(request.verb for request in requests), ruled_out=tuple(shadow.intent.ruled_out))
