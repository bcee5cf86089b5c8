"""The gates over a keyed store, and keeping it in step: under each key, the newest note that is in use, or nothing."""

from collections.abc import Callable
from itertools import groupby, islice
from typing import Any

import msgspec
from msgspec import msgpack

from longshadow.core.shadow.index import Hasher
from longshadow.runtime.notes import keyed_steps as steps
from longshadow.runtime.notes.chores import AT_A_TIME
from longshadow.runtime.notes.content import as_json, content_of, digest_of
from longshadow.runtime.notes.external import found_under, is_copy_of
from longshadow.runtime.notes.keyed_steps import MARK, KeyedItem, KeyedOutcome, Owing
from longshadow.runtime.notes.note import NoteError
from longshadow.runtime.notes.transaction import NotesTransaction, WriteOptions
from longshadow.store.notes import wrapped
from longshadow.store.notes.model import GONE, Change, Damaged, Placing, Scope, Status, StoredNote

_Before = dict[str, tuple[Status, str]]
"""The status that each note under a key had, with its reason."""


def _decoded(value: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(value, type=dict[str, Any])
    except msgspec.DecodeError:
        raise NoteError("an item's value must be a JSON object") from None


class Keyed:
    def __init__(
        self, here: NotesTransaction, home_tenant: str, hasher: Callable[[str], Hasher], *, is_remote: bool
    ) -> None:
        """A server's client is given, and believed about, only its own tenant's notes, and those that it may read."""
        self._here, self._hasher, self._is_remote = here, hasher, is_remote
        self._wrapper = f"{wrapped.GRAPH}:{home_tenant}"

    def take(self, step: steps.Step) -> KeyedOutcome:
        if isinstance(step, steps.Put | steps.Undo):
            self._here.require("writers")
        elif isinstance(step, steps.Serve | steps.Look) or (self._is_remote and not self._here.may("writers")):
            self._here.require("readers")
        if isinstance(step, steps.Compare | steps.Settle) and not self._may_tend(step.owing):
            return KeyedOutcome()
        outcome: KeyedOutcome = getattr(self, f"_{type(step).__name__.lower()}")(step)
        return outcome

    def _notes_for(self, item: KeyedItem, *, latest_only: bool = False) -> list[StoredNote | Damaged]:
        """The notes that may stand for an item, best first. If the latest write is withheld, the one before stands."""
        here, value = self._here, _decoded(item.value)
        id = value.pop(MARK, None)
        record = here.notes.get(str(id)) if id else None
        if id and record is None:
            return []  # it was erased
        if isinstance(record, Damaged):
            return [record]
        digest = digest_of(value, here.shadow.records.hasher)
        if not (record and record.key == item.key and is_copy_of(record, value, digest)):
            (record, *_) = found_under(item.key, value, here)
            if isinstance(record, Damaged) or record.state.status is Status.ALTERED:
                return [record]
        return [note for note in here.versions(item.key) if not (latest_only and id) or note.id == id]

    def _is_open(self, notes: list[StoredNote | Damaged]) -> bool:
        return any(isinstance(n, StoredNote) and self._here.sees(n) and not self._here.objection(n) for n in notes)

    def _serve(self, step: steps.Serve) -> KeyedOutcome:
        outcome = KeyedOutcome()
        for at, item in enumerate(step.items):
            if len(outcome.values) == step.limit:
                break
            notes = self._notes_for(item, latest_only=step.latest_only)
            if outcome.skipped < step.skip:
                outcome.skipped += self._is_open(notes)
            else:
                outcome.values += [(at, as_json(content_of(note))) for note in self._here.served(notes, 1)]
        return outcome

    def _look(self, step: steps.Look) -> KeyedOutcome:
        return KeyedOutcome([(at, "") for at, item in enumerate(step.items) if self._is_open(self._notes_for(item))])

    def _register(self, step: steps.Register) -> KeyedOutcome:
        return KeyedOutcome([(at, "") for at, item in enumerate(step.items) if self._notes_for(item)])

    def _put(self, step: steps.Put) -> KeyedOutcome:
        here = self._here
        if step.earlier is not None:
            self._notes_for(KeyedItem(step.key, step.earlier))
        held = [note for note in here.versions(step.key) if isinstance(note, StoredNote)]
        if not step.shared and any(note.lineage and not here.owns(note) for note in held):
            raise NoteError("another agent or user holds that key; use a namespace for each, or share this one")
        before: _Before = {note.id: (note.state.status, note.state.reason) for note in held}
        outcome, touched = KeyedOutcome(writes=True), list(before)
        if step.value is None:
            for gone in held:
                here.change(gone, "forgotten", status=Status.FORGOTTEN, reason="it was deleted")
                here.log(gone.id, "forgotten")
        else:
            value = here.cleaned({name: item for name, item in _decoded(step.value).items() if name != MARK})
            note = here.write(value, WriteOptions(step.key, step.shared, placing=step.placing))
            outcome = KeyedOutcome(
                writes=note.is_placed, value=as_json({**value, MARK: note.id}), warning=_warning(note)
            )
            outcome.placed, touched = self._mark_of(note), [*touched, note.id]
        if outcome.writes:  # kept here, so that a client cannot say what a note was
            here.txn.tables.put(self._undo_name(step.key), msgpack.encode(before))
        outcome.waiting = [Owing(here.notes.tenant, step.key, touched)] if touched else []
        return outcome

    def _undo_name(self, key: str) -> str:
        return self._here.shadow.records.name("undo", f"{self._here.space}\0{key}")

    def _undo(self, step: steps.Undo) -> KeyedOutcome:
        here, name = self._here, self._undo_name(step.key)
        if (before := here.shadow.records.get(name, _Before)) is None:
            return KeyedOutcome()
        here.txn.tables.drop(name)
        for note in here.versions(step.key):
            if isinstance(note, StoredNote) and note.id not in before and self._changed_last(note):
                here.change(note, "undone", status=Status.ROLLED_BACK, reason="the wrapped store refused it")
        for id, (status, reason) in before.items():
            if (now := here.notes.get_intact(id)) and now.state.status in GONE and self._changed_last(now):
                here.change(now, "undone", status=status, reason=reason)
        return KeyedOutcome()

    def _changed_last(self, note: StoredNote) -> bool:
        """What a person or another session has done to it since is not this session's to undo."""
        changes = [change for _, change in self._here.notes.history(note.id) if isinstance(change, Change)]
        return bool(changes) and changes[-1].session == self._here.txn.tables.id

    def _survey(self, step: steps.Survey) -> KeyedOutcome:
        notes, space = self._here.notes, self._here.space
        notes.mark_wrapped(space, self._wrapper)
        owed = wrapped.waiting(notes.connection, space, self._wrapper, notes.tenant)
        groups = (list(group) for _, group in groupby(owed, lambda each: (each.tenant, each.key)))
        keys = (Owing(g[0].tenant, g[0].key, [o.note for o in g], any(o.is_found for o in g)) for g in groups)
        return KeyedOutcome(waiting=list(islice(filter(self._may_tend, keys), AT_A_TIME)))

    def _may_tend(self, owing: Owing) -> bool:
        if not self._is_remote:
            return True
        if owing.tenant != self._here.notes.tenant:
            return False
        wanted = self._in_use(owing)
        is_own = wanted is not None and self._here.owns(wanted)
        return wanted is None or is_own or (self._here.may("readers") and self._is_open([wanted]))

    def _in_use(self, owing: Owing) -> StoredNote | None:
        found = self._here.notes.of(owing.tenant).under_key(self._here.space, owing.key, unless=(*GONE, Status.ALTERED))
        intact = (note for note in found if isinstance(note, StoredNote))
        return next((note for note in intact if note.is_placed and note.details.is_json), None)

    def _mark_of(self, note: StoredNote | None) -> str:
        """It differs once the note has been redacted."""
        return f"{note.id} {self._here.shadow.records.hasher.digest(note.text)}" if note else ""

    def _compare(self, step: steps.Compare) -> KeyedOutcome:
        owing, wanted = step.owing, self._in_use(step.owing)
        value = None if step.value is None else _decoded(step.value)
        mark = value and value.get(MARK)
        is_stale = value is not None and (str(mark) in owing.notes if mark else owing.is_found)
        if wanted is None:
            return KeyedOutcome(writes=is_stale)
        is_there = value is not None and self._holds(value, wanted, owing.tenant)
        if is_there or not (is_stale or wanted.id in owing.notes):
            return KeyedOutcome(placed=self._mark_of(wanted))
        content, placing = as_json({**content_of(wanted), MARK: wanted.id}), wanted.details.placing or Placing()
        return KeyedOutcome(writes=True, value=content, placing=placing, placed=self._mark_of(wanted))

    def _holds(self, value: dict[str, Any], note: StoredNote, tenant: str) -> bool:
        if value.pop(MARK, note.id) != note.id:
            return False
        if value == content_of(note):
            return True
        # An item from before the guard keeps the secrets that the guard's copy lacks, until a person sweeps them out.
        history = self._here.notes.of(tenant).history(note.id)
        is_swept = any(isinstance(change, Change) and change.event == "redacted" for _, change in history)
        return not is_swept and note.digest == digest_of(value, self._hasher(tenant))

    def _settle(self, step: steps.Settle) -> KeyedOutcome:
        """A key's notes may have changed while its item was being written, and the chore then stands."""
        here, owing, wanted = self._here, step.owing, self._in_use(step.owing)
        where = (here.notes.connection, here.space, self._wrapper)
        here.txn.tables.drop(self._undo_name(owing.key))
        if self._mark_of(wanted) == step.placed:
            for id in owing.notes:
                wrapped.settle(*where, owing.tenant, id)
            return KeyedOutcome()
        if placed := step.placed.partition(" ")[0]:
            note = here.notes.of(owing.tenant).get_intact(placed)
            gone = wrapped.Owed(owing.tenant, placed, owing.key, is_found=False)
            wrapped.owe_again(*where, note.owed(owing.tenant) if note else gone)
        if wanted:
            wrapped.owe_again(*where, wanted.owed(owing.tenant))
        return KeyedOutcome()


def _warning(note: StoredNote) -> str:
    """A store's `put` returns nothing, so a write that others will not see would look like one that was lost."""
    if note.state.status is Status.QUARANTINED:
        return f"note {note.id} is quarantined: see `longshadow memory show {note.id}`"
    if note.state.scope is Scope.OFFERED:
        return f"note {note.id} is not shared until a person runs `longshadow memory promote {note.id}`"
    return ""
