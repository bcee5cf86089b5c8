"""The gates over a store that you already have."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from longshadow.core.model.errors import LimitError
from longshadow.runtime.notes.content import LONGEST_NOTE, content_of, digest_of
from longshadow.runtime.notes.note import Note
from longshadow.runtime.notes.transaction import NotesTransaction
from longshadow.store.notes.model import GONE, Damaged, StoredNote

OURS = "longshadow-"


class Item(NamedTuple):
    id: str
    text: str


class NoteStore(Protocol):
    """It keeps and finds text, for one space and all tenants. Lineage, scope and status stay with the guard."""

    def put(self, tenant: str, item: Item) -> None:
        """Add the item, or overwrite the one with its id."""

    def search(self, tenant: str, query: str, limit: int) -> Iterable[Item]:
        """The best matches among this tenant's items, best first."""

    def delete(self, tenant: str, id: str) -> None:
        """Do nothing if there is no such item."""


def item_of(note: Note) -> Item:
    """A note that no session wrote was found in that store, and has its id there as its key."""
    return Item(OURS + note.id if note.session else note.key, note.text)


def notes_behind(items: Iterable[Item], notes_txn: NotesTransaction) -> Iterator[StoredNote | Damaged]:
    for id, text in items:
        if not id.startswith(OURS):
            yield from found_under(id, text, notes_txn)
        elif isinstance(note := notes_txn.notes.get(id.removeprefix(OURS)), Damaged):
            yield note
        elif note and notes_txn.sees(note):  # with no record, it is another tenant's or was erased
            is_same = is_copy_of(note, text, digest_of(text, notes_txn.shadow.records.hasher))
            yield note if is_same else Damaged(note.id, "it was changed in the wrapped store, outside the guard")


def is_copy_of(note: StoredNote, content: Any, digest: str) -> bool:
    """As it was written, or as the guard has redacted it since."""
    return note.digest == digest or content_of(note) == content


def found_under(key: str, content: Any, notes_txn: NotesTransaction) -> list[StoredNote | Damaged]:
    """The record of an item that bears no mark of the guard's, made now if need be.

    One that is new to the guard has unknown origin. One that differs from what the guard last saw is altered.
    """
    digest = digest_of(content, notes_txn.shadow.records.hasher)
    known = notes_txn.notes.under_key(notes_txn.space, key)
    if damaged := [note for note in known if isinstance(note, Damaged)]:
        return [*damaged]
    notes = [note for note in known if isinstance(note, StoredNote)]
    if same := next((note for note in notes if note.lineage is None and is_copy_of(note, content, digest)), None):
        return [same]
    try:
        return [notes_txn.register(key, content, next((note for note in notes if note.state.status not in GONE), None))]
    except LimitError:  # one such item must not fail a whole search
        return [Damaged("unrecorded", f"it is longer than {LONGEST_NOTE:,} characters, and cannot be checked")]
