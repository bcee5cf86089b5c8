"""Watching agents that cannot be changed, through their OpenTelemetry spans.

Children end, and so arrive, before their parents. Spans therefore wait until their trace's root has come: only
the way up to it shows whether a prompt is the user's or a sub-agent's task.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from longshadow.core.model.errors import AccessError, LimitError, StoreError
from longshadow.core.model.events import Event, ToolCall, ToolResult, Usage, UserMessage
from longshadow.core.model.verdicts import Verdict
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import review_gap
from longshadow.core.shadow.facts import Reviewed
from longshadow.core.text.data import plain_data
from longshadow.runtime.engine import Engine, Identity
from longshadow.runtime.replay import replay
from longshadow.runtime.review.follow import gap
from longshadow.server.sealed_spans import Seal, Waiting, is_sealed
from longshadow.store.database import Database
from longshadow.store.server import spans as span_table
from longshadow.store.server.spans import NewSpan, Trace
from longshadow.transcripts.fields import as_json
from longshadow.transcripts.messages import events_from_messages
from longshadow.transcripts.runs import INVENTED, Problem, Run
from longshadow.transcripts.spans import Span
from longshadow.transcripts.traces import runs_of, unplaced

PATIENCE_SECONDS = 60.0
"""How long spans wait before a first look. A long run's root comes hours later, and another service's never."""
IDLE_ROUNDS = 60
"""How many times as long a trace may be silent, before its missing spans are given up."""
MOST_WAITING, MOST_WAITING_BYTES = 100_000, 256 * 1024 * 1024
GIVE_UP_SECONDS = 600.0
"""For a trace that the store keeps refusing. Its agent's later traces wait behind it."""
_LONGEST_ID, _LONGEST_SESSION = 64, 200
_log = logging.getLogger("longshadow.server")


def accept(database: Database, tenant: str, agent: str, spans: Iterable[Span], *, is_entry: bool = False) -> None:
    """Keep them until they are judged. Raises LimitError or ValueError, and then keeps none.

    A service that `is_entry` is called by users and not by agents, so what lies above it does not matter.
    """
    now, rows = time.time(), []
    seal = cache(partial(Seal, database.secret, tenant, agent))
    for span in spans:
        if not all(0 < len(id) <= _LONGEST_ID and id.isprintable() for id in (span.trace, span.id)):
            raise ValueError("each span needs a traceId and a spanId")
        if not span.kind:  # a query or a request, of which only its place in the tree matters
            named = {"session.id": span.conversation} if span.conversation else {}
            span = replace(span, name="", attributes=named, events=[])
        span = replace(span, parent="") if is_entry and span.has_remote_parent else span
        due, body = now + PATIENCE_SECONDS if span.parent else now, seal(span.trace).sealed(Waiting(span, now))
        rows.append(NewSpan(span.trace, span.id, span.start or now, due, body))
    with database.transaction() as connection:
        count, size = span_table.backlog(connection, tenant, agent)
        if count + len(rows) > MOST_WAITING or size + sum(len(row.body) for row in rows) > MOST_WAITING_BYTES:
            most = f"{MOST_WAITING:,} of one agent's spans, and {MOST_WAITING_BYTES:,} bytes,"
            raise LimitError(f"at most {most} may wait to be judged")
        span_table.add(connection, tenant, agent, rows)


def judge_due(engine: Engine, stop: Callable[[], bool] = lambda: False) -> None:
    """Take each trace whose time has come into its session's log, the earliest first."""
    failures: dict[tuple[str, str], StoreError] = {}
    for trace, since in span_table.due(engine.database, time.time()).items():
        if stop() or (trace.tenant, trace.agent) in failures:
            continue
        bodies = span_table.bodies(engine.database, trace)
        try:
            if not _judge_or_put_off(engine, trace, bodies):
                continue
        except Exception as error:  # one trace must not hold up the others for ever
            if isinstance(error, StoreError) and time.time() < since + GIVE_UP_SECONDS:
                failures[trace.tenant, trace.agent] = error
                continue
            cause = "another agent has its session" if isinstance(error, AccessError) else type(error).__name__
            _log.error("A trace of the agent %r could not be judged (%s).", trace.agent, cause)
            with suppress(AccessError, StoreError):
                _note_gap(engine, _who(*trace), f"it could not be read ({cause})")
        # Only now, and only those that were read. Judging them twice, after a crash or on two replicas, adds nothing.
        span_table.drop(engine.database, trace, bodies)
    for failure in failures.values():
        raise failure


def _judge_or_put_off(engine: Engine, trace: Trace, bodies: dict[str, bytes]) -> bool:
    """Whether it was judged."""
    seal = Seal(engine.database.secret, *trace)
    waiting = {id: seal.opened(body, time.time()) for id, body in bodies.items()}
    spans = sorted((each.span for each in waiting.values()), key=lambda span: (span.start or 0.0, span.id))
    until = max((each.arrived for each in waiting.values()), default=0.0) + IDLE_ROUNDS * PATIENCE_SECONDS
    if time.time() < until and _should_wait(engine, trace.tenant, trace.agent, spans):
        sealed = {id: seal.sealed(waiting[id]) for id, body in bodies.items() if not is_sealed(body)}
        span_table.put_off(engine.database, trace, bodies, until, sealed)
        return False
    _judge(engine, *trace, spans)
    return True


def _should_wait(engine: Engine, tenant: str, agent: str, spans: list[Span]) -> bool:
    """Judged now, the user's own requests would look unasked. But a call that even they do not excuse cannot wait."""
    if not unplaced({span.id: span for span in spans}):
        return False
    with engine.database.transaction(write=False) as connection:
        count, size = span_table.backlog(connection, tenant, agent)
    is_crowded = 2 * count > MOST_WAITING or 2 * size > MOST_WAITING_BYTES
    return not is_crowded and not _has_new_stop(engine.policy_of(tenant), agent, spans)


def _has_new_stop(policy: Policy, agent: str, spans: list[Span]) -> bool:
    # The calls that are only in a span's history have been judged already.
    replies = (event for span in spans if span.kind == "model" for event in events_from_messages(span.outputs()))
    made = {_signature(event) for event in replies if isinstance(event, ToolCall)}
    run_here = {span.tool for span in spans if span.kind == "tool"}
    policy = replace(policy, review=Policy().review)
    for run in (each for each in runs_of("trace", spans) if isinstance(each, Run)):
        events = [entry.event for entry in run.entries]
        for event, verdict in zip(events, replay(events, policy, agent), strict=True):
            is_new = isinstance(event, ToolCall) and (_signature(event) in made or event.tool in run_here)
            if is_new and isinstance(verdict, Verdict) and verdict.decision.stops:
                return True
    return False


def _signature(call: ToolCall) -> tuple[str, str]:
    return call.tool, as_json(call.arguments, sort_keys=True)


def _judge(engine: Engine, tenant: str, agent: str, trace: str, spans: list[Span]) -> None:
    if not any(span.kind in ("model", "tool", "retriever") for span in spans):
        return
    found = list(runs_of("trace", spans, is_whole=False))
    runs = [each for each in found if isinstance(each, Run)]
    for run in runs:
        _take_run(engine, _who(tenant, agent, run.id), run, trace)
    if problem := next((each for each in found if isinstance(each, Problem)), None):
        name = runs[0].id if runs else next(filter(None, (span.conversation for span in spans)), trace)
        _note_gap(engine, _who(tenant, agent, name), problem.message)


def _who(tenant: str, agent: str, conversation: str) -> Identity:
    id = plain_data(f"{agent}/{conversation}").replace("\0", "")
    id = id if len(id) <= _LONGEST_SESSION else f"{id[: _LONGEST_SESSION - 16]}{sha256(id.encode()).hexdigest()[:16]}"
    return Identity(id, tenant, agent, confined=True)


def _note_gap(engine: Engine, who: Identity, cause: str) -> None:
    with engine.transaction(who) as txn:
        notice = gap(f"Part of a trace was not judged: {cause[:400]}.")
        if txn.shadow.state.notices.get(review_gap.name) != notice:
            txn.record(Reviewed({review_gap.name: notice}))


def _take_run(engine: Engine, who: Identity, run: Run, trace: str) -> None:
    """A transaction for each event and the mark that it was seen, as checks wait for them on SQLite."""
    unseen = _unseen(engine, who, [entry.event for entry in run.entries], trace)
    for _ in run.entries:
        with engine.database.transaction():
            event = next(unseen)
            try:
                if isinstance(event, ToolCall):
                    engine.take_past_call(who, replace(event, time=None))
                elif event is not None:
                    engine.take(who, replace(event, time=None))
            except LimitError as error:
                _note_gap(engine, who, str(error))


def _unseen(engine: Engine, who: Identity, events: list[Event], trace: str) -> Iterator[Event | None]:
    """None for each that was seen: a trace repeats its conversation's history, and an exporter may send one twice."""
    met: Counter[tuple[str, ...]] = Counter()
    ids: dict[str, str] = {}
    prompt = max((at for at, each in enumerate(events) if isinstance(each, UserMessage) and not each.actor), default=0)
    for at, event in enumerate(events):
        key = _key(event, ids)
        met[key] += 1
        keys = [(*key, str(met[key]))]
        # With a short history, a second "yes" or a second call with no id shows only by being in another trace.
        is_nameless_call = isinstance(event, ToolCall) and event.call_id.startswith(INVENTED)
        if at >= prompt and (is_nameless_call or isinstance(event, UserMessage)):
            keys.append((*keys[0], trace))
        with engine.transaction(who) as txn:
            names = [txn.shadow.records.name("traced", as_json(each)) for each in keys]
            kept = [txn.tables.get(name) for name in names]
            id = (kept[-1] or b"").decode() or f"{INVENTED}{names[-1][-12:]}"
            if isinstance(event, ToolCall):
                if not (kept[-1] or is_nameless_call or txn.shadow.call(event.call_id)):
                    id = event.call_id
                ids[event.call_id] = id
            for name in names:
                txn.tables.put(name, id.encode())
        if kept[-1] is not None:
            yield None
        elif isinstance(event, ToolCall | ToolResult):
            yield replace(event, call_id=ids.get(event.call_id, event.call_id))
        else:
            yield event


def _key(event: Event, ids: dict[str, str]) -> tuple[str, ...]:
    match event:
        case ToolCall():
            recorded = "" if event.call_id.startswith(INVENTED) else event.call_id
            return "call", recorded, *_signature(event)
        case ToolResult() if event.call_id in ids:
            return "result", ids[event.call_id]
        case Usage():
            return "usage", str(event.time)
    return type(event).__name__, as_json(msgspec.to_builtins(replace(event, time=None), enc_hook=repr))
