"""Guarded long-term memory. Open it with `Session.memory`; docs/memory.md is the manual."""

from longshadow.memory.external import Item, NoteStore
from longshadow.memory.note import Note, NoteError, Recalled, Withheld
from longshadow.memory.notes import Notes
from longshadow.memory.operator import Operator

__all__ = ["Item", "Note", "NoteError", "NoteStore", "Notes", "Operator", "Recalled", "Withheld"]
