"""One note to a key: which note gives way when another comes into use, however it does."""

from collections.abc import Iterable

from msgspec.structs import replace

from longshadow.store.notes.model import GONE, Scope, Status, StoredNote
from longshadow.store.notes.tables import NoteTables


def holds_key(note: StoredNote) -> bool:
    return bool(note.key) and note.state.shown in (Status.ACTIVE, Status.ALTERED)


def gives_way(earlier: StoredNote, note: StoredNote) -> bool:
    """A note that others can read gives way only to another such note, that some of them can read too."""
    if earlier.lineage is None:
        return True
    if earlier.state.scope is not Scope.SHARED:
        return (earlier.author, earlier.user) == (note.author, note.user)
    ours, theirs = note.details.readers, earlier.details.readers
    overlap = ours is None or theirs is None or not {note.author, *ours}.isdisjoint({earlier.author, *theirs})
    return note.state.scope is Scope.SHARED and overlap


def other_holders(notes: NoteTables, note: StoredNote) -> list[StoredNote]:
    """The newest first."""
    found = notes.under_key(note.space, note.key, unless=GONE) if note.key else []
    return [other for other in found if isinstance(other, StoredNote) and other.id != note.id and holds_key(other)]


def displaced_by(notes: NoteTables, note: StoredNote) -> list[StoredNote]:
    return [other for other in other_holders(notes, note) if gives_way(other, note)]


def successor_of(notes: NoteTables, note: StoredNote) -> StoredNote | None:
    """The later note that would have replaced this one, had it been in use."""
    later = (other for other in other_holders(notes, note) if other.number > note.number)
    return next((other for other in later if gives_way(note, other)), None)


def give_way(notes: NoteTables, earlier: StoredNote, note: StoredNote, by: str) -> None:
    notes.change(earlier, "replaced", by, status=Status.REPLACED, reason=f"note {note.id} took its key")


def take_key(notes: NoteTables, note: StoredNote, by: str) -> None:
    """For a note that a person chose. Should it be revoked, the one that it displaced comes back."""
    displaced = displaced_by(notes, note) if holds_key(note) else []
    for earlier in displaced:
        give_way(notes, earlier, note, by)
    if displaced:
        notes.change(replace(note, details=replace(note.details, replaces=displaced[0].id)), "given its key", by)


def settle(notes: NoteTables, ids: Iterable[str], by: str) -> None:
    """For notes that came back without being chosen. The latest written keeps each key, unless it was displaced."""
    for id in ids:
        if not (note := notes.get_intact(id)) or not holds_key(note):
            continue
        for other in other_holders(notes, note):
            earlier, later = (other, note) if _follows(note, other) else (note, other)
            if gives_way(earlier, later):
                give_way(notes, earlier, later, by)
                if earlier is note:
                    break


def _follows(note: StoredNote, other: StoredNote) -> bool:
    """A person may have put an older note in a newer one's place."""
    chosen = (note.details.replaces == other.id, other.details.replaces == note.id)
    return chosen[0] if chosen[0] != chosen[1] else note.number > other.number
