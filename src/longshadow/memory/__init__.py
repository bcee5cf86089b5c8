"""Guarded long-term memory. Open it with `Session.memory`; docs/building-agents/memory.md is the manual."""

from longshadow.memory.operator import Operator
from longshadow.runtime.notes.external import Item, NoteStore
from longshadow.runtime.notes.note import Note, NoteError, Recalled, Withheld
from longshadow.runtime.notes.notes import Notes

__all__ = ["Item", "Note", "NoteError", "NoteStore", "Notes", "Operator", "Recalled", "Withheld"]
