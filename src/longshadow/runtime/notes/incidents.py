"""Revoking all that one source reached, and undoing that. Incidents may overlap; each holds its own revocation."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.core.model.effects import TargetType
from longshadow.core.shadow import facts
from longshadow.core.shadow.lineage.carriers import file_node
from longshadow.core.shadow.lineage.tool_notes import ANY_REVOKED
from longshadow.core.text.links import places_around, untracked
from longshadow.core.text.secrets import redact
from longshadow.core.text.values import whole_value
from longshadow.runtime.engine import Engine, Identity
from longshadow.runtime.notes import keys
from longshadow.runtime.notes.note import NoteError
from longshadow.runtime.notes.reach import Reach
from longshadow.store import upkeep
from longshadow.store.notes.model import GONE, Change, Status, StoredNote
from longshadow.store.notes.tables import NoteTables
from longshadow.store.session_tables import all_shared, drop_shared, get_shared, put_shared

LONGEST_SOURCE = 2000


class Incident(Struct, frozen=True):
    id: str
    time: float
    by: str
    what: str
    notes: tuple[str, ...]
    session_numbers: tuple[int, ...]
    """The store's own numbers for the sessions, which unlike ids are never used again."""
    carriers: tuple[str, ...]
    """The entries that keep later sessions from trusting a page, file, summary or peer."""
    reinstated: dict[str, Status]
    """Notes that a revoked one had displaced, and the status that each had."""
    restored_by: str = ""
    outside: tuple[str, ...] = ()
    """The pages, sites and peers among its sources, which mean the same on every machine."""
    source: str = ""
    """What a person revoked, in one spelling. Empty where a later revocation may not join this one."""
    overlaps: tuple[str, ...] = ()
    """The other incidents in force that cover some of the same. Worked out when it is read."""

    def is_of(self, source: str, what: str) -> bool:
        return self.what == what or (bool(source) and self.source == source)


def is_known_elsewhere(source: str) -> bool:
    if len(source) > LONGEST_SOURCE or not source.isprintable():
        return False
    is_page = whole_value(source) == (TargetType.URL, source)
    return (is_page or source.startswith("peer:")) and redact(source) == source


def _outermost(sources: Iterable[str]) -> tuple[str, ...]:
    """A site stands for its pages. Their names would tell every agent that pulls them what the others have read."""
    kept: list[str] = []
    for source in sorted(sources, key=len):
        if not any(source.startswith((f"{place}/", f"{place}?")) for place in kept):
            kept.append(source)
    return tuple(sorted(kept))


def stored(notes: NoteTables) -> list[Incident]:
    found = all_shared(notes.connection, notes.tenant, "incident", Incident)
    return sorted(found, key=lambda incident: incident.time)


def incidents(notes: NoteTables) -> list[Incident]:
    """Oldest first, each with what it `overlaps` now."""
    found, holding = stored(notes), defaultdict[str, set[str]](set)
    for incident in (incident for incident in found if not incident.restored_by):
        for name in (*incident.carriers, *incident.outside, incident.what):
            holding[name].add(incident.id)

    def overlaps(incident: Incident) -> tuple[str, ...]:
        names = {*incident.carriers, incident.what}.union(*map(places_around, incident.outside))
        return tuple(sorted({id for name in names for id in holding.get(name, ())} - {incident.id}))

    return [replace(incident, overlaps=overlaps(incident)) for incident in found]


def _kept(notes: NoteTables, incident: Incident) -> Incident:
    put_shared(notes.connection, notes.tenant, f"incident:{incident.id}", msgpack.encode(incident))
    return next(each for each in incidents(notes) if each.id == incident.id)


def revoke(
    engine: Engine, notes: NoteTables, reach: Reach, by: str, displaced: Iterable[str] = (), *, joins: bool = False
) -> Incident:
    """One that `joins` adds to the incident that stands for the same source, so that one undo ends both."""
    source = reach.source if joins and redact(reach.source) == reach.source else ""  # no secret is kept
    new = Incident(os.urandom(4).hex(), notes.now, by, reach.what, (), (), (), {}, source=source)
    incident = next((each for each in stored(notes) if source and each.source == source and not each.restored_by), new)
    reinstated = _revoke_notes(notes, incident.id, reach.notes, by, displaced)
    sessions = _revoke_readings(engine, notes, incident.id, reach, by)
    nodes = (*map(file_node, reach.files), *reach.texts, *reach.outside, *(f"note:{note}" for note in reach.notes))
    names = [f"revoked:{engine.hasher(notes.tenant).digest(node)}" for node in nodes]
    for name in names:
        _hold(notes, name, add=incident.id)
    if reach.texts:
        put_shared(notes.connection, notes.tenant, ANY_REVOKED, b"1")
    incident = replace(
        incident,
        notes=tuple(dict.fromkeys([*incident.notes, *reach.notes])),
        session_numbers=tuple(dict.fromkeys([*incident.session_numbers, *sessions])),
        carriers=tuple(dict.fromkeys([*incident.carriers, *names])),
        reinstated=incident.reinstated | reinstated,
        outside=_outermost(filter(is_known_elsewhere, {*incident.outside, *map(untracked, reach.outside)})),
    )
    return _kept(notes, incident)


def _revoke_notes(notes: NoteTables, id: str, ids: list[str], by: str, displaced: Iterable[str]) -> dict[str, Status]:
    """Returns those that came back in their place."""
    reached, displaced = set(ids), list(displaced)
    for note in _intact(notes, ids):
        if id not in note.state.incidents:
            notes.change(note, "revoked", by, incidents=(*note.state.incidents, id))
            displaced += [_first_displaced(notes, note, reached)] if note.state.status not in GONE else []
    reinstated = {}
    for note in _intact(notes, (found for found in dict.fromkeys(displaced) if found not in reached)):
        if note.state.status in GONE and (earlier_state := _before_it_went(notes, note)):
            reinstated[note.id] = note.state.status
            notes.change(note, "reinstated", by, status=earlier_state.state.status, reason=earlier_state.state.reason)
    keys.settle(notes, reinstated, by)
    return {note.id: reinstated[note.id] for note in _intact(notes, reinstated) if note.state.status not in GONE}


def _first_displaced(notes: NoteTables, note: StoredNote, reached: set[str]) -> str:
    """Two notes may have displaced each other in turn."""
    passed = {note.id}
    while (id := note.details.replaces) in reached and id not in passed and (earlier := notes.get_intact(id)):
        note = earlier
        passed.add(id)
    return id


def _revoke_readings(engine: Engine, notes: NoteTables, id: str, reach: Reach, by: str) -> list[int]:
    sources: dict[str, set[int]] = defaultdict(set)
    for reading in reach.readings:
        sources[reading.session].add(reading.number)
    sessions = []
    for session, numbers in sources.items():
        with engine.transaction(Identity(session, notes.tenant)) as txn:
            if not numbers <= (held := txn.shadow.state.revoked.get(id, set())):
                txn.record(facts.Revoked(id, numbers | held, by))
            sessions.append(txn.tables.number)
    return sessions


def restore(engine: Engine, notes: NoteTables, id: str, by: str) -> Incident:
    incident = next((found for found in stored(notes) if found.id == id), None)
    if incident is None or incident.restored_by:
        raise NoteError(f"incident {id!r} was already restored" if incident else f"there is no incident {id!r}")
    for note in _intact(notes, incident.notes):
        notes.change(note, "restored", by, incidents=tuple(other for other in note.state.incidents if other != id))
    for note in _intact(notes, incident.reinstated):
        # One that had lost its key keeps it until the note that took it is back.
        lost_its_key = note.key and incident.reinstated[note.id] is Status.REPLACED
        if note.state.status is Status.ACTIVE and not lost_its_key:
            notes.change(note, "restored", by, status=incident.reinstated[note.id], reason=f"incident {id} was undone")
    keys.settle(notes, incident.notes, by)
    for session in upkeep.sessions(engine.database, notes.tenant):
        if session.number in incident.session_numbers:
            with engine.transaction(Identity(session.id, notes.tenant)) as txn:
                txn.record(facts.Revoked(id, set(), by))
    for name in incident.carriers:
        _hold(notes, name, drop=id)
    return _kept(notes, replace(incident, restored_by=by))


def removed_by(notes: NoteTables, session: str, step: int) -> list[str]:
    """The notes that a session was the last to change, from a step on."""
    latest = {change.note: change for _, change in notes.history() if isinstance(change, Change)}
    return [id for id, change in latest.items() if change.session == session and change.step >= step]


def _before_it_went(notes: NoteTables, note: StoredNote) -> Change | None:
    changes = (change for _, change in notes.history(note.id) if isinstance(change, Change))
    return next((change for change in reversed(list(changes)) if change.state.status not in GONE), None)


def _intact(notes: NoteTables, ids: Iterable[str]) -> Iterator[StoredNote]:
    return filter(None, map(notes.get_intact, ids))


def holders(notes: NoteTables, name: str) -> list[str]:
    return (get_shared(notes.connection, notes.tenant, name) or b"").decode().split()


def _hold(notes: NoteTables, name: str, add: str = "", drop: str = "") -> None:
    """The entry lists the incidents that hold it, and goes with the last of them."""
    if held := sorted({*holders(notes, name), add} - {drop, ""}):
        put_shared(notes.connection, notes.tenant, name, " ".join(held).encode())
    else:
        drop_shared(notes.connection, notes.tenant, name)
