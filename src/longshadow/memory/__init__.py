"""Guarded long-term memory. Open it with `Session.memory`; docs/memory.md is the manual."""

from longshadow.runtime.notes.external import Item, NoteStore
from longshadow.runtime.notes.note import Note, NoteError, Recalled, Withheld
from longshadow.runtime.notes.notes import Notes
from longshadow.runtime.notes.operator import Operator

__all__ = ["Item", "Note", "NoteError", "NoteStore", "Notes", "Operator", "Recalled", "Withheld"]
