"""From one value, note or source to everything that it reached."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.core.model.effects import Place, TargetType
from longshadow.core.model.lineage import Lineage
from longshadow.core.model.verdicts import Decision
from longshadow.core.shadow import facts
from longshadow.core.shadow.index import Role, reading_terms
from longshadow.core.shadow.lineage.carriers import Carried, file_node
from longshadow.core.shadow.records import source_node
from longshadow.core.shadow.state import Source
from longshadow.core.text import terms
from longshadow.core.text.values import normal_name, plain_text, whole_value
from longshadow.runtime.engine import Engine
from longshadow.runtime.notes.content import content_of, prose_of
from longshadow.store import upkeep
from longshadow.store.notes.model import StoredNote
from longshadow.store.notes.tables import NoteTables
from longshadow.store.session_tables import all_shared, get_entry, named

QUICK_TRACE_EVENTS = 2000
_SOURCE = msgpack.Decoder(Source)


class Reading(Struct, frozen=True):
    """One source in one session."""

    session: str
    number: int
    step: int
    name: str
    subject: str
    withheld: bool

    @property
    def node(self) -> str:
        return source_node(self.session, self.number)


class Deed(Struct, frozen=True):
    session: str
    step: int
    tool: str
    targets: tuple[str, ...]
    decision: Decision
    ran: bool = False


class Reach(Struct):
    what: str
    readings: list[Reading] = []
    notes: list[str] = []
    files: list[str] = []
    texts: list[str] = []
    """Summaries and sub-agents' reports, by their names in the lineage graph."""
    actions: list[Deed] = []
    outside: list[str] = []
    """The pages, files and peers that were traced as sources."""
    unsearched: list[str] = []
    """Sessions whose actions were not looked for, because the trace was told to read only so much of the log."""

    @property
    def sessions(self) -> list[str]:
        acted = (deed.session for deed in self.actions)
        return list(dict.fromkeys([*(r.session for r in self.readings), *acted, *self.unsearched]))

    def __bool__(self) -> bool:
        return bool(self.readings or self.notes or self.files or self.texts or self.actions or self.unsearched)


class Tracer:
    def __init__(self, engine: Engine, notes: NoteTables, most_events: float = math.inf) -> None:
        """`most_events` bounds the search for actions, and nothing that a revocation needs."""
        self._database, self._notes, self._run = engine.database, notes, notes.connection.execute
        self._key, self._machine = engine.hasher(notes.tenant).key, engine.machine
        self._sessions = {session.id: session for session in upkeep.sessions(engine.database, notes.tenant)}
        self._loaded: dict[tuple[str, int], Source | None] = {}
        self._most_events = most_events

    def _real_path(self, what: str) -> str:
        """A server's own disk says nothing about its agents' files."""
        return self._machine.resolve(os.path.expanduser(what)) if self._machine.resolve else what

    def trace(self, what: str) -> Reach:
        """A link or a path may be both a value and a source, so each reading of `what` is followed."""
        what = plain_text(what).strip()
        if self._notes.get(id := what.removeprefix("note:")):
            return self._reach(Reach(what), [f"note:{id}"])
        if what.startswith(("source:", "text:", "file:", "peer:")) and not what.startswith("file://"):
            return self._reach(Reach(what, outside=[what] if what.startswith("peer:") else []), [what])
        value = whole_value(what)
        places = {what, self._real_path(what)} if what and "\0" not in what else set()
        places |= {value[1]} if value and value[0] is TargetType.URL else set()
        spellings = {terms.value_term(*value)} if value else {normal_name(what)}
        keys, reach = set(map(self._key, spellings)), Reach(what)
        reach.outside += [value[1]] if value and value[0] is TargetType.URL else []  # also its pages not yet read
        seeds = [file_node(place) for place in places if self._is_known(file_node(place))]
        read = {self._key(reading_terms(place)[-1]) for place in places}
        for session, ends in self._holders(read).items():
            for number, source in self._between(session, ends, places).items():
                if source.name == what or (source.subject and _is_within(source.subject, places)):
                    seeds.append(source_node(session, number))
                    reach.outside += [source.subject] if source.name != what else []
        holders = self._holders(keys)
        seeds += [node for session, ends in holders.items() for node in self._sightings(session, ends, keys)]
        for node, lineage, note in self._carriers():
            links = [link for origin in lineage.origins for link in origin.path]
            pages = [link.subject for link in links if link.subject and _is_within(link.subject, places)]
            reach.outside += pages
            claimed = (key for key, _, _ in note.details.claims) if note else (int(c.term) for c in lineage.claims)
            is_claimed = not keys.isdisjoint(claimed)
            if pages or is_claimed or any(link.source == what for link in links) or (note and _holds(note, spellings)):
                seeds.append(node)
        return self._reach(reach, seeds, dict.fromkeys(holders, keys))

    def trace_session(self, session: str, step: int) -> Reach:
        """All that a session read and wrote from a step on, and all that came of it."""
        seeds = [source_node(session, n) for n, source in self._sources(session).items() if source.step >= step]
        seeds += [
            note.node
            for note in self._notes.intact("session = ? ORDER BY number", session)
            if note.details.step >= step
        ]
        seeds += [c.node for c in self._carried() if session in c.writers and not step]
        return self._reach(Reach(f"session {session}" + (f" from step {step}" if step else "")), seeds)

    def knows(self, session: str) -> bool:
        return session in self._sessions or bool(list(self._notes.find("session = ? LIMIT 1", session)))

    def _is_known(self, node: str) -> bool:
        query = "SELECT 1 FROM edges WHERE tenant = ?1 AND (parent = ?2 OR child = ?2) LIMIT 1"
        return self._run(query, (self._notes.tenant, node)).fetchone() is not None

    def _source(self, session: str, number: int) -> Source | None:
        if (session, number) not in self._loaded and session in self._sessions:
            value = get_entry(self._notes.connection, self._sessions[session].number, f"source:{number}")
            self._loaded[session, number] = None if value is None else _SOURCE.decode(value)
        return self._loaded.get((session, number))

    def _sources(self, session: str, holding: Iterable[str] = ("",)) -> dict[int, Source]:
        """Those whose stored bytes hold none of these texts are not worth decoding."""
        if session not in self._sessions:
            return {}
        query = f"SELECT name, value FROM entries WHERE session = ? AND {named('source')} ORDER BY name"
        rows = self._run(query, (self._sessions[session].number,))
        texts = [text.encode(errors="replace") for text in holding]
        return {int(name[7:]): _SOURCE.decode(value) for name, value in rows if any(map(value.__contains__, texts))}

    def _between(self, session: str, ends: set[int], holding: Iterable[str] = ("",)) -> dict[int, Source]:
        """At least the sources from the first of `ends` to the last."""
        if _has_gaps(ends):
            return self._sources(session, holding)
        return {number: source for number in sorted(ends) if (source := self._source(session, number))}

    def _holders(self, keys: set[int]) -> dict[str, set[int]]:
        """The sessions that have any of the keys, each with the first and the last sources that showed them."""
        query = (
            "SELECT id, role, source, last_source FROM sessions CROSS JOIN sightings "
            "WHERE tenant = ? AND session = number AND key = ?"
        )
        holders: dict[str, set[int]] = defaultdict(set)
        for key in keys:
            for id, role, *ends in self._run(query, (self._notes.tenant, key)):
                holders[id].update(() if role == Role.WRITTEN else ends)
        return {id: holders[id] for id in self._sessions if id in holders}

    def _sightings(self, session: str, ends: set[int], keys: set[int]) -> Iterator[str]:
        """The index has the first and the last, even after retention. The log has those between."""
        read = (r for fact in self._log(session) if (r := _received(fact))) if _has_gaps(ends) else ()
        between = {_label(r.source) for r in read if any(seen[0] in keys for seen in r.seen)}
        for number, source in self._between(session, ends).items():
            if number in ends or ((source.call_id or source.node) and _label(source) in between):
                yield source_node(session, number)

    def _log(self, session: str) -> Iterator[facts.Fact]:
        return (logged.fact for logged in upkeep.log_of(self._database, self._sessions[session]))

    def _carried(self) -> Iterator[Carried]:
        values = all_shared(self._notes.connection, self._notes.tenant, "carried")
        return (msgpack.decode(value, type=Carried) for value in values)

    def _carriers(self) -> Iterator[tuple[str, Lineage, StoredNote | None]]:
        yield from ((carried.node, carried.lineage, None) for carried in self._carried())
        for note in self._notes.find("TRUE ORDER BY number"):
            if isinstance(note, StoredNote):
                yield note.node, note.lineage or Lineage(), note

    def _reach(self, reach: Reach, seeds: Iterable[str], values: dict[str, set[int]] | None = None) -> Reach:
        nodes, query = (
            list(dict.fromkeys(seeds)),
            "SELECT child FROM edges WHERE tenant = ? AND parent = ? ORDER BY time, child",
        )
        known = set(nodes)
        for node in nodes:
            kind, _, name = node.partition(":")
            if kind == "source":
                number, _, session = name.partition(":")
                source = self._source(session, int(number)) if number.isdecimal() and len(number) < 20 else None
                if source is None:
                    continue
                subject = source.subject or source.node
                reach.readings.append(Reading(session, int(number), source.step, source.name, subject, source.withheld))
                if source.withheld and source.node.startswith("note:"):
                    continue  # the agent never saw it
            elif kind == "note" and self._notes.get(name):
                reach.notes.append(name)
            elif kind in ("file", "text") and self._is_known(node):
                (reach.files if kind == "file" else reach.texts).append(name if kind == "file" else node)
            children = [child for (child,) in self._run(query, (self._notes.tenant, node)) if child not in known]
            known.update(children)
            nodes += children
        order = dict(self._run("SELECT id, number FROM notes WHERE tenant = ?", (self._notes.tenant,)))
        reach.notes.sort(key=order.__getitem__)
        reach.outside = sorted(set(reach.outside))
        reach.readings.sort(key=lambda r: (self._sessions[r.session].created, r.session, r.number))
        read: dict[str, list[Source]] = defaultdict(list)
        for reading in reach.readings:
            read[reading.session] += filter(None, [self._source(reading.session, reading.number)])
        sessions, room = [self._sessions[id] for id in dict.fromkeys([*read, *(values or ())])], self._most_events
        searched = set()
        for stored in sorted(sessions, key=lambda stored: -stored.updated):
            if (size := stored.length - stored.pruned) <= room:
                searched.add(stored.id)
                room -= size
        for session in (stored.id for stored in sessions):
            if session in searched:
                reach.actions += self._actions(session, read[session], (values or {}).get(session, set()))
            else:
                reach.unsearched.append(session)
        return reach

    def _actions(self, session: str, sources: list[Source], values: set[int]) -> list[Deed]:
        """Calls that do more than read, and that used a term of these sources or were objected to because of one."""
        labels, cited = set(map(_label, sources)), {(s.step, s.call_id, s.subject or s.node) for s in sources}
        taken: set[int] = set()
        said: set[int] = set()
        tokens: set[str] = set()
        deeds: dict[tuple[str, int], Deed] = {}
        steps: dict[str, int] = {}
        for fact in self._log(session):
            if isinstance(fact, facts.Said):
                said.update(fact.keys)
            elif isinstance(fact, facts.Called) and not fact.record.effect.only_reads:
                call, verdict = fact.record, fact.record.verdict
                targets = [target for action in call.effect.actions for target in action.targets]
                used = {*call.argument_keys, *(self._key(t) for x in targets for t in terms.target_terms(x, Place()))}
                links = (link for finding in verdict.findings for link in finding.evidence if not link.session)
                if (
                    used & values
                    or (used - said) & taken
                    or any((e.step, e.call_id, e.subject) in cited for e in links)
                ):
                    shown = tuple(dict.fromkeys(t.value for t in targets if t.type is not TargetType.SECRET))
                    steps[fact.call_id] = verdict.step
                    deeds[fact.call_id, verdict.step] = Deed(session, verdict.step, call.tool, shown, verdict.decision)
            elif isinstance(fact, facts.Returned) and (step := steps.pop(fact.call_id, None)) and not fact.failed:
                deeds[fact.call_id, step] = replace(deeds[fact.call_id, step], ran=True)
            if (received := _received(fact)) and _label(received.source) in labels:
                taken.update(key for key, _, _ in received.seen)
                tokens.add(fact.token if isinstance(fact, facts.Indexed) else "")
            if isinstance(fact, facts.Indexed) and fact.token in tokens:
                taken.update(key for key, _, _ in fact.seen)
        return list(deeds.values())


def _has_gaps(numbers: set[int]) -> bool:
    return bool(numbers) and max(numbers) - min(numbers) >= len(numbers)


def _received(fact: facts.Fact) -> facts.Received | None:
    if isinstance(fact, facts.Returned | facts.Indexed):
        return fact.received
    return fact if isinstance(fact, facts.Received) else None


def _label(source: Source) -> tuple[int, str, str, str, str]:
    return source.step, source.name, source.call_id, source.node, source.subject


def _is_within(subject: str, places: set[str]) -> bool:
    return any(subject == place or subject.startswith((f"{place}/", f"{place}?")) for place in places)


def _holds(note: StoredNote, spellings: set[str]) -> bool:
    """As a whole value, or as whole words that are no part of one."""
    text = prose_of(content_of(note))
    if not spellings.isdisjoint(terms.value_terms(text)):
        return True
    lowered = text.casefold()
    phrases = [" ".join(terms.words_of(term)) for term in spellings if term in lowered]
    return any(p and f" {p} " in f" {' '.join(terms.words_of(terms.without_values(text)))} " for p in phrases)
