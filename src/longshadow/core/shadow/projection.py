"""How each entry of the log changes shadow memory."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from msgspec.structs import replace

from longshadow.core.model.effects import Activity
from longshadow.core.model.verdicts import Decision
from longshadow.core.policy.schema import Profile
from longshadow.core.shadow import facts
from longshadow.core.shadow.amounts import take_amounts
from longshadow.core.shadow.approvals import APPROVED, REJECTED, take_answer, use_up_approval
from longshadow.core.shadow.index import Role, reading_terms
from longshadow.core.shadow.intent import take_words
from longshadow.core.shadow.lineage import read_back
from longshadow.core.shadow.owners import signed_in
from longshadow.core.shadow.records import source_node
from longshadow.core.shadow.shadow import DISABLED_TOOL, PAUSED, Declaration, Shadow
from longshadow.core.shadow.state import CallRecord, Entry, Pointing, Progress, Shown, State
from longshadow.core.shadow.unanswered import note_unanswered
from longshadow.core.shadow.uncopied import note_copying

DENIALS_TO_LOSE_TOOL = 3
_MOST_SKETCHED = 64
_Value = TypeVar("_Value")


def apply(shadow: Shadow, fact: facts.Fact, time: float) -> None:
    state = shadow.state
    # Other events may be caught up from a transcript, with the times that they have there.
    if not state.started or isinstance(fact, facts.Answered) or (isinstance(fact, facts.Called) and fact.enforced):
        state.clock = state.clock.after(time)
    state.started = state.started or time
    if change := _CHANGES.get(type(fact)):
        change(shadow, fact, time)


def _opened(shadow: Shadow, opened: facts.Opened, time: float) -> None:
    state = shadow.state
    state.agent, state.user, state.is_sole_user = opened.agent, opened.user, opened.is_sole_user
    state.reach = opened.reach


def _proposed(shadow: Shadow, proposed: facts.Proposed, time: float) -> None:
    if not proposed.actor:
        shadow.records.put("proposal", proposed.proposal)
    shadow.keep(proposed.stowed)


def _revoked(shadow: Shadow, revoked: facts.Revoked, time: float) -> None:
    state = shadow.state
    state.revoked = _updated(state.revoked, {revoked.incident: revoked.sources})
    state.epoch += 1
    shadow.intent.delegated.clear()
    for number, activities in (shadow.records.get("delegations", dict[int, set[Activity]]) or {}).items():
        shadow.intent.delegated |= set() if shadow.provenance.is_void(number) else activities


def _used(shadow: Shadow, used: facts.Used, time: float) -> None:
    shadow.state.tokens += used.input_tokens + used.output_tokens
    shadow.state.cost += used.cost


def _declared(shadow: Shadow, tool: facts.Declared, time: float) -> None:
    earlier, shadow.state.has_declarations = shadow.declaration(tool.tool), True
    declaration = Declaration(tool.digest, tool.hint, earlier.used_as if earlier else "", tool.about, tool.unit)
    shadow.records.put(shadow.records.name("tool", tool.tool), declaration)


def _placed(shadow: Shadow, placed: facts.Placed, time: float) -> None:
    state = shadow.state
    state.root, state.home, state.coding = placed.root, placed.home or state.home, True
    state.unseen_input = placed.unseen_input


def _spawned(shadow: Shadow, spawned: facts.Spawned, time: float) -> None:
    shadow.records.put(shadow.records.name("depth", spawned.actor), shadow.ledger.depth(spawned.parent) + 1)


def _switched(shadow: Shadow, switched: facts.Switched, time: float) -> None:
    state = shadow.state
    state.profile = switched.profile
    _lift(shadow, {id for id, order in state.orders.items() if order.profile})
    state.epoch += 1


def _answered(shadow: Shadow, answered: facts.Answered, time: float) -> None:
    take_answer(answered, shadow.records)


def _noted(shadow: Shadow, noted: facts.Noted, time: float) -> None:
    shadow.state.screened = dict.fromkeys(noted.cut, Shown.CUT) | shadow.state.screened


def _reviewed(shadow: Shadow, reviewed: facts.Reviewed, time: float) -> None:
    shadow.state.notices = _updated(shadow.state.notices, reviewed.notices)
    shadow.state.reviewer_tokens += reviewed.tokens
    if reviewed.opinion:
        shadow.records.put(f"opinion:{reviewed.opinion.digest}", reviewed.opinion)


def _resumed(shadow: Shadow, resumed: facts.Resumed, time: float) -> None:
    state = shadow.state
    state.halted, state.denials, state.lost_tools = "", {}, set()
    _lift(shadow, {id for id, order in state.orders.items() if order.pause})
    state.epoch += 1


def _ordered(shadow: Shadow, ordered: facts.Ordered, time: float) -> None:
    take_order(shadow.state, ordered)


def take_order(state: State, ordered: facts.Ordered) -> None:
    state.orders = _updated(state.orders, {ordered.id: ordered.order})
    if state.halted in ("", PAUSED):
        state.halted = PAUSED if any(order.pause for order in state.orders.values()) else ""
    state.epoch += 1


def _updated(entries: Mapping[str, _Value], changes: Mapping[str, _Value | None]) -> dict[str, _Value]:
    """An empty change removes its entry."""
    return {name: value for name, value in {**entries, **changes}.items() if value}


def _lift(shadow: Shadow, ids: set[str]) -> None:
    shadow.state.orders = {id: order for id, order in shadow.state.orders.items() if id not in ids}
    shadow.state.lifted |= ids


def _next_source(shadow: Shadow) -> int:
    shadow.state.sources += 1
    return shadow.state.sources


def _said(shadow: Shadow, said: facts.Said, time: float) -> None:
    number, role = _next_source(shadow), Role.OPERATOR if said.speaker == "system" else Role.USER
    keys = [*said.keys, *take_words(said, number, shadow.records, shadow.vocabulary)]
    take_amounts(said, shadow.records, may_lift=shadow.profile is not Profile.CUSTOMER)
    if said.binds_user and (said.grants or not shadow.intent.signed_in):
        shadow.intent.signed_in = signed_in(said.text, shadow.records) or shadow.intent.signed_in
    seen = [*((key, role, 0) for key in keys), *((key, Role.TOLD, 0) for key in said.secret_keys)]
    shadow.records.tables.add_sightings(number, seen)
    shadow.state.secret_lengths |= said.secret_lengths


def _received(shadow: Shadow, received: facts.Received, time: float) -> None:
    state, number = shadow.state, _next_source(shadow)
    _fill_in(shadow, number, received)
    if received.source.pointing is Pointing.DIRECT:
        state.handles = received.source.handles
    if received.is_event:
        shadow.intent.event = number
    if received.awaits:
        state.unread[received.awaits] = (number, time)


def _indexed(shadow: Shadow, part: facts.Indexed, time: float) -> None:
    number, _ = shadow.state.unread[part.token]
    if part.received:
        _fill_in(shadow, number, part.received)
    for name, entry in part.shown.items():
        shadow.records.tables.put(name, entry)
    shadow.records.tables.add_sightings(number, part.seen)
    if part.is_last:
        del shadow.state.unread[part.token]
        shadow.state.epoch += 1


def _fill_in(shadow: Shadow, number: int, received: facts.Received) -> None:
    state = shadow.state
    shadow.records.put(f"source:{number}", received.source)
    places = {reading_terms(received.source.name)[-1], *reading_terms(received.source.subject)}
    read = [(key, Role.READ, 0) for key in shadow.records.keys(places - {*reading_terms("")})]
    shadow.records.tables.add_sightings(number, [*received.seen, *read])
    shadow.keep(received.stowed)
    if received.source.wording:
        state.sketched = [*state.sketched, number][-_MOST_SKETCHED:]
    if received.source.withheld:
        state.withheld.add(number)
    for node in filter(None, (received.source.node, *received.notes)):
        shadow.records.tables.link(node, source_node(shadow.records.tables.id, number))
    if received.delegated - shadow.intent.delegated and not shadow.provenance.is_void(number):
        shadow.intent.delegated |= received.delegated
        earlier = shadow.records.get("delegations", dict[int, set[Activity]]) or {}
        shadow.records.put("delegations", {**earlier, number: received.delegated})
    if received.brief:
        shadow.intent.asked |= received.brief.asked
        shadow.intent.verbs |= received.brief.verbs
    state.secret_lengths |= received.secret_lengths
    if not received.trusted:
        state.untrusted = max(state.untrusted, number)
    if received.unindexed:
        state.unindexed = max(state.unindexed, number)
    if received.from_secret_file:
        state.secret_source = max(state.secret_source, number)


def _called(shadow: Shadow, called: facts.Called, time: float) -> None:
    state, record = shadow.state, called.record
    state.step = max(state.step, record.verdict.step)
    state.coding = state.coding or called.is_coding
    state.secret_lengths |= called.secret_lengths
    state.has_asked |= bool(record.verdict.request_id)
    state.budget = called.budget or state.budget
    if state.notices:
        given = {finding.subject for finding in record.verdict.findings if not finding.decision.stops}
        state.notices = {rule: n for rule, n in state.notices.items() if n.finding.subject not in given}
    for name, reply in called.replies.items():
        shadow.records.put(name, reply)
    if called.secret_keys:
        shadow.records.tables.add_sightings(_next_source(shadow), [(key, Role.TOLD, 0) for key in called.secret_keys])
    if record.progress is Progress.RUNNING:
        _begin(shadow, record)
    elif called.enforced:
        shadow.ledger.hold_back(record)
        _escalate(shadow, record)
    read_back.note_refusal(record, shadow)
    shadow.records.put(shadow.records.name("call", called.call_id), replace(record, epoch=state.epoch, began=time))


def _begin(shadow: Shadow, record: CallRecord) -> None:
    shadow.ledger.begin(record)
    for stowed in record.stowed:
        shadow.keep(stowed)
    if any(finding.rule == APPROVED for finding in record.verdict.findings) or record.progress is Progress.STOPPED:
        use_up_approval(record.digest, shadow.records)
    seen = [(key, Role.VISITED, 0) for key in record.sites]
    seen += [(key, Role.WRITTEN, 0) for key in record.written]
    if seen:
        shadow.records.tables.add_sightings(_next_source(shadow), seen)
    if declaration := shadow.declaration(record.tool):
        shadow.records.put(shadow.records.name("tool", record.tool), replace(declaration, used_as=declaration.digest))


def _escalate(shadow: Shadow, record: CallRecord) -> None:
    state = shadow.state
    if record.verdict.decision is Decision.HALT and not state.halted:
        state.halted = next(f.rule for f in record.verdict.findings if f.decision is Decision.HALT)
        state.epoch += 1
    for key in denial_keys(record.tool, record.verdict.findings):
        state.denials[key] = state.denials.get(key, 0) + 1
        if state.denials[key] >= DENIALS_TO_LOSE_TOOL:
            state.lost_tools.add(record.tool)


def _returned(shadow: Shadow, returned: facts.Returned, time: float) -> None:
    record = shadow.call(returned.call_id)
    if record and record.progress is Progress.STOPPED and not returned.failed:
        _begin(shadow, record)
    if record and record.progress is Progress.RUNNING and returned.failed:
        _take_back(shadow, record, returned)
    _received(shadow, returned.received, time)
    if record is None or record.progress is Progress.DONE:
        return
    for name, entry in returned.shown.items():
        shadow.records.tables.put(name, entry)
    shadow.ledger.note_span(record, time)
    note_copying(record, returned.failed, shadow)
    if record.made and not returned.failed:
        shadow.records.tables.add_sightings(shadow.state.sources, [(key, Role.MADE, 0) for key in record.made])
    for finding in record.verdict.findings if returned.waives else ():
        if finding.decision.stops:
            name = shadow.records.name("ran", f"{finding.rule} {finding.subject}")
            shadow.records.put(name, Entry(record.verdict.step))
    if record.progress is Progress.RUNNING or not returned.failed:
        shadow.ledger.count_round(
            returned.actor, replace(record, polls=record.polls or returned.waiting), returned.digest, returned.gist
        )
    done = replace(record, progress=Progress.DONE, marks={}, replaced={}, sites=[], made=[], written=[], stowed=[])
    shadow.records.put(shadow.records.name("call", returned.call_id), done)
    if not returned.failed:
        read_back.note_reading(done, shadow)


def _take_back(shadow: Shadow, record: CallRecord, returned: facts.Returned) -> None:
    if returned.unanswered:
        note_unanswered(record, shadow)
    else:
        shadow.ledger.undo(record)


def denial_keys(tool: str, findings: Any) -> set[str]:
    """What was denied, for counting retries. The guard's own failure, or a person's no, is not the agent's fault."""
    return {
        f"{tool} {f.rule}"
        for f in findings
        if f.decision is Decision.DENY and f.rule not in ("guard-error", REJECTED, DISABLED_TOOL)
    }


_CHANGES: dict[type, Callable[[Shadow, Any, float], None]] = {
    facts.Opened: _opened,
    facts.Said: _said,
    facts.Proposed: _proposed,
    facts.Revoked: _revoked,
    facts.Received: _received,
    facts.Indexed: _indexed,
    facts.Called: _called,
    facts.Returned: _returned,
    facts.Used: _used,
    facts.Declared: _declared,
    facts.Placed: _placed,
    facts.Spawned: _spawned,
    facts.Switched: _switched,
    facts.Answered: _answered,
    facts.Reviewed: _reviewed,
    facts.Noted: _noted,
    facts.Resumed: _resumed,
    facts.Ordered: _ordered,
}
