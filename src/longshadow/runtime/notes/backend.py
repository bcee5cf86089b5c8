"""The half of `Notes` that needs the store. A server does it for its clients."""

from contextlib import AbstractContextManager
from itertools import islice
from typing import Protocol

from longshadow.runtime.engine import Engine, Identity
from longshadow.runtime.note_outcomes import blame, credit
from longshadow.runtime.notes import chores, vectors
from longshadow.runtime.notes.chores import Chore
from longshadow.runtime.notes.content import without
from longshadow.runtime.notes.external import Item, notes_behind
from longshadow.runtime.notes.keyed import Keyed
from longshadow.runtime.notes.keyed_steps import KeyedOutcome, Step
from longshadow.runtime.notes.note import Note, NoteError, Recalled, trust_now
from longshadow.runtime.notes.transaction import NotesTransaction, WriteOptions, notes_txn
from longshadow.store.notes import search, wrapped
from longshadow.store.notes.model import GONE, Status, StoredNote


class NotesBackend(Protocol):
    """Each method is one transaction."""

    def redacted(self, text: str, *, is_query: bool) -> str:
        """Fit to show an embedding model or another store."""

    def write(self, text: str, options: WriteOptions, vector: bytes | None) -> Note: ...

    def recall(self, query: str, limit: int, vector: bytes | None) -> Recalled: ...

    def admit(self, items: list[Item], limit: int) -> Recalled:
        """Those of another store's matches that pass the gates."""

    def chores(self, done: list[Chore]) -> list[Chore]:
        """Say what was done in another store, and learn some of what is still to be done there."""

    def keyed(self, home_tenant: str, step: Step) -> KeyedOutcome:
        """For a keyed store, whose namespaces as they are belong to `home_tenant`."""

    def get(self, key: str) -> Note | None: ...

    def promote(self, id: str) -> Note: ...

    def forget(self, id: str) -> Note: ...

    def outcome(self, id: str, *, success: bool) -> Note: ...


class LocalNotes:
    def __init__(self, engine: Engine, who: Identity, actor: str, space: str) -> None:
        self._engine, self._who, self._actor, self._space = engine, who, actor, space

    def _transaction(self, *, changes: bool = True) -> AbstractContextManager[NotesTransaction]:
        return notes_txn(self._engine, self._who, self._space, self._actor, changes=changes)

    def redacted(self, text: str, *, is_query: bool) -> str:
        with self._transaction(changes=False) as here:
            here.require("readers" if is_query else "writers")
            return str(without(here.secrets(text), text) if is_query else here.cleaned(text))

    def write(self, text: str, options: WriteOptions, vector: bytes | None) -> Note:
        with self._transaction() as here:
            if options.is_wrapped:
                here.notes.mark_wrapped(self._space, wrapped.NOTE_STORE)
            else:
                wrapped.mark_as_plain(here.notes.connection, self._who.tenant, self._space)
            return here.view(here.write(here.cleaned(text), options, vector))

    def recall(self, query: str, limit: int, vector: bytes | None) -> Recalled:
        with self._transaction(changes=False) as here:
            here.require("readers")
            notes, common = here.notes, here.shadow.vocabulary["english.common"]
            audiences = here.audiences()
            numbers = search.ranked(notes.connection, audiences, query, common, here.owner, notes.now)
            if vector:
                nearest = vectors.nearest(vector, search.vectors(notes.connection, audiences))
                numbers = vectors.fused(numbers, nearest)
            found = here.served((note for number in numbers for note in notes.numbered(number)), limit)
            return Recalled(map(here.view, found), here.withheld)

    def admit(self, items: list[Item], limit: int) -> Recalled:
        with self._transaction() as here:
            here.require("readers")
            found = here.served(notes_behind(items, here), limit)
            return Recalled(map(here.view, found), here.withheld)

    def chores(self, done: list[Chore]) -> list[Chore]:
        is_remote = self._who.machine is not None
        with self._transaction() as here:
            if not here.may("writers"):
                here.require("readers")
            here.notes.mark_wrapped(self._space, wrapped.NOTE_STORE)
            chores.settle(here, done, is_remote=is_remote)
            return list(islice(chores.waiting(here, is_remote=is_remote), chores.AT_A_TIME))

    def keyed(self, home_tenant: str, step: Step) -> KeyedOutcome:
        with self._transaction() as here:
            return Keyed(here, home_tenant, self._engine.hasher, is_remote=self._who.machine is not None).take(step)

    def get(self, key: str) -> Note | None:
        with self._transaction(changes=False) as here:
            here.require("readers")
            return next(map(here.view, here.served(here.versions(key) if key else (), 1)), None)

    def promote(self, id: str) -> Note:
        with self._transaction() as here:
            return here.view(here.promote(_own(here, id)))

    def forget(self, id: str) -> Note:
        with self._transaction() as here:
            note = here.change(_own(here, id), "forgotten", status=Status.FORGOTTEN, reason="its author forgot it")
            here.log(note.id, "forgotten")
            return here.view(note)

    def outcome(self, id: str, *, success: bool) -> Note:
        with self._transaction() as here:
            note, tables = here.notes.get_intact(id), here.txn.tables
            if not note or not here.was_served(note):
                raise NoteError(f"this session has recalled no note with the id {id!r}")
            if not success and note.state.blamed is None:
                note = blame(here.notes, note, "a failure was reported", here.shadow)
                here.log(note.id, "blamed", note.state.reason)
            elif success and not here.objection(note) and not tables.get(f"credited:{id}"):
                tables.put(f"credited:{id}", b"1")
                note = credit(here.notes, note, trust_now(note, here.policy, here.txn.now), here.shadow)
                here.log(note.id, "credited")
            return here.view(note)


def _own(here: NotesTransaction, id: str) -> StoredNote:
    here.require("writers")
    note = here.notes.get_intact(id)
    if not note or not here.owns(note) or note.space != here.space or note.state.status in GONE:
        raise NoteError(f"this agent and user have no note with the id {id!r} in {here.space!r}")
    return note
