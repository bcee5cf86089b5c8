"""When a call starts to wait for a person, and when it stops without an answer."""

from msgspec.structs import replace

from longshadow.core.model.approvals import Request, Scope
from longshadow.core.rules.judge import ends_waiting, is_listed
from longshadow.core.shadow import facts
from longshadow.core.shadow.approvals import bound_of, objection
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Progress
from longshadow.store import requests
from longshadow.store.session_tables import SessionTables


def request_id(digest: str, shadow: Shadow) -> str:
    return shadow.records.hasher.digest(f"{shadow.records.tables.id}\0{digest}")[:10]


def begin(call: Call, called: facts.Called, shadow: Shadow, tables: SessionTables) -> Request | None:
    """Returns the request, unless it was waiting already."""
    state, approval, verdict = shadow.state, shadow.policy.approval, called.record.verdict
    request = Request(
        verdict.request_id,
        tables.id,
        tables.tenant,
        state.agent,
        state.user,
        called.call_id,
        call.tool,
        called.arguments,
        called.cwd,
        verdict.findings,
        call.time,
        call.time + 60 * approval.expires_minutes,
        2 if any(is_listed(action, approval.two_approvers) for action in call.effect.actions) else 1,
        scope=Scope.SESSION if shadow.records.is_anonymous else Scope.ALWAYS,
        digest=call.digest,
        project=state.root,
        step=verdict.step,
        seq=tables.length,
        bound=bound_of(call, shadow.records),
    )
    earlier = next(iter(requests.waiting(tables.connection, call.time, request.id)), None)
    if earlier and (set(map(objection, earlier.asks)), earlier.bound) == (
        set(map(objection, request.asks)),
        request.bound,
    ):
        answers = {name: getattr(earlier, name) for name in ("approved_by", "tokens", "scope", "in_project")}
        request = replace(request, **answers)
    requests.put(tables.connection, tables.number, request)
    return None if earlier else request


def end_if_overtaken(fact: facts.Fact, shadow: Shadow, tables: SessionTables) -> None:
    """The same call was let through, was refused outright, or ran all the same. Call it before the fact is applied."""
    record = None
    if isinstance(fact, facts.Called):
        verdict = fact.record.verdict
        record = fact.record if verdict.allowed or (fact.enforced and ends_waiting(verdict)) else None
    elif isinstance(fact, facts.Returned) and not fact.failed:
        record = shadow.call(fact.call_id)
        record = record if record and record.progress is Progress.STOPPED else None
    if record:
        requests.drop(tables.connection, request_id(record.digest, shadow))
