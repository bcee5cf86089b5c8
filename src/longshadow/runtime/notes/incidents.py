"""Revoking all that one source reached, and undoing that. Incidents may overlap; each holds its own revocation."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.core.model.effects import TargetType
from longshadow.core.shadow import facts
from longshadow.core.shadow.lineage.carriers import file_node
from longshadow.core.text.secrets import redact
from longshadow.core.text.values import whole_value
from longshadow.runtime.engine import Engine, Identity
from longshadow.runtime.notes.note import NoteError
from longshadow.runtime.notes.trace import Reach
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


def incidents(notes: NoteTables) -> list[Incident]:
    found = all_shared(notes.connection, notes.tenant, "incident", Incident)
    return sorted(found, key=lambda incident: incident.time)


def revoke(engine: Engine, notes: NoteTables, reach: Reach, by: str, displaced: Iterable[str] = ()) -> Incident:
    id, hasher, reached = os.urandom(4).hex(), engine.hasher(notes.tenant), set(reach.notes)
    displaced = list(displaced)
    for note in _intact(notes, reach.notes):
        notes.change(note, "revoked", by, incidents=(*note.state.incidents, id))
        if note.state.status not in GONE:
            while note.details.replaces in reached and (earlier := notes.get_intact(note.details.replaces)):
                note = earlier
            displaced.append(note.details.replaces)
    reinstated = {}
    for note in _intact(notes, (found for found in dict.fromkeys(displaced) if found not in reached)):
        if note.state.status in GONE and (earlier_state := _before_it_went(notes, note)):
            reinstated[note.id] = note.state.status
            notes.change(note, "reinstated", by, status=earlier_state.state.status, reason=earlier_state.state.reason)
    sources: dict[str, set[int]] = defaultdict(set)
    for reading in reach.readings:
        sources[reading.session].add(reading.number)
    sessions = []
    for session, numbers in sources.items():
        with engine.transaction(Identity(session, notes.tenant)) as txn:
            txn.record(facts.Revoked(id, numbers, by))
            sessions.append(txn.tables.number)
    nodes = (*map(file_node, reach.files), *reach.texts, *reach.outside, *(f"note:{note}" for note in reach.notes))
    names = tuple(f"revoked:{hasher.digest(node)}" for node in nodes)
    for name in names:
        _hold(notes, name, add=id)
    outside = _outermost(filter(is_known_elsewhere, reach.outside))
    held = (tuple(reach.notes), tuple(sessions), names, reinstated)
    incident = Incident(id, notes.now, by, reach.what, *held, outside=outside)
    put_shared(notes.connection, notes.tenant, f"incident:{id}", msgpack.encode(incident))
    return incident


def restore(engine: Engine, notes: NoteTables, id: str, by: str) -> Incident:
    incident = next((found for found in incidents(notes) if found.id == id), None)
    if incident is None or incident.restored_by:
        raise NoteError(f"incident {id!r} was already restored" if incident else f"there is no incident {id!r}")
    for note in _intact(notes, incident.notes):
        notes.change(note, "restored", by, incidents=tuple(other for other in note.state.incidents if other != id))
    for note in _intact(notes, incident.reinstated):
        if note.state.status is Status.ACTIVE:
            notes.change(note, "restored", by, status=incident.reinstated[note.id], reason=f"incident {id} was undone")
    for session in upkeep.sessions(engine.database, notes.tenant):
        if session.number in incident.session_numbers:
            with engine.transaction(Identity(session.id, notes.tenant)) as txn:
                txn.record(facts.Revoked(id, set(), by))
    for name in incident.carriers:
        _hold(notes, name, drop=id)
    incident = replace(incident, restored_by=by)
    put_shared(notes.connection, notes.tenant, f"incident:{id}", msgpack.encode(incident))
    return incident


def removed_by(notes: NoteTables, session: str, step: int) -> list[str]:
    """The notes that a session was the last to change, from a step on."""
    latest = {change.note: change for _, change in notes.history() if isinstance(change, Change)}
    return [id for id, change in latest.items() if change.session == session and change.step >= step]


def _before_it_went(notes: NoteTables, note: StoredNote) -> Change | None:
    changes = (change for _, change in notes.history(note.id) if isinstance(change, Change))
    return next((change for change in reversed(list(changes)) if change.state.status not in GONE), None)


def _intact(notes: NoteTables, ids: Iterable[str]) -> Iterator[StoredNote]:
    return filter(None, map(notes.get_intact, ids))


def _hold(notes: NoteTables, name: str, add: str = "", drop: str = "") -> None:
    """The entry lists the incidents that hold it, and goes with the last of them."""
    holders = (get_shared(notes.connection, notes.tenant, name) or b"").decode().split()
    if held := sorted({*holders, add} - {drop, ""}):
        put_shared(notes.connection, notes.tenant, name, " ".join(held).encode())
    else:
        drop_shared(notes.connection, notes.tenant, name)
