"""Answering the calls that wait for a person."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import msgpack
from msgspec.structs import replace

from longshadow.core.model.approvals import Request, Scope, StandingApproval
from longshadow.core.model.errors import ApprovalError
from longshadow.core.model.verdicts import Decision
from longshadow.core.shadow.approvals import STANDING, objection, standing_name
from longshadow.core.shadow.facts import Answered
from longshadow.runtime.engine import Engine, Identity
from longshadow.store import locks, requests
from longshadow.store.database import Connection
from longshadow.store.session_tables import all_shared, drop_shared_starting, put_shared

_NARROWEST_FIRST = list(Scope)
_WITHDRAWN = "withdrawn"


def pending(engine: Engine, id: str | None = None) -> list[Request]:
    now = engine.database.clock.now()
    with engine.database.transaction(write=False) as connection:
        return requests.waiting(connection, now, id)


def request_id_of(engine: Engine, who: Identity, call_id: str) -> str:
    with engine.transaction(who) as txn:
        call = txn.shadow.call(call_id)
        if call is None or not call.verdict.request_id:
            raise ApprovalError(f"call {call_id} is not waiting for approval; only an `ask` can be answered")
        return call.verdict.request_id


@contextmanager
def held(engine: Engine, id: str) -> Iterator[Connection]:
    """A transaction in which nobody else answers or replaces this request. Read it again inside.

    Raises ApprovalError.
    """
    with engine.database.transaction() as connection:
        found = pending(engine, id)
        if not found:
            raise not_waiting(id)
        locks.session(connection, found[0].tenant, found[0].session)
        yield connection


def not_waiting(id: str) -> ApprovalError:
    return ApprovalError(f"no call is waiting under the id {id}; it was answered already, or has expired")


def answer(
    engine: Engine, id: str, by: str, *, granted: bool, scope: Scope = Scope.ONCE, in_project: bool = False
) -> Request:
    """Record one person's answer. The request is settled once `approved_by` is as long as it needs to be."""
    if not by.strip():
        raise ApprovalError("say who is answering: it goes on the record")
    with held(engine, id) as connection:
        found = pending(engine, id)
        if not found:
            raise not_waiting(id)
        request = found[0]
        if granted:
            request = _approved(request, by, scope, in_project)
            scope = request.scope
        project = request.project if request.in_project and scope is Scope.ALWAYS else ""
        complete = not granted or len(request.approved_by) >= request.approvers_needed
        asks = [finding for finding in request.findings if finding.decision is Decision.ASK]
        with engine.transaction(Identity(request.session, request.tenant)) as txn:
            if scope is Scope.ALWAYS and txn.shadow.records.is_anonymous:  # in a request of format 1
                request = replace(request, scope=(scope := Scope.SESSION))
            # The limit was the policy's when the call was judged; whoever answers may hold another policy.
            expires = txn.now + (request.expires - request.created)
            answerers = request.approved_by if granted else (by.strip(),)
            objections = tuple(map(objection, asks))
            txn.record(
                Answered(
                    id,
                    request.call_id,
                    request.digest,
                    granted,
                    answerers,
                    scope,
                    expires,
                    objections,
                    complete,
                    project,
                )
            )
            for finding in asks if granted and complete and scope is Scope.ALWAYS else ():
                name = standing_name(txn.shadow.records, request.tool, finding, project)
                standing = StandingApproval(
                    name.partition(":")[2][:10],
                    request.tenant,
                    request.user,
                    request.tool,
                    finding.rule,
                    finding.subject,
                    answerers,
                    txn.now,
                    agent=txn.shadow.records.claimant,
                    project=project,
                )
                txn.tables.put_shared(name, msgpack.encode(standing))
            if complete:
                requests.drop(connection, id)
            else:
                requests.put(connection, txn.tables.number, request)
    return request


def _approved(request: Request, by: str, scope: Scope, in_project: bool) -> Request:
    """By one more person. The narrowest of their choices applies."""
    names = {name.casefold(): name for name in (by.strip(), *request.approved_by)}
    scope = min(scope, request.scope, key=_NARROWEST_FIRST.index)
    if in_project and not request.project:
        raise ApprovalError("this call is not from a coding session, so it has no project")
    approved_by, in_project = tuple(sorted(names.values())), in_project or request.in_project
    return replace(request, approved_by=approved_by, scope=scope, in_project=in_project)


def standing_approvals(engine: Engine, *, withdrawn: bool = False) -> list[StandingApproval]:
    kind = _WITHDRAWN if withdrawn else STANDING
    with engine.database.transaction(write=False) as connection:
        return sorted(all_shared(connection, None, kind, StandingApproval), key=lambda found: found.created)


def withdraw(engine: Engine, id: str, by: str) -> StandingApproval:
    """End an "always" approval.

    The record is the tenant's, as retention may have removed that session.
    """
    if not by.strip():
        raise ApprovalError("say who is withdrawing it: it goes on the record")
    with engine.database.transaction() as connection:
        found = next((standing for standing in standing_approvals(engine) if standing.id == id), None)
        if found is None:
            raise ApprovalError(f"there is no standing approval with the id {id}")
        locks.memory(connection, found.tenant)
        connection.must_last()
        drop_shared_starting(connection, found.tenant, f"{STANDING}:{found.id}")
        found = replace(found, withdrawn_by=by.strip(), withdrawn=time.time())
        put_shared(connection, found.tenant, f"{_WITHDRAWN}:{found.id}:{found.created}", msgpack.encode(found))
    return found
