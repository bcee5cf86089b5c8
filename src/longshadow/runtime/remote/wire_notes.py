"""What an agent sends about its notes, and gets back. Released, like `wire`."""

from typing import Annotated

from msgspec import Meta, Struct

from longshadow.runtime.notes.chores import AT_A_TIME, Chore
from longshadow.runtime.notes.keyed_steps import Step
from longshadow.runtime.notes.note import Note, Withheld
from longshadow.runtime.remote.wire import Actor, InSession

Vector = Annotated[
    Annotated[list[float], Meta(min_length=1, max_length=65_536)] | None,
    Meta(description="An embedding of the text, as /v1/memory/redact returns it."),
]


class InSpace(InSession, kw_only=True):
    space: Annotated[str, Meta(min_length=1, max_length=200)]
    actor: Actor = ""


class ToRedact(InSpace):
    """Text that is about to go to an embedding model or a search of the client's."""

    text: str
    is_query: bool = False


class Redacted(Struct):
    text: str


class NewNote(InSpace):
    text: Annotated[str, Meta(pattern=r"\S")]
    key: Annotated[str, Meta(description="It takes the place of an earlier note with this key.")] = ""
    shared: bool = False
    readers: tuple[str, ...] | None = None
    ttl: Annotated[float, Meta(gt=0, le=1e12, description="Seconds.")] | None = None
    vector: Vector = None
    wrapped: Annotated[bool, Meta(description="The client also keeps it in a store of its own.")] = False

    def __post_init__(self) -> None:
        if self.readers is not None and not self.shared:
            raise ValueError("`readers` limits who may read a shared note: set `shared`, or leave `readers` out")


class FoundItem(Struct):
    """What a store of the client's found. A note is filed there as `longshadow-` and its id."""

    id: str
    text: str


class NoteQuery(InSpace):
    query: str = ""
    limit: Annotated[int, Meta(ge=1, le=10**9)] = 10
    vector: Vector = None
    items: Annotated[list[FoundItem] | None, Meta(description="Pass these through the gates; do not search.")] = None


class ChoresDone(InSpace):
    done: Annotated[list[Chore], Meta(max_length=AT_A_TIME)]


class ChoreList(Struct):
    """What to put into the client's store or, where `text` is null, to delete from it."""

    chores: list[Chore]


class KeyedStep(InSpace):
    step: Step
    home_tenant: Annotated[str, Meta(max_length=200, description="Whose items have no prefix in that store.")] = ""


class NoteKey(InSpace):
    key: str


class OwnNote(InSpace):
    id: str


class NoteOutcome(OwnNote):
    success: bool


class RecalledNotes(Struct):
    """`notes` have entered the session's memory. `withheld` is for people and logs, not for the agent."""

    notes: list[Note]
    withheld: list[Withheld] = []
