"""What a person sends about a tenant's notes, and gets back. Released, like `wire`."""

from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from longshadow.runtime.notes.incidents import Incident
from longshadow.runtime.notes.note import Note
from longshadow.runtime.notes.operator import Swept
from longshadow.runtime.notes.snapshots import Snapshot
from longshadow.runtime.remote.wire import Sent, SessionId
from longshadow.store.notes.model import Change, Damaged, State

Reply = TypeVar("Reply")
LARGEST_PAGE = 1000
Count = Annotated[int, Meta(ge=0, le=2**62)]
What = Annotated[
    str, Meta(max_length=4000, description="A value, a note's id, or a page, site, file, folder, tool or `peer:NAME`.")
]


class NotePage(Struct):
    notes: list[Note]
    next: Annotated[int | None, Meta(description="Where the next page starts; null on the last.")]


class NoteIds(Sent):
    ids: Annotated[list[str], Meta(min_length=1, max_length=1000)]


class DamagedNotes(Struct):
    notes: list[Damaged]


class NoteState(State, frozen=True):
    """In the API, an approval's has the shorter name."""


class NoteChange(Change, frozen=True):
    state: NoteState


class History(Struct):
    changes: list[NoteChange]


class Traced(Sent):
    what: What


class FromStep(Sent):
    session: SessionId
    step: Count = 0


class OneIncident(Sent):
    incident: str


class Incidents(Struct):
    incidents: list[Incident]


class OneSnapshot(Sent):
    name: Annotated[str, Meta(max_length=200)]


class Snapshots(Struct):
    snapshots: list[Snapshot]


class RolledBack(Struct):
    notes: Annotated[list[str], Meta(description="Those that changed.")]
    undo: Annotated[Snapshot, Meta(description="From just before, with which to undo this.")]


class SweptNotes(Struct):
    notes: list[Swept]
