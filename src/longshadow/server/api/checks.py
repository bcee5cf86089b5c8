"""An agent's loop: say what happened, and ask before each call."""

import logging
from contextlib import suppress

from msgspec import msgpack
from msgspec.structs import asdict

from longshadow.core.model import events
from longshadow.core.model.errors import LimitError, LongshadowError
from longshadow.core.model.lookups import Outside
from longshadow.core.model.verdicts import Verdict
from longshadow.core.shadow.lineage.read_back import is_screened
from longshadow.runtime.engine import Identity, unjudged
from longshadow.runtime.fleet.syncing import clients_key
from longshadow.runtime.lookups import leave_event_loop, with_lookups
from longshadow.runtime.remote import wire
from longshadow.server.access import Agent, Anyone
from longshadow.server.api.callers import entered, identity, receipt_for, require_links
from longshadow.server.api.receipts import Receipt
from longshadow.server.api.routes import Context, RefusalError, Routes
from longshadow.store.server.tokens import Role

routes = Routes()
_log = logging.getLogger("longshadow.server")
_Checked = tuple[Verdict, bool]
"""With whether the call's result is to be screened."""


class _Omitted:
    """Stands for data that was not sent. Reading it fails as reading any data past the limits does."""

    def items(self) -> None:
        raise LimitError("it is larger than the server takes in one request")


@routes.post("/v1/checks", Agent, is_quick=True)
def check_call(context: Context, body: wire.PendingCall) -> wire.Judgement:
    """Judge a call before it runs. Anything but status 200 with `allowed` means that it must not run."""
    who, receipt = identity(context, body), receipt_for(context, body)
    arguments = _Omitted() if body.omitted else body.arguments
    call = events.ToolCall(body.call_id, body.tool, arguments, body.cwd, actor=body.actor)
    try:
        verdict, screen = _checked(context, who, call, receipt)
    except (LongshadowError, RefusalError):  # a store that is down is status 503, so that a client tries again
        raise
    except Exception as error:
        _log.error("a check failed (%s)", type(error).__name__)
        screen = True
        verdict = unjudged(call, error, context.policy, who.machine or context.engine.machine, who.agent)
    context.request.state.decision = verdict.decision.value
    return wire.Judgement(verdict.allowed, feedback=verdict.feedback, screen=screen, **asdict(verdict))


def _checked(context: Context, who: Identity, call: events.ToolCall, receipt: Receipt) -> _Checked:
    outside = context.engine.lookups(who)
    return with_lookups(lambda: _attempt(context, who, call, receipt, outside))


def _attempt(context: Context, who: Identity, call: events.ToolCall, receipt: Receipt, outside: Outside) -> _Checked:
    engine = context.engine
    if before_check := engine.before_check:
        # A reviewer is slow and keeps what it finds, so it must not be shown a call that will be refused or redone.
        with engine.transaction(who, call.cwd) as txn, suppress(LimitError):
            engine.preview(txn, call, outside)
        require_links(who)
        before_check(who, call)
    with engine.transaction(who, call.cwd) as txn:
        tables = txn.tables
        if earlier := receipt.find(tables.connection, tables.number):
            return msgpack.decode(earlier, type=Verdict), is_screened(call.call_id, txn.shadow)
        verdict = engine.check_in(txn, call, outside)
        require_links(who)
        if txn.new_request and txn.shadow.policy.approval.notify:
            leave_event_loop()
        receipt.keep(tables.connection, tables.number, msgpack.encode(verdict))
        screen = verdict.allowed and is_screened(call.call_id, txn.shadow)
    return engine.followed_up(verdict, txn), screen


@routes.post("/v1/events", Agent)
def record_events(context: Context, body: wire.Batch) -> None:
    """Record what happened in a session, which begins with its first request. The server stamps the time."""
    with entered(context, body) as here:
        if here.earlier is not None:
            return
        if body.expect and here.local.recall(here.who, list(body.expect)) != list(body.expect.values()):
            raise RefusalError(409, "a session value is not as expected", "Conflict")
        for entry in body.events:
            event = _event(entry)
            if isinstance(event, events.ToolCall | events.ToolResult) and getattr(entry, "past", True):
                here.local.take_past(here.who, event)
            else:
                here.local.take(here.who, event)
        for name, value in body.keep.items():
            here.local.keep(here.who, name, value)


def _event(entry: wire.Entry) -> events.Event:
    fields = asdict(entry)
    fields.pop("past", None)
    if fields.pop("omitted", False):
        fields["content" if "content" in fields else "arguments"] = _Omitted()
    return wire.EVENTS[type(entry)](**fields)


@routes.get("/v1/me", Anyone)
def describe_token(context: Context) -> wire.Me:
    """Who holds this token, and the part of the policy that says what may go on while no server answers."""
    token, policy = context.token, context.policy
    agents = [token.name] if token.role is Role.AGENT else policy.agents
    return wire.Me(
        token.tenant,
        token.name,
        token.role.value,
        context.service.settings.largest_body,
        policy.fail_open,
        policy.profile,
        {agent: profile for agent in agents if (profile := policy.profile_of(agent)) is not policy.profile},
        policy.tools,
        clients_key(context.engine, token.tenant),
    )
