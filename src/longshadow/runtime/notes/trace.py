"""From one value, note or source to everything that it reached."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct, msgpack

from longshadow.core.model.effects import TargetType
from longshadow.core.model.lineage import Origin
from longshadow.core.shadow import facts
from longshadow.core.shadow.index import Role, link_term, reading_terms
from longshadow.core.shadow.lineage.carriers import Carried, file_node
from longshadow.core.shadow.records import source_node
from longshadow.core.shadow.state import Source, State
from longshadow.core.text import terms
from longshadow.core.text.links import places_around, untracked
from longshadow.core.text.patterns import compiled
from longshadow.core.text.values import normal_name, plain_text, whole_value
from longshadow.runtime.engine import Engine
from longshadow.runtime.notes import incidents
from longshadow.runtime.notes.content import content_of, prose_of
from longshadow.runtime.notes.deeds import Influence, deeds_in, label_of, received_in
from longshadow.runtime.notes.reach import Reach, Reading
from longshadow.store import lineage, upkeep
from longshadow.store.notes.model import StoredNote
from longshadow.store.notes.tables import NoteTables
from longshadow.store.session_tables import all_shared, get_entry

QUICK_TRACE_EVENTS = 2000
_SESSION = r"session (.{1,2000}?)(?: from step ([0-9]{1,9}))?"
"""As the rollback of a session names itself."""
_SOURCE = msgpack.Decoder(Source)


class _Sought(Struct, frozen=True):
    """Each thing that a text could stand for."""

    text: str
    places: set[str]
    """As a page, site, file or folder."""
    spellings: set[str]
    """As a value or a name."""
    keys: set[int]
    """Of its spellings."""

    def covers(self, subject: str) -> bool:
        is_within = (untracked(subject) == p or subject.startswith((f"{p}/", f"{p}?")) for p in self.places)
        return bool(subject) and any(is_within)


class Tracer:
    def __init__(self, engine: Engine, notes: NoteTables, most_events: float = math.inf) -> None:
        """`most_events` bounds the search for actions, and nothing that a revocation needs."""
        self._database, self._notes = engine.database, notes
        self._connection, self._tenant = notes.connection, notes.tenant
        hasher, self._machine = engine.hasher(notes.tenant), engine.machine
        self._key, self._digest = hasher.key, hasher.digest
        self._sessions = {session.id: session for session in upkeep.sessions(engine.database, notes.tenant)}
        self._loaded: dict[tuple[str, int], Source | None] = {}
        self._most_events = most_events

    def trace(self, what: str) -> Reach:
        """A link or a path may be both a value and a source, so each reading of `what` is followed."""
        what = plain_text(what).strip()
        if self._notes.get(id := what.removeprefix("note:")):
            return self._reach(Reach(what, source=f"note:{id}"), [f"note:{id}"])
        if what.startswith(("source:", "text:", "file:", "peer:")) and not what.startswith("file://"):
            return self._reach(Reach(what, outside=[what] if what.startswith("peer:") else [], source=what), [what])
        if (named := compiled(_SESSION).fullmatch(what)) and self.knows(named[1]):
            return self.trace_session(named[1], int(named[2] or 0))
        value = whole_value(what)
        page = [untracked(value[1])] if value and value[0] is TargetType.URL else []
        spellings = {terms.value_term(*value) if value else normal_name(what), *(f"url:{link}" for link in page)}
        keys = set(map(self._key, (*spellings, *map(link_term, page))))
        sought, holders = _Sought(what, {*self._paths(what), *page}, spellings, keys), self._holders(keys)
        # A site is among its own sources, with its pages not yet read.
        reach = Reach(what, outside=page, source=page[0] if page else value[1] if value else what)
        seeds = [
            *filter(self._is_known, map(file_node, sought.places)),
            *self._readings_of(sought, reach),
            *(node for session, ends in holders.items() for node in self._sightings(session, ends, sought.keys)),
            *self._carriers_of(sought, reach),
        ]
        return self._reach(reach, seeds, dict.fromkeys(holders, sought.keys))

    def _paths(self, what: str) -> set[str]:
        """A server's own disk says nothing about its agents' files."""
        if not what or "\0" in what:
            return set()
        return {what, self._machine.resolve(os.path.expanduser(what))} if self._machine.resolve else {what}

    def _readings_of(self, sought: _Sought, reach: Reach) -> Iterator[str]:
        """The sources that are that tool, page or file, or lie within it. Their subjects are added to `reach`."""
        stems = {place.partition("?")[0] for place in sought.places}  # tracking may stand anywhere in a query
        read = {self._key(reading_terms(place)[-1]) for place in stems}
        for session, ends in self._holders(read).items():
            for number, source in self._between(session, ends, stems).items():
                if source.name == sought.text:
                    yield source_node(session, number)
                elif sought.covers(source.subject):
                    reach.outside.append(source.subject)
                    yield source_node(session, number)

    def _carriers_of(self, sought: _Sought, reach: Reach) -> Iterator[str]:
        """The notes, files and summaries that hold it or came of it. The pages on their way are added to `reach`."""
        for node, origins, claimed, note in self._carriers():
            links = [link for origin in origins for link in origin.path]
            pages = [link.subject for link in links if sought.covers(link.subject)]
            reach.outside += pages
            came_of_it = pages or any(link.source == sought.text for link in links)
            if came_of_it or not sought.keys.isdisjoint(claimed) or (note and _holds(note, sought.spellings)):
                yield node

    def trace_session(self, session: str, step: int) -> Reach:
        """All that a session read and wrote from a step on, and all that came of it."""
        seeds = [source_node(session, n) for n, source in self._sources(session).items() if source.step >= step]
        seeds += [note.node for note in self._notes.written_in(session) if note.details.step >= step]
        seeds += [c.node for c in self._carried() if session in c.writers and not step]
        return self._reach(Reach(f"session {session}" + (f" from step {step}" if step else "")), seeds)

    def knows(self, session: str) -> bool:
        return session in self._sessions or self._notes.has_any_from(session)

    def _is_known(self, node: str) -> bool:
        return lineage.has_node(self._connection, self._tenant, node)

    def _source(self, session: str, number: int) -> Source | None:
        if (session, number) not in self._loaded and session in self._sessions:
            value = get_entry(self._connection, self._sessions[session].number, f"source:{number}")
            self._loaded[session, number] = None if value is None else _SOURCE.decode(value)
        return self._loaded.get((session, number))

    def _sources(self, session: str, holding: Iterable[str] = ("",)) -> dict[int, Source]:
        """Those whose stored bytes hold none of these texts are not worth decoding."""
        if session not in self._sessions:
            return {}
        stored = lineage.sources(self._connection, self._sessions[session].number)
        texts = [text.encode(errors="replace") for text in holding]
        return {number: _SOURCE.decode(value) for number, value in stored if any(map(value.__contains__, texts))}

    def _between(self, session: str, ends: set[int], holding: Iterable[str] = ("",)) -> dict[int, Source]:
        """At least the sources from the first of `ends` to the last."""
        if _has_gaps(ends):
            return self._sources(session, holding)
        return {number: source for number in sorted(ends) if (source := self._source(session, number))}

    def _holders(self, keys: set[int]) -> dict[str, set[int]]:
        """The sessions that have any of the keys, each with the first and the last sources that showed them."""
        holders: dict[str, set[int]] = defaultdict(set)
        for key in keys:
            for id, role, *ends in lineage.sightings(self._connection, self._tenant, key):
                holders[id].update(() if role == Role.WRITTEN else ends)
        return {id: holders[id] for id in self._sessions if id in holders}

    def _sightings(self, session: str, ends: set[int], keys: set[int]) -> Iterator[str]:
        """The index has the first and the last, even after retention. The log has those between."""
        read = (r for fact in self._log(session) if (r := received_in(fact))) if _has_gaps(ends) else ()
        between = {label_of(r.source) for r in read if any(seen[0] in keys for seen in r.seen)}
        for number, source in self._between(session, ends).items():
            if number in ends or ((source.call_id or source.node) and label_of(source) in between):
                yield source_node(session, number)

    def _log(self, session: str) -> Iterator[facts.Fact]:
        return (logged.fact for logged in upkeep.log_of(self._database, self._sessions[session]))

    def _carried(self) -> Iterator[Carried]:
        return all_shared(self._connection, self._tenant, "carried", Carried)

    def _carriers(self) -> Iterator[tuple[str, Iterable[Origin], Iterable[int], StoredNote | None]]:
        """Each one's node, origins, and the keys of the values that it claims."""
        for carried in self._carried():
            yield carried.node, carried.lineage.drawn_on, (int(claim.term) for claim in carried.lineage.claims), None
        for note in self._notes.all_intact():
            origins = note.lineage.drawn_on if note.lineage else ()
            yield note.node, origins, (key for key, _, _ in note.details.claims), note

    def _reach(self, reach: Reach, seeds: Iterable[str], values: dict[str, set[int]] | None = None) -> Reach:
        """`values` has the keys of a traced value, for each session that saw it."""
        nodes = list(dict.fromkeys(seeds))
        known = set(nodes)
        for node in nodes:
            if self._add(reach, node):
                new = [child for child in lineage.children(self._connection, self._tenant, node) if child not in known]
                known.update(new)
                nodes += new
        reach.notes.sort(key=self._notes.numbers().__getitem__)
        reach.outside = sorted(set(reach.outside))
        reach.readings.sort(key=lambda r: (self._sessions[r.session].created, r.session, r.number))
        self._add_actions(reach, values or {})
        self._add_revocations(reach)
        return reach

    def _add(self, reach: Reach, node: str) -> bool:
        """Returns whether to go on to what came of the node."""
        kind, _, name = node.partition(":")
        if kind == "source":
            return self._add_reading(reach, name)
        if kind == "note" and self._notes.get(name):
            reach.notes.append(name)
        elif kind == "file" and self._is_known(node):
            reach.files.append(name)
        elif kind == "text" and self._is_known(node):
            reach.texts.append(node)
        return True

    def _add_reading(self, reach: Reach, name: str) -> bool:
        number, _, session = name.partition(":")
        source = self._source(session, int(number)) if number.isdecimal() and len(number) < 20 else None
        if source is None:
            return False
        subject = source.subject or source.node
        was_shown = not (source.withheld and source.node.startswith("note:"))
        reading = Reading(session, int(number), source.step, source.name, subject, source.withheld)
        (reach.readings if was_shown else reach.withheld).append(reading)
        return was_shown

    def _add_revocations(self, reach: Reach) -> None:
        """From the entries that sessions and recalls go by."""
        standing = [each for each in incidents.stored(self._notes) if not each.restored_by]
        carriers = [*(f"note:{id}" for id in reach.notes), *map(file_node, reach.files), *reach.texts]
        itself = self._held_by(*places_around(reach.source)) if reach.source else set()
        reach.revoked_in = [each.id for each in standing if each.id in itself or each.is_of(reach.source, reach.what)]
        void = {session: self._revoked(session) if standing else set() for session in reach.sessions}
        reach.unrevoked = sum(not (r.withheld or r.number in void[r.session]) for r in reach.readings)
        reach.unrevoked += sum(not (standing and self._held_by(node)) for node in carriers)

    def _held_by(self, *nodes: str) -> set[str]:
        return {id for node in nodes for id in incidents.holders(self._notes, f"revoked:{self._digest(node)}")}

    def _revoked(self, session: str) -> set[int]:
        state = get_entry(self._connection, self._sessions[session].number, "state")
        return set().union(*msgpack.decode(state, type=State).revoked.values()) if state else set()

    def _add_actions(self, reach: Reach, values: dict[str, set[int]]) -> None:
        read: dict[str, list[Source]] = defaultdict(list)
        for reading in reach.readings:
            read[reading.session] += filter(None, [self._source(reading.session, reading.number)])
        spared = {reading.session for reading in reach.withheld}.difference(read)
        sessions = list(dict.fromkeys([*read, *values]))
        searched = self._within_bound(sessions)
        for session in sessions:
            if session in searched:
                influence = Influence(read[session], values.get(session, set()), self._key, set(reach.outside))
                reach.actions += deeds_in(session, self._log(session), influence)
            elif session not in spared:
                reach.unsearched.append(session)

    def _within_bound(self, sessions: list[str]) -> set[str]:
        """As many as `most_events` has room for, the latest first."""
        chosen, room = set(), self._most_events
        for stored in sorted(map(self._sessions.__getitem__, sessions), key=lambda stored: -stored.updated):
            if (size := stored.length - stored.pruned) <= room:
                chosen.add(stored.id)
                room -= size
        return chosen


def _has_gaps(numbers: set[int]) -> bool:
    return bool(numbers) and max(numbers) - min(numbers) >= len(numbers)


def _holds(note: StoredNote, spellings: set[str]) -> bool:
    """As a whole value, or as whole words that are no part of one."""
    text = prose_of(content_of(note))
    if not spellings.isdisjoint(map(untracked, terms.value_terms(text))):
        return True
    lowered = text.casefold()
    phrases = [" ".join(terms.words_of(term)) for term in spellings if term in lowered]
    return any(p and f" {p} " in f" {' '.join(terms.words_of(terms.without_values(text)))} " for p in phrases)
