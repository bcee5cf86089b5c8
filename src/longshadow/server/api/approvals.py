"""The calls that wait for a person."""

from msgspec import Struct

from longshadow.core.model.approvals import Request
from longshadow.core.model.errors import ApprovalError
from longshadow.runtime import approvals, fates
from longshadow.runtime.engine import Identity
from longshadow.runtime.remote import wire
from longshadow.server.access import Anyone, Approver
from longshadow.server.api.callers import stored_session
from longshadow.server.api.receipts import once
from longshadow.server.api.routes import Context, RefusalError, Routes, not_found
from longshadow.store import upkeep
from longshadow.store.server.tokens import Role
from longshadow.store.server.waiting import of_tenant

routes = Routes()


class Filter(Struct):
    id: str | None = None
    session: str | None = None
    call_id: str | None = None


class OfSession(Struct):
    session: str


@routes.get("/v1/approvals", Anyone)
def list_approvals(context: Context, query: Filter) -> wire.Waiting:
    """The calls that wait, oldest first. An agent sees only its own. `call_id` needs `session`."""
    id = query.id
    if query.call_id is not None:
        if query.session is None:
            raise RefusalError(422, "call_id needs session")
        try:
            stored = stored_session(context, query.session)
            found = approvals.request_id_of(context.engine, Identity(stored.id, stored.tenant), query.call_id)
        except (RefusalError, ApprovalError):
            return wire.Waiting([])
        id = found if id in (None, found) else ""
    return wire.Waiting([request for request in _waiting(context, id) if query.session in (None, request.session)])


def _waiting(context: Context, id: str | None) -> list[Request]:
    token, now = context.token, context.service.database.clock.now()
    with context.service.database.transaction(write=False) as connection:
        return [
            approvals.described(context.engine, connection, session, request, now)
            for session, request in of_tenant(connection, token.tenant, now, id)
            if token.role is not Role.AGENT or request.agent == token.name
        ]


@routes.get("/v1/approvals/{id}", Anyone)
def approval_state(context: Context, id: str, query: OfSession) -> wire.ApprovalState:
    """For polling. It reports the latest answer; only a new check says whether the call may run."""
    stored = stored_session(context, query.session)
    if waiting := [request for request in _waiting(context, id) if request.session == stored.id]:
        return wire.ApprovalState("waiting", waiting[0].approved_by, fates.WAITING, waiting[0].caveats)
    if not (found := fates.latest(context.service.database, stored.number, id)):
        raise not_found("approval")
    called, fate = found
    with context.service.database.transaction(write=False) as connection:
        caveats = approvals.caveats_after(context.engine, connection, stored.tenant, stored.number, called, fate)
    return wire.ApprovalState(fate.stage, fate.answer.by if fate.answer else (), str(fate), caveats)


@routes.post("/v1/approvals/{id}/approve", Approver)
def approve_call(context: Context, id: str, body: wire.Approving) -> Request:
    """Approve under the token's name. It is settled once `approved_by` has `approvers_needed` names."""
    return _answer(context, id, body, granted=True)


@routes.post("/v1/approvals/{id}/reject", Approver)
def reject_call(context: Context, id: str) -> Request:
    return _answer(context, id, wire.Approving(), granted=False)


def _answer(context: Context, id: str, extent: wire.Approving, *, granted: bool) -> Request:
    def answer() -> tuple[Request, int]:
        if not _waiting(context, id):
            raise approvals.not_waiting(id)
        token, scope = context.token, extent.scope
        request = approvals.answer(
            context.engine, id, token.name, granted=granted, scope=scope, in_project=extent.in_project, token=token.id
        )
        context.request.state.session = request.session
        return request, upkeep.sessions(context.service.database, request.tenant, request.session)[0].number

    return once(context, extent, Request, answer)
