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
from longshadow.reports.evidence import by_subject
from longshadow.reports.filters import url
from longshadow.runtime import approvals, fates, standing
from longshadow.runtime.fates import Fate
from longshadow.server.access import Approver, Viewer
from longshadow.server.dashboard.pages import ROWS, PageNumber, PageRoute, TheVisit, Visit, missing, see
from longshadow.server.dashboard.sessions import tally_briefly
from longshadow.server.service import TheService
from longshadow.store import upkeep
from longshadow.store.database import Connection
from longshadow.store.server import log, stops, waiting
from longshadow.store.session_tables import get_entry

router = APIRouter(route_class=PageRoute)
_MESSAGES_SHOWN = 3


class Card(Struct, frozen=True):
    request: Request
    said: list[str]
    """Oldest first."""
    said_more: bool
    actions: tuple[Action, ...]
    step: int
    answered_by_you: bool = False
    fate: Fate | None = None
    """Set once it no longer waits."""

    @property
    def version(self) -> str:
        return version_of(self.request)

    @property
    def covered(self) -> dict[str, list[str]]:
        return by_subject(map(objection, self.request.asks))


def version_of(request: Request) -> str:
    """Of all that an answer rests on: the call, and then the answers so far. A repeat changes neither."""
    call = (request.digest, sorted(map(objection, request.findings)), request.bound)
    answers = (request.approved_by, request.scope, request.in_project)
    return "_".join(sha256(msgpack.encode(part)).hexdigest()[:16] for part in (call, answers))


def _card(visit: Visit, connection: Connection, session: int, request: Request) -> Card:
    engine = visit.service.engine
    kept = get_entry(connection, session, f"call:{engine.hasher(visit.tenant).digest(request.call_id)}")
    call = None if kept is None else msgpack.decode(kept, type=CallRecord)
    if call and call.digest != request.digest:  # the agent has since used the id for another call
        called = log.call_at(connection, session, request.seq)
        call = called.record if called else None
    request = approvals.described(engine, connection, session, request, time.time())
    said = log.user_said(connection, session, _MESSAGES_SHOWN + 1)
    return Card(
        request,
        said[:_MESSAGES_SHOWN][::-1],
        len(said) > _MESSAGES_SHOWN,
        call.effect.actions if call else (),
        call.verdict.step if call else request.step,
        visit.token.name.casefold() in map(str.casefold, request.approved_by),
    )


def _past_card(visit: Visit, id: str, session: str | None) -> Card | None:
    """From the log, as the request itself is gone."""
    stored = _session_of(visit, id, session)
    if not stored or not (found := fates.latest(visit.database, stored.number, id)):
        return None
    (called, fate), number = found, stored.number
    with visit.reading() as connection:
        state = log.state(connection, number)
        caveats = approvals.caveats_after(visit.service.engine, connection, visit.tenant, number, called, fate)
        said = log.user_said(connection, number, _MESSAGES_SHOWN + 1, before=fate.seq)
    record = called.record
    request = Request(
        id,
        stored.id,
        stored.tenant,
        state.agent,
        state.user,
        called.call_id,
        record.tool,
        called.arguments,
        called.cwd,
        record.verdict.findings,
        created=0.0,
        expires=0.0,
        bound=fate.answer.bound if fate.answer else None,
        caveats=caveats,
    )
    shown = said[:_MESSAGES_SHOWN][::-1]
    return Card(request, shown, len(said) > _MESSAGES_SHOWN, record.effect.actions, record.verdict.step, fate=fate)


def _session_of(visit: Visit, id: str, session: str | None) -> upkeep.StoredSession | None:
    """Our own links name it, since the stops that formats 1 and 2 tallied name no request."""

    def tallied() -> str | None:
        with visit.reading() as connection:
            return stops.session_of(connection, visit.tenant, id)

    if session is None and (session := tallied()) is None:
        tally_briefly(visit.service)  # it may have asked within the last second
        session = tallied()
    return None if session is None else next(iter(upkeep.sessions(visit.database, visit.tenant, session)), None)


@router.get("/approvals")
def inbox_page(visit: TheVisit, page: PageNumber = 1) -> Response:
    with visit.reading() as connection:
        found = waiting.of_tenant(connection, visit.tenant, time.time())[(page - 1) * ROWS :]
        cards = [_card(visit, connection, *each) for each in found[:ROWS]]
    return visit.render("approvals", cards=cards, found=found, page=page)


@router.get("/approval")
def one_request(
    visit: TheVisit, id: str, session: str | None = None, bare: bool = False, whole: bool = False
) -> Response:
    """All of it, however long. `bare` is the card alone, for the script to add to a page."""
    with visit.reading() as connection:
        found = waiting.of_tenant(connection, visit.tenant, time.time(), id)
        card = _card(visit, connection, *found[0]) if found else None
    if not (card := card or _past_card(visit, id, session)):
        raise missing("request")
    return visit.render("card" if bare else "approval", card=card, whole=whole or not bare)


@router.get("/approvals/live")
def live(service: TheService, token: Viewer) -> Response:
    with service.database.transaction(write=False) as connection:
        stored = waiting.of_tenant(connection, token.tenant, now := time.time())
        found = [approvals.as_it_stands(connection, request, now) for _, request in stored]
    return JSONResponse([{"id": r.id, "version": version_of(r), "seconds": int(r.expires - now)} for r in found])


@router.post("/approval")
def answer(
    service: TheService,
    token: Approver,
    id: str,
    version: Annotated[str, Form()],
    answer: Annotated[Literal["approve", "reject"], Form()],
    scope: Annotated[Literal["once", "session", "project", "always"], Form()] = "once",
    accept: Annotated[str, Header()] = "",
) -> Response:
    granted, in_project = answer == "approve", scope == "project"
    if not any(request.tenant == token.tenant for request in approvals.pending(service.engine, id)):
        raise approvals.not_waiting(id)
    with approvals.held(service.engine, id):
        if granted and any(version_of(request) != version for request in approvals.pending(service.engine, id)):
            raise ApprovalError("this request changed while you read it, so nothing was approved. Read it again")
        extent = Scope.ALWAYS if in_project else Scope(scope)
        request = approvals.answer(
            service.engine, id, token.name, granted=granted, scope=extent, in_project=in_project, token=token.id
        )
    done = "rejected" if not granted else "half" if len(request.approved_by) < request.approvers_needed else "approved"
    has_caveats = bool(request.caveats) and (granted or approvals.OBSERVED in request.caveats)
    if accept != "application/json":
        return see(url("/approval", id=id) if has_caveats else url("/approvals", done=done))
    message = f"{'Approved' if granted else 'Rejected'}. {approvals.what_follows(request, granted=granted)}"
    tone = "wary" if has_caveats else "good" if granted else "bad"
    return JSONResponse({"done": done, "message": message, "tone": tone})


@router.get("/approvals/standing")
def standing_page(visit: TheVisit, page: PageNumber = 1) -> Response:
    found = standing.standing_approvals(visit.service.engine, visit.tenant)
    wording = {"by_subject": by_subject, "within_bound": approvals.within_bound, "VOID": standing.VOID}
    return visit.render("standing", found=found[::-1][(page - 1) * ROWS :], page=page, **wording)


@router.post("/approvals/withdraw")
def withdraw(service: TheService, token: Approver, id: str) -> Response:
    try:
        ended = standing.withdraw(service.engine, id, token.name, token.tenant)
    except ApprovalError:
        raise missing("approval") from None
    done = "overlapped" if standing.overlapping(service.engine, ended) else "withdrawn"
    return see(url("/approvals/standing", done=done))
