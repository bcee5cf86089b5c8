"""Guarded notes and their lineage; tracing a source, revoking it and undoing that."""

import math
import time
from hashlib import sha256
from types import SimpleNamespace
from typing import Annotated, Literal

from fastapi import APIRouter, Form
from msgspec import json
from starlette.responses import Response

from longshadow.core.model.effects import Place
from longshadow.memory import Note, Operator
from longshadow.reports import notes as wording
from longshadow.reports.filters import url
from longshadow.reports.pages import templates
from longshadow.runtime.engine import Engine
from longshadow.runtime.notes.explaining import Explanation, explain
from longshadow.runtime.notes.note import view
from longshadow.runtime.notes.trace import QUICK_TRACE_EVENTS
from longshadow.server.access import Approver
from longshadow.server.dashboard.pages import ROWS, PageNumber, PageRoute, TheVisit, Visit, missing, see
from longshadow.server.service import Service, TheService
from longshadow.store.database import Connection
from longshadow.store.notes.model import Change, Damaged, Status, StoredNote
from longshadow.store.notes.tables import NoteTables
from longshadow.store.server.notes import Show, count_notes, search_notes
from longshadow.store.server.tokens import Token

router = APIRouter(route_class=PageRoute)
_MOST_TRACED = 200
templates.globals["note_wording"] = wording


def _tables(visit: Visit, connection: Connection) -> NoteTables:
    return NoteTables(visit.database, connection, visit.tenant, time.time())


def _viewed(visit: Visit, note: StoredNote | Damaged) -> Note | Damaged:
    policy = visit.service.engine.policy_of(visit.tenant)
    return note if isinstance(note, Damaged) else view(note, visit.tenant, policy.memory, time.time())


def _notes(visit: Visit, tables: NoteTables, ids: list[str]) -> list[Note | Damaged]:
    return [_viewed(visit, note) for note in map(tables.get, ids) if note]


def _reader(visit: Visit) -> Operator:
    engine = Engine(visit.database, visit.service.engine.policy_of(visit.tenant), (), Place())
    return Operator(SimpleNamespace(_engine=engine), by=visit.token.name, tenant=visit.tenant)


def _operator(service: Service, token: Token) -> Operator:
    return Operator(service.guard, by=token.name, tenant=token.tenant)


@router.get("/memory")
def notes_page(visit: TheVisit, show: Show = "", q: str = "", page: PageNumber = 1) -> Response:
    with visit.reading() as connection:
        notes = search_notes(_tables(visit, connection), show, q, ROWS + 1, (page - 1) * ROWS)
        found, counts = [_viewed(visit, note) for note in notes], count_notes(connection, visit.tenant)
    return visit.render("memory", found=found, counts=counts, show=show, q=q, page=page)


@router.get("/note")
def note_page(visit: TheVisit, id: str) -> Response:
    with visit.reading() as connection:
        tables = _tables(visit, connection)
        if (stored := tables.get(id)) is None:
            raise missing("note")
        if isinstance(stored, Damaged):
            return visit.render("damaged", note=stored)
        engine = visit.service.engine
        note = view(stored, visit.tenant, engine.policy_of(visit.tenant).memory, tables.now)
        history = [change for _, change in tables.history(id) if isinstance(change, Change)]
        parents = _notes(visit, tables, list(note.parents))
        about = explain(stored, tables, engine.policy_of(visit.tenant).memory, engine.hasher(visit.tenant))
    return visit.render("note", note=note, about=about, seen=_seen(note, about), history=history[::-1], parents=parents)


def _seen(note: Note, about: Explanation) -> str:
    """All that a person's choice rests on, so that a page which has gone stale changes nothing."""
    shown = (note.status, note.reason, note.scope, about.readers_if_shared, about.release, about.promote)
    return sha256(json.encode(shown)).hexdigest()[:16]


@router.post("/note")
def change_note(
    service: TheService,
    token: Approver,
    id: str,
    change: Annotated[Literal["quarantine", "release", "promote"], Form()],
    seen: Annotated[str, Form()] = "",
) -> Response:
    operator = _operator(service, token)
    if seen and change != "quarantine" and seen != _seen(operator.note(id), operator.explain(id)):
        return see(url("/note", id=id, done="stale"))
    {"quarantine": operator.quarantine, "release": operator.release, "promote": operator.promote}[change](id)
    return see(url("/note", id=id, done="changed"))


@router.get("/trace")
def trace_page(visit: TheVisit, what: str = "", whole: bool = False) -> Response:
    reach = _reader(visit).trace(what, most_events=math.inf if whole else QUICK_TRACE_EVENTS) if what.strip() else None
    with visit.reading() as connection:
        notes = _notes(visit, _tables(visit, connection), reach.notes[:_MOST_TRACED]) if reach else []
        counts = count_notes(connection, visit.tenant)
    return visit.render("trace", what=what, reach=reach, notes=notes, counts=counts, most=_MOST_TRACED)


@router.post("/revocations")
def revoke(service: TheService, token: Approver, what: str) -> Response:
    operator = _operator(service, token)
    standing = {incident.id for incident in operator.incidents()}
    return see(url("/revocations", done="revoked-again" if operator.revoke(what).id in standing else "revoked"))


@router.get("/revocations")
def revocations_page(visit: TheVisit, page: PageNumber = 1) -> Response:
    with visit.reading() as connection:
        found, counts = _reader(visit).incidents()[::-1], count_notes(connection, visit.tenant)
    return visit.render("revocations", found=found[(page - 1) * ROWS :], counts=counts, page=page)


@router.post("/revocations/undo")
def undo(service: TheService, token: Approver, id: str) -> Response:
    operator = _operator(service, token)
    held = next((incident.notes for incident in operator.incidents() if incident.id == id), ())
    replaced = _replaced(service, token, held)
    if operator.restore(id).overlaps:
        return see(url("/revocations", done="still-revoked"))
    return see(url("/revocations", done="superseded" if _replaced(service, token, held) - replaced else "restored"))


def _replaced(service: Service, token: Token, ids: tuple[str, ...]) -> set[str]:
    with service.database.transaction(write=False) as connection:
        notes = map(NoteTables(service.database, connection, token.tenant, time.time()).get_intact, ids)
        return {note.id for note in notes if note and note.state.status is Status.REPLACED}
