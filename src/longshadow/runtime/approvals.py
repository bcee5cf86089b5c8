"""Answering the calls that wait for a person."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from longshadow.core.model.approvals import Bound, Request, Scope, is_spending
from longshadow.core.model.errors import ApprovalError
from longshadow.core.shadow.approvals import answer_in_force, answer_name, objection
from longshadow.core.shadow.facts import Answered, Called
from longshadow.core.shadow.state import State
from longshadow.core.text.amounts import as_sum
from longshadow.runtime import obstacles, standing
from longshadow.runtime.engine import Engine, Identity
from longshadow.store import locks, requests
from longshadow.store.database import Connection
from longshadow.store.server import log
from longshadow.store.session_tables import get_entry

if TYPE_CHECKING:
    from longshadow.runtime.fates import Fate

_NARROWEST_FIRST = list(Scope)
_NEWS = {
    "said": "The user or the operator has spoken since, and a repeat is judged by those words too.",
    "revoked": "A source has been revoked or restored since, so a repeat may meet a new objection.",
    "switched": "The profile has changed since, so a repeat may meet a new objection.",
}
WHILE_REJECTED = "A repeat of the call is denied until the user next speaks or this answer expires"
OBSERVED = "The session is now only observed, so a repeat runs whatever the answer."


def pending(engine: Engine, id: str | None = None) -> list[Request]:
    now = engine.database.clock.now()
    with engine.database.transaction(write=False) as connection:
        return [described(engine, connection, *each, now) for each in requests.numbered(connection, now, id)]


def as_it_stands(connection: Connection, request: Request, now: float) -> Request:
    """Less the approval of anyone whose token has since ended."""
    if request.tokens:
        from longshadow.store.server.tokens import is_valid

        tokens = {name: id for name, id in request.tokens.items() if is_valid(connection, id, now)}
        names = tuple(name for name in request.approved_by if name in tokens or name not in request.tokens)
        request = replace(request, approved_by=names, tokens=tokens)
    if not request.bound and any(is_spending(finding.subject) for finding in request.asks):
        return replace(request, scope=Scope.ONCE)  # formats 1 and 2 kept no amount to bound it by
    return request


def described(engine: Engine, connection: Connection, session: int, request: Request, now: float) -> Request:
    """With what an approval would cover, and what could stop the call all the same."""
    request = as_it_stands(connection, request, now)
    try:
        state = obstacles.next_state(engine, connection, request.tenant, session)
    except obstacles.DamagedError:  # which must not hide the other sessions' requests
        return replace(request, covers=_covers(request, State()), caveats=("The session's memory is damaged.",))
    caveats = _caveats(engine, connection, (request.tenant, session, state), request.tool, request.bound, request.seq)
    return replace(request, covers=_covers(request, state), caveats=caveats)


def caveats_after(
    engine: Engine, connection: Connection, tenant: str, session: int, called: Called, fate: "Fate"
) -> tuple[str, ...]:
    """Why a repeat, which is still to come, may not get what the answer says."""
    answer, now = fate.answer, engine.database.clock.now()
    if not answer or fate.sequel in ("allowed", "ran", "asked again"):
        return ()
    state = obstacles.next_state(engine, connection, tenant, session)
    found = _caveats(engine, connection, (tenant, session, state), called.record.tool, answer.bound, fate.seq)
    if OBSERVED in found:
        return found
    if answer.scope is Scope.ALWAYS:
        return found if standing.holds(connection, tenant, answer) else ("It has since been withdrawn or replaced.",)
    kept = get_entry(connection, session, answer_name(answer.digest))
    if answer.scope is Scope.ONCE and not answer_in_force(kept, state, now):
        return ("That answer has lapsed, so a repeat is judged afresh.",)
    return found if answer.granted else ()


def _caveats(
    engine: Engine,
    connection: Connection,
    session: tuple[str, int, State],
    tool: str,
    bound: Bound | None,
    asked_at: int,
) -> tuple[str, ...]:
    tenant, number, state = session
    policy = engine.policy_of(tenant)
    if obstacles.is_observed(policy, state):
        return (OBSERVED,)
    found = obstacles.obstacles(policy, state, engine.database.clock.now(), tool, (bound and bound.most) or 0.0)
    news = log.kinds_after(connection, number, asked_at, list(_NEWS)) if asked_at else set()
    return (*map(obstacles.worded, found), *(words for kind, words in _NEWS.items() if kind in news))


def _covers(request: Request, state: State) -> dict[str, str]:
    covers, within = {"once": "This very call, one time"}, within_bound(request.bound)
    if request.scope is not Scope.ONCE:
        covers["session"] = f"In this session, later calls of {request.tool if request.bound else 'any tool'} {within}"
    if request.scope is Scope.ALWAYS:
        sessions = f"every session of {request.user or 'this user'}"
        sessions += f" with {state.claimant}" if state.claimant else ""
        for name, where in (("project", f" in {request.project}"), ("always", "")):
            if request.project if where else not request.in_project:
                covers[name] = f"In {sessions}{where}, until it is withdrawn, later calls of {request.tool} {within}"
    return covers


def within_bound(bound: Bound | None) -> str:
    """Which calls a lasting approval covers."""
    if bound is None:
        return "with any arguments"
    if bound.most is None:
        return "with exactly the same arguments (no amount can be read from them)"
    return f"that spend at most {as_sum(bound.most)}{bound.currency and ' '}{bound.currency} each, however many"


def what_follows(request: Request, *, granted: bool) -> str:
    """For the person who has just answered."""
    lifetime = f"{round((request.expires - request.created) / 60, 2):g} min"
    if not granted:
        return OBSERVED if OBSERVED in request.caveats else f"{WHILE_REJECTED}, in {lifetime}."
    if len(request.approved_by) < request.approvers_needed:
        return " ".join(["It needs a second approver, under another name.", *request.caveats])
    if request.caveats and OBSERVED not in request.caveats:
        return " ".join(["That alone may not let the call run.", *request.caveats])
    return f"The call runs when the agent repeats it{f' within {lifetime}' if request.scope is Scope.ONCE else ''}."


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
        found = requests.waiting(connection, engine.database.clock.now(), id)
        if not found:
            raise not_waiting(id)
        locks.session(connection, found[0].tenant, found[0].session)
        yield connection


def not_waiting(id: str) -> ApprovalError:
    return ApprovalError(f"no call is waiting under the id {id}; it was answered already, or has expired or run")


def answer(
    engine: Engine,
    id: str,
    by: str,
    *,
    granted: bool,
    scope: Scope = Scope.ONCE,
    in_project: bool = False,
    token: str = "",
) -> Request:
    """Record one person's answer. The request is settled once `approved_by` is as long as it needs to be."""
    if not (by := by.strip()):
        raise ApprovalError("say who is answering: it goes on the record")
    with held(engine, id) as connection:
        found = pending(engine, id)
        if not found:
            raise not_waiting(id)
        request = _approved(found[0], by, scope, in_project, token) if granted else found[0]
        with engine.transaction(Identity(request.session, request.tenant)) as txn:
            if request.scope is Scope.ALWAYS and txn.shadow.records.is_anonymous:  # in a request of format 1
                request = replace(request, scope=Scope.SESSION)
            txn.record(answered := _answered(request, by, granted, txn.now))
            if answered.complete and answered.scope is Scope.ALWAYS:
                standing.grant(txn, request, answered.project)
            if answered.complete:
                requests.drop(connection, id)
            else:
                requests.put(connection, txn.tables.number, request)
            return replace(request, covers=_covers(request, txn.shadow.state))


def _answered(request: Request, by: str, granted: bool, now: float) -> Answered:
    scope = request.scope if granted else Scope.ONCE
    return Answered(
        request.id,
        request.call_id,
        request.digest,
        granted,
        request.approved_by if granted else (by,),
        scope,
        # The limit was the policy's when the call was judged; whoever answers may hold another policy.
        now + (request.expires - request.created),
        tuple(map(objection, request.asks)),
        complete=not granted or len(request.approved_by) >= request.approvers_needed,
        project=request.project if request.in_project and scope is Scope.ALWAYS else "",
        bound=request.bound,
        tool=request.tool,
        step=request.step,
    )


def _approved(request: Request, by: str, scope: Scope, in_project: bool, token: str) -> Request:
    """By one more person. The narrowest of their choices applies."""
    if in_project and not request.project:
        raise ApprovalError("this call is not from a coding session, so it has no project")
    names = {name.casefold(): name for name in (by, *request.approved_by)}
    return replace(
        request,
        approved_by=tuple(sorted(names.values())),
        tokens=request.tokens | ({names[by.casefold()]: token} if token else {}),
        scope=min(scope, request.scope, key=_NARROWEST_FIRST.index),
        in_project=in_project or request.in_project,
    )
