"""What a person does with a tenant's notes and sources."""

import math
from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct, convert, to_builtins

from longshadow.memory import Note
from longshadow.runtime.local import Local
from longshadow.runtime.notes.explaining import Explanation
from longshadow.runtime.notes.incidents import Incident
from longshadow.runtime.notes.operator import StoreOperator
from longshadow.runtime.notes.reach import Reach
from longshadow.runtime.notes.snapshots import Diff, Snapshot
from longshadow.runtime.remote import wire
from longshadow.runtime.remote.wire_operator import (
    DamagedNotes,
    FromStep,
    History,
    Incidents,
    NoteIds,
    NotePage,
    OneIncident,
    OneSnapshot,
    RolledBack,
    Snapshots,
    SweptNotes,
    Traced,
)
from longshadow.server.access import Admin, Approver, Viewer
from longshadow.server.api.receipts import once
from longshadow.server.api.routes import Context, Routes
from longshadow.server.api.sessions import PageSize, Position

routes = Routes()


class NoteFilter(Struct):
    space: str | None = None
    status: Annotated[str, Meta(description="Such as `quarantined`.")] | None = None
    after: Annotated[Position, Meta(description="`next` of the page before.")] = 0
    limit: PageSize = 100


class NoteId(Struct):
    id: str


class ToTraceBack(Traced):
    most_events: Annotated[Position, Meta(description="Look for actions in no more of the log.")] | None = None


class Span(Struct):
    first: str
    second: Annotated[str, Meta(description="Leave it out to compare with now.")] | None = None


@routes.get("/v1/memory/notes", Viewer)
def list_notes(context: Context, query: NoteFilter) -> NotePage:
    """Of every status, oldest first. Their text is untrusted."""
    notes = [note for note in context.operator.notes(query.space) if query.status in (None, note.status)]
    end = query.after + query.limit
    return NotePage(notes[query.after : end], end if end < len(notes) else None)


@routes.get("/v1/memory/notes/damaged", Viewer)
def list_damaged_notes(context: Context) -> DamagedNotes:
    """Those that were edited or removed directly in the database."""
    return DamagedNotes(context.operator.damaged())


@routes.get("/v1/memory/note", Viewer)
def read_note(context: Context, query: NoteId) -> Note:
    return context.operator.note(query.id)


@routes.get("/v1/memory/note/history", Viewer)
def note_history(context: Context, query: NoteId) -> History:
    return convert({"changes": to_builtins(context.operator.history(query.id))}, History)


def _change(context: Context, body: NoteIds, change: Callable[..., list[Note]]) -> NotePage:
    operator = context.operator
    ids = once(context, body, list[str], lambda: ([note.id for note in change(operator, *body.ids)], None))
    return NotePage(list(map(operator.note, ids)), None)


@routes.get("/v1/memory/notes/explain", Viewer)
def explain_note(context: Context, query: NoteId) -> Explanation:
    """Every origin of a note with its evidence, who can recall it, and what releasing or sharing it would do."""
    return context.operator.explain(query.id)


@routes.post("/v1/memory/notes/quarantine", Approver)
def quarantine_notes(context: Context, body: NoteIds) -> NotePage:
    return _change(context, body, StoreOperator.quarantine)


@routes.post("/v1/memory/notes/release", Approver)
def release_notes(context: Context, body: NoteIds) -> NotePage:
    """Let notes be recalled again. Their values keep the standing they had."""
    return _change(context, body, StoreOperator.release)


@routes.post("/v1/memory/notes/promote", Approver)
def promote_notes(context: Context, body: NoteIds) -> NotePage:
    """Share notes that are active. Each replaces a shared note with its key."""
    return _change(context, body, StoreOperator.promote)


@routes.post("/v1/memory/notes/adopt", Admin)
def adopt_notes(context: Context, body: NoteIds) -> NotePage:
    """Vouch for items of unknown origin. They are then read as a source that the policy trusts."""
    return _change(context, body, StoreOperator.adopt)


@routes.post("/v1/memory/notes/delete", Admin)
def delete_notes(context: Context, body: NoteIds) -> None:
    """For good, damaged or not."""

    def delete() -> tuple[bool, None]:
        context.operator._delete(body.ids)
        return True, None

    once(context, body, bool, delete)
    context.service.database.compact()


@routes.get("/v1/memory/trace", Viewer)
def trace_source(context: Context, query: ToTraceBack) -> Reach:
    """Everything that it reached. Give a file by its real, absolute path on the agent's machine."""
    return context.operator.trace(query.what, most_events=math.inf if query.most_events is None else query.most_events)


@routes.post("/v1/memory/revoke", Approver)
def revoke_source(context: Context, body: Traced) -> Incident:
    """Revoke all that a trace finds, as one incident. Revoking it again adds to that one."""
    return once(context, body, Incident, lambda: (context.operator.revoke(body.what), None))


@routes.post("/v1/memory/revoke-session", Approver)
def revoke_session(context: Context, body: FromStep) -> Incident:
    """Revoke what a session read and wrote from a step on, and bring back the notes that it removed."""
    return once(context, body, Incident, lambda: (context.operator.roll_back_session(body.session, body.step), None))


@routes.get("/v1/memory/incidents", Viewer)
def list_incidents(context: Context) -> Incidents:
    return Incidents(context.operator.incidents())


@routes.post("/v1/memory/restore", Approver)
def restore_incident(context: Context, body: OneIncident) -> Incident:
    """Undo a revocation. What the incidents in `overlaps` cover stays revoked."""
    return once(context, body, Incident, lambda: (context.operator.restore(body.incident), None))


@routes.get("/v1/memory/snapshots", Viewer)
def list_snapshots(context: Context) -> Snapshots:
    return Snapshots(context.operator.snapshots())


@routes.post("/v1/memory/snapshots", Approver)
def take_snapshot(context: Context, body: OneSnapshot) -> Snapshot:
    return once(context, body, Snapshot, lambda: (context.operator.snapshot(body.name), None))


@routes.get("/v1/memory/diff", Viewer)
def compare_snapshots(context: Context, query: Span) -> Diff:
    return context.operator.diff(query.first, query.second)


@routes.post("/v1/memory/rollback", Approver)
def roll_back(context: Context, body: OneSnapshot) -> RolledBack:
    """Put the tenant's notes back as they were at a snapshot."""
    return once(context, body, RolledBack, lambda: (RolledBack(*context.operator.roll_back(body.name)), None))


@routes.get("/v1/memory/sweep", Viewer)
def find_personal_data(context: Context) -> SweptNotes:
    """The notes, of any status, that hold secrets or personal data."""
    return SweptNotes(context.operator.sweep())


@routes.post("/v1/memory/sweep", Admin)
def redact_personal_data(context: Context) -> SweptNotes:
    """Blank those out for good."""
    swept = once(context, None, SweptNotes, lambda: (SweptNotes(context.operator._sweep(redact=True)), None))
    context.service.database.compact()
    return swept


@routes.post("/v1/memory/trust", Admin, is_keyed=False)
def trust_instructions(context: Context, body: wire.TrustedText) -> None:
    """Let an instruction file with exactly this content speak for the operator."""
    Local(context.engine).trust(context.token.tenant, body.text)
