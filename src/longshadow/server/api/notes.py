"""An agent's notes. Each request is made from a session, whose memory says where a note came from."""

from collections.abc import Iterator
from contextlib import contextmanager

from longshadow.memory import Item, Note, Recalled
from longshadow.runtime.notes import vectors
from longshadow.runtime.notes.backend import NotesBackend
from longshadow.runtime.notes.keyed_steps import KeyedOutcome
from longshadow.runtime.notes.transaction import WriteOptions
from longshadow.runtime.remote import wire_notes as wire
from longshadow.server.access import Agent
from longshadow.server.api.callers import entered
from longshadow.server.api.routes import Context, Routes

routes = Routes()


@contextmanager
def _notes(context: Context, body: wire.InSpace) -> Iterator[NotesBackend]:
    """A repeat is worked out again and then undone, so no receipt holds a note's text."""
    with entered(context, body) as here:
        yield here.local.notes(here.who, body.actor, body.space)


def _vector(numbers: list[float] | None) -> bytes | None:
    return None if numbers is None else vectors.embedded(lambda _: numbers, "")


def _recalled(found: Recalled) -> wire.RecalledNotes:
    return wire.RecalledNotes(list(found), found.withheld)


@routes.post("/v1/memory/write", Agent)
def write_note(context: Context, body: wire.NewNote) -> Note:
    """Store a note, for this agent and user alone unless it is `shared`."""
    options = WriteOptions(body.key, body.shared, body.readers, body.ttl, body.wrapped)
    with entered(context, body) as here:
        if here.earlier:
            return _as_it_stands(context, here.earlier)
        note = here.local.notes(here.who, body.actor, body.space).write(body.text, options, _vector(body.vector))
        here.trace = note.id.encode()
        return note


def _as_it_stands(context: Context, id: bytes) -> Note:
    return context.operator.note(id.decode())


@routes.post("/v1/memory/recall", Agent)
def recall_notes(context: Context, body: wire.NoteQuery) -> wire.RecalledNotes:
    """The best matches that pass the gates; with no query, the newest."""
    with _notes(context, body) as backend:
        if body.items is not None:
            return _recalled(backend.admit([Item(item.id, item.text) for item in body.items], body.limit))
        return _recalled(backend.recall(body.query, body.limit, _vector(body.vector)))


@routes.post("/v1/memory/chores", Agent)
def chores_of_store(context: Context, body: wire.ChoresDone) -> wire.ChoreList:
    """For a client with a store of its own: report what was done there, and get some of what is still to be done."""
    with _notes(context, body) as backend:
        return wire.ChoreList(backend.chores(body.done))


@routes.post("/v1/memory/keyed", Agent)
def keyed_step(context: Context, body: wire.KeyedStep) -> KeyedOutcome:
    """One step of `GuardedStore`, for a client with a LangGraph store."""
    with _notes(context, body) as backend:
        return backend.keyed(body.home_tenant, body.step)


@routes.post("/v1/memory/get", Agent)
def get_note(context: Context, body: wire.NoteKey) -> wire.RecalledNotes:
    """Recall the note that holds this key, if there is one."""
    with _notes(context, body) as backend:
        return wire.RecalledNotes([note] if (note := backend.get(body.key)) else [])


@routes.post("/v1/memory/promote", Agent)
def promote_note(context: Context, body: wire.OwnNote) -> Note:
    """Share one of this agent's notes. Without a trusted lineage it is only `offered`, until a person agrees."""
    with _notes(context, body) as backend:
        return backend.promote(body.id)


@routes.post("/v1/memory/forget", Agent)
def forget_note(context: Context, body: wire.OwnNote) -> Note:
    with entered(context, body) as here:
        if here.earlier is not None:
            return _as_it_stands(context, body.id.encode())
        return here.local.notes(here.who, body.actor, body.space).forget(body.id)


@routes.post("/v1/memory/outcome", Agent)
def note_outcome(context: Context, body: wire.NoteOutcome) -> Note:
    """Say what came of acting on a note that this session recalled."""
    with _notes(context, body) as backend:
        return backend.outcome(body.id, success=body.success)


@routes.post("/v1/memory/redact", Agent)
def redact_text(context: Context, body: wire.ToRedact) -> wire.Redacted:
    """A note or a query less its secrets, for a client that embeds or searches for itself."""
    with _notes(context, body) as backend:
        return wire.Redacted(backend.redacted(body.text, is_query=body.is_query))
