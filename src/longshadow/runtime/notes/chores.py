"""Keeping a wrapped store in step: it holds the notes that are in use, and no others. See `store.notes.wrapped`."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from longshadow.runtime.notes.external import OURS
from longshadow.runtime.notes.transaction import NotesTransaction
from longshadow.store.notes import wrapped
from longshadow.store.notes.model import Status, StoredNote
from longshadow.store.notes.wrapped import NOTE_STORE, Owed

AT_A_TIME = 100
"""No read or write waits for more chores than this."""


class Chore(Struct, frozen=True):
    """What one item of a `NoteStore` should be."""

    tenant: str
    note: str
    id: str
    text: str | None
    """None to delete it."""


def _text_for(note: StoredNote | None) -> str | None:
    return note.text if note and note.is_placed and note.state.status is not Status.ALTERED else None


def settle(here: NotesTransaction, done: Iterable[Chore], *, is_remote: bool) -> None:
    """A note may have changed while its item was being written. The chore then stands."""
    connection = here.notes.connection
    for chore in done:
        if is_remote and chore.tenant != here.notes.tenant:
            continue
        note = here.notes.of(chore.tenant).get_intact(chore.note)
        if note and note.space != here.space:
            continue
        # Or a server's client could confirm a guess at a note that it may not read.
        if is_remote and note and _text_for(note) is not None and not _may_read(here, note):
            continue
        if _text_for(note) == chore.text:
            wrapped.settle(connection, here.space, NOTE_STORE, chore.tenant, chore.note)
        else:
            owed = note.owed(chore.tenant) if note else Owed(chore.tenant, chore.note, "", is_found=False)
            wrapped.owe_again(connection, here.space, NOTE_STORE, owed)


def waiting(here: NotesTransaction, *, is_remote: bool) -> Iterator[Chore]:
    """Another tenant's are only deletions. A server's client gets none of those, nor a text that it may not read."""
    for owed in wrapped.waiting(here.notes.connection, here.space, NOTE_STORE, here.notes.tenant):
        is_ours = owed.tenant == here.notes.tenant
        if is_remote and not is_ours:
            return
        note = here.notes.of(owed.tenant).get_intact(owed.note)
        text = _text_for(note)
        if note is None or text is None or (is_ours and (not is_remote or _may_read(here, note))):
            yield Chore(owed.tenant, owed.note, owed.key if owed.is_found else OURS + owed.note, text)


def _may_read(here: NotesTransaction, note: StoredNote) -> bool:
    return here.may("readers") and here.sees(note) and not here.objection(note)
