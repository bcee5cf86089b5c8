"""The calls that wait for a person, and the approvals that were given for good."""

import time
from hashlib import sha256
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Header
from msgspec import Struct, msgpack
from starlette.responses import JSONResponse, Response

from longshadow.core.model.approvals import Request, Scope
from longshadow.core.model.effects import Action
from longshadow.core.model.errors import ApprovalError
from longshadow.core.shadow.approvals import objection
from longshadow.core.shadow.state import CallRecord
from longshadow.reports.filters import url
from longshadow.runtime import approvals
from longshadow.server.access import Approver, Viewer
from longshadow.server.dashboard.pages import ROWS, PageNumber, PageRoute, TheVisit, Visit, missing, notice, see
from longshadow.server.service import TheService
from longshadow.store.database import Connection
from longshadow.store.server import log, waiting
from longshadow.store.session_tables import get_entry

router = APIRouter(route_class=PageRoute)
_MESSAGES_SHOWN = 3


class Card(Struct, frozen=True):
    request: Request
    version: str
    said: list[str]
    """Oldest first."""
    said_more: bool
    actions: tuple[Action, ...]
    step: int
    answered_by_you: bool


def version_of(request: Request) -> str:
    """Of all that an answer rests on. An agent that repeats the call changes only its expiry."""
    shown = (request.digest, sorted(map(objection, request.findings)), request.approved_by, request.scope)
    return sha256(msgpack.encode(shown)).hexdigest()[:16]


def _card(visit: Visit, connection: Connection, session: int, request: Request) -> Card:
    name = f"call:{visit.service.engine.hasher(visit.tenant).digest(request.call_id)}"
    kept = get_entry(connection, session, name)
    call = None if kept is None else msgpack.decode(kept, type=CallRecord)
    if call and call.digest != request.digest:
        call = None  # the agent has since used the id for another call
    said = log.user_said(connection, session, _MESSAGES_SHOWN + 1)
    return Card(
        request,
        version_of(request),
        said[:_MESSAGES_SHOWN][::-1],
        len(said) > _MESSAGES_SHOWN,
        call.effect.actions if call else (),
        call.verdict.step if call else 0,
        visit.token.name.casefold() in map(str.casefold, request.approved_by),
    )


@router.get("/approvals")
def inbox_page(visit: TheVisit, page: PageNumber = 1) -> Response:
    with visit.reading() as connection:
        found = waiting.of_tenant(connection, visit.tenant, time.time())[(page - 1) * ROWS :]
        cards = [_card(visit, connection, *each) for each in found[:ROWS]]
    return visit.render("approvals", cards=cards, found=found, page=page)


@router.get("/approval")
def one_request(visit: TheVisit, id: str, bare: bool = False) -> Response:
    """All of it, however long. `bare` is the card alone, for the script to add to the inbox."""
    with visit.reading() as connection:
        cards = [
            _card(visit, connection, *each) for each in waiting.of_tenant(connection, visit.tenant, time.time(), id)
        ]
    if not cards:
        raise missing("waiting call")
    return visit.render("card" if bare else "approval", card=cards[0], whole=not bare)


@router.get("/approvals/live")
def live(service: TheService, token: Viewer) -> Response:
    with service.database.transaction(write=False) as connection:
        found = waiting.of_tenant(connection, token.tenant, now := time.time())
    return JSONResponse([{"id": r.id, "version": version_of(r), "seconds": int(r.expires - now)} for _, r in found])


@router.post("/approval")
def answer(
    service: TheService,
    token: Approver,
    id: str,
    version: Annotated[str, Form()],
    answer: Annotated[Literal["approve", "reject"], Form()],
    scope: Annotated[Scope, Form()] = Scope.ONCE,
    accept: Annotated[str, Header()] = "",
) -> Response:
    granted = answer == "approve"
    if not any(request.tenant == token.tenant for request in approvals.pending(service.engine, id)):
        raise approvals.not_waiting(id)
    with approvals.held(service.engine, id):
        if granted and any(version_of(request) != version for request in approvals.pending(service.engine, id)):
            raise ApprovalError("this request changed while you read it, so nothing was approved. Read it again")
        request = approvals.answer(service.engine, id, token.name, granted=granted, scope=scope)
    done = "rejected" if not granted else "half" if len(request.approved_by) < request.approvers_needed else "approved"
    if accept == "application/json":
        return JSONResponse({"done": done, "message": notice(done), "version": version_of(request)})
    return see(url("/approvals", done=done))


@router.get("/approvals/standing")
def standing_page(visit: TheVisit, page: PageNumber = 1) -> Response:
    found = [each for each in approvals.standing_approvals(visit.service.engine) if each.tenant == visit.tenant]
    return visit.render("standing", found=found[::-1][(page - 1) * ROWS :], page=page)


@router.post("/approvals/withdraw")
def withdraw(service: TheService, token: Approver, id: str) -> Response:
    if not any((each.id, each.tenant) == (id, token.tenant) for each in approvals.standing_approvals(service.engine)):
        raise missing("approval")
    approvals.withdraw(service.engine, id, token.name)
    return see(url("/approvals/standing", done="withdrawn"))
