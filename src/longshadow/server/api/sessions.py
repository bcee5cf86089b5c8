"""Reading sessions and steering them, and what an agent asks of its own besides verdicts."""

from itertools import islice
from typing import Annotated, Any

from msgspec import Meta, Struct

from longshadow.core.model.lineage import Lineage
from longshadow.core.model.verdicts import Finding
from longshadow.core.shadow import facts
from longshadow.reports.log_fields import fields_of
from longshadow.runtime import obstacles
from longshadow.runtime.local import Local
from longshadow.runtime.remote import wire
from longshadow.runtime.review.marks import LONGEST_NOTE, Mark, mark_step
from longshadow.server.access import Admin, Agent, Anyone, Approver
from longshadow.server.api.approvals import OfSession
from longshadow.server.api.callers import entered, identity, require_links, stored_session
from longshadow.server.api.receipts import once
from longshadow.server.api.routes import Context, RefusalError, Routes
from longshadow.store import upkeep
from longshadow.store.server import summaries
from longshadow.store.server.tokens import Role

routes = Routes()
PageSize = Annotated[int, Meta(ge=1, le=1000)]
Position = Annotated[int, Meta(ge=0, le=2**62)]
Next = Annotated[int | None, Meta(description="Where the next page starts; null on the last.")]


class SessionFilter(Struct):
    agent: str | None = None
    before: Annotated[Position, Meta(description="`next` of the page before.")] = 2**62
    limit: PageSize = 100


class SessionSummary(Struct):
    id: str
    agent: str
    user: str
    calls: int
    stopped: int
    risk: float
    halted: bool
    updated: float
    observed: Annotated[int, Meta(description="Calls that would have been stopped, and ran.")]


class SessionPage(Struct):
    sessions: list[SessionSummary]
    next: Next


class LogRange(Struct):
    session: str
    after: Annotated[Position, Meta(description="`next` of the page before, or the last `seq` seen.")] = 0
    limit: PageSize = 100


class LogEntry(Struct):
    """`kind` and `details` are as in `longshadow log --format jsonl --unmasked`. All text in it is untrusted."""

    seq: int
    time: float
    kind: str
    actor: str
    details: dict[str, Any]


class LogPage(Struct):
    entries: list[LogEntry]
    next: Next
    pruned: Annotated[int, Meta(description="Retention has removed this many entries from the start.")]


class Obstacles(Struct):
    obstacles: list[Finding]


class NewMark(wire.Sent):
    session: wire.SessionId
    step: Annotated[Position, Meta(description="From a verdict.")]
    mark: Mark
    note: Annotated[str, Meta(max_length=LONGEST_NOTE, description="The root cause.")] = ""


@routes.get("/v1/sessions", Anyone)
def list_sessions(context: Context, query: SessionFilter) -> SessionPage:
    """The newest first, about a second behind the log. An agent sees only its own."""
    token = context.token
    agents = [name for name in (query.agent, token.name if token.role is Role.AGENT else None) if name is not None]
    with context.service.database.transaction(write=False) as connection:
        found = summaries.newest(connection, token.tenant, query.before, agents, query.limit + 1)
    page = [
        SessionSummary(s.id, s.agent, s.user, s.calls, s.stopped, s.risk, bool(s.halted), s.updated, s.observed)
        for s in found[: query.limit]
    ]
    return SessionPage(page, found[query.limit - 1].session if len(found) > query.limit else None)


@routes.get("/v1/sessions/log", Anyone)
def read_log(context: Context, query: LogRange) -> LogPage:
    """What happened in one session, in order. An agent may read only its own."""
    stored = stored_session(context, query.session)
    found = list(islice(upkeep.log_of(context.service.database, stored, query.after), query.limit + 1))
    entries = [_entry(logged) for logged in found[: query.limit]]
    return LogPage(entries, entries[-1].seq if len(found) > query.limit else None, stored.pruned)


def _entry(logged: upkeep.Logged) -> LogEntry:
    fact, details = logged.fact, fields_of(logged.fact)
    if isinstance(fact, facts.Called):
        details |= {"step": fact.record.verdict.step, "tool": fact.record.tool}
    if isinstance(fact, facts.Called | facts.Returned | facts.Answered):
        details["call_id"] = fact.call_id
    return LogEntry(logged.seq, logged.time, type(fact).__name__.lower(), fact.actor, details)


@routes.get("/v1/sessions/obstacles", Anyone)
def list_obstacles(context: Context, query: OfSession) -> Obstacles:
    """What stops the session's calls whatever is approved: a halt, a spent budget, a withdrawn or disabled tool."""
    stored, database = stored_session(context, query.session), context.service.database
    with database.transaction(write=False) as connection:
        state = obstacles.next_state(context.engine, connection, stored.tenant, stored.number)
    return Obstacles(obstacles.obstacles(context.policy, state, database.clock.now()))


@routes.post("/v1/sessions/resume", Approver)
def resume_session(context: Context, body: wire.OneSession) -> None:
    """Lift a halt, and give back any tool that was withdrawn. /v1/sessions/obstacles says what that leaves."""
    stored_session(context, body.session)
    with entered(context, wire.InSession(session=body.session)) as here:
        here.local.resume(here.who, context.token.name)


@routes.post("/v1/sessions/profile", Admin)
def set_profile(context: Context, body: wire.NewProfile) -> None:
    """Judge the rest of a session under another profile. With `agent`, this can prepare a session for that agent."""
    with entered(context, body) as here:
        here.local.set_profile(here.who, body.profile)


@routes.post("/v1/sessions/marks", Approver)
def mark_verdict(context: Context, body: NewMark) -> None:
    """Mark a stop as a false alarm, or a call that ran as missed. `none` takes a mark back. It approves nothing."""
    stored = stored_session(context, body.session)
    engine, by = context.engine, context.token.name
    once(context, body, str, lambda: (mark_step(engine, stored, body.step, body.mark, by, body.note), None))


@routes.post("/v1/sessions/screens", Agent, is_keyed=False)
def is_screened(context: Context, body: wire.ReadBack) -> wire.Screens:
    """Whether the policy screens a call's result, or a context. If not, there is no need to send it."""
    return wire.Screens(Local(context.engine).screens(identity(context, body), body.call_id))


@routes.post("/v1/sessions/screen", Agent)
def screen_content(context: Context, body: wire.ToScreen) -> wire.Screened:
    """Content that the session has been told of, less any order that an agent copied from untrusted content."""
    local, who = Local(context.engine), identity(context, body)
    try:
        shown, noted = local.screened(who, body.actor, body.content, body.call_id, body.path)
    except TypeError as error:
        raise RefusalError(422, str(error), "TypeError") from None
    require_links(who)
    with entered(context, body) as here:
        local.record(here.who, noted)
    if shown is body.content or shown == body.content:
        return wire.Screened(changed=False)
    is_packed = context.request.headers.get("accept") == wire.MSGPACK
    return wire.Screened(changed=True, content=wire.with_big_integers(shown) if is_packed else shown)


@routes.post("/v1/sessions/lineage", Agent, is_keyed=False)
def find_lineage(context: Context, body: wire.ToTrace) -> Lineage:
    """Where the values in some content came from, to send along with it as part of a `peer` event."""
    lineage = Local(context.engine).lineage(who := identity(context, body), body.content)
    require_links(who)
    return lineage


@routes.post("/v1/sessions/values", Agent, is_keyed=False)
def read_values(context: Context, body: wire.ValueNames) -> wire.SessionValues:
    """What a client has kept under these names, by `keep` in /v1/events."""
    return wire.SessionValues(Local(context.engine).recall(identity(context, body), body.names))
