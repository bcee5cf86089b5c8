"""What a person does with one tenant's notes. Never hand this to an agent."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from msgspec import Struct

from longshadow.core.model import given
from longshadow.core.text.secrets import mask, redact
from longshadow.core.text.values import plain_text
from longshadow.runtime.config import load_vocabulary
from longshadow.runtime.engine import Engine
from longshadow.runtime.note_outcomes import FIRST_TRUST, FULL_TRUST
from longshadow.runtime.notes import explaining, incidents, keys, snapshots
from longshadow.runtime.notes.content import as_json, content_of, prose_of, secrets_in, without
from longshadow.runtime.notes.explaining import Explanation
from longshadow.runtime.notes.incidents import Incident
from longshadow.runtime.notes.note import Note, NoteError, view
from longshadow.runtime.notes.reach import Reach
from longshadow.runtime.notes.snapshots import Diff, Snapshot
from longshadow.runtime.notes.trace import QUICK_TRACE_EVENTS, Tracer
from longshadow.store import locks
from longshadow.store.notes import erasure, wrapped
from longshadow.store.notes.model import GONE, Change, Damaged, Scope, Status, StoredNote
from longshadow.store.notes.tables import NoteTables

_Changes = Callable[[StoredNote, NoteTables], dict[str, Any]]


class AGuard(Protocol):
    @property
    def _engine(self) -> Engine: ...


class Swept(Struct, frozen=True):
    id: str
    secrets: int
    personal: bool
    """It holds an e-mail address, or a phone, account or id number."""


def require_a_name(by: str) -> None:
    if not by.strip():
        raise ValueError("say who is acting: it goes on the record")


class StoreOperator:
    """For a store that is at hand. `memory.Operator` says what each method does."""

    def __init__(self, guard: AGuard, *, by: str, tenant: str = "") -> None:
        """`by` names the person, for the notes' history."""
        require_a_name(by)
        self._engine, self._by, self._tenant = guard._engine, given.text(by), given.name(tenant, "tenant")

    @contextmanager
    def _notes(self, *, write: bool = True, with_sessions: bool = False) -> Iterator[NoteTables]:
        """`with_sessions` stills the whole tenant, so that none reads a source between its trace and its revocation."""
        now = self._engine.database.clock.now()
        with self._engine.database.transaction(write=write) as connection:
            if write:
                connection.must_last()
                connection.take_time()
                (locks.tenant if with_sessions else locks.memory)(connection, self._tenant)
            yield NoteTables(self._engine.database, connection, self._tenant, now)

    def _view(self, note: StoredNote) -> Note:
        return view(note, self._tenant, self._engine.policy_of(self._tenant).memory, self._engine.database.clock.now())

    def notes(self, space: str | None = None) -> list[Note]:
        with self._notes(write=False) as notes:
            return list(map(self._view, notes.all_intact(space)))

    def damaged(self) -> list[Damaged]:
        with self._notes(write=False) as notes:
            return notes.damaged()

    def note(self, id: str) -> Note:
        with self._notes(write=False) as notes:
            return self._view(_found(notes, id))

    def explain(self, id: str) -> Explanation:
        with self._notes(write=False) as notes:
            hasher = self._engine.hasher(self._tenant)
            return explaining.explain(_found(notes, id), notes, self._engine.policy_of(self._tenant).memory, hasher)

    def history(self, id: str) -> list[Change]:
        with self._notes(write=False) as notes:
            return [change for _, change in notes.history(id) if isinstance(change, Change)]

    def _change(self, ids: Iterable[str], event: str, changes: _Changes) -> list[Note]:
        """A note that comes into use takes its key. Of several with one key, the latest keeps it."""
        with self._notes() as notes:
            chosen = [_in_use(_found(notes, id)) for id in dict.fromkeys(ids)]
            ids = [note.id for note in sorted(chosen, key=lambda note: note.number)]
            for note in chosen:
                notes.change(note, event, self._by, **changes(note, notes))
            for id in reversed(ids) if event in ("released", "promoted") else ():
                keys.take_key(notes, _found(notes, id), self._by)
            return [self._view(_found(notes, note.id)) for note in chosen]

    def quarantine(self, *ids: str) -> list[Note]:
        changes = {"status": Status.QUARANTINED, "reason": "a person quarantined it"}
        return self._change(ids, "quarantined", lambda *_: changes)

    def release(self, *ids: str) -> list[Note]:
        def changes(note: StoredNote, notes: NoteTables) -> dict[str, Any]:
            if refusal := explaining.against_release(note, notes):
                raise NoteError(f"note {note.id} cannot be released: {refusal}")
            now, expires = self._engine.database.clock.now(), note.state.expires
            kept = {
                "least_age": 0.0,
                "trust": max(note.state.trust, FIRST_TRUST / 2),
                "expires": expires if (expires or 0) > now else None,
            }
            return {"status": Status.ACTIVE, "reason": "", "blamed": None, "confirmed": now, **kept}

        return self._change(ids, "released", changes)

    def promote(self, *ids: str) -> list[Note]:
        def changes(note: StoredNote, notes: NoteTables) -> dict[str, Any]:
            if refusal := explaining.against_sharing(note, self._engine.policy_of(self._tenant).memory, notes.now):
                raise NoteError(f"note {note.id} cannot be shared: {refusal}")
            return {"scope": Scope.SHARED, "promoted_by": self._by}

        return self._change(ids, "promoted", changes)

    def adopt(self, *ids: str) -> list[Note]:
        def changes(note: StoredNote, notes: NoteTables) -> dict[str, Any]:
            if note.lineage is not None:
                raise NoteError(f"the origin of note {note.id} is known, so it cannot be adopted")
            return {"adopted_by": self._by, "trust": FULL_TRUST}

        return self._change(ids, "adopted", changes)

    def delete(self, *ids: str) -> None:
        self._delete(ids)
        self._engine.database.compact()

    def _delete(self, ids: Sequence[str]) -> None:
        with self._notes() as notes:
            for id in ids:
                if notes.get(id) is None and not any(True for _ in notes.history(id)):
                    raise NoteError(f"there is no note {id!r}")
            erasure.delete_notes(self._engine.database, notes.connection, self._tenant, ids)

    def _left_behind(self, *, only_erased: bool) -> list[wrapped.LeftBehind]:
        return wrapped.left_behind(self._engine.database, self._tenant, only_erased=only_erased)

    def trace(self, what: str, *, most_events: float = math.inf) -> Reach:
        with self._notes(write=False) as notes:
            return Tracer(self._engine, notes, most_events).trace(what)

    def revoke(self, what: str) -> Incident:
        return self._revoke(what, is_reported=False, joins=True)

    def _revoke(self, what: str, *, is_reported: bool, joins: bool = False) -> Incident:
        """What another machine reports is revoked before anyone here meets it, and is found again by its spelling.

        A machine or a playbook ends its own revocations, so it `joins` no person's, and none joins its.
        """
        with self._notes(with_sessions=True) as notes:
            reach = Tracer(self._engine, notes, QUICK_TRACE_EVENTS).trace(what)
            if not (reach or reach.revoked_in or is_reported):
                raise NoteError("that reached nothing, so nothing was revoked")
            reach.what = reach.what if is_reported else redact(reach.what)
            return incidents.revoke(self._engine, notes, reach, self._by, joins=joins)

    def roll_back_session(self, session: str, step: int = 0) -> Incident:
        with self._notes(with_sessions=True) as notes:
            if not (tracer := Tracer(self._engine, notes)).knows(session):
                raise NoteError(f"there is no session {session!r}")
            removed = incidents.removed_by(notes, session, step)
            return incidents.revoke(self._engine, notes, tracer.trace_session(session, step), self._by, removed)

    def restore(self, incident: str) -> Incident:
        with self._notes(with_sessions=True) as notes:
            return incidents.restore(self._engine, notes, incident, self._by)

    def incidents(self) -> list[Incident]:
        with self._notes(write=False) as notes:
            return incidents.incidents(notes)

    def snapshot(self, name: str) -> Snapshot:
        with self._notes() as notes:
            return snapshots.take(notes, name)

    def snapshots(self) -> list[Snapshot]:
        with self._notes(write=False) as notes:
            return snapshots.snapshots(notes)

    def diff(self, first: str, second: str | None = None) -> Diff:
        with self._notes(write=False) as notes:
            end = None if second is None else snapshots.named(notes, second)
            return snapshots.diff(notes, snapshots.named(notes, first), end)

    def roll_back(self, name: str) -> tuple[list[str], Snapshot]:
        with self._notes() as notes:
            snapshot = snapshots.named(notes, name)
            undo = snapshots.take(notes, f"before-rollback-{os.urandom(3).hex()}")
            keys.settle(notes, changed := snapshots.roll_back(notes, snapshot, self._by), self._by)
            return changed, undo

    def sweep(self, *, redact: bool = False) -> list[Swept]:
        found = self._sweep(redact=redact)
        if redact:
            self._engine.database.compact()
        return found

    def _sweep(self, *, redact: bool) -> list[Swept]:
        found = []
        with self._notes(write=redact) as notes:
            for note in list(notes.all_intact()):
                content = content_of(note)
                secrets = secrets_in(content, prose_of(content), load_vocabulary())
                masked = _masked(cleared := without(secrets, content))
                if secrets or masked != cleared:
                    found.append(Swept(note.id, len(secrets), masked != cleared))
                    if redact:
                        notes.rewrite(note, as_json(masked) if note.details.is_json else masked, self._by)
            if redact and found:
                erasure.merge_index(notes.connection)
        return found


def _found(notes: NoteTables, id: str) -> StoredNote:
    note = notes.get(id)
    if isinstance(note, Damaged):
        raise NoteError(f"note {id} cannot be used, because {note.fault}; it can only be deleted")
    if note is None:
        raise NoteError(f"there is no note {id!r}")
    return note


def _in_use(note: StoredNote) -> StoredNote:
    if note.state.status in GONE:
        raise NoteError(f"note {note.id} is {note.state.status}; only a rollback brings it back")
    return note


def _masked(content: Any) -> Any:
    if isinstance(content, dict):
        return {_masked(key): _masked(item) for key, item in content.items()}
    if isinstance(content, list):
        return list(map(_masked, content))
    if isinstance(content, str) and (masked := mask(plain := plain_text(content))) != plain:
        return masked
    return content
