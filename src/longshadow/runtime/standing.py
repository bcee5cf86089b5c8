"""The approvals that were given for good. Each is stored as one entry for each objection that it covers."""

import time
from collections import defaultdict

from msgspec import msgpack
from msgspec.structs import replace

from longshadow.core.model.approvals import Request, StandingApproval, is_spending
from longshadow.core.model.errors import ApprovalError
from longshadow.core.shadow.approvals import STANDING, ended_name, standing_id, standing_name
from longshadow.core.shadow.facts import Answered
from longshadow.runtime.engine import Engine, SessionTransaction
from longshadow.store import locks
from longshadow.store.database import Connection
from longshadow.store.session_tables import all_shared, drop_shared_starting, put_shared

_WITHDRAWN = "withdrawn"
VOID = "It is for spending, and was given with no limit, so it covers nothing. The next such call asks again."


def grant(txn: SessionTransaction, request: Request, project: str) -> None:
    records = txn.shadow.records
    for finding in request.asks:
        name = standing_name(records, request.tool, finding, request.bound, project)
        entry = StandingApproval(
            standing_id(name),
            request.tenant,
            request.user,
            request.tool,
            finding.rule,
            finding.subject or finding.message,
            request.approved_by,
            txn.now,
            agent=records.state.claimant,
            project=project,
            bound=request.bound,
            request_id=request.id,
        )
        txn.tables.put_shared(name, msgpack.encode(entry))


def standing_approvals(engine: Engine, tenant: str | None = None, *, withdrawn: bool = False) -> list[StandingApproval]:
    """One for each answer, the oldest first."""
    with engine.database.transaction(write=False) as connection:
        return [_whole(entries) for entries in _by_answer(connection, tenant, _WITHDRAWN if withdrawn else STANDING)]


def _by_answer(connection: Connection, tenant: str | None, kind: str) -> list[list[StandingApproval]]:
    answers = defaultdict(list)
    for each in all_shared(connection, tenant, kind, StandingApproval):
        answers[each.created, each.tenant, each.user, each.tool, each.by, each.request_id].append(each)
    return [sorted(answers[key], key=lambda each: each.id) for key in sorted(answers)]


def _whole(entries: list[StandingApproval]) -> StandingApproval:
    objections = sorted({f"{each.rule} {each.subject}" for each in entries})
    is_void = not entries[0].bound and any(is_spending(each.subject) for each in entries)
    return replace(entries[0], objections=tuple(objections), is_void=is_void)


def holds(connection: Connection, tenant: str, answer: Answered) -> bool:
    """Whether all that an "always" answer gave is still there."""
    entries = all_shared(connection, tenant, STANDING, StandingApproval)
    kept = {f"{each.rule} {each.subject}" for each in entries if each.request_id == answer.request_id}
    return kept >= set(answer.objections)


def withdraw(engine: Engine, id: str, by: str, tenant: str | None = None) -> StandingApproval:
    """End all of an "always" approval.

    The record is the tenant's, as retention may have removed that session.
    """
    if not by.strip():
        raise ApprovalError("say who is withdrawing it: it goes on the record")
    with engine.database.transaction() as connection:
        tenant = _entries_of(connection, tenant, id)[0].tenant
        locks.memory(connection, tenant)
        connection.must_last()
        ending = {"withdrawn_by": by.strip(), "withdrawn": time.time()}
        entries = [replace(each, **ending) for each in _entries_of(connection, tenant, id)]
        for each in entries:
            drop_shared_starting(connection, tenant, f"{STANDING}:{each.id}")
            put_shared(connection, tenant, f"{_WITHDRAWN}:{each.id}:{each.created}", msgpack.encode(each))
            put_shared(connection, tenant, ended_name(each.id), b"1")
    return _whole(entries)


def _entries_of(connection: Connection, tenant: str | None, id: str) -> list[StandingApproval]:
    for entries in _by_answer(connection, tenant, STANDING):
        if any(each.id == id for each in entries):
            return entries
    raise ApprovalError(f"there is no standing approval with the id {id}")


def overlapping(engine: Engine, ended: StandingApproval) -> list[StandingApproval]:
    """Those that still cover some of the same calls, as one for a project does beside one for every session."""
    return [
        each
        for each in standing_approvals(engine, ended.tenant)
        if (each.user, each.tool) == (ended.user, ended.tool)
        and (each.bound and each.bound.terms) == (ended.bound and ended.bound.terms)
        and not (each.project and ended.project and each.project != ended.project)
        and not each.is_void
        and set(each.objections) & set(ended.objections)
    ]
