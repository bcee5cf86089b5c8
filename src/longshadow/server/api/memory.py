"""What a person does with a tenant's notes and sources."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct

from longshadow.memory import Note, Operator
from longshadow.runtime.local import Local
from longshadow.runtime.notes.explaining import Explanation
from longshadow.runtime.notes.incidents import Incident
from longshadow.runtime.notes.reach import Reach
from longshadow.runtime.remote import wire
from longshadow.server.access import Admin, Approver, Viewer
from longshadow.server.api.receipts import once
from longshadow.server.api.routes import Context, Routes
from longshadow.server.api.sessions import Next, PageSize, Position

routes = Routes()
What = Annotated[
    str, Meta(max_length=4000, description="A value, a note's id, or a page, site, file, folder, tool or `peer:NAME`.")
]


class NoteFilter(Struct):
    space: str | None = None
    status: Annotated[str, Meta(description="Such as `quarantined`.")] | None = None
    after: Annotated[Position, Meta(description="`next` of the page before.")] = 0
    limit: PageSize = 100


class NotePage(Struct):
    notes: list[Note]
    next: Next


class OneNote(wire.Sent):
    id: str


class NoteIds(wire.Sent):
    ids: Annotated[list[str], Meta(min_length=1, max_length=1000)]


class Traced(wire.Sent):
    what: What


class OneIncident(wire.Sent):
    incident: str


class Incidents(Struct):
    incidents: list[Incident]


@routes.get("/v1/memory/notes", Viewer)
def list_notes(context: Context, query: NoteFilter) -> NotePage:
    """Of every status, oldest first. Their text is untrusted."""
    notes = [note for note in context.operator.notes(query.space) if query.status in (None, note.status)]
    end = query.after + query.limit
    return NotePage(notes[query.after : end], end if end < len(notes) else None)


def _change(context: Context, body: NoteIds, change: Callable[..., list[Note]]) -> NotePage:
    operator = context.operator
    ids = once(context, body, list[str], lambda: ([note.id for note in change(operator, *body.ids)], None))
    return NotePage(list(map(operator.note, ids)), None)


@routes.get("/v1/memory/notes/explain", Viewer)
def explain_note(context: Context, query: OneNote) -> Explanation:
    """Every origin of a note with its evidence, who can recall it, and what releasing or sharing it would do."""
    return context.operator.explain(query.id)


@routes.post("/v1/memory/notes/quarantine", Approver)
def quarantine_notes(context: Context, body: NoteIds) -> NotePage:
    return _change(context, body, Operator.quarantine)


@routes.post("/v1/memory/notes/release", Approver)
def release_notes(context: Context, body: NoteIds) -> NotePage:
    """Let notes be recalled again. Their values keep the standing they had."""
    return _change(context, body, Operator.release)


@routes.post("/v1/memory/notes/promote", Approver)
def promote_notes(context: Context, body: NoteIds) -> NotePage:
    """Share notes that are active. Each replaces a shared note with its key."""
    return _change(context, body, Operator.promote)


@routes.get("/v1/memory/trace", Viewer)
def trace_source(context: Context, query: Traced) -> Reach:
    """Everything that it reached. Give a file by its real, absolute path on the agent's machine."""
    return context.operator.trace(query.what)


@routes.post("/v1/memory/revoke", Approver)
def revoke_source(context: Context, body: Traced) -> Incident:
    """Revoke all that a trace finds, as one incident. Revoking it again adds to that one."""
    return once(context, body, Incident, lambda: (context.operator.revoke(body.what), None))


@routes.get("/v1/memory/incidents", Viewer)
def list_incidents(context: Context) -> Incidents:
    return Incidents(context.operator.incidents())


@routes.post("/v1/memory/restore", Approver)
def restore_incident(context: Context, body: OneIncident) -> Incident:
    """Undo a revocation. What the incidents in `overlaps` cover stays revoked."""
    return once(context, body, Incident, lambda: (context.operator.restore(body.incident), None))


@routes.post("/v1/memory/trust", Admin, is_keyed=False)
def trust_instructions(context: Context, body: wire.TrustedText) -> None:
    """Let an instruction file with exactly this content speak for the operator."""
    Local(context.engine).trust(context.token.tenant, body.text)
